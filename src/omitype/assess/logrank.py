"""Log-rank tests. They do not import lifelines, so a run without a report does not pay for that import."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omitype.assess.failures import NotApplicableError
from omitype.assess.life_table import LifeTable, check_comparable
from omitype.assess.options import AssessOptions
from omitype.assess.permutation import PermutationResult, run_group_permutation_test
from omitype.clinical import Clinical
from omitype.io.clinical import as_clinical

# Without this lower bound, one early event in a subtype of one patient outweighs any difference among the others.
# Permutations produce that so often that no p-value could be small.
MIN_EXPECTED_EVENTS = 0.1
TIED_EVENTS_PER_CHUNK = 500_000


class ChiSquare(NamedTuple):
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        return max(float(chdtrc(self.df, max(self.statistic, 0))), np.finfo(float).tiny) if self.df else 1.0


def logrank_test(labels: pd.Series, time: pd.Series, event: pd.Series, *, seed: int = 0) -> dict[str, Any]:
    """Test whether survival differs between subtypes, by permutation and asymptotically.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    seed : int, default=0
        Seeds the permutations.

    Returns
    -------
    dict
        The permutation test (``p_value``, its 95% interval ``p_interval``, ``n_permutations``, ``n_as_extreme``),
        ``n_patients``, ``n_events``, the asymptotic test (``chi2``, ``df``, ``asymptotic_p_value``) and the Cox score
        test (``cox_score``, ``cox_p_value``).

    References
    ----------
    Peto R, Pike MC. Conservatism of the approximation Σ(O − E)²/E in the logrank test for survival data or tumor
    incidence data. Biometrics 1973;29(3):579–584.

    Examples
    --------
    >>> import pandas as pd
    >>> from omitype import assess
    >>> time = pd.Series(range(1, 21))
    >>> assess.logrank_test(time > 10, time, time > 0)["p_value"] < 0.001
    True
    """
    return run_logrank_tests(LifeTable.from_series(labels, time, event), seed)


def headline_survival(
    labels: pd.Series, clinical: Clinical | None, options: AssessOptions | None = None, seed: int = 0
) -> dict[str, Any] | None:
    """Run `logrank_test` on the endpoint that the options select.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    clinical : Clinical or None
        The clinical table.
    options : AssessOptions, optional
        Select the endpoint and the horizon.
    seed : int, default=0
        Seeds the permutations.

    Returns
    -------
    dict or None
        The result of `logrank_test` and the ``endpoint``, or None if no labelled sample has follow-up. With one
        subtype or no event, ``p_value`` is 1 and ``note`` gives the reason.
    """
    follow_up = (options or AssessOptions()).select_follow_up(as_clinical(clinical, labels.index))
    if follow_up is None:
        return None
    try:
        table = LifeTable.from_series(labels, follow_up.time, follow_up.event)
    except NotApplicableError:
        return None
    return {"endpoint": follow_up.name} | compare_survival(table, seed)


def compare_survival(table: LifeTable, seed: int, budget_fraction: float = 1) -> dict[str, Any]:
    """Return `run_logrank_tests`, or a `p_value` of 1 and a `note` if there is nothing to compare."""
    try:
        return run_logrank_tests(table, seed, budget_fraction)
    except NotApplicableError as error:
        return {"p_value": 1.0, **_count_patients(table), "note": str(error)}


def run_logrank_tests(table: LifeTable, seed: int, budget_fraction: float = 1) -> dict[str, Any]:
    check_comparable(table.sizes, table.events.sum())
    permutation = run_permutation_test(table, seed, budget_fraction)
    logrank, score = compute_logrank_statistic(table), _compute_efron_score_statistic(table)
    return {
        "p_value": permutation.p_value,
        "p_interval": list(permutation.confidence_interval),
        "n_permutations": permutation.n_permutations,
        "n_as_extreme": permutation.n_extreme,
        **_count_patients(table),
        "chi2": logrank.statistic,
        "df": logrank.df,
        "asymptotic_p_value": logrank.p_value,
        "cox_score": score.statistic,
        "cox_p_value": score.p_value,
    }


def run_permutation_test(table: LifeTable, seed: int, budget_fraction: float = 1) -> PermutationResult:
    """Permute the log-rank statistic in Peto and Pike's form, Σ (O − E)² / E.

    O and E are both sums over a group's members. Dividing by E, instead of a variance that all permutations share,
    keeps the test valid if subtypes differ in length of follow-up.
    """
    counts = np.stack([table.censorings, table.events])
    is_event, time_indices, codes = cells = np.nonzero(counts)
    values = np.stack([is_event, table.cumulative_hazard[time_indices]], axis=1)
    return run_group_permutation_test(
        codes, values, _compute_peto_statistic, seed=seed, frequencies=counts[cells], budget_fraction=budget_fraction
    )


def _compute_peto_statistic(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    total = np.zeros(sums.shape[2], sums.dtype)
    for observed, expected in sums:
        term = observed - expected
        term *= term
        term /= np.maximum(expected, MIN_EXPECTED_EVENTS)
        total += term
    return total


def compute_logrank_statistic(table: LifeTable) -> ChiSquare:
    """Return the asymptotic log-rank test, with the hypergeometric variance."""
    at_risk = table.at_risk.astype(float)
    n_at_risk, n_events = at_risk.sum(axis=1), table.events.sum(axis=1)
    weights = n_events * (n_at_risk - n_events) / np.maximum(n_at_risk - 1, 1) / n_at_risk
    covariance = np.diag(weights @ at_risk) - (at_risk.T * (weights / n_at_risk)) @ at_risk
    return compute_quadratic_form(table.events.sum(axis=0) - (n_events / n_at_risk) @ at_risk, covariance)


def _compute_efron_score_statistic(table: LifeTable) -> ChiSquare:
    """Return the score test of a Cox model with Efron's ties, which requires no fit.

    The j-th of d tied events among n patients has the expected subtype indicator at_risk × u − events × v,
    with u = 1 / (n − j) and v = u × j / d.
    """
    at_risk, events = table.at_risk.astype(float), table.events.astype(float)
    n_at_risk, n_events = at_risk.sum(axis=1), table.events.sum(axis=1)
    cumulative_events = np.cumsum(n_events)
    sums = np.zeros((5, len(n_events)))
    for start in range(0, cumulative_events[-1], TIED_EVENTS_PER_CHUNK):
        event_indices = np.arange(start, min(start + TIED_EVENTS_PER_CHUNK, cumulative_events[-1]))
        time_indices = np.searchsorted(cumulative_events, event_indices, side="right")
        tie_ranks = event_indices - (cumulative_events - n_events)[time_indices]
        u = 1 / (n_at_risk[time_indices] - tie_ranks)
        v = u * tie_ranks / n_events[time_indices]
        sums += [np.bincount(time_indices, term, len(n_events)) for term in (u, v, u * u, v * v, u * v)]
    sum_u, sum_v, sum_uu, sum_vv, sum_uv = sums
    expected = sum_u @ at_risk - sum_v @ events
    cross_term = (at_risk.T * sum_uv) @ events
    second_moment = (at_risk.T * sum_uu) @ at_risk - cross_term - cross_term.T + (events.T * sum_vv) @ events
    return compute_quadratic_form(events.sum(axis=0) - expected, np.diag(expected) - second_moment)


def compute_quadratic_form(vector: np.ndarray, covariance: np.ndarray) -> ChiSquare:
    """Return vᵀ C⁺ v with the rank of C, so that a subtype that is never at risk adds no degree of freedom."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_nonzero = eigenvalues > eigenvalues[-1] * 1e-11 + 1e-14
    statistic = ((vector @ eigenvectors[:, is_nonzero]) ** 2 / eigenvalues[is_nonzero]).sum()
    return ChiSquare(float(statistic), int(is_nonzero.sum()))


def _count_patients(table: LifeTable) -> dict[str, int]:
    return {"n_patients": int(table.sizes.sum()), "n_events": int(table.events.sum())}
