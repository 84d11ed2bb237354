"""Identify the samples whose k-NN vote is unanimous from their distances to the centroids, without a search."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from omitype.storage.serialization import register_record

# A core region starts at this multiple of the largest margin at which a calibration sample's vote is not unanimous.
MARGIN_FACTOR = 1.5


@register_record("knn_core_regions")
@dataclass(frozen=True, eq=False)
class CoreRegions:
    """For each label, a region around its centroid in which every calibration sample has a unanimous vote.

    A sample's margin is its squared distance to the second nearest centroid minus that to the nearest. A region
    extends no further than the calibration samples in it, in margin or in radius. By exchangeability, a new sample
    falls into a given region without a unanimous vote with a probability below 1 / (calibration samples).
    """

    labels: np.ndarray
    centroids: np.ndarray  # labels × components
    min_margins: np.ndarray
    max_squared_radii: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray, point_labels: np.ndarray, is_unanimous: np.ndarray) -> Self:
        """Calibrate on `points`. `is_unanimous` marks those whose neighbors all have the point's own label."""
        labels = np.unique(point_labels)
        centroids = np.array([points[point_labels == label].mean(axis=0) for label in labels])
        nearest, squared_radii, margins = _compute_margins(points, centroids)
        agrees = is_unanimous & (labels[nearest] == point_labels)
        min_margins, max_squared_radii = np.empty((2, len(labels)), np.float32)
        for index in range(len(labels)):
            threshold = MARGIN_FACTOR * margins[(nearest == index) & ~agrees].max(initial=0)
            in_core = (nearest == index) & (margins > threshold)
            min_margins[index] = margins[in_core].min(initial=np.inf)
            max_squared_radii[index] = squared_radii[in_core].max(initial=-np.inf)
        return cls(labels, centroids, min_margins, max_squared_radii)

    def predict(self, points: np.ndarray) -> np.ndarray:
        """Return the label of the core region that contains each point, or -1."""
        nearest, squared_radii, margins = _compute_margins(points, self.centroids)
        in_core = (margins >= self.min_margins[nearest]) & (squared_radii <= self.max_squared_radii[nearest])
        return np.where(in_core, self.labels[nearest], -1)


def _compute_margins(points: np.ndarray, centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the index of each point's nearest centroid, its squared distance, and the point's margin."""
    # Centroids × points, less the points' squared norms: NumPy reduces a short last axis slowly.
    distances = (-2 * centroids) @ points.T
    distances += np.vecdot(centroids, centroids)[:, None]
    nearest, min_distances = distances.argmin(axis=0), distances.min(axis=0)
    distances[nearest, np.arange(len(points))] = np.inf
    return nearest, min_distances + np.einsum("ij,ij->i", points, points), distances.min(axis=0) - min_distances
