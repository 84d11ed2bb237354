"""Each omic's principal component scores, and the samples that are not copies of another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from omitype.base.partition import OmicView
from omitype.base.validation import MIN_SAMPLES
from omitype.methods.consensus.binary import BinaryCalls, load_binary_calls
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.rare_axes import find_rare_axes
from omitype.methods.consensus.scores import compute_rms_norm, extend_basis
from omitype.numeric.duplicates import find_duplicate_samples
from omitype.numeric.neighbors import find_nearest_neighbors
from omitype.preprocessing import PreprocessedOmic, Transform
from omitype.preprocessing.scale_detection import DISCRETE_DATA_TYPES


@dataclass(frozen=True, eq=False)
class OmicProjection:
    """The scores of one omic on an orthonormal basis."""

    name: str
    sample_indices: np.ndarray  # increasing
    scores: np.ndarray
    squared_norms: np.ndarray
    basis: np.ndarray
    feature_variances: np.ndarray
    lattice_steps: np.ndarray | None  # the distance between adjacent values of each feature, if they are discrete
    calls: BinaryCalls | None  # set for a binary omic
    weight: float
    rare_axes: np.ndarray  # (n_scores, n_axes): directions of rare clusters, which extend the principal axes
    prepared: PreprocessedOmic
    prepared_rows: np.ndarray  # the row of each sample in `prepared`

    @classmethod
    def from_view(cls, view: OmicView, weight: float) -> Self:
        """Take the principal components. Their basis is extended for a binary omic, or for a rare cluster."""
        scores, basis, calls = view.scores, view.components.basis, None
        rare_axes = basis[:, :0]
        if view.prepared.data_type == "binary":
            scores, basis, calls = load_binary_calls(view)
        elif (rare_axes := find_rare_axes(view)).size:
            basis = extend_basis(basis, rare_axes)
            scores = view.project(basis)
        return cls(
            view.name,
            view.sample_indices,
            scores,
            view.squared_norms,
            basis,
            view.prepared.standard_deviations**2,
            _compute_lattice_steps(view.prepared.transform),
            calls,
            weight,
            basis.T @ rare_axes,
            view.prepared,
            view.order,
        )

    @property
    def is_small_panel(self) -> bool:
        """Whether the features are too few to tell signal from noise."""
        return len(self.feature_variances) <= CONFIG.max_panel_features

    @property
    def has_latent_values(self) -> bool:
        """Whether the raw values are a non-Gaussian function of latent ones, and hold no effect that was removed."""
        return self.prepared.data_type in ("counts", "compositional", "ordinal") and not self.prepared.is_corrected

    @property
    def has_extended_basis(self) -> bool:
        """Whether `basis` is more than the principal axes."""
        return bool(self.calls or self.rare_axes.size)

    def select_samples(self, is_selected: np.ndarray) -> Self:
        """Keep the samples in a mask over the cohort. Their indices then count the selected samples."""
        rows = is_selected[self.sample_indices]
        return replace(
            self,
            sample_indices=(is_selected.cumsum() - 1)[self.sample_indices[rows]],
            scores=self.scores[rows],
            squared_norms=self.squared_norms[rows],
            calls=self.calls and replace(self.calls, values=self.calls.values[rows]),
            prepared_rows=self.prepared_rows[rows],
        )

    def align_scores(self, n_samples: int) -> np.ndarray:
        """Return the scores with a row for every sample, which is NaN if the sample lacks the omic."""
        scores = np.full((n_samples, self.scores.shape[1]), np.nan, np.float32)
        scores[self.sample_indices] = self.scores
        return scores


def find_unique_samples(omics: Sequence[OmicProjection], n_samples: int) -> np.ndarray:
    """Mark the samples that are no duplicate or technical replicate of an earlier one, since those would form modes."""
    first_copies = find_duplicate_samples([(omic.sample_indices, omic.scores) for omic in omics], n_samples)
    is_unique = first_copies == np.arange(n_samples)
    # In a larger cohort, a pair of replicates is too small to create a component.
    if n_samples <= CONFIG.search_size:
        is_unique &= ~_find_replicates(omics, n_samples)
    # In small panels and binary omics, samples are equal by chance.
    is_identifiable = np.zeros(n_samples, bool)
    for omic in omics:
        is_identifiable[omic.sample_indices] |= not (omic.is_small_panel or omic.calls)
    is_unique |= ~is_identifiable
    # If the cohort is only a few repeated profiles, those are its clusters.
    return is_unique if is_unique.sum() >= MIN_SAMPLES else np.ones(n_samples, bool)


def _compute_lattice_steps(transform: Transform) -> np.ndarray | None:
    scales = transform.scale[transform.feature_mask].astype(np.float32)
    if transform.data_type != "counts":
        return scales if transform.data_type in DISCRETE_DATA_TYPES else None
    # One more count is a large step of the logarithm only where the counts are low.
    low_logs = transform.center[transform.feature_mask] - transform.standard_deviation[transform.feature_mask] / scales
    return scales * np.log2(1 + np.exp2(-np.maximum(low_logs, 0)), dtype=np.float32)


def _find_replicates(omics: Sequence[OmicProjection], n_samples: int) -> np.ndarray:
    """Mark all but the first of each pair or triple of samples that are far closer than their other neighbors."""
    blocks = [omic.align_scores(n_samples) / compute_rms_norm(omic.scores, len(omic.scores)) for omic in omics]
    is_observed = ~np.isnan(np.column_stack([block[:, 0] for block in blocks]))
    points = np.nan_to_num(np.hstack(blocks), copy=False)
    neighbors, squared_distances = find_nearest_neighbors(points, points, 4)
    # In few dimensions all neighbors are close, and some are closer by chance.
    is_isolated = squared_distances[:, -1:] > CONFIG.replicate_ratio * is_observed.sum(axis=1, keepdims=True)
    is_close = squared_distances < CONFIG.replicate_ratio * squared_distances[:, -1:]
    has_same_omics = (is_observed[neighbors] == is_observed[:, None]).all(axis=2)
    return (is_isolated & is_close & has_same_omics & (neighbors < np.arange(n_samples)[:, None])).any(axis=1)
