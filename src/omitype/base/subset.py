"""Select the samples that have given clinical values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from omitype.data import Cohort
from omitype.exceptions import InputError
from omitype.formatting import format_examples


def select_subset(cohort: Cohort, conditions: Mapping[str, Sequence[Any]]) -> Cohort:
    """Return the samples that have one of the listed values in each clinical column."""
    if not conditions:
        return cohort
    if cohort.clinical is None:
        raise InputError(
            "`subset` names a clinical column, but there is no clinical table. Give `clinical`.", parameter="subset"
        )
    table, origin = cohort.clinical.table, cohort.clinical.origin
    masks: dict[int, pd.Series] = {}
    for name, values in conditions.items():
        column_index = _find_matches(table.columns, name, f"{origin}: it has no column")[0]
        column = table.iloc[:, column_index]
        levels = pd.Index(column.dropna().unique())
        matches = [_find_matches(levels, value, f"{origin}: the column {name!r} has no value") for value in values]
        masks[column_index] = column.isin(levels[np.concatenate(matches)]) | masks.get(column_index, False)
    mask = pd.concat(masks, axis=1).all(axis=1)
    if not mask.any():
        raise InputError(f"{origin}: no sample meets all conditions of `subset`.", parameter="subset")
    return cohort.subset(mask)


def _find_matches(levels: pd.Index, value: Any, problem: str) -> np.ndarray:
    """Return the indices of the levels that equal `value` as numbers or as text, or else in another letter case."""
    if levels.dtype.kind in "iuf":
        matches = np.flatnonzero(levels == pd.to_numeric(str(value), errors="coerce"))
    elif not len(matches := np.flatnonzero(levels.map(str) == str(value))):
        matches = np.flatnonzero(levels.map(str).str.casefold() == str(value).casefold())
    if not len(matches):
        message = f"{problem} {value!r}, which `subset` names. Choose from {format_examples(levels, 20)}."
        raise InputError(message, parameter="subset")
    return matches
