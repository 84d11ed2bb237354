"""Fisher's linear discriminant analysis."""

import numpy as np

# The ridge on the within-class covariance, as a fraction of the mean total variance.
REGULARIZATION = 1e-4


def fit_discriminant_axes(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return dimensions × axes that span the class centroids, scaled to unit variance within the classes."""
    points = points - points.mean(axis=0, dtype=np.float64)
    classes, class_indices = np.unique(labels, return_inverse=True)
    centroids = np.array([points[labels == label].mean(axis=0) for label in classes])
    residuals = points - centroids[class_indices]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(points))
    whitening = axes / np.sqrt(np.maximum(variances, 0) + (REGULARIZATION * points.var() or 1))
    centroid_axes = np.linalg.svd(centroids @ whitening, full_matrices=False)[2][: max(len(classes) - 1, 1)]
    return (whitening @ centroid_axes.T).astype(np.float32)
