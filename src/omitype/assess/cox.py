"""Cox regression of survival on subtype."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from omitype.assess.cox_data import CoxData, encode_terms, prepare_cox_data, rank_times
from omitype.assess.failures import NotApplicableError
from omitype.assess.life_table import join_survival
from omitype.assess.logrank import ChiSquare, compute_quadratic_form
from omitype.assess.survival import Z_95

# A standard error this large, for one standard deviation of its term, marks a coefficient that diverges.
MAX_STANDARDIZED_ERROR = 30
MIN_EVENTS_PER_TERM = 5
# lifelines' default tolerances give fewer than four correct decimals.
FIT_OPTIONS = {"precision": 1e-12, "r_precision": 1e-15, "max_steps": 100}


class CoxFit(NamedTuple):
    coefficients: np.ndarray
    covariance: np.ndarray
    log_likelihood_gain: float  # over the model without terms

    @property
    def standard_errors(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    def compare_nested(self, reduced: CoxFit) -> ChiSquare:
        """Return the likelihood-ratio test against a model with a subset of the terms."""
        statistic = 2 * (self.log_likelihood_gain - reduced.log_likelihood_gain)
        return ChiSquare(statistic, len(self.coefficients) - len(reduced.coefficients))


@dataclass(frozen=True, eq=False)
class CoxModel:
    """The regression on subtype and covariates. Its fits are cached, since several analyses share them."""

    data: CoxData
    terms: pd.DataFrame  # see `encode_terms`
    design: np.ndarray  # patients × fitted terms

    @classmethod
    def from_data(cls, data: CoxData, reference: Any = None) -> Self:
        return cls(data, *encode_terms(data.variables, reference))

    @classmethod
    def from_series(
        cls,
        labels: pd.Series,
        time: pd.Series,
        event: pd.Series,
        covariates: pd.DataFrame | None,
        strata: pd.DataFrame | None,
        reference: Any = None,
    ) -> Self:
        return cls.from_data(prepare_cox_data(join_survival(labels, time, event), covariates, strata), reference)

    @property
    def fitted_terms(self) -> pd.DataFrame:
        return self.terms[self.terms["is_fitted"]]

    @property
    def is_subtype_term(self) -> np.ndarray:
        return (self.fitted_terms["variable"] == "subtype").to_numpy()

    @cached_property
    def full_fit(self) -> CoxFit:
        return fit_cox(self.design, self.data)

    @cached_property
    def covariate_fit(self) -> CoxFit:
        return fit_cox(self.design[:, ~self.is_subtype_term], self.data)


def cox_regression(
    labels: pd.Series,
    time: pd.Series,
    event: pd.Series,
    covariates: pd.DataFrame | None = None,
    *,
    reference: Any = None,
    strata: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Estimate the subtypes' hazard ratios by Cox regression, with Efron's handling of ties.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    covariates : DataFrame of shape (n_patients, n_covariates), optional
        Numeric columns enter as linear terms, and others as categories. Incomplete rows are excluded.
    reference : object, optional
        The subtype whose hazard ratio is 1. By default the largest.
    strata : DataFrame of shape (n_patients, n_columns), optional
        Each combination of values has its own baseline hazard.

    Returns
    -------
    DataFrame
        One row for each ``variable`` and ``level``: ``n``, ``coefficient``, ``standard_error``, ``hazard_ratio``, its
        95% interval ``low`` to ``high``, and ``p_value``. ``attrs`` holds ``n_patients``, ``n_events``, ``reference``,
        ``adjusted_for``, ``stratified_by``, ``notes``, and the joint tests of the subtypes given the covariates:
        ``df``, ``likelihood_ratio``, ``p_value``, ``wald`` and ``wald_p_value``.

    Examples
    --------
    >>> import pandas as pd
    >>> from omitype import assess
    >>> labels, time = pd.Series(list("aababbabb")), pd.Series(range(1, 10))
    >>> assess.cox_regression(labels, time, time > 0).attrs["reference"]
    'b'
    """
    return tabulate_model(CoxModel.from_series(labels, time, event, covariates, strata, reference))


def tabulate_model(model: CoxModel) -> pd.DataFrame:
    data, fit, is_subtype = model.data, model.full_fit, model.is_subtype_term
    likelihood_ratio = fit.compare_nested(model.covariate_fit)
    wald = compute_quadratic_form(fit.coefficients[is_subtype], fit.covariance[np.ix_(is_subtype, is_subtype)])
    notes = list(data.notes)
    if data.event.sum() < MIN_EVENTS_PER_TERM * len(fit.coefficients):
        notes.append(f"There are fewer than {MIN_EVENTS_PER_TERM} events for each term, so the estimates are rough.")
    estimates = tabulate_coefficients(fit.coefficients, fit.standard_errors).set_axis(model.fitted_terms.index)
    table = model.terms.drop(columns="is_fitted").join(estimates)
    table.loc[~model.terms["is_fitted"], ["coefficient", "hazard_ratio"]] = [0.0, 1.0]
    table.attrs = {
        "n_patients": len(data.time),
        "n_events": int(data.event.sum()),
        "reference": str(model.terms["level"][~model.terms["is_fitted"]].iloc[0]),
        "adjusted_for": list(map(str, data.variables.columns[1:])),
        "stratified_by": list(data.strata_names),
        "df": likelihood_ratio.df,
        "likelihood_ratio": likelihood_ratio.statistic,
        "p_value": likelihood_ratio.p_value,
        "wald": wald.statistic,
        "wald_p_value": wald.p_value,
        "notes": notes,
    }
    return table


def tabulate_coefficients(coefficients: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
    """Return hazard ratios with their 95% intervals and Wald p-values."""
    with np.errstate(over="ignore"):
        columns = {
            "coefficient": coefficients,
            "standard_error": errors,
            "hazard_ratio": np.exp(coefficients),
            "low": np.exp(coefficients - Z_95 * errors),
            "high": np.exp(coefficients + Z_95 * errors),
            "p_value": [ChiSquare(z_score**2, 1).p_value for z_score in coefficients / errors],
        }
    return pd.DataFrame(columns)


def fit_cox(design: np.ndarray, data: CoxData, max_times: int | None = None) -> CoxFit:
    """Fit the columns of `design`. `max_times` is passed to `rank_times`."""
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError, ConvergenceWarning

    if not design.shape[1]:
        return CoxFit(np.zeros(0), np.zeros((0, 0)), 0.0)
    # Numbered columns keep users' names out of lifelines' formulas.
    frame = pd.DataFrame(design).add_prefix("x").assign(time=rank_times(data, max_times), event=data.event)
    if data.strata_names:
        frame["stratum"] = data.strata.codes
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore", RuntimeWarning)  # convergence is judged below, from the estimates
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitter = CoxPHFitter(strata=["stratum"] if data.strata_names else None)
            fitter.fit(frame, "time", "event", batch_mode=True, fit_options=FIT_OPTIONS)
            gain = float(fitter.log_likelihood_ratio_test().test_statistic) / 2
        if (fitter.standard_errors_.to_numpy() * design.std(axis=0) < MAX_STANDARDIZED_ERROR).all():
            return CoxFit(fitter.params_.to_numpy(), fitter.variance_matrix_.to_numpy(), gain)
    except ConvergenceError, np.linalg.LinAlgError:
        pass
    raise NotApplicableError(
        "The Cox regression did not converge: all events of one group precede those of another, or a covariate or "
        "stratum is collinear with the subtypes or with another covariate. The log-rank tests do not depend on it."
    )
