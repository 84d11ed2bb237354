"""The latent Gaussian values of a count, compositional or ordinal omic, drawn under that omic's own likelihood.

One population is a Gaussian factor model of the latent values. Its observed values are skewed, discrete and
heteroscedastic, and would fail a test of ellipticity. A draw from the posterior of the latent values passes it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from omitype.methods.consensus.config import CONFIG
from omitype.numeric.random_matrix import compute_marchenko_pastur_bound
from omitype.preprocessing.scale_detection import DataType

# A zero among very large counts has a variance whose exponential would overflow.
MAX_EXPONENT = 20

type LatentSampler = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def sample_latent_scores(values: np.ndarray, data_type: DataType, rng: np.random.Generator) -> np.ndarray:
    """Fit the factor model by stochastic EM, and return the principal component scores of the last draws' mean.

    `values` are raw, and not finite where they are missing.
    """
    values = np.where(np.isfinite(values), values, np.nan).astype(np.float32)
    values = values[:, np.fmax.reduce(values) > np.fmin.reduce(values)]
    if values.shape[1] < 2:
        return np.zeros((len(values), 1), np.float32)
    sample_latent, means = _build_sampler(values, data_type)
    noise_variances = np.ones(values.shape[1], np.float32)
    draws = []
    for _ in range(CONFIG.n_latent_iterations):
        draws.append(sample_latent(means, noise_variances, rng))
        means = _sample_factor_means(draws[-1], noise_variances, rng)
        noise_variances = np.maximum((draws[-1] - means).var(axis=0), CONFIG.min_latent_noise_variance)
    latent = np.mean(draws[2 * len(draws) // 3 :], axis=0)
    if data_type != "ordinal":
        latent -= latent.mean(axis=1, keepdims=True)  # the depth
    standardized = (latent - latent.mean(axis=0)) / np.sqrt(noise_variances)
    scores = standardized @ _decompose_covariance(standardized)[1][:, : max(CONFIG.test_dimensions)]
    scores = scores[:, : values.shape[1] - (data_type != "ordinal")]
    # With many features the test detects any misspecification of the likelihood, unless this noise exceeds it.
    return scores + CONFIG.latent_tolerance * scores[:, :1].std() * rng.standard_normal(scores.shape, np.float32)


def _build_sampler(values: np.ndarray, data_type: DataType) -> tuple[LatentSampler, np.ndarray]:
    """Return the sampler of the latent values given their means and variances, and the initial means."""
    if data_type == "ordinal":
        return partial(_sample_probit, *_compute_thresholds(values)), np.zeros_like(values)
    feature_means = np.nanmean(values, axis=0)
    if data_type == "compositional":
        # Dirichlet proportions have the variance of Poisson counts, at the depth that the least dispersed ones imply.
        dispersion = np.quantile(np.nanvar(values, axis=0) / feature_means, 0.1)
        values, feature_means = values / dispersion, feature_means / dispersion
    exposures = np.isfinite(values).astype(np.float32)
    counts = np.maximum(np.nan_to_num(values), 0)
    depths = (counts.sum(axis=1) + 0.5) / (exposures @ feature_means + 0.5)
    return partial(_sample_log_rates, counts, exposures, np.log(counts + 0.5)), np.log(np.outer(depths, feature_means))


def _sample_log_rates(
    counts: np.ndarray,
    exposures: np.ndarray,
    modes: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw from the Gaussian variational posterior of Poisson log rates. `modes` are its means, updated in place."""
    for _ in range(2):  # damped Newton steps
        rates = exposures * np.exp(modes)
        precisions = rates + 1 / variances
        expected_rates = rates * np.exp(np.minimum(0.5 / precisions, MAX_EXPONENT))
        gradients = counts - expected_rates - (modes - means) / variances
        modes += np.clip(gradients / precisions, -1.5, 1.5)
    return modes + rng.standard_normal(modes.shape, np.float32) / np.sqrt(precisions)


def _compute_thresholds(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the interval of a standard normal variable that each value's level covers in its feature."""
    bounds = np.empty((2, *values.shape), np.float32)
    for index, column in enumerate(values.T):
        levels, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        cumulative_counts = np.cumsum([0, *counts[np.isfinite(levels)]])
        thresholds = ndtri(np.clip(cumulative_counts / cumulative_counts[-1], 1e-6, 1 - 1e-6))
        # A missing value, whose code is the last, covers all levels.
        bounds[0, :, index] = np.append(thresholds[:-1], thresholds[0])[codes]
        bounds[1, :, index] = np.append(thresholds[1:], thresholds[-1])[codes]
    return bounds[0], bounds[1]


def _sample_probit(
    lower: np.ndarray, upper: np.ndarray, means: np.ndarray, variances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw from normal distributions that are truncated to the intervals of the observed levels."""
    deviations = np.sqrt(variances)
    lower_quantiles, upper_quantiles = ndtr((lower - means) / deviations), ndtr((upper - means) / deviations)
    quantiles = lower_quantiles + (upper_quantiles - lower_quantiles) * rng.random(means.shape, np.float32)
    return np.clip(means + deviations * ndtri(quantiles), lower, upper)


def _sample_factor_means(latent: np.ndarray, noise_variances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fit probabilistic PCA, draw each sample's factors from their posterior, and return the values they predict."""
    center, deviations = latent.mean(axis=0), np.sqrt(noise_variances)
    standardized = (latent - center) / deviations
    variances, axes = _decompose_covariance(standardized)
    max_factors = min(max(CONFIG.test_dimensions), len(variances) // 2)
    noise_bound = variances[max_factors:].mean() * compute_marchenko_pastur_bound(*latent.shape)
    n_factors = min(max(np.count_nonzero(variances > noise_bound), 1), max_factors)
    noise_variance, axes = variances[n_factors:].mean(), axes[:, :n_factors]
    shrinkage = np.maximum(1 - noise_variance / variances[:n_factors], 0)
    factors = standardized @ axes * shrinkage
    factors += np.sqrt(shrinkage * noise_variance) * rng.standard_normal(factors.shape, np.float32)
    return center + factors @ (axes.T * deviations)


def _decompose_covariance(centered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    variances, axes = np.linalg.eigh(centered.T @ centered / len(centered))
    return np.maximum(variances[::-1], 1e-12), axes[:, ::-1]
