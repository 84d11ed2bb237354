"""The options that resolve what a file leaves ambiguous."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from typing import Any

import numpy as np

from omitype.clinical.endpoints import SurvivalOptions
from omitype.exceptions import InputError
from omitype.options import check_choices, define_option

PER_OMIC_OPTIONS = ("samples_in", "measurement", "exclude_columns")


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading files. None leaves the choice to the evidence.

    A mapping gives a value by omic name, in which ``"*"`` is the default.

    Parameters
    ----------
    samples_in : {"rows", "columns"} or mapping, optional
        The axis on which a table has its samples.
    sample_map : str or path-like, optional
        A table that links sample or aliquot ids to patients.
    time_column, event_column : str, optional
        The clinical columns of the primary survival endpoint.
    event_value : str or sequence of str, optional
        The values of `event_column` that mean the event was observed. A string may list several, with commas.
    time_unit : {"days", "weeks", "months", "years"}, optional
        The unit of the survival times.
    label_column : str, optional
        The column of a label file that holds the labels.
    decimal : {"point", "comma"}, optional
        The decimal separator of text files in which no cell proves it.
    measurement : str or mapping, optional
        Which of several measurements of each sample to read: a column group, sibling file, assay or layer.
    tcga_samples : {"tumour", "all"}, optional
        Keep one tumour for each TCGA or TARGET patient (the default), or every barcode.
    exclude_columns : str, sequence of str or mapping, optional
        Headers of columns to leave out, as glob patterns. A pattern that starts with ``^`` is a regular expression.

    Examples
    --------
    >>> ReadOptions(samples_in={"mrna": "columns", "*": "rows"}).get_value("samples_in", "protein")
    'rows'
    """

    samples_in: str | Mapping[str, str] | None = define_option(
        None, "the axis on which a table has its samples", choices=("rows", "columns"), per_omic=True
    )
    sample_map: str | None = define_option(None, "a table that links sample or aliquot ids to patients", "FILE")
    time_column: str | None = define_option(
        None, "the clinical column with the time to the event or to last follow-up", "COLUMN"
    )
    event_column: str | None = define_option(None, "the clinical column with the event status", "COLUMN")
    event_value: str | Sequence[str] | None = define_option(
        None, "the values of the event column that mean the event was observed, separated by commas", "VALUE"
    )
    time_unit: str | None = define_option(
        None, "the unit of the survival times", choices=("days", "weeks", "months", "years")
    )
    label_column: str | None = define_option(None, "the column of a label file that holds the labels", "COLUMN")
    decimal: str | None = define_option(
        None, "the decimal separator of text files in which no cell proves it", choices=("point", "comma")
    )
    measurement: str | Mapping[str, str] | None = define_option(
        None, "which of several measurements to read: a column group, file, assay or layer", "NAME", per_omic=True
    )
    tcga_samples: str | None = define_option(
        None, "keep one tumour for each TCGA or TARGET patient (default), or every barcode", choices=("tumour", "all")
    )
    exclude_columns: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = define_option(
        None, "leave out the columns whose header matches this glob pattern", "PATTERN", per_omic=True, multiple=True
    )

    def __post_init__(self) -> None:
        if self.sample_map is not None:
            object.__setattr__(self, "sample_map", os.fspath(self.sample_map))
        check_choices(self)

    @property
    def survival(self) -> SurvivalOptions:
        """The options that concern the primary survival endpoint."""
        return SurvivalOptions(self.time_column, self.event_column, self.event_value, self.time_unit)

    def get_value(self, option: str, omic: str) -> Any:
        """Return the value of a per-omic option for one omic.

        Parameters
        ----------
        option : str
            The name of the field.
        omic : str
            The name of the omic.

        Returns
        -------
        object
            The value, or None.
        """
        setting = getattr(self, option)
        return setting.get(omic, setting.get("*")) if isinstance(setting, Mapping) else setting


def get_values_by_omic(options: ReadOptions, option: str) -> dict[str, list[str]]:
    """Return the values of a per-omic option as lists, with ``"*"`` for those that name no omic."""
    setting = getattr(options, option)
    by_omic = setting if isinstance(setting, Mapping) else {"*": setting}
    return {omic: [value] if isinstance(value, str) else list(value or ()) for omic, value in by_omic.items()}


def restrict_to_input(options: ReadOptions, name: str) -> ReadOptions:
    """Return the options for the input `name=path`, whose omics do not yet have that name or prefix."""
    settings: dict[str, Any] = {}
    for option in PER_OMIC_OPTIONS:
        if isinstance(setting := getattr(options, option), Mapping):
            prefixed = {key.removeprefix(f"{name}_"): setting[key] for key in setting if key.startswith(f"{name}_")}
            settings[option] = prefixed | {"*": options.get_value(option, name)}
    return replace(options, **settings)


def match_excluded_columns(
    options: ReadOptions, omic: str, headers: Iterable[str]
) -> tuple[np.ndarray, frozenset[str]]:
    """Return a mask of the headers that `exclude_columns` matches, and the patterns that matched."""
    headers, by_omic = list(headers), get_values_by_omic(options, "exclude_columns")
    mask, matched_patterns = np.zeros(len(headers), bool), set()
    for pattern in (*by_omic.get("*", ()), *by_omic.get(omic, ())):
        try:
            expression = re.compile(pattern if pattern.startswith("^") else translate(pattern))
        except re.error as error:
            message = f"`exclude_columns` {pattern!r} is not a regular expression ({error})."
            raise InputError(message, parameter="exclude_columns") from None
        if any(matches := [header == pattern or bool(expression.match(header)) for header in headers]):
            mask |= matches
            matched_patterns.add(pattern)
    return mask, frozenset(matched_patterns)
