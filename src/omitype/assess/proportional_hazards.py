"""Test the proportional-hazards assumption, and show how the hazard ratios change over time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from omitype.assess.cox import CoxModel, tabulate_coefficients
from omitype.assess.cox_data import drop_uninformative, rank_times
from omitype.assess.failures import NotApplicableError
from omitype.assess.logrank import compute_quadratic_form


def run_schoenfeld_test(
    labels: pd.Series,
    time: pd.Series,
    event: pd.Series,
    covariates: pd.DataFrame | None = None,
    *,
    strata: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Test whether the hazard ratios of `cox_regression` are constant over time.

    The scaled Schoenfeld residuals are regressed on the Kaplan–Meier transform of time.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    covariates, strata : DataFrame, optional
        As in `cox_regression`.

    Returns
    -------
    DataFrame
        One row for each fitted ``variable`` and ``level``: ``chi2`` and ``p_value``. ``attrs`` holds the joint test
        of the subtypes: ``chi2``, ``df`` and ``p_value``.

    References
    ----------
    Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. Biometrika
    1994;81(3):515–526.
    """
    return regress_residuals(CoxModel.from_series(labels, time, event, covariates, strata))


def regress_residuals(model: CoxModel) -> pd.DataFrame:
    data, fit = model.data, model.full_fit
    time_ranks = rank_times(data)
    n_at_risk = np.cumsum(np.bincount(time_ranks)[::-1])[::-1]
    survival = np.cumprod(1 - np.bincount(time_ranks, data.event) / n_at_risk)
    transformed_times = 1 - survival[time_ranks[data.event]]
    transformed_times -= transformed_times.mean()
    sum_of_squares = transformed_times @ transformed_times
    if sum_of_squares < 1e-12:
        raise NotApplicableError("All events share one time, so proportional hazards cannot be tested.")
    centered_design = model.design - model.design.mean(axis=0)
    residuals = np.zeros_like(centered_design)
    for stratum in np.unique(data.strata.codes[data.event]):
        rows = data.strata.codes == stratum
        residuals[rows] = _compute_residuals(
            centered_design[rows], time_ranks[rows], data.event[rows], fit.coefficients
        )
    # The slopes of the scaled residuals on time, scaled to have the covariance of the coefficients.
    slopes = fit.covariance @ (transformed_times @ residuals[data.event]) * np.sqrt(data.event.sum() / sum_of_squares)
    tests = [compute_quadratic_form(z_score[None], np.eye(1)) for z_score in slopes / fit.standard_errors]
    table = model.fitted_terms[["variable", "level"]].reset_index(drop=True)
    table = table.assign(chi2=[test.statistic for test in tests], p_value=[test.p_value for test in tests])
    is_subtype = model.is_subtype_term
    joint = compute_quadratic_form(slopes[is_subtype], fit.covariance[np.ix_(is_subtype, is_subtype)])
    table.attrs = {"chi2": joint.statistic, "df": joint.df, "p_value": joint.p_value}
    return table


def _compute_residuals(
    design: np.ndarray, time_ranks: np.ndarray, event: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Return each patient's terms minus their risk-weighted mean at its time, averaged over Efron's tied events."""
    risks = np.exp(design @ coefficients)
    weighted = np.column_stack([risks, design * risks[:, None]])
    exit_sums, event_sums = np.zeros((2, time_ranks.max() + 1, weighted.shape[1]))
    np.add.at(exit_sums, time_ranks, weighted)
    np.add.at(event_sums, time_ranks[event], weighted[event])
    event_ranks = np.sort(time_ranks[event])
    tie_counts = np.bincount(event_ranks)[event_ranks, None]
    tie_ranks = (np.arange(len(event_ranks)) - np.searchsorted(event_ranks, event_ranks))[:, None]
    risk_sums = np.cumsum(exit_sums[::-1], axis=0)[::-1][event_ranks] - tie_ranks / tie_counts * event_sums[event_ranks]
    means = np.zeros((len(exit_sums), design.shape[1]))
    np.add.at(means, event_ranks, risk_sums[:, 1:] / risk_sums[:, :1] / tie_counts)
    return design - means[time_ranks]


def fit_periods(model: CoxModel, split_time: float) -> pd.DataFrame:
    """Return the subtypes' hazard ratios up to `split_time` (`period` "early") and after it ("late")."""
    data, is_early = model.data, model.data.time <= split_time
    reference = model.terms["level"][~model.terms["is_fitted"]].iloc[0]
    periods = {"early": replace(data, event=data.event & is_early), "late": data.select_rows(~is_early)}
    tables = []
    for period, period_data in periods.items():
        period_model = CoxModel.from_data(drop_uninformative(period_data), reference)
        fit, is_subtype = period_model.full_fit, period_model.is_subtype_term
        table = tabulate_coefficients(fit.coefficients[is_subtype], fit.standard_errors[is_subtype])
        table.insert(0, "subtype", period_model.fitted_terms["level"].to_numpy()[is_subtype])
        table.insert(0, "period", period)
        tables.append(table)
    result = pd.concat(tables, ignore_index=True)
    result.attrs = {"split_time": float(split_time)}
    return result
