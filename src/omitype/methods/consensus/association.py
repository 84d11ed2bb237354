"""A test of one population for binary calls: given the burden, the features share at most one gradient."""

import numpy as np
from scipy.special import stdtr

from omitype.methods.consensus.config import CONFIG

# Rounds of trades before the first randomized matrix, and between two of them.
N_BURN_IN_ROUNDS, N_THINNING_ROUNDS = 12, 3


def compute_association_p_values(
    calls: np.ndarray, burdens: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> list[float]:
    """Compare the second eigenvalue of the features' correlations with that of matrices with the same margins.

    The correlations are those within the clusters in `labels`, and within strata of the burden. The result is empty
    if the matrix is too small to test.
    """
    calls = calls[:, np.minimum(calls.sum(axis=0), (~calls).sum(axis=0)) >= CONFIG.min_cluster_size]
    if calls.shape[1] < 3:
        return []
    burden_ranks = np.searchsorted(np.sort(burdens.round()), burdens.round()) * CONFIG.n_burden_strata // len(burdens)
    strata = np.unique(labels * CONFIG.n_burden_strata + burden_ranks, return_inverse=True)[1]
    observed = _compute_second_eigenvalue(calls, strata)
    calls, eigenvalues = calls.copy(), []
    for index in range(CONFIG.n_randomizations):
        for _ in range(N_THINNING_ROUNDS if index else N_BURN_IN_ROUNDS):
            _trade_calls(calls, strata, rng)
        eigenvalues.append(_compute_second_eigenvalue(calls, strata))
        # Further matrices would not make a p-value this large significant.
        if 3 * len(eigenvalues) == CONFIG.n_randomizations and _compute_p_value(observed, eigenvalues) > 0.25:
            break
    return [_compute_p_value(observed, eigenvalues)]


def _compute_p_value(observed: float, null_values: list[float]) -> float:
    """Use a prediction interval, which extends the test below one over the number of `null_values`.

    Its degrees of freedom are reduced, since successive matrices are correlated and the eigenvalue is skewed.
    """
    deviation = np.std(null_values, ddof=1) * np.sqrt(1 + 1 / len(null_values)) + 1e-3
    return float(stdtr(len(null_values) // 4, (np.mean(null_values) - observed) / deviation))


def _trade_calls(calls: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> None:
    """Run one round of the curveball algorithm (Strona et al. 2014) within `strata`, in place."""
    order = np.argsort(strata + rng.random(len(strata)))
    pairs = order[: len(order) // 2 * 2].reshape(-1, 2)
    first_rows, second_rows = pairs[strata[pairs[:, 0]] == strata[pairs[:, 1]]].T
    # `np.nonzero` is slower on two dimensions.
    pair_indices, columns = np.divmod(np.flatnonzero(calls[first_rows] != calls[second_rows]), calls.shape[1])
    is_in_first = calls[first_rows[pair_indices], columns][np.argsort(pair_indices + rng.random(len(columns)))]
    calls[first_rows[pair_indices], columns], calls[second_rows[pair_indices], columns] = is_in_first, ~is_in_first


def _compute_second_eigenvalue(calls: np.ndarray, strata: np.ndarray) -> float:
    """Return the second eigenvalue of the correlation matrix, in which samples are weighted by 1 / burden."""
    indicators = (strata == np.arange(strata.max() + 1)[:, None]).astype(np.float32)
    values = calls.astype(np.float32)
    residuals = values - (indicators @ values / indicators.sum(axis=1, keepdims=True))[strata]
    residuals /= np.sqrt(np.maximum(values.sum(axis=1, keepdims=True), 1))
    covariance = residuals.T @ residuals
    deviations = np.sqrt(np.diag(covariance)) + 1e-6
    return float(np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))[-2])
