"""Bounds on the largest eigenvalue of the sample covariance matrix of pure noise."""

import numpy as np

# The 0.9999 quantile of the Tracy–Widom distribution.
TRACY_WIDOM_QUANTILE = 4.4
N_BISECTIONS = 20


def compute_marchenko_pastur_bound(n_rows: int, n_columns: int) -> float:
    """Return the asymptotic largest eigenvalue of XᵀX / `n_rows`, for independent entries of variance 1."""
    return (1 + np.sqrt(n_columns / n_rows)) ** 2


def compute_heteroscedastic_bound(n_rows: int, variances: np.ndarray) -> float:
    """Return the Marchenko–Pastur bound for independent columns with unequal `variances` (El Karoui 2007)."""
    max_variance = max(variances.max(), np.finfo(float).tiny)
    relative_variances = variances / max_variance
    lower, upper = 0.0, 1.0
    for _ in range(N_BISECTIONS):
        root = (lower + upper) / 2
        terms = relative_variances / (1 - relative_variances * root)
        lower, upper = (root, upper) if root**2 * np.vecdot(terms, terms) < n_rows else (lower, root)
    return max_variance * (1 / root + terms.sum() / n_rows)


def compute_tracy_widom_margin(n_rows: int, n_columns: int) -> float:
    """Return the factor by which noise exceeds the asymptotic bound once in 10,000 times (Johnstone 2001)."""
    return 1 + TRACY_WIDOM_QUANTILE * (n_rows**-0.5 + n_columns**-0.5) ** (1 / 3) / (n_rows**0.5 + n_columns**0.5)
