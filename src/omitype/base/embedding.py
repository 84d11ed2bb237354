"""One linear embedding of all omics, in which a sample is placed by the omics that it has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from omitype.decomposition.svd import compute_exact_eigenpairs
from omitype.storage.serialization import register_record

MAX_COMPONENTS = 20
# The weight of a missing omic, as if it had been measured at its mean. It damps the axes that the others barely see.
MISSING_OMIC_WEIGHT = 0.2

# By omic: the ascending indices of the samples that have it, and their scores.
type Scores = Mapping[str, tuple[np.ndarray, np.ndarray]]


@register_record("joint_embedding")
@dataclass(frozen=True, eq=False)
class JointEmbedding:
    """The principal axes of all omics' scores, with each omic scaled to unit variance."""

    scales: Mapping[str, float]
    loadings: Mapping[str, np.ndarray]  # by omic: components × axes; stacked, they are orthonormal

    @classmethod
    def fit(cls, scores: Scores) -> Self:
        """Estimate the axes from the covariance of each pair of omics over the samples that have both."""
        sample_count = 1 + max(indices[-1] for indices, _ in scores.values())
        scales, columns, masks = {}, [], np.zeros((sample_count, len(scores)), np.float32)
        for mask, (name, (indices, values)) in zip(masks.T, scores.items(), strict=True):
            scales[name] = float(np.sqrt(len(values)) / (np.linalg.norm(values) or 1))
            columns.append(np.zeros((sample_count, values.shape[1]), np.float32))
            columns[-1][indices], mask[indices] = values * scales[name], 1
        joined, widths = np.hstack(columns), [column.shape[1] for column in columns]
        pair_counts = (masks.T @ masks).repeat(widths, axis=0).repeat(widths, axis=1)
        # The added count shrinks the covariance of omics that share few samples.
        covariance = joined.T @ joined / (pair_counts + max(widths))
        axes = compute_exact_eigenpairs(covariance, MAX_COMPONENTS)[1]
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        return cls(scales, dict(zip(scores, np.split(axes, np.cumsum(widths)[:-1]), strict=True)))

    @property
    def n_components(self) -> int:
        """The number of axes."""
        return next(iter(self.loadings.values())).shape[1]

    def transform(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return samples × axes, by weighted least squares. A sample's scores are NaN in each omic that it lacks."""
        is_measured = np.column_stack([~np.isnan(scores[name][:, 0]) for name in self.loadings])
        coordinates = np.zeros((len(is_measured), self.n_components), np.float32)
        for rows, (name, loadings) in zip(is_measured.T, self.loadings.items(), strict=True):
            coordinates[rows] += self.scales[name] * scores[name][rows] @ loadings
        coordinates[~is_measured.any(axis=1)] = np.nan
        is_partial = is_measured.any(axis=1) & ~is_measured.all(axis=1)
        for pattern in np.unique(is_measured[is_partial], axis=0):
            weights = np.where(pattern, 1, MISSING_OMIC_WEIGHT)
            precision = np.tensordot(weights, [loadings.T @ loadings for loadings in self.loadings.values()], 1)
            rows = (is_measured == pattern).all(axis=1)
            coordinates[rows] = coordinates[rows] @ np.linalg.inv(precision)
        return coordinates
