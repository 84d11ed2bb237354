"""Exact t-SNE of a few hundred landmarks, and interpolation of all other points.

At this size, dense float32 products are several times faster than scikit-learn's Barnes–Hut implementation.
"""

import numpy as np

from omitype.numeric.neighbors import find_nearest_neighbors

MAX_LANDMARKS = 800
PERPLEXITY = 30
N_BISECTIONS = 30
# The attraction's exaggeration, the momentum and the number of iterations of each phase.
PHASES = ((12.0, 0.5, 60), (1.0, 0.8, 190))
N_INTERPOLATION_NEIGHBORS = 5


def run_landmark_tsne(points: np.ndarray, seed: int) -> np.ndarray:
    """Return two coordinates for each row of `points`, whose columns are principal components in order."""
    points = (points / (points.std() or 1)).astype(np.float32)
    indices = np.sort(np.random.default_rng(seed).permutation(len(points))[:MAX_LANDMARKS])
    layout = run_tsne(points[indices])
    coordinates = _interpolate_coordinates(points, points[indices], layout)
    coordinates[indices] = layout
    return coordinates


def run_tsne(points: np.ndarray) -> np.ndarray:
    """Minimize t-SNE's Kullback–Leibler divergence by gradient descent, starting from the first two columns."""
    affinities = _compute_affinities(points)
    layout = points[:, :2] * np.float32(1e-4 / (points[:, 0].std() or 1))
    kernel, forces = np.empty((2, *affinities.shape), np.float32)
    ones = np.ones((len(points), 1), np.float32)
    for exaggeration, momentum, n_iterations in PHASES:
        learning_rate = max(len(points) / exaggeration, 50) / 4
        velocity, gains = np.zeros_like(layout), np.ones_like(layout)
        for _ in range(n_iterations):
            squared_norms = np.vecdot(layout, layout)[:, None]
            # One product gives 1 + the squared distances.
            np.matmul(
                np.hstack([layout, squared_norms, ones]),
                np.hstack([-2 * layout, ones, squared_norms + 1]).T,
                out=kernel,
            )
            np.reciprocal(kernel, out=kernel)
            np.fill_diagonal(kernel, 0)
            np.multiply(kernel, -1 / (exaggeration * (kernel @ ones).sum()), out=forces)
            forces += affinities
            forces *= kernel
            sums = forces @ np.hstack([layout, ones])
            gradient = 4 * exaggeration * (sums[:, 2:] * layout - sums[:, :2])
            gains = np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8).clip(0.01)
            velocity = momentum * velocity - learning_rate * gains * gradient
            layout = layout + velocity
    return layout


def _compute_affinities(points: np.ndarray) -> np.ndarray:
    """Return the symmetric neighbor probabilities, with each point's bandwidth found by bisection."""
    perplexity = min(PERPLEXITY, len(points) / 4)
    neighbors, distances = find_nearest_neighbors(points, points, int(3 * perplexity) + 1)
    neighbors, distances = neighbors[:, 1:], distances[:, 1:] - distances[:, 1:2]  # without the point itself
    log_precisions = np.zeros((len(points), 1))
    for step in 16 * 0.5 ** np.arange(N_BISECTIONS):
        logits = -distances * np.exp(log_precisions)
        weights = np.exp(logits.clip(-50))
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) - np.vecdot(weights, logits.clip(-50))[:, None] / totals
        log_precisions += np.where(entropies > np.log(perplexity), step, -step)
    affinities = np.zeros((len(points), len(points)), np.float32)
    np.put_along_axis(affinities, neighbors, weights / totals / (2 * len(points)), axis=1)
    return affinities + affinities.T


def _interpolate_coordinates(points: np.ndarray, landmarks: np.ndarray, layout: np.ndarray) -> np.ndarray:
    neighbors, distances = find_nearest_neighbors(points, landmarks, N_INTERPOLATION_NEIGHBORS)
    coordinates = layout[neighbors]
    # Neighbors in another cluster of the layout must not pull a point into the gap between the two.
    is_close = np.linalg.norm(coordinates - coordinates[:, :1], axis=2) <= 0.1 * np.ptp(layout)
    weights = is_close / (distances.clip(0) + 1e-6)
    return np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), coordinates)
