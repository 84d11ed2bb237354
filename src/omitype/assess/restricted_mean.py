"""Restricted mean survival time, which compares subtypes without assuming proportional hazards."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from omitype.assess.life_table import LifeTable
from omitype.assess.survival import Z_95
from omitype.exceptions import InputError

# A smaller subtype does not shorten the default time limit; its own mean may then be undefined.
MIN_LIMITING_SIZE = 10


def compute_restricted_mean(
    labels: pd.Series, time: pd.Series, event: pd.Series, *, time_limit: float | None = None
) -> pd.DataFrame:
    """Compute each subtype's restricted mean survival time: the area under its Kaplan–Meier curve.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    time_limit : float, optional
        The end of the area, in the unit of `time`. By default, the latest time at which the curves of all subtypes
        of ten or more patients are defined.

    Returns
    -------
    DataFrame
        By subtype: ``restricted_mean``, its ``standard_error`` and 95% interval ``low`` to ``high``, and its
        ``difference`` from the largest subtype with ``difference_low``, ``difference_high`` and ``p_value``. All are
        NaN for a curve that ends above 0 before the limit. ``attrs`` holds ``time_limit`` and ``reference``.

    References
    ----------
    Royston P, Parmar MKB. Restricted mean survival time: an alternative to the hazard ratio for the design and
    analysis of randomized trials with a time-to-event outcome. BMC Medical Research Methodology 2013;13:152.

    Examples
    --------
    >>> import pandas as pd
    >>> from omitype import assess
    >>> time = pd.Series([1, 3, 5, 7])
    >>> assess.compute_restricted_mean(time * 0, time, time > 0, time_limit=4)["restricted_mean"].tolist()
    [3.0]
    """
    if time_limit is not None and not 0 < time_limit < np.inf:
        raise InputError(f"`time_limit` must be above 0, got {time_limit}.", parameter="time_limit")
    table = LifeTable.from_series(labels, time, event)
    return integrate_curves(table, find_time_limit(table) if time_limit is None else time_limit)


def find_time_limit(table: LifeTable) -> float:
    is_large = table.sizes >= min(MIN_LIMITING_SIZE, table.sizes.max())
    return float(min(_find_curve_ends(table)[is_large].min(), table.times[-1]))


def integrate_curves(table: LifeTable, time_limit: float) -> pd.DataFrame:
    table = table.select_subtypes(np.flatnonzero(table.sizes).tolist())
    at_risk, events = np.maximum(table.at_risk, 1.0), table.events
    survival = np.cumprod(1 - events / at_risk, axis=0)
    edges = np.minimum(np.append(table.times, time_limit), time_limit)
    remaining_areas = np.cumsum((survival * np.diff(edges)[:, None])[::-1], axis=0)[::-1]
    means = np.where(_find_curve_ends(table) >= time_limit, edges[0] + remaining_areas[0], np.nan)
    variances = (remaining_areas**2 * events / (at_risk * np.maximum(at_risk - events, 1))).sum(axis=0)
    errors = np.where(np.isnan(means), np.nan, np.sqrt(variances))
    reference = table.sizes.argmax()
    differences, difference_errors = means - means[reference], np.hypot(errors, errors[reference])
    difference_errors[(np.arange(len(means)) == reference) | (difference_errors == 0)] = np.nan
    columns = {
        "restricted_mean": means,
        "standard_error": errors,
        "low": np.maximum(means - Z_95 * errors, 0),
        "high": np.minimum(means + Z_95 * errors, time_limit),
        "difference": differences,
        "difference_low": differences - Z_95 * difference_errors,
        "difference_high": differences + Z_95 * difference_errors,
        "p_value": np.maximum(2 * ndtr(-abs(differences) / difference_errors), np.finfo(float).tiny),
    }
    result = pd.DataFrame(columns, table.subtypes.rename("subtype"))
    result.attrs = {"time_limit": float(time_limit), "reference": str(table.subtypes[reference])}
    return result


def _find_curve_ends(table: LifeTable) -> np.ndarray:
    """Return each subtype's last time, or infinity if its curve falls to 0 there."""
    last_rows = np.count_nonzero(table.at_risk, axis=0) - 1
    ends_censored = table.censorings[last_rows, np.arange(len(last_rows))] > 0
    return np.where(ends_censored, table.times[last_rows], np.inf)
