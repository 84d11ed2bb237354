"""Time the project's batched k-means against scikit-learn's, on one batch of SMRT's perturbed copies."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from tables import format_markdown, write_region
from threadpoolctl import threadpool_limits

from omitype.numeric.kmeans import run_kmeans

N_ROUNDS = 3
N_DATASETS = 10


def time_call(function: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Return the minimum CPU time over the rounds, and the result."""
    durations = []
    for _ in range(N_ROUNDS):
        start, result = time.process_time(), function()
        durations.append(time.process_time() - start)
    return min(durations), result


def sample_points(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return five overlapping Gaussian classes."""
    means = rng.standard_normal((5, shape[-1]), np.float32) * np.float32(3 / np.sqrt(shape[-1]))
    return means[rng.integers(5, size=shape[:-1])] + rng.standard_normal(shape, np.float32)


def compute_inertia(datasets: np.ndarray, labelings: np.ndarray) -> float:
    clusters = (
        points[labels == label] for points, labels in zip(datasets, labelings, strict=True) for label in set(labels)
    )
    return sum(float(np.square(cluster - cluster.mean(axis=0)).sum()) for cluster in clusters)


def compare_kmeans(n_points: int, n_init: int) -> dict[str, str]:
    datasets = sample_points((N_DATASETS, n_points, 20), rng := np.random.default_rng(0))
    seconds, labels = time_call(partial(run_kmeans, datasets, 5, rng, n_init))
    library = KMeans(5, n_init=n_init, random_state=0)
    library_seconds, library_labels = time_call(lambda: np.array([library.fit_predict(points) for points in datasets]))
    inertia_ratio = compute_inertia(datasets, labels) / compute_inertia(datasets, library_labels)
    return {
        "Initializations": str(n_init),
        "omitype, ms": f"{1e3 * seconds:.0f}",
        "scikit-learn, ms": f"{1e3 * library_seconds:.0f}",
        "Inertia ratio": f"{inertia_ratio:.3f}",
    }


def main() -> None:
    with threadpool_limits(1):
        rows = {f"{n_points:,}": compare_kmeans(n_points, n_init) for n_points, n_init in ((200, 20), (2_000, 4))}
    write_region("performance.md", "kmeans", format_markdown(pd.DataFrame(rows).T.rename_axis("Points")))


if __name__ == "__main__":
    main()
