"""Classify a sample from another platform without reference to any other sample.

The sample's log values are modelled as an unknown offset, plus an unknown multiple of the training means, plus the
subtype's signal at an unknown scale, plus an independent platform effect for each feature. The likelihood is
integrated over these unknowns.
"""

import numpy as np

from omitype.base.discriminant import SubtypeDistribution, solve_factor_covariance
from omitype.numeric.column_statistics import MAD_TO_STANDARD_DEVIATION
from omitype.preprocessing.scale_detection import MAX_LOG_VALUE

MIN_FEATURES = 10
# The fraction of the variance across features that is biological, and not the platform's. The prior is uniform.
SIGNAL_FRACTIONS = (0.9, 0.7, 0.5, 0.35, 0.2, 0.1, 0.05)
MAX_STANDARD_SCORE = 4.0
NUISANCE_LOADING = 3.0


def compute_log_likelihoods(
    raw_values: np.ndarray, distribution: SubtypeDistribution, centers: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """Return the log-likelihood of each subtype, up to a constant of the sample.

    Parameters
    ----------
    raw_values : ndarray of shape (n_samples, n_features)
        On any linear or logarithmic scale, with NaN for missing values.
    distribution : SubtypeDistribution
    centers : ndarray of shape (n_features,)
        The training means, on the training platform's logarithmic scale.
    units : ndarray of shape (n_features,)
        The size of one unit of `distribution` on that scale.

    Returns
    -------
    ndarray of shape (n_samples, n_subtypes)
    """
    nuisance = np.stack([np.ones(len(centers)), (centers - centers.mean()) / (centers.std() or 1)])
    profiles = _standardize_profiles(raw_values, nuisance)
    relative_units = units / np.sqrt(np.mean(distribution.compute_variances() * units**2))
    log_likelihoods = []
    for fraction in SIGNAL_FRACTIONS:
        scale = relative_units * np.sqrt(fraction)
        means = distribution.means * scale
        loadings = np.vstack([distribution.loadings * scale, NUISANCE_LOADING * nuisance])
        noise_variances = distribution.noise_variances * scale**2 + 1 - fraction
        weights = solve_factor_covariance(loadings, noise_variances, means)
        squared_norms = np.vecdot(profiles, solve_factor_covariance(loadings, noise_variances, profiles))
        capacitance = np.eye(len(loadings)) + loadings / noise_variances @ loadings.T
        log_determinant = np.log(noise_variances).sum() + np.linalg.slogdet(capacitance).logabsdet
        constants = squared_norms[:, None] + log_determinant + np.vecdot(means, weights)
        log_likelihoods.append(profiles @ weights.T - constants / 2)
    return np.logaddexp.reduce(log_likelihoods, axis=0)


def _standardize_profiles(raw_values: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Take logarithms if necessary, regress out the `nuisance` profiles, and scale each row to unit variance."""
    profiles = np.zeros(raw_values.shape)
    for profile, row in zip(profiles, raw_values, strict=True):
        if (is_observed := np.isfinite(row)).sum() <= len(nuisance):
            continue
        values, design = row[is_observed].astype(np.float64), nuisance[:, is_observed].T
        if values.min() >= 0 and values.max() > MAX_LOG_VALUE:
            values = np.log2(values + 1)
        deviations = values - np.median(values)
        limit = MAX_STANDARD_SCORE * (MAD_TO_STANDARD_DEVIATION * np.median(np.abs(deviations)) or deviations.std())
        deviations = deviations.clip(-limit, limit)
        residuals = deviations - design @ np.linalg.lstsq(design, deviations)[0]
        profile[is_observed] = residuals / (residuals.std() or 1)
    return profiles
