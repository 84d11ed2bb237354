"""Find groups that are too rare for the fit sample, among the samples that the model fits worst.

The residuals of such a group share a direction. The tail of a skewed population does too, but it has no gap: there
are samples halfway along that direction. Adding a tail alone would invent a subtype.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from omitype.base.fitted_omic import FittedOmic, ProjectedRows
from omitype.base.partition import OmicView
from omitype.data.blocks import convert_to_dense
from omitype.decomposition.svd import draw_start_vectors, run_subspace_iteration

MAX_CANDIDATES = 1_000
MAX_CANDIDATE_BYTES = 32_000_000
MIN_BLOCK_CANDIDATES = 64
MAX_DIRECTIONS = 10
MIN_GROUP_SIZE = 8
# A group lies at least this many within-subtype standard deviations from its nearest subtype.
MIN_SEPARATION = 6.0
# The interval, as fractions of the way to a group, that must hold fewer samples than half of the group.
GAP_INTERVAL = (0.5, 0.7)


class Candidates(NamedTuple):
    """The samples of one omic that fit worst."""

    rows: np.ndarray
    distances: np.ndarray  # relative to the nearest subtype's radius
    subtypes: np.ndarray  # that subtype
    values: np.ndarray  # preprocessed


@dataclass(frozen=True)
class CandidateSelector:
    """Selects the worst-fitting samples of each block while the cohort is streamed."""

    min_distance: float
    max_count: int
    sample_count: int

    @classmethod
    def fit(cls, view: OmicView, fitted: FittedOmic, sample_count: int) -> Self:
        """Choose a threshold that about twice `max_count` of `sample_count` samples pass."""
        max_count = int(np.clip(MAX_CANDIDATE_BYTES // (4 * view.n_features), MIN_BLOCK_CANDIDATES, MAX_CANDIDATES))
        distances = fitted.outlier_detector.compute_relative_distances(view.scores, view.squared_norms)
        nearest = distances[fitted.outlier_detector.is_observed].min(axis=0)
        tail_fraction = min(max(2 * max_count / sample_count, MIN_BLOCK_CANDIDATES / len(nearest)), 0.5)
        return cls(float(np.quantile(nearest, 1 - tail_fraction)), max_count, sample_count)

    def __call__(
        self, fitted: FittedOmic, block: Any, covariates: np.ndarray | None, projected: ProjectedRows, start: int
    ) -> Candidates:
        observed = np.flatnonzero(fitted.outlier_detector.is_observed)
        distances = projected.relative_distances[observed]
        nearest = distances.min(axis=0)
        rows = np.flatnonzero((nearest > self.min_distance) & (projected.observed_fraction > 0))
        count = max(MIN_BLOCK_CANDIDATES, 4 * self.max_count * len(nearest) // self.sample_count)
        rows = np.sort(rows[np.argsort(-nearest[rows])[:count]])
        values = np.empty((0, len(fitted.basis)), np.float32)
        if len(rows):
            values = fitted.transform.apply(
                convert_to_dense(block[rows]), None if covariates is None else covariates[rows]
            )
        return Candidates(start + rows, nearest[rows], observed[distances[:, rows].argmin(axis=0)], values)

    def merge(self, first: Candidates, second: Candidates) -> Candidates:
        """Keep the worst-fitting of two sets of candidates."""
        order = np.argsort(-np.append(first.distances, second.distances))[: self.max_count]
        return Candidates(*(np.concatenate(pair)[order] for pair in zip(first, second, strict=True)))


def find_rare_groups(
    candidates: Candidates, view: OmicView, fitted: FittedOmic, subtypes: np.ndarray, sample_count: int
) -> np.ndarray:
    """Return the rows of the candidates that form separated groups. `subtypes` are those of the rows of `view`."""
    if len(candidates.rows) < MIN_GROUP_SIZE:
        return candidates.rows[:0]
    # Whiten the residuals within the principal subspace, and scale those outside it by their mean variance.
    centers, basis = fitted.outlier_detector.centers, fitted.basis
    sample_residuals = view.scores - centers[subtypes]
    variances, axes = np.linalg.eigh(sample_residuals.T @ sample_residuals / len(subtypes))
    min_variance = 1e-4 * view.squared_norms.mean() / len(basis) + 1e-20
    whitening = axes / np.sqrt(np.maximum(variances, min_variance))
    noise = np.mean(view.squared_norms - np.vecdot(view.scores, view.scores)) / max(len(basis) - basis.shape[1], 1)
    noise_scale = np.float32(max(noise, min_variance) ** -0.5)
    scores = candidates.values @ basis
    subspace_coordinates = (scores - centers[candidates.subtypes]) @ whitening
    residuals = (candidates.values - scores @ basis.T) * noise_scale

    gram_matrix = subspace_coordinates @ subspace_coordinates.T + residuals @ residuals.T
    start = draw_start_vectors(np.arange(len(gram_matrix)), MAX_DIRECTIONS, seed=0)
    eigenvalues, vectors = run_subspace_iteration(gram_matrix.__matmul__, start, 8)
    weights = (vectors / np.sqrt(np.maximum(eigenvalues, 1e-10)))[:, :MAX_DIRECTIONS]
    weights = np.hstack([weights, -weights]).astype(np.float32)
    # Each candidate is left out of its own projection, which would otherwise be inflated in many dimensions.
    projections = gram_matrix @ weights - gram_matrix.diagonal()[:, None] * weights
    is_member = projections > GAP_INTERVAL[1] * np.sort(projections, axis=0)[-MIN_GROUP_SIZE]
    separations = np.array(
        [np.median(z[mask]) if mask.any() else 0 for z, mask in zip(projections.T, is_member.T, strict=True)]
    )
    if not (is_far := separations >= MIN_SEPARATION).any():
        return candidates.rows[:0]

    weights, is_member = weights[:, is_far], is_member[:, is_far]
    sample_projections = sample_residuals @ whitening @ (subspace_coordinates.T @ weights) + view.project(
        residuals.T @ weights * noise_scale
    )
    # The fit sample shows a light tail in the gap, and the candidates a heavy one. One sample may be a mere outlier.
    sampled_count = (_count_in_gap(sample_projections / separations[is_far]) - 1) * sample_count / len(subtypes)
    candidate_count = _count_in_gap(projections[:, is_far] / separations[is_far])
    has_gap = np.maximum(sampled_count, candidate_count) < is_member.sum(axis=0) / 2
    return candidates.rows[is_member[:, has_gap].any(axis=1)]


def _count_in_gap(fractions: np.ndarray) -> np.ndarray:
    return np.count_nonzero((fractions > GAP_INTERVAL[0]) & (fractions < GAP_INTERVAL[1]), axis=0)
