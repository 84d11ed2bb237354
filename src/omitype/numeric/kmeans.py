"""Batched k-means: all data sets and initializations advance in the same matrix products.

Points are reassigned by Hartigan's criterion, which accounts for a point's contribution to its own centroid. Lloyd's
criterion does not, and stops in the first local optimum when there are many dimensions and few points.
"""

import numpy as np

# The limit on runs × clusters × points in one batch, so that a batch fits in the CPU cache.
BATCH_ELEMENT_COUNT = 250_000
# Every initialization runs for this many iterations, and only the best continues to convergence.
INITIAL_ITERATIONS = 6
MAX_ITERATIONS = 100
# The relative gain in the between-cluster sum of squares below which a run has converged.
TOLERANCE = 1e-5
N_SEED_CANDIDATES = 3


def run_kmeans(
    points: np.ndarray, n_clusters: int, rng: np.random.Generator, n_init: int = 10, *, converge: bool = True
) -> np.ndarray:
    """Return labels from 0 for `points` of shape (..., n_points, n_dimensions), clustering each data set separately.

    A label is unused only if a data set has fewer than `n_clusters` distinct points. Without `converge`, a run
    stops after its initial iterations, which suffices to initialize another algorithm.
    """
    *batch_shape, n_points, n_dimensions = points.shape
    datasets = points.reshape(-1, n_points, n_dimensions)
    max_runs = max(1, BATCH_ELEMENT_COUNT // (n_clusters * n_points))
    batch_size = max(1, max_runs // n_init)
    labels = []
    for start in range(0, len(datasets), batch_size):
        augmented = _augment_coordinates(datasets[start : start + batch_size])
        memberships = _select_initialization(augmented, n_clusters, rng, n_init, max_runs)
        if converge:
            memberships = _run_hartigan_iterations(augmented, memberships[:, None], MAX_ITERATIONS)[0][:, 0]
        labels.append(memberships.argmax(axis=1))
    return np.concatenate(labels).reshape(*batch_shape, n_points)


def _augment_coordinates(datasets: np.ndarray) -> np.ndarray:
    """Return data sets × (coordinates, squared norm, 1) × points: one product then gives distances, or sums."""
    augmented = np.ones((len(datasets), datasets.shape[2] + 2, datasets.shape[1]), np.float32)
    centered = datasets - datasets.mean(axis=1, keepdims=True)
    augmented[:, :-2] = centered.mT / max(np.abs(centered).max(), np.finfo(np.float32).tiny)
    augmented[:, -2] = np.einsum("sdn,sdn->sn", augmented[:, :-2], augmented[:, :-2])
    return augmented


def _select_initialization(
    augmented: np.ndarray, n_clusters: int, rng: np.random.Generator, n_init: int, max_runs: int
) -> np.ndarray:
    dataset_indices = np.arange(len(augmented))
    best_memberships, best_objectives = [], []
    for n_completed in range(0, n_init, max_runs):
        initial = _initialize_memberships(augmented, n_clusters, min(max_runs, n_init - n_completed), rng)
        memberships, objectives = _run_hartigan_iterations(augmented, initial, INITIAL_ITERATIONS)
        best_memberships.append(memberships[dataset_indices, objectives.argmax(axis=1)])
        best_objectives.append(objectives.max(axis=1))
    return np.stack(best_memberships)[np.argmax(best_objectives, axis=0), dataset_indices]


def _initialize_memberships(
    augmented: np.ndarray, n_clusters: int, n_init: int, rng: np.random.Generator
) -> np.ndarray:
    """Return one-hot memberships, data sets × initializations × clusters × points, from greedy k-means++."""
    n_datasets, _, n_points = augmented.shape
    dataset_indices, run_indices = np.arange(n_datasets)[:, None], np.arange(n_init)
    distances = np.empty((n_datasets, n_init, n_clusters, n_points), np.float32)
    min_distances = np.full((n_datasets, n_init, 1, n_points), np.inf, np.float32)
    candidates = rng.integers(n_points, size=(n_datasets, n_init, 1))
    for cluster in range(n_clusters):
        if cluster:
            cumulative = np.maximum(min_distances, 0).cumsum(axis=-1)
            quantiles = rng.random((n_datasets, n_init, N_SEED_CANDIDATES, 1), np.float32)
            candidates = (cumulative > cumulative[..., -1:] * quantiles).argmax(-1)
        candidate_distances = _compute_distances(augmented, augmented.mT[dataset_indices[..., None], candidates, :-2])
        best_candidates = np.minimum(candidate_distances, min_distances).sum(axis=-1).argmin(axis=-1)
        distances[:, :, cluster] = candidate_distances[dataset_indices, run_indices, best_candidates]
        np.minimum(min_distances, distances[:, :, cluster, None], out=min_distances)
    return _assign_clusters(distances).astype(np.float32)


def _run_hartigan_iterations(
    augmented: np.ndarray, memberships: np.ndarray, max_iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best memberships that each run visits, and their between-cluster sums of squares."""
    best_memberships, best_objectives = memberships.copy(), np.full(memberships.shape[:2], -1.0)
    active = np.arange(len(augmented))
    for iteration in range(max_iterations + 1):
        n_datasets, n_init, n_clusters, n_points = memberships.shape
        sums = (memberships.reshape(n_datasets, -1, n_points) @ augmented.mT).reshape(
            n_datasets, n_init, n_clusters, -1
        )
        sizes = sums[..., -1:]
        centroids = sums[..., :-2] / np.maximum(sizes, 1)
        objectives = np.vecdot(centroids, sums[..., :-2]).sum(axis=-1, dtype=np.float64)
        # All points are reassigned at once, so an iteration can lower the objective or empty a cluster.
        is_improved = (objectives > best_objectives[active]) & (sizes.all(axis=(2, 3)) | (iteration == 0))
        is_active = (is_improved & (objectives > best_objectives[active] * (1 + TOLERANCE))).any(axis=1)
        dataset_indices, run_indices = np.nonzero(is_improved)
        best_memberships[active[dataset_indices], run_indices] = memberships[is_improved]
        best_objectives[active[dataset_indices], run_indices] = objectives[is_improved]
        if iteration == max_iterations or not is_active.any():
            break
        if not is_active.all():
            active, augmented, memberships, centroids, sizes = (
                array[is_active] for array in (active, augmented, memberships, centroids, sizes)
            )
        # Joining m points costs m/(m + 1) of the squared distance to their centroid; leaving them saves m/(m - 1).
        costs = _compute_distances(augmented, centroids, sizes / (sizes + 1))
        costs[sizes[..., 0] == 0] = np.inf
        memberships *= np.where(sizes > 1, 2 / np.maximum(sizes - 1, 1), -1)
        memberships += 1
        costs *= memberships
        np.copyto(memberships, _assign_clusters(costs))
    return best_memberships, best_objectives


def _compute_distances(augmented: np.ndarray, centroids: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return weighted squared distances from data sets × initializations × clusters centroids to their points."""
    squared_norms = np.vecdot(centroids, centroids)[..., None]
    terms = np.concatenate([-2 * centroids, np.ones_like(squared_norms), squared_norms], axis=-1) * weights
    return (terms.reshape(len(augmented), -1, augmented.shape[1]) @ augmented).reshape(*centroids.shape[:3], -1)


def _assign_clusters(costs: np.ndarray) -> np.ndarray:
    """Return the mask of each point's cluster of minimum cost. The comparison is many times faster than `argmin`."""
    mask = costs == costs.min(axis=2, keepdims=True)
    if np.count_nonzero(mask) * costs.shape[2] > costs.size:  # ties go to the first cluster
        is_assigned = mask[:, :, 0].copy()
        for cluster in range(1, costs.shape[2]):
            mask[:, :, cluster] &= ~is_assigned
            is_assigned |= mask[:, :, cluster]
    return mask
