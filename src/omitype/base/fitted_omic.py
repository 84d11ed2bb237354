"""What a model holds of one omic, and its application to blocks of samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from omitype.base.outliers import OutlierDetector
from omitype.base.partition import OmicView
from omitype.preprocessing import PreprocessedOmic, Transform
from omitype.storage.serialization import register_record


class ProjectedRows(NamedTuple):
    """Samples of one omic in the space of a model."""

    scores: np.ndarray  # samples × principal components
    classifier_scores: np.ndarray  # the same array, unless the classifier has a basis of its own
    relative_distances: np.ndarray  # subtypes × samples; above 1 is outside the subtype
    observed_fraction: np.ndarray  # of the model's features; 0 for an empty or failed sample
    squared_norms: np.ndarray  # over all features


@register_record("fitted_omic")
@dataclass(frozen=True, eq=False)
class FittedOmic:
    """One omic's frozen transform, principal axes and subtype centers."""

    transform: Transform
    basis: np.ndarray  # kept features × components
    outlier_detector: OutlierDetector
    classifier_basis: np.ndarray | None = None

    @classmethod
    def fit(cls, view: OmicView, subtypes: np.ndarray, classifier_basis: np.ndarray | None = None) -> Self:
        """Freeze an omic of the fit sample. `subtypes` holds every sample's subtype, numbered from 0."""
        detector = OutlierDetector.fit(
            view.scores, view.squared_norms, subtypes[view.sample_indices], subtypes.max() + 1
        )
        return cls(view.prepared.freeze(view.components), view.components.basis, detector, classifier_basis)

    def bind(self, prepared: PreprocessedOmic) -> Self:
        """Restrict the model to the features of an omic that `apply_fitted_transform` returned."""
        rows = self.transform.features[self.transform.feature_mask].get_indexer(prepared.features)
        classifier_basis = None if self.classifier_basis is None else self.classifier_basis[rows]
        return replace(self, transform=prepared.transform, basis=self.basis[rows], classifier_basis=classifier_basis)

    @property
    def classifier_width(self) -> int:
        """The number of scores that the classifier takes."""
        return (self.basis if self.classifier_basis is None else self.classifier_basis).shape[1]

    def project_block(self, block: Any, covariates: np.ndarray | None) -> ProjectedRows:
        """Transform and project a dense or CSR block of raw values."""
        basis = self.basis if self.classifier_basis is None else np.hstack([self.basis, self.classifier_basis])
        projection = self.transform.project(block, basis, covariates)
        scores, classifier_scores = (
            projection.scores[:, : self.basis.shape[1]],
            projection.scores[:, -self.classifier_width :],
        )
        distances = self.outlier_detector.compute_relative_distances(scores, projection.squared_norms)
        return ProjectedRows(
            scores, classifier_scores, distances, projection.observed_fraction, projection.squared_norms
        )


def flag_outliers(sample_count: int, omics: Sequence[tuple[np.ndarray | slice, np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return which samples lie, for every subtype, outside it in some omic.

    Each omic is given as the indices of its samples, their relative distances, and which subtypes it has observed.
    """
    is_outside, is_compared = np.zeros((2, len(omics[0][1]), sample_count), bool)
    for indices, relative_distances, is_observed in omics:
        is_outside[:, indices] |= relative_distances > 1
        is_compared[:, indices] |= is_observed[:, None]
    return (is_outside | ~is_compared).all(axis=0)
