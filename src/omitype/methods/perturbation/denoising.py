"""The input of perturbation clustering: the sampled set's scores on the components that exceed the noise bound."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from omitype.base.partition import OmicView
from omitype.numeric.column_statistics import MAD_TO_STANDARD_DEVIATION
from omitype.numeric.duplicates import find_duplicate_samples
from omitype.numeric.random_matrix import (
    compute_heteroscedastic_bound,
    compute_marchenko_pastur_bound,
    compute_tracy_widom_margin,
)
from omitype.preprocessing.sampling import FIT_SAMPLE_SIZE
from omitype.preprocessing.scale_detection import DISCRETE_DATA_TYPES

# An omic with at most this many features keeps all components, since its noise level cannot be estimated.
MAX_LOW_DIMENSIONAL_FEATURES = 20
# Sample norms are clipped at this many robust standard deviations above their median.
MAX_NORM_Z_SCORE = 3
N_PERTURBED_COMPONENTS = 20
# In steps of a discrete feature. Clusters then count as separated only if they differ in several features.
DISCRETE_MIN_DEVIATION = 0.5


@dataclass(frozen=True, eq=False)
class DenoisedScores:
    """One omic's samples in the sampled set."""

    name: str
    sample_indices: np.ndarray  # sorted indices in the cohort
    points: np.ndarray  # samples × components
    whitened_points: np.ndarray  # samples × all signal components, at equal variance; none if the omic is coarse
    noise: float  # the standard deviation of a perturbation
    min_deviation: float  # the lower bound on a cluster's standard deviation when its separation is measured
    is_correlated: bool  # whether the features covary more than independent features would
    is_coarse: bool  # whether the omic is discrete or low-dimensional, so that single features shape the points


class _Spectrum(NamedTuple):
    """The principal axes of weighted rows of the scores."""

    sums_of_squares: np.ndarray  # along each axis, descending
    axes: np.ndarray
    total_sum_of_squares: float  # over all features
    degrees_of_freedom: int


def denoise_scores(view: OmicView, sampled_indices: np.ndarray, noise: float | None = None) -> DenoisedScores:
    """Clip outliers, drop the noise components and partly whiten the rest, for the samples in `sampled_indices`."""
    sample_indices, _, rows = np.intersect1d(
        sampled_indices, view.sample_indices, assume_unique=True, return_indices=True
    )
    deviations, is_discrete = view.prepared.standard_deviations, view.prepared.data_type in DISCRETE_DATA_TYPES
    is_low_dimensional = view.n_features <= MAX_LOW_DIMENSIONAL_FEATURES
    is_coarse = is_low_dimensional or is_discrete
    norms = np.sqrt(view.squared_norms, dtype=np.float64)
    fit_rows = np.arange(len(norms)) if is_coarse else _find_unique_rows(view)
    weights = np.ones_like(norms) if is_low_dimensional else _compute_clip_factors(norms, _compute_max_norm(norms))
    scores = view.scores[rows] * weights[rows, None]
    spectrum = _compute_spectrum(view, fit_rows, weights, N_PERTURBED_COMPONENTS)
    points = scores[:, :N_PERTURBED_COMPONENTS] @ spectrum.axes
    if not is_low_dimensional and (rank := _count_signal_components(spectrum, view.n_features)):
        # Partial whitening keeps one strong gradient from determining every partition.
        points = points[:, :rank] * (spectrum.sums_of_squares[rank - 1] / spectrum.sums_of_squares[:rank]) ** 0.25
    full_spectrum = _compute_spectrum(view, fit_rows, weights, scores.shape[1])
    full_rank = 0 if is_coarse else _count_signal_components(full_spectrum, view.n_features)
    whitened_points = scores @ full_spectrum.axes[:, :full_rank] / np.sqrt(full_spectrum.sums_of_squares[:full_rank])
    if noise is None:
        # With few features, much of their variance is between the clusters.
        noise = float(np.median(deviations) * min(1, np.sqrt(view.n_features / MAX_LOW_DIMENSIONAL_FEATURES)))
    # A large omic's standard deviations are estimated from a subsample.
    variance_margin = 1 if view.prepared.fits_gram_matrix else 1 + 4 * np.sqrt(2 / FIT_SAMPLE_SIZE)
    is_correlated = _has_correlated_features(spectrum, deviations, variance_margin)
    if is_correlated and not is_low_dimensional:
        # Unequal noise among the samples also inflates the leading eigenvalues.
        weights = _compute_clip_factors(norms, np.quantile(norms, 0.1))
        equalized = _compute_spectrum(view, fit_rows, weights, N_PERTURBED_COMPONENTS)
        is_correlated = _has_correlated_features(equalized, deviations, variance_margin)
    transform = view.prepared.transform
    step = float(np.median(transform.scale[transform.feature_mask])) if is_discrete else 0.0
    return DenoisedScores(
        view.name,
        sample_indices,
        points.astype(np.float32),
        whitened_points.astype(np.float32),
        noise,
        max(noise, DISCRETE_MIN_DEVIATION * step),
        is_correlated,
        is_coarse,
    )


def _compute_spectrum(view: OmicView, rows: np.ndarray, weights: np.ndarray, n_components: int) -> _Spectrum:
    scores = view.scores[rows, :n_components] * weights[rows, None]
    mean = scores.mean(axis=0)
    scores -= mean
    sums_of_squares, axes = np.linalg.eigh(scores.T @ scores)
    total = view.squared_norms[rows] @ weights[rows] ** 2 - len(rows) * mean @ mean
    return _Spectrum(sums_of_squares[::-1], axes[:, ::-1], total, max(len(rows) - 1, 1))


def _find_unique_rows(view: OmicView) -> np.ndarray:
    """Return one row for each distinct sample. A duplicate would count as correlation among the features."""
    n_rows = len(view.scores)
    return np.unique(find_duplicate_samples([(np.arange(n_rows), view.scores)], n_rows))


def _compute_max_norm(norms: np.ndarray) -> float:
    """Return the norm at which outliers are clipped. As singleton clusters, they would be stable under any noise."""
    median = np.median(norms)
    threshold = median + MAX_NORM_Z_SCORE * MAD_TO_STANDARD_DEVIATION * np.median(np.abs(norms - median))
    return float(max(threshold, norms.mean()))


def _compute_clip_factors(norms: np.ndarray, max_norm: float) -> np.ndarray:
    return np.divide(max_norm, norms, out=np.ones_like(norms), where=norms > max_norm)


def _count_signal_components(spectrum: _Spectrum, n_features: int) -> int:
    """Count the leading components that exceed the bound for isotropic noise of the residual variance."""
    sums_of_squares, _, total, degrees_of_freedom = spectrum
    max_rank = min(degrees_of_freedom, n_features) - 1
    for rank, sum_of_squares in enumerate(sums_of_squares[:max_rank]):
        shape = degrees_of_freedom - rank, n_features - rank
        residual_per_feature = (total - sums_of_squares[:rank].sum()) / shape[1]
        bound = residual_per_feature * compute_marchenko_pastur_bound(*shape) * compute_tracy_widom_margin(*shape)
        if sum_of_squares <= max(bound, 1e-6 * total):
            return rank
    return min(len(sums_of_squares), max_rank)


def _has_correlated_features(spectrum: _Spectrum, deviations: np.ndarray, variance_margin: float) -> bool:
    """Return whether a component exceeds the bound for independent features with these standard deviations."""
    sums_of_squares, _, total, n_rows = spectrum
    if not deviations.any():
        return False
    variances = np.sort(deviations)[::-1] ** 2 * (variance_margin * total / n_rows / np.vecdot(deviations, deviations))

    def exceeds_bound(rank: int) -> bool:
        bound = n_rows * compute_heteroscedastic_bound(n_rows, variances[rank:])
        margin = compute_tracy_widom_margin(n_rows, len(variances) - rank)
        return sums_of_squares[rank] > max(bound * margin, 1e-6 * total)

    # A feature of very large variance is one component, and must not mask the later ones.
    return any(exceeds_bound(rank) for rank in (0, 3, 10) if rank < len(sums_of_squares))
