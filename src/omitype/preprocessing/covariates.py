"""Encode what is recorded of each sample as numbers that a step can use, in the fit and for new samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from omitype.clinical.variables import mask_missing_codes
from omitype.data import Cohort, Omic
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.storage.serialization import register_record


@register_record("covariate")
@dataclass(frozen=True)
class Covariate:
    """A recorded property of the samples.

    Attributes
    ----------
    column : str or None
        The column of the clinical table, or None for the file that a sample was read from.
    levels : tuple of str
        The levels that a step was fitted on. A continuous covariate has none.
    """

    column: str | None
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The name in messages."""
        return "source file" if self.column is None else self.column

    def encode(self, cohort: Cohort, omic: Omic) -> np.ndarray:
        """Return each sample's value, or its index in `levels`. NaN stands for an unknown one."""
        if self.column is None and omic.source_files is not None:
            return self.encode_values(omic.source_files.reindex(omic.samples))
        if self.column is not None and len(columns := find_columns(cohort, self.column)) == 1:
            return self.encode_values(read_column(cohort, columns[0], omic.samples, "batch"))
        return np.full(len(omic.samples), np.nan)

    def encode_values(self, values: pd.Series) -> np.ndarray:
        """Like `encode`, given the recorded values."""
        if not self.levels:
            return pd.to_numeric(mask_missing_codes(values), errors="coerce").to_numpy(float, na_value=np.nan)
        codes, levels = factorize_levels(values)
        indices = np.append(pd.Index(self.levels).get_indexer(levels), -1).astype(np.float32)
        return np.where(indices < 0, np.nan, indices)[codes]


def factorize_levels(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each value's index, or -1 if it is missing, and the distinct values as sorted text."""
    codes, distinct = pd.factorize(values)
    texts = pd.Index([f"{value:.15g}" if isinstance(value, float) else str(value) for value in distinct], dtype=object)
    text_codes, levels = pd.factorize(texts, sort=True)
    return np.append(text_codes, -1)[codes], levels


def find_columns(cohort: Cohort, column: str) -> list[str]:
    """Return the clinical column of this name, or else those that differ from it in case alone."""
    columns = [] if cohort.clinical is None else list(cohort.clinical.table.columns)
    return [column] if column in columns else [name for name in columns if str(name).casefold() == column.casefold()]


def read_column(cohort: Cohort, column: str, samples: pd.Index, parameter: str) -> pd.Series:
    """Return a clinical column for `samples`. `parameter` is the one that names the column."""
    if cohort.clinical is None:
        message = (
            f"`{parameter}` names the clinical column {column!r}, but there is no clinical table. Give `clinical`."
        )
        raise InputError(message, parameter=parameter)
    table, origin = cohort.clinical.table, cohort.clinical.origin
    if len(matches := find_columns(cohort, column)) != 1:
        examples = format_examples(table.columns, 20)
        raise InputError(
            f"{origin}: it has no column {column!r} for `{parameter}`. It has {examples}.", parameter=parameter
        )
    if not table.index.is_unique:
        raise InputError(
            f"{origin}: it repeats the ids {format_examples(table.index[table.index.duplicated()])}. Keep one row each."
        )
    return table[matches[0]].reindex(samples)
