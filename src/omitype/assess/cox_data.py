"""The patients and the design matrix of a Cox regression."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from omitype.assess.failures import NotApplicableError
from omitype.assess.life_table import SurvivalRecords, check_comparable
from omitype.assess.subtypes import align_rows, sample_rows
from omitype.clinical.categories import as_categories
from omitype.clinical.variables import mask_missing_codes
from omitype.formatting import format_examples

MAX_PATIENTS = 50_000
MIN_SAMPLED_PER_SUBTYPE = 500
# lifelines loops over distinct times in Python. Above MAX_EVENT_TIMES, they are pooled into N_POOLED_TIMES ties.
MAX_EVENT_TIMES = 3_000
N_POOLED_TIMES = 250
MAX_TERMS = 200
MAX_STRATA = 200


@dataclass(frozen=True, eq=False)
class CoxData:
    """Complete cases, aligned by row."""

    time: np.ndarray
    event: np.ndarray
    variables: pd.DataFrame  # "subtype" and then the covariates, each categorical or float
    strata: pd.Categorical
    strata_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def select_rows(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            time=self.time[rows],
            event=self.event[rows],
            variables=self.variables.iloc[rows],
            strata=self.strata[rows],
        )


def prepare_cox_data(
    records: SurvivalRecords, covariates: pd.DataFrame | None = None, strata: pd.DataFrame | None = None
) -> CoxData:
    """Return the complete cases, or a sample of them that is stratified by subtype, without event-free levels."""
    notes = []
    rows = sample_rows(records.codes, MAX_PATIENTS, min_count=MIN_SAMPLED_PER_SUBTYPE)
    if len(rows) < np.count_nonzero(records.codes >= 0):
        notes.append(f"The regression uses {len(rows):,} patients, drawn at random within each subtype.")
    covariates, strata = (_read_columns(table, records.samples[rows]) for table in (covariates, strata))
    is_complete = (covariates.notna().all(axis=1) & strata.notna().all(axis=1)).to_numpy()
    if not is_complete.any():
        raise NotApplicableError("No patient has a value in every column of the model. Name fewer `covariates`.")
    if not is_complete.all():
        notes.append(f"{(~is_complete).sum():,} of {len(rows):,} patients lack a model variable and are excluded.")
    variables = {"subtype": pd.Series(pd.Categorical.from_codes(records.codes[rows], records.subtypes))}
    for name, values in covariates.items():
        key = "clinical subtype" if name == "subtype" else name
        variables[key] = values.astype(float) if values.dtype.kind in "iuf" else as_categories(values)
    data = CoxData(
        records.time[rows],
        records.event[rows],
        pd.DataFrame(variables),
        _combine_strata(strata[is_complete]).reindex(strata.index).array,
        tuple(map(str, strata.columns)),
        tuple(notes),
    )
    data = drop_uninformative(data.select_rows(is_complete))
    if len(np.unique(data.time[data.event])) > MAX_EVENT_TIMES:
        note = f"For the regression, times are pooled into {N_POOLED_TIMES} intervals with equally many events."
        data = replace(data, notes=(*data.notes, note))
    return data


def drop_uninformative(data: CoxData) -> CoxData:
    """Drop the levels without events and the constant covariates.

    A level without events has a hazard ratio of 0. Excluding its patients gives the other ratios their limits.
    """
    check_comparable(np.bincount(data.variables["subtype"].cat.codes), data.event.sum())
    is_kept, notes = np.ones(len(data.time), bool), list(data.notes)
    for name, values in data.variables.select_dtypes("category").items():
        is_event_free = ~values.isin(values[data.event].unique()).to_numpy()
        if is_event_free.any():
            levels = format_examples(values[is_event_free].unique().sort_values(), 30)
            notes.append(
                f"No event was observed in {name} {levels}, so no hazard ratio exists there. "
                f"Those patients ({is_event_free.sum():,}) are excluded from the regression only."
            )
        is_kept &= ~is_event_free
    data = data.select_rows(is_kept)
    constant_columns = [name for name, values in data.variables.items() if values.nunique() < 2]
    if "subtype" in constant_columns:
        raise NotApplicableError("Only one subtype has events, so no hazard ratio can be estimated.")
    notes += [f"The covariate {name!r} is constant and is excluded." for name in constant_columns]
    return replace(data, variables=data.variables.drop(columns=constant_columns), notes=tuple(notes))


def encode_terms(variables: pd.DataFrame, reference: Any = None) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the terms (`variable`, `level`, `n`, `is_fitted`), reference levels included, and the design matrix."""
    terms, columns = [], []
    for name, values in variables.items():
        if values.dtype != "category":
            terms.append((name, None, len(values), True))
            columns.append(values.to_numpy())
            continue
        sizes = values.value_counts(sort=False).loc[lambda counts: counts > 0]
        if len(columns) + len(sizes) > MAX_TERMS:
            raise NotApplicableError(f"With the {len(sizes):,} levels of {name!r}, the regression has too many terms.")
        baseline = reference if name == "subtype" and reference is not None else sizes.idxmax()
        if baseline not in sizes.index:
            raise NotApplicableError(f"The reference {baseline!r} is not a subtype with events. Choose another.")
        terms += [(name, level, size, level != baseline) for level, size in sizes.items()]
        columns += [(values == level).to_numpy(float) for level in sizes.index if level != baseline]
    table = pd.DataFrame(terms, columns=["variable", "level", "n", "is_fitted"], dtype=object)
    return table.astype({"n": int, "is_fitted": bool}), np.column_stack(columns)


def rank_times(data: CoxData, max_times: int | None = None) -> np.ndarray:
    """Return the number of event times up to each time, which leaves the partial likelihood unchanged.

    More than `max_times` event times are pooled into that many intervals. By default, more than `MAX_EVENT_TIMES`
    are pooled into `N_POOLED_TIMES`.
    """
    boundaries = np.unique(data.time[data.event])
    if len(boundaries) > (max_times or MAX_EVENT_TIMES):
        quantiles = np.linspace(0, 1, max_times or N_POOLED_TIMES, endpoint=False)
        boundaries = np.unique(np.quantile(data.time[data.event], quantiles))
    return np.searchsorted(boundaries, data.time, side="right")


def _read_columns(table: pd.DataFrame | None, samples: pd.Index) -> pd.DataFrame:
    index = pd.RangeIndex(len(samples))
    if table is None:
        return pd.DataFrame(index=index)
    selected = align_rows(pd.DataFrame(table), samples).set_axis(index)
    return pd.DataFrame({name: mask_missing_codes(values) for name, values in selected.items()}, index)


def _combine_strata(columns: pd.DataFrame) -> pd.Series:
    """Return one categorical, whose levels name the combinations of `columns`."""
    names = pd.Series("", columns.index)
    for index, (_, values) in enumerate(columns.items()):
        names += ", " * (index > 0) + as_categories(values).astype(str)
    strata = as_categories(names)
    n_strata = len(strata.cat.categories)
    if n_strata > min(MAX_STRATA, max(len(strata) // 5, 1)):
        raise NotApplicableError(
            f"`strata` divides {len(strata):,} patients into {n_strata:,} groups. "
            "Name categorical columns there, and continuous ones in `covariates`."
        )
    return strata
