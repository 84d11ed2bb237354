"""Detect samples that are unlike every subtype."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from omitype.numeric.column_statistics import MAD_TO_STANDARD_DEVIATION
from omitype.storage.serialization import register_record

# A threshold lies this many robust standard deviations above a subtype's median log distance.
THRESHOLD_DEVIATIONS = 4.0
# Below this fraction of a sample's squared norm, a squared distance is rounding error.
MIN_RELATIVE_DISTANCE = 1e-4


@register_record("outlier_detector")
@dataclass(frozen=True, eq=False)
class OutlierDetector:
    """Each subtype's center in one omic, and its radius in the principal subspace and over all features."""

    centers: np.ndarray  # subtypes × components
    thresholds: np.ndarray  # 2 × subtypes, as squared distances; infinite for a subtype that lacks the omic

    @classmethod
    def fit(cls, scores: np.ndarray, squared_norms: np.ndarray, labels: np.ndarray, n_labels: int) -> Self:
        """Estimate the centers and radii from labelled samples."""
        sizes = np.bincount(labels, minlength=n_labels)
        centers = np.zeros((n_labels, scores.shape[1]), np.float32)
        medians, upper_quantiles = np.zeros((2, 2, n_labels))
        deviations = [np.zeros((2, 1))]
        for label in np.flatnonzero(sizes):
            member_scores, member_norms = scores[labels == label], squared_norms[labels == label]
            centers[label] = member_scores.mean(axis=0, dtype=np.float64)
            distances = np.concatenate(_compute_squared_distances(member_scores, member_norms, centers[label, None]))
            log_distances = np.log(np.maximum(distances, MIN_RELATIVE_DISTANCE * member_norms + 1e-30))
            medians[:, label], upper_quantiles[:, label] = np.quantile(log_distances, [0.5, 0.99], axis=1)
            deviations.append(np.abs(log_distances - medians[:, label, None]))
        scale = MAD_TO_STANDARD_DEVIATION * np.median(np.hstack(deviations), axis=1, keepdims=True)
        # New samples took no part in estimating the centers or the scaling, so they lie farther out.
        inflation = 1 + 4 / np.maximum(sizes, 1) + 4 / len(labels)
        thresholds = np.exp(np.maximum(upper_quantiles, medians + THRESHOLD_DEVIATIONS * scale)) * inflation
        return cls(centers, np.where(sizes > 0, thresholds, np.inf))

    @property
    def is_observed(self) -> np.ndarray:
        """Which subtypes have samples in this omic."""
        return np.isfinite(self.thresholds[0])

    def compute_relative_distances(self, scores: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        """Return subtypes × samples: the larger of both squared distances over its threshold. Above 1 is outside."""
        in_subspace, overall = _compute_squared_distances(scores, squared_norms, self.centers)
        weights = (1 / np.maximum(self.thresholds, 1e-20)).astype(in_subspace.dtype)[..., None]
        in_subspace *= weights[0]
        overall *= weights[1]
        return np.maximum(in_subspace, overall, out=overall)


def _compute_squared_distances(
    scores: np.ndarray, squared_norms: np.ndarray, centers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return centers × samples, in the principal subspace and over all features."""
    offsets = (-2 * centers) @ scores.T
    offsets += np.vecdot(centers, centers)[:, None]
    return offsets + np.einsum("ij,ij->i", scores, scores), offsets + squared_norms
