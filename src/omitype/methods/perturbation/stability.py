"""Perturbation clustering (Nguyen et al. 2017): select the cluster count whose partition is most stable under noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from omitype.numeric.kmeans import run_kmeans
from omitype.numeric.metrics import compute_adjusted_rand_index, compute_rand_index
from omitype.numeric.pam import run_pam
from omitype.numeric.tree_cut import compute_linkage, cut_tree

BATCH_SIZE = 10
MIN_PERTURBATIONS = 20
MAX_PERTURBATIONS = 200
# Perturbation stops when the stability of each competing cluster count has at most this standard error.
MAX_STANDARD_ERROR = 0.02
# k-means initializations × samples. A small data set has more local optima, and costs less.
INITIALIZATION_BUDGET = 6_000
# A smaller cluster, or one under 1% of the samples, may consist of outliers, which are stable under any noise.
MIN_CLUSTER_SIZE = 3
# Added to the instability of each cluster count, which bounds its weight.
INSTABILITY_OFFSET = 0.01

# Maps data sets × samples × components and cluster counts to labels: cluster counts × data sets × samples.
type Clusterer = Callable[[np.ndarray, Sequence[int], np.random.Generator], np.ndarray]


@dataclass(frozen=True, eq=False)
class PerturbationResult:
    """The labels at one cluster count, of the original data and of each perturbed copy."""

    labels: np.ndarray
    perturbed_labels: np.ndarray  # perturbations × samples

    @property
    def auc(self) -> float:
        """The area under the distribution function of |original − perturbed connectivity|.

        It equals the mean Rand index with the diagonal included, so it needs no n × n matrix.
        """
        rand_index = compute_rand_index(self.labels, self.perturbed_labels).mean()
        return float(1 - (1 - rand_index) * (1 - 1 / len(self.labels)))

    @cached_property
    def adjusted_rand_indices(self) -> np.ndarray:
        return compute_adjusted_rand_index(self.labels, self.perturbed_labels)

    @property
    def stability(self) -> float:
        """The AUC corrected for chance. Uncorrected, it grows with the number of clusters."""
        return float(self.adjusted_rand_indices.mean())

    @property
    def standard_error(self) -> float:
        """The standard error of `stability`."""
        return float(self.adjusted_rand_indices.std(ddof=1) / np.sqrt(len(self.adjusted_rand_indices)))


def run_perturbations(
    points: np.ndarray, noise: float, cluster_counts: Sequence[int], clusterer: Clusterer, rng: np.random.Generator
) -> dict[int, PerturbationResult]:
    """Cluster batches of noisy copies of `points`, until the most stable cluster count is determined."""
    original_labels = clusterer(points[None], cluster_counts, rng)[:, 0]
    results = {
        k: PerturbationResult(labels, np.empty((0, len(points)), int))
        for k, labels in zip(cluster_counts, original_labels, strict=True)
    }
    while active_counts := _find_unconverged_counts(results):
        copies = points + np.float32(noise) * rng.standard_normal((BATCH_SIZE, *points.shape), np.float32)
        for k, labels in zip(active_counts, clusterer(copies, active_counts, rng), strict=True):
            results[k] = PerturbationResult(results[k].labels, np.concatenate([results[k].perturbed_labels, labels]))
    return results


def select_cluster_count(results: dict[int, PerturbationResult]) -> int:
    """Return the cluster count with the highest stability. Ties go to the smaller count."""
    return max(_get_eligible_counts(results), key=lambda k: (round(results[k].stability, 3), -k))


def compute_count_weights(results: dict[int, PerturbationResult]) -> dict[int, float]:
    """Return weights for the cluster counts that sum to 1, in inverse proportion to their instability."""
    weights = {k: 1 / (1 - results[k].stability + INSTABILITY_OFFSET) for k in _get_eligible_counts(results)}
    return {k: weight / sum(weights.values()) for k, weight in weights.items()}


def compute_connectivity(results: dict[int, PerturbationResult]) -> np.ndarray:
    """Return the fraction of perturbations that put each pair in one cluster, weighted over the cluster counts."""
    blocks = []
    for k, weight in compute_count_weights(results).items():
        labels = results[k].perturbed_labels
        weighted_one_hot = np.eye(k, dtype=np.float32) * np.float32(np.sqrt(weight / len(labels)))
        blocks.append(weighted_one_hot[labels.T].reshape(labels.shape[1], -1))
    memberships = np.hstack(blocks)
    connectivity = memberships @ memberships.T
    return np.minimum(connectivity, 1, out=connectivity)


def has_small_cluster(labels: np.ndarray) -> bool:
    """Return whether some cluster is small enough to consist of outliers."""
    return bool(np.bincount(labels).min() < max(MIN_CLUSTER_SIZE, len(labels) // 100))


def _get_eligible_counts(results: dict[int, PerturbationResult]) -> list[int]:
    return [k for k, result in results.items() if not has_small_cluster(result.labels)] or list(results)


def _find_unconverged_counts(results: dict[int, PerturbationResult]) -> list[int]:
    """Return the cluster counts within two standard errors of the best that need more perturbations."""
    if not all(len(result.perturbed_labels) for result in results.values()):
        return list(results)
    best = results[select_cluster_count(results)]
    candidates = {
        k: results[k]
        for k in _get_eligible_counts(results)
        if best.stability - results[k].stability <= 2 * np.hypot(best.standard_error, results[k].standard_error)
    }
    limit = MAX_PERTURBATIONS if len(candidates) > 1 else MIN_PERTURBATIONS
    return [
        k
        for k, result in candidates.items()
        if len(result.perturbed_labels) < (limit if result.standard_error > MAX_STANDARD_ERROR else MIN_PERTURBATIONS)
    ]


def _cluster_by_kmeans(datasets: np.ndarray, cluster_counts: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    # The original data, whose labels are reported, get as many initializations as a whole batch of copies.
    n_init = int(np.clip(INITIALIZATION_BUDGET // datasets.shape[1], 4, 20)) * BATCH_SIZE // len(datasets)
    return np.array([run_kmeans(datasets, k, rng, n_init) for k in cluster_counts])


def _cluster_by_linkage(datasets: np.ndarray, cluster_counts: Sequence[int], _: np.random.Generator) -> np.ndarray:
    trees = (compute_linkage(_compute_distances(points), "complete") for points in datasets)
    return np.stack([cut_tree(tree, cluster_counts) for tree in trees], axis=1)


def _cluster_by_pam(datasets: np.ndarray, cluster_counts: Sequence[int], _: np.random.Generator) -> np.ndarray:
    return np.stack([run_pam(_compute_distances(points), cluster_counts) for points in datasets], axis=1)


def _compute_distances(points: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist

    return cdist(points, points).astype(np.float32)


CLUSTERERS: dict[str, Clusterer] = {
    "kmeans": _cluster_by_kmeans,
    "hierarchical": _cluster_by_linkage,
    "pam": _cluster_by_pam,
}
