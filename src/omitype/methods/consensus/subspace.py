"""The signal subspace of an omic: the directions whose variance noise does not explain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.latent import sample_latent_scores
from omitype.methods.consensus.projection import OmicProjection
from omitype.methods.consensus.scores import compute_rms_norm, extend_basis
from omitype.numeric.random_matrix import compute_marchenko_pastur_bound
from omitype.preprocessing.scale_detection import DISCRETE_DATA_TYPES

# Gaussian noise of half a lattice step is the least that makes two adjacent lattice points one mode.
DITHER_SCALE = 0.5


@dataclass(frozen=True, eq=False)
class SignalSubspace:
    """One omic in its signal subspace."""

    rotation: np.ndarray  # from the omic's scores to the signal axes, scaled to a total variance of 1
    scores: np.ndarray  # with discrete values dithered, and noisy samples shrunk
    is_outlier: np.ndarray
    n_correlated_axes: int  # the leading axes, whose variance independent features could not produce
    is_noise: bool
    # Returns the latent scores of a bounded subsample, with NaN for the other samples. They are computed on first use.
    get_latent_scores: Callable[[], np.ndarray]


def fit_signal_subspace(omic: OmicProjection, rng: np.random.Generator) -> SignalSubspace:
    """Find the signal axes of `omic`, and project it on them."""
    if omic.calls:
        omic = _replace_scores(omic, omic.scores @ omic.calls.burden_removal)
    rotation, n_correlated_axes, is_noise = _select_axes(omic)
    if omic.rare_axes.size:
        rotation, is_noise = extend_basis(rotation, omic.rare_axes), False
    scores = omic.scores @ rotation
    sample_weights = _compute_sample_weights(omic, scores)
    scores *= sample_weights[:, None]
    if omic.lattice_steps is not None:
        scores += _draw_dither(omic.basis @ rotation, omic.lattice_steps, len(scores), rng)
    if omic.calls:
        rotation, is_noise = omic.calls.burden_removal @ rotation, False
    scale = compute_rms_norm(scores, len(scores))
    get_latent_scores = cache(partial(_sample_latent_scores, omic, rotation[:, :n_correlated_axes], *rng.spawn(1)))
    return SignalSubspace(
        rotation / scale, scores / scale, sample_weights == 0, n_correlated_axes, is_noise, get_latent_scores
    )


def _sample_latent_scores(omic: OmicProjection, rotation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Use the features that load most on the axes in `rotation`."""
    leverages = np.linalg.norm(omic.basis @ rotation, axis=1)
    columns = np.argsort(-leverages, kind="stable")[: CONFIG.n_latent_features]
    rows = rng.permutation(len(omic.scores))[: CONFIG.ensemble_size]
    values = omic.prepared.read_raw_values(omic.prepared_rows[rows], columns)
    latent_scores = sample_latent_scores(values, omic.prepared.data_type, rng)
    scores = np.full((len(omic.scores), latent_scores.shape[1]), np.nan, np.float32)
    scores[rows] = latent_scores
    return scores


def _replace_scores(omic: OmicProjection, scores: np.ndarray) -> OmicProjection:
    squared_norms = omic.squared_norms + np.vecdot(scores - omic.scores, scores + omic.scores)
    return replace(omic, scores=scores, squared_norms=np.maximum(squared_norms, 0))


def _draw_dither(
    loadings: np.ndarray, lattice_steps: np.ndarray, n_samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw noise for each feature in proportion to its leverage, which bounds the step that one call can make."""
    deviations = DITHER_SCALE * lattice_steps * np.linalg.norm(loadings, axis=1)
    covariance_root = np.linalg.qr(deviations[:, None] * loadings, mode="r")
    return rng.standard_normal((n_samples, len(covariance_root)), np.float32) @ covariance_root


def _select_axes(omic: OmicProjection) -> tuple[np.ndarray, int, bool]:
    """Return outlier-resistant principal axes, how many of them are correlated, and whether all are noise."""
    (n_samples, rank), n_features = omic.scores.shape, len(omic.feature_variances)
    max_axes = min(rank, max(2 * CONFIG.n_spare_axes, n_samples // CONFIG.samples_per_parameter))
    shrinkage = _compute_shrinkage(omic.squared_norms, np.inf if omic.is_small_panel else 1)
    shrunk_scores = omic.scores * shrinkage[:, None]
    variances, axes = np.linalg.eigh((shrunk_scores.T @ shrunk_scores).astype(np.float64) / n_samples)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1].astype(np.float32)
    squared_loadings = axes.T @ omic.basis.T
    np.square(squared_loadings, out=squared_loadings)
    total_variance = np.mean(omic.squared_norms * shrinkage**2, dtype=np.float64)
    feature_variances = omic.feature_variances * total_variance / (omic.feature_variances.sum() or 1)
    ratios = _compute_eigenvalue_ratios(variances, squared_loadings, feature_variances, n_samples)
    if omic.is_small_panel:
        return axes[:, :max_axes], max_axes if ratios.max() > 1 else 0, False

    # A rare cluster adds little variance, but has extreme scores on an axis of several features.
    is_extreme = np.abs(shrunk_scores @ axes) > CONFIG.rare_z_score * np.sqrt(variances, dtype=np.float32)
    n_effective_features = 1 / np.maximum(np.vecdot(squared_loadings, squared_loadings), 1e-12)
    is_rare = (is_extreme.sum(axis=0) >= CONFIG.min_rare_size) & (n_effective_features > CONFIG.min_cluster_size)
    is_correlated = (ratios > 1) | is_rare
    noise_bound = compute_marchenko_pastur_bound(n_samples, n_features) * np.median(feature_variances)
    is_signal = is_correlated | ((variances > 2 * noise_bound) & (n_features < CONFIG.min_screen_features))
    order = np.lexsort((np.where(is_signal, 0, -ratios), ~is_signal, ~is_correlated))
    selected = order[: min(is_signal.sum() + CONFIG.n_spare_axes, max_axes)]
    return axes[:, selected], min(int(is_correlated.sum()), max_axes), not is_signal.any()


def _compute_eigenvalue_ratios(
    eigenvalues: np.ndarray, squared_loadings: np.ndarray, feature_variances: np.ndarray, n_samples: int
) -> np.ndarray:
    """Divide each eigenvalue by the largest that its features could produce if they were independent.

    That is their variance, less what stronger axes explain, times the Marchenko-Pastur bound. Neither unequal noise
    nor a single bimodal feature thus counts as signal.
    """
    ratios, n_signal_axes = np.zeros(len(eigenvalues)), 0
    feature_variances = feature_variances.astype(np.float32)
    min_variances = 1e-6 * feature_variances
    for axis, (eigenvalue, weights) in enumerate(zip(eigenvalues, squared_loadings, strict=True)):
        n_rows, n_columns = max(n_samples - 1 - n_signal_axes, 1), max(len(weights) - n_signal_axes, 1)
        bound = compute_marchenko_pastur_bound(n_rows, n_columns) * len(weights) / n_columns
        ratios[axis] = eigenvalue / (bound * float(weights @ feature_variances) + 1e-30)
        if ratios[axis] > 1:
            feature_variances = np.maximum(feature_variances - np.float32(eigenvalue) * weights, min_variances)
            n_signal_axes += 1
    return ratios


def _compute_sample_weights(omic: OmicProjection, signal_scores: np.ndarray) -> np.ndarray:
    """Return the factor on each sample's scores: 1 for most, less for noisy samples, and 0 for outliers."""
    if omic.is_small_panel:
        return np.ones_like(omic.squared_norms)
    residuals = omic.squared_norms - np.vecdot(signal_scores, signal_scores)
    residuals = np.maximum(residuals, 1e-3 * omic.squared_norms.mean())
    is_outlier = residuals > CONFIG.outlier_ratio * np.median(residuals)
    # The residuals of calls grow with the burden, which is no sign of a failed measurement.
    is_outlier &= (
        is_outlier.mean() <= CONFIG.max_outlier_fraction and omic.prepared.data_type not in DISCRETE_DATA_TYPES
    )
    return _compute_shrinkage(residuals, 2) * ~is_outlier


def _compute_shrinkage(squared_norms: np.ndarray, max_ratio: float) -> np.ndarray:
    """Return the factors that cap `squared_norms` at `max_ratio` times their median."""
    if (median := np.median(squared_norms)) <= 0:
        return np.ones_like(squared_norms)
    return np.sqrt(1 / np.maximum(squared_norms / (max_ratio * median), 1))
