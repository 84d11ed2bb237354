"""Build the k-nearest-neighbor graph of one omic: by exact search for few samples, else by NN-descent."""

import threading
from functools import partial

import dask
import numpy as np

from omitype.methods.nemo import nn_descent
from omitype.numeric.neighbors import find_nearest_neighbors
from omitype.runtime import blockwise, memory_budget, progress

# Up to this size, exact search is faster than loading and running pynndescent.
MAX_EXACT_SEARCH_SIZE = 30_000
QUERIES_PER_TASK = 2_048
# With a smaller budget, compilation does not overlap with preprocessing.
MIN_BACKGROUND_COMPILE_MEMORY = 2_500 * memory_budget.MB


def build_neighbor_graph(points: np.ndarray, k: int, seed: int, omic_name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each point's `k` nearest other points and their squared distances, nearest first."""
    stage = f"Finding neighbors in {omic_name}"
    if len(points) <= MAX_EXACT_SEARCH_SIZE:
        search_batch = dask.delayed(partial(_search_batch, k=k + 1))
        starts = range(0, len(points), QUERIES_PER_TASK)
        results = blockwise.scatter_and_compute(
            [points], lambda scattered: [search_batch(scattered[0], start) for start in starts], stage
        )
        indices, distances = map(np.concatenate, zip(*results, strict=True))
    else:
        with progress.track_stage(stage):
            indices, distances = nn_descent.find_approximate_neighbors(points, k + 1, seed)
    # Among duplicates, a point may be anywhere in its own neighbor list, or absent from it.
    is_self = indices == np.arange(len(points))[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)
    return indices[~is_self].reshape(-1, k), distances[~is_self].reshape(-1, k)


def preload_neighbor_search(n_points: int) -> None:
    """Load NN-descent in the background, if a graph of `n_points` requires it."""
    if n_points <= MAX_EXACT_SEARCH_SIZE:
        return
    if memory_budget.get_memory_limit() < MIN_BACKGROUND_COMPILE_MEMORY:
        nn_descent.load_kernels()
    else:
        threading.Thread(target=nn_descent.load_kernels, daemon=True).start()


def _search_batch(points: np.ndarray, start: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    return find_nearest_neighbors(points[start : start + QUERIES_PER_TASK], points, k)
