"""Partitioning around medoids (Kaufman and Rousseeuw), evaluating all swaps at once (Schubert and Rousseeuw)."""

from collections.abc import Sequence

import numpy as np

# The rows of the distance matrix in one batch, so that a batch fits in the CPU cache.
BATCH_SIZE = 64


def run_pam(distances: np.ndarray, cluster_counts: Sequence[int]) -> np.ndarray:
    """Return labels from 0, cluster counts × points, for a symmetric dissimilarity matrix. No cluster is empty."""
    initial_medoids = _build_medoids(distances, max(cluster_counts))
    return np.array(
        [_assign_labels(distances, _swap_medoids(distances, initial_medoids[:k].copy())) for k in cluster_counts]
    )


def _build_medoids(distances: np.ndarray, n_clusters: int) -> np.ndarray:
    """Add medoids greedily, each time the one that minimizes the total distance."""
    medoids: list[int] = []
    min_distances = np.full(len(distances), np.inf, distances.dtype)
    memberships = np.ones((len(distances), 1), distances.dtype)
    for _ in range(n_clusters):
        costs = _sum_clipped_distances(distances, min_distances, memberships)[:, 0]
        costs[medoids] = np.inf
        medoids.append(int(costs.argmin()))
        min_distances = np.minimum(min_distances, distances[medoids[-1]])
    return np.array(medoids)


def _swap_medoids(distances: np.ndarray, medoids: np.ndarray) -> np.ndarray:
    """Apply the best swap of a medoid for another point, until no swap lowers the total distance."""
    while len(medoids) > 1:
        min_distances, second_distances = np.sort(distances[medoids], axis=0)[:2]
        memberships = np.eye(len(medoids), dtype=distances.dtype)[_assign_labels(distances, medoids)]
        # By candidate and cluster: the cluster's cost if its medoid is kept, and if it is removed.
        costs_if_kept = _sum_clipped_distances(distances, min_distances, memberships)
        costs_if_removed = _sum_clipped_distances(distances, second_distances, memberships)
        costs = costs_if_kept.sum(axis=1, keepdims=True) - costs_if_kept + costs_if_removed
        costs[medoids] = np.inf
        candidate, removed_index = np.unravel_index(costs.argmin(), costs.shape)
        new_medoids = np.where(np.arange(len(medoids)) == removed_index, candidate, medoids)
        if distances[new_medoids].min(axis=0).sum(dtype=np.float64) >= min_distances.sum(dtype=np.float64):
            break
        medoids = new_medoids
    return medoids


def _sum_clipped_distances(distances: np.ndarray, upper_bounds: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    batches = (distances[start : start + BATCH_SIZE] for start in range(0, len(distances), BATCH_SIZE))
    return np.concatenate([np.minimum(batch, upper_bounds) @ memberships for batch in batches])


def _assign_labels(distances: np.ndarray, medoids: np.ndarray) -> np.ndarray:
    labels = distances[medoids].argmin(axis=0)
    labels[medoids] = np.arange(len(medoids))  # a medoid may be a duplicate of another
    return labels
