"""Kaplan–Meier estimates, and log-rank tests between pairs of subtypes and on every endpoint."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from omitype.assess.failures import NotApplicableError
from omitype.assess.life_table import LifeTable, check_comparable
from omitype.assess.logrank import compute_logrank_statistic, headline_survival, run_permutation_test
from omitype.assess.options import AssessOptions
from omitype.assess.permutation import ALPHA, MAX_PERMUTATIONS, adjust_holm
from omitype.clinical import Clinical

MAX_PAIRWISE_SUBTYPES = 40
Z_95 = ndtri(0.975)
ENDPOINT_COLUMNS = [
    *("endpoint", "n_patients", "n_events", "p_value", "n_permutations", "asymptotic_p_value", "cox_p_value")
]


def survival_curves(labels: pd.Series, time: pd.Series, event: pd.Series) -> pd.DataFrame:
    """Estimate each subtype's Kaplan–Meier curve.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.

    Returns
    -------
    DataFrame
        One row for each ``subtype`` and ``time``: ``survival`` from that time on, its 95% interval ``low`` to
        ``high``, and the counts ``at_risk``, ``events`` and ``censored``.

    Examples
    --------
    >>> import pandas as pd
    >>> from omitype import assess
    >>> time = pd.Series([1, 2, 3, 4])
    >>> assess.survival_curves(time * 0, time, time < 3)["survival"].round(2).tolist()
    [1.0, 0.75, 0.5, 0.5, 0.5]
    """
    return estimate_curves(LifeTable.from_series(labels, time, event))


def estimate_curves(table: LifeTable) -> pd.DataFrame:
    from lifelines import KaplanMeierFitter

    curves = []
    for code in np.flatnonzero(table.sizes):
        counts = np.stack([table.censorings[:, code], table.events[:, code]])
        is_event, time_indices = cells = np.nonzero(counts)
        with np.errstate(all="ignore"):  # the interval takes logarithms of 0 and 1
            fitter = KaplanMeierFitter().fit(table.times[time_indices], is_event, weights=counts[cells])
        low, high = fitter.confidence_interval_.to_numpy().T
        survival = fitter.survival_function_.iloc[:, 0].to_numpy()
        columns = {
            "subtype": pd.Categorical.from_codes(np.full(len(survival), code), table.subtypes),
            "time": fitter.timeline,
            "survival": survival,
            "low": np.where(survival > 0, low, np.nan),
            "high": np.where(survival > 0, high, np.nan),
            "at_risk": fitter.event_table["at_risk"].to_numpy(int),
            "events": fitter.event_table["observed"].to_numpy(int),
            "censored": fitter.event_table["censored"].to_numpy(int),
        }
        curves.append(pd.DataFrame(columns))
    return pd.concat(curves, ignore_index=True)


def survival_table(
    labels: pd.Series, time: pd.Series, event: pd.Series, at: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """Summarize each subtype's survival.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    at : mapping of str to float, optional
        Times at which to evaluate the curves, by the name of their column.

    Returns
    -------
    DataFrame
        By subtype: ``n``, ``events``, ``expected_events`` under equal hazards, the ``median``, and each column of
        `at`. Columns that end in ``_low`` and ``_high`` bound 95% intervals. A median that is not reached is infinite.
        Survival after a subtype's last follow-up is NaN.
    """
    table = LifeTable.from_series(labels, time, event)
    return summarize_curves(table, estimate_curves(table), at or {})


def summarize_curves(table: LifeTable, curves: pd.DataFrame, times_by_column: Mapping[str, float]) -> pd.DataFrame:
    expected_events = pd.Series(table.cumulative_hazard @ table.exits, table.subtypes)
    suffixes = {"": "survival", "_low": "low", "_high": "high"}
    rows = {}
    for subtype, curve in curves.groupby("subtype", observed=True):
        times = curve["time"].to_numpy()
        row = {"n": curve["at_risk"].iloc[0], "events": curve["events"].sum()}
        row["expected_events"] = expected_events.loc[subtype]
        row |= {f"median{suffix}": _find_median(times, curve[name].to_numpy()) for suffix, name in suffixes.items()}
        row["median_low"] = min(row["median_low"], row["median"])  # the interval is undefined where the curve is 0
        for column, time in times_by_column.items():
            step = curve.iloc[np.searchsorted(times, time, side="right") - 1]
            is_defined = time <= times[-1] or step["survival"] == 0
            row |= {column + suffix: step[name] if is_defined else np.nan for suffix, name in suffixes.items()}
        rows[subtype] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("subtype")


def _find_median(times: np.ndarray, survival: np.ndarray) -> float:
    """As in R, the median is the midpoint of an interval on which the curve equals one half."""
    times_at_or_below_half, times_below = times[survival <= 0.5 + 1e-9], times[survival < 0.5 - 1e-9]
    if not len(times_at_or_below_half):
        return np.inf
    return (times_at_or_below_half[0] + times_below[0]) / 2 if len(times_below) else times_at_or_below_half[0]


def pairwise_survival(labels: pd.Series, time: pd.Series, event: pd.Series, *, seed: int = 0) -> pd.DataFrame:
    """Run the permutation log-rank test on each pair of subtypes.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        At most 40 subtypes, by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    seed : int, default=0
        Seeds the permutations.

    Returns
    -------
    DataFrame
        One row for each ``subtype`` and ``other``: ``chi2``, ``p_value``, Holm's ``p_adjusted``, ``n_permutations``,
        ``asymptotic_p_value``, and ``risk_ratio``, which is observed over expected events in ``subtype`` divided by
        the same in ``other``, within the pair.
    """
    return compare_pairs(LifeTable.from_series(labels, time, event), seed)


def compare_pairs(table: LifeTable, seed: int) -> pd.DataFrame:
    check_comparable(table.sizes, table.events.sum())
    codes = np.flatnonzero(table.sizes).tolist()
    if len(codes) > MAX_PAIRWISE_SUBTYPES:
        raise NotApplicableError(f"Pairs are compared for at most {MAX_PAIRWISE_SUBTYPES} subtypes.")
    pairs, rows = list(combinations(codes, 2)), []
    # The pairs share the budget of one test, but each requires enough permutations to pass the correction.
    budget_fraction = min(1, max(1 / len(pairs), 2 * len(pairs) / ALPHA / MAX_PERMUTATIONS))
    for pair in pairs:
        pair_table = table.select_subtypes(list(pair))
        permutation = run_permutation_test(pair_table, seed, budget_fraction)
        logrank = compute_logrank_statistic(pair_table)
        with np.errstate(divide="ignore", invalid="ignore"):
            risks = pair_table.events.sum(axis=0) / (pair_table.cumulative_hazard @ pair_table.exits)
            risk_ratio = risks[0] / risks[1]
        test = (logrank.statistic, permutation.p_value, permutation.n_permutations, logrank.p_value)
        rows.append((*pair_table.subtypes, *test, risk_ratio))
    columns = ["subtype", "other", "chi2", "p_value", "n_permutations", "asymptotic_p_value", "risk_ratio"]
    tests = pd.DataFrame(rows, columns=columns)
    tests.insert(4, "p_adjusted", adjust_holm(tests["p_value"].to_numpy()))
    return tests


def endpoint_tests(
    labels: pd.Series, clinical: Clinical, options: AssessOptions | None = None, *, seed: int = 0
) -> pd.DataFrame:
    """Run the log-rank tests on each endpoint of a clinical table.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    clinical : Clinical
        The clinical table.
    options : AssessOptions, optional
        Its horizon applies to every endpoint.
    seed : int, default=0
        Seeds the permutations.

    Returns
    -------
    DataFrame
        One row for each ``endpoint``, with the counts and the uncorrected p-values of `logrank_test`.
    """
    return compare_endpoints(labels, clinical, options or AssessOptions(), seed, {})


def compare_endpoints(
    labels: pd.Series, clinical: Clinical, options: AssessOptions, seed: int, cached_tests: Mapping[str, Any]
) -> pd.DataFrame:
    tests = [
        cached_tests.get(name) or headline_survival(labels, clinical, replace(options, endpoint=name), seed)
        for name in clinical.endpoints
    ]
    return pd.DataFrame([test for test in tests if test], columns=ENDPOINT_COLUMNS)
