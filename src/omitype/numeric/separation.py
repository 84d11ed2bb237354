"""The separation of two clusters."""

import numpy as np


def compute_ashman_d(points: np.ndarray, labels: np.ndarray, min_deviation: float = 0.0) -> np.ndarray:
    """Return the distance between two centroids, in pooled standard deviations along the line through them.

    `points` has shape (..., n_points, n_dimensions), and `labels`, of 0 and 1, has shape (..., n_points). Each
    cluster's standard deviation is taken to be at least `min_deviation`. The halves of a normal distribution score
    2.65, and those of a uniform distribution 3.46.
    """
    weights = np.stack([labels, 1 - labels], axis=-2).astype(np.float64)
    weights /= weights.sum(axis=-1, keepdims=True)
    centroids = weights @ points
    direction = centroids[..., :1, :] - centroids[..., 1:, :]
    distance = np.maximum(np.linalg.norm(direction, axis=-1), 1e-100)
    deviations = (direction @ points.mT - centroids @ direction.mT) / distance[..., None]
    variances = np.maximum(np.vecdot(weights, deviations**2), np.maximum(min_deviation, 1e-6 * distance) ** 2)
    return distance[..., 0] / np.sqrt(variances.mean(axis=-1))


def compute_pairwise_separations(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return Ashman's D for all pairs of clusters, with an infinite diagonal. Labels are consecutive from 0."""
    weights = (labels == np.arange(labels.max() + 1)[:, None]) / np.bincount(labels)[:, None]
    centroids = weights @ points
    projections = (points - centroids[labels]) @ centroids.T
    # Each cluster's variance along the differences between its own centroid and the others.
    variances = weights @ (projections - projections[np.arange(len(points)), labels, None]) ** 2
    squared_distances = np.square(centroids[:, None] - centroids).sum(axis=2)
    separations = squared_distances / np.sqrt(np.maximum((variances + variances.T) / 2, 1e-100))
    np.fill_diagonal(separations, np.inf)
    return separations
