"""Find survival columns, their units and their status codes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from omitype.clinical import variables
from omitype.clinical.table import Endpoint, select_first_samples
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_examples
from omitype.identifiers.headers import matches_header, normalize_header

# An endpoint is unusable if this many patients of one status, and most of them, lack a time.
MIN_MISSING_TIMES = 5
MAX_STATUS_CODES = 100
_UNITS = {"d": "days", "m": "months", "y": "years", "w": "weeks"}
_INVERTED_HEADER = re.compile(r".*(cens|cnsr|alive|living|survived|survivor).*|survival|(event|disease)free")
# Generic codes mean what the header says. Explicit codes mean the same under any header.
_GENERIC_CODES = {True: r"1|true|t|yes|y", False: r"0|false|f|no|n"}
_DEATH_CODE = r"(dead|deceased|died|death)\b.*"
_EXPLICIT_CODES = {
    True: rf"{_DEATH_CODE}|event|1:.*|recurred.*|progress(ed|ion)|relapsed?|recurrence",
    False: r"(alive|living)\b.*|censored|no event|0:.*|disease ?free",
}


@dataclass(frozen=True)
class SurvivalOptions:
    """The caller's choices for the primary endpoint. See `omitype.io.ReadOptions`."""

    time_column: str | None = None
    event_column: str | None = None
    event_value: str | Sequence[str] | None = None
    time_unit: str | None = None


@dataclass
class EndpointSearch:
    """The usable endpoints of a table, and what to report about them."""

    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def reject(self, message: str) -> None:
        self.notes.append(message)
        self.diagnostics.append(Diagnostic("survival_not_used", "warning", message))


@dataclass(frozen=True)
class _EndpointColumns:
    """With `death_time`, the dead take their time from it, and `times` holds the visits of the living."""

    times: tuple[str, ...]
    status: str
    death_time: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (*([self.death_time] if self.death_time else []), *self.times, self.status)


class _MissingFollowUpError(InputError):
    """Whether a time is present depends on the status, which would bias every test."""


def find_endpoints(
    table: pd.DataFrame,
    file_columns: Mapping[str, pd.Series],
    patients: pd.Series | None,
    options: SurvivalOptions,
    origin: str,
) -> EndpointSearch:
    """Find the endpoints in `table`. An error in the primary one is raised; any other is only reported.

    `file_columns` holds each column for all rows of the file, since a coding must not depend on which rows match.
    `patients` holds the patient of each sample, or is None if every sample is its own.
    """
    search = EndpointSearch()
    for index, (name, columns) in enumerate(_choose_columns(file_columns, options, origin).items()):
        try:
            coding = _decode_status(file_columns[columns.status], None if index else options.event_value, origin)
            time, event, sample_rows, exclusion_notes = _extract_times(table, columns, coding, patients, origin)
        except _MissingFollowUpError as error:
            search.reject(f"The endpoint {name} is not used. {error}")
            continue
        except InputError as error:
            if not index:
                raise
            search.notes.append(f"The endpoint {name} is not used. {error}")
            continue
        labels = {_format_code(code): is_event for code, is_event in coding.items()}
        if name == "os" and any(re.match(_DEATH_CODE, code.lower()) and not labels[code] for code in labels):
            name = "dss"  # deaths from other causes are censored
        unit = _find_time_unit(columns.times[0], file_columns)
        unit = options.time_unit if options.time_unit and not (index and unit) else unit
        legend = ", ".join(f"{code} = {'event' if is_event else 'censored'}" for code, is_event in labels.items())
        search.notes.append(
            f"Survival ({name}): time from {format_examples(columns.names[:-1], 6)} in {unit or 'an unstated unit'}, "
            f"status from {columns.status!r} ({legend}); {len(time):,} patients, {event.sum():,} events."
        )
        search.notes += [f"Survival ({name}): {note}" for note in exclusion_notes]
        if len(time):
            search.endpoints.setdefault(name, Endpoint(time, event, unit, columns.names, sample_rows))
    if not search.notes:
        search.notes.append("No survival columns were recognised. `time_column` and `event_column` name them.")
    return search


def _choose_columns(
    file_columns: Mapping[str, pd.Series], options: SurvivalOptions, origin: str
) -> dict[str, _EndpointColumns]:
    """Pair time and status columns by their headers. The pair that `options` names comes first."""
    headers = sorted(name for name in file_columns if isinstance(name, str))
    unitless = {header: variables.strip_time_unit(header) for header in headers}

    def find_columns(*patterns: re.Pattern[str]) -> list[str]:
        matches = (header for pattern in patterns for header in headers if pattern.fullmatch(unitless[header]))
        return [header for header in matches if file_columns[header].notna().any()]

    candidates = {}
    for name in variables.TIME_HEADERS:
        times, statuses = find_columns(variables.TIME_HEADERS[name]), find_columns(variables.STATUS_HEADERS[name])
        # `OS` is the status beside `OS.time`, and the time beside `OS_IND`.
        for header in set(times) & set(statuses):
            is_status = unitless[header] == normalize_header(header) and file_columns[header].nunique() <= 2
            (times if is_status else statuses).remove(header)
        if name == "os":
            generic_times = find_columns(*variables.GENERIC_TIME_HEADERS)
            generic_statuses = find_columns(*variables.GENERIC_STATUS_HEADERS)
            statuses = generic_statuses + statuses if generic_times and not times else statuses + generic_statuses
            times += generic_times
        candidates[name] = times, statuses + find_columns(variables.CENSORING_HEADERS[name])
    pairs = {
        name: _EndpointColumns((times[0],), statuses[0])
        for name, (times, statuses) in candidates.items()
        if times and statuses
    }
    times, statuses = candidates["os"]
    death_times = [header for header in headers if matches_header(variables.DEATH_TIME_HEADER, header)]
    visit_times = [header for header in headers if matches_header(variables.VISIT_TIME_HEADER, header)]
    if "os" not in pairs and statuses and (visit_times or death_times):
        death_time = death_times[0] if death_times and visit_times else None
        pairs = {"os": _EndpointColumns(tuple(visit_times or death_times), statuses[0], death_time)} | pairs

    time, status = (_resolve_column(options, name, headers, origin) for name in ("time_column", "event_column"))
    if not (time or status):
        return pairs
    fallback = _EndpointColumns(tuple(times[:1]), statuses[0] if statuses else "")
    default = next((pair for pair in pairs.values() if time in pair.times or status == pair.status), fallback)
    selected_columns = (
        _EndpointColumns((time,), status or default.status) if time else replace(default, status=status or "")
    )
    if not (selected_columns.times and selected_columns.status):
        message = f"{origin}: survival needs two columns. Give both `time_column` and `event_column`."
        raise InputError(message, path=origin, parameter="event_column" if time else "time_column")
    name = next((name for name, pair in pairs.items() if pair == selected_columns), selected_columns.times[0])
    return {name: selected_columns} | pairs


def _resolve_column(options: SurvivalOptions, parameter: str, headers: list[str], origin: str) -> str | None:
    name = getattr(options, parameter)
    if name is None or name in headers:
        return name
    if len(matches := [header for header in headers if normalize_header(header) == normalize_header(name)]) == 1:
        return matches[0]
    message = f"{origin}: it has no column {name!r}. Set `{parameter}` to one of {format_examples(headers, 30)}."
    raise InputError(message, path=origin, parameter=parameter)


def _decode_status(column: pd.Series, event_value: str | Sequence[str] | None, origin: str) -> dict[object, bool]:
    """Return for each code of a status column whether it means that the event was observed."""
    codes = sorted(column.dropna().unique()[:MAX_STATUS_CODES].tolist(), key=_format_code)
    texts = {code: text for code in codes if (text := _format_code(code).lower()) not in variables.MISSING_CODES}
    examples = format_examples(map(_format_code, texts), 8)
    if event_value is not None:
        joined_values = (event_value if isinstance(event_value, str) else ",".join(event_value)).lower()
        values = {joined_values} if joined_values in texts.values() else set(map(str.strip, joined_values.split(",")))
        if unknown_values := sorted(values - set(texts.values())):
            message = f"{origin}: `event_value` {unknown_values[0]!r} is none of {examples}."
            raise InputError(message, path=origin, parameter="event_value")
        return {code: text in values for code, text in texts.items()}

    def decode_codes(patterns: Mapping[bool, str]) -> dict[object, bool]:
        return {code: key for code in texts for key in patterns if re.fullmatch(patterns[key], texts[code])}

    coding = decode_codes(_EXPLICIT_CODES)
    if len(coding) < len(texts) and matches_header(_INVERTED_HEADER, column.name):
        problem = f"the column {column.name!r} ({examples}) may mark either the censored or the events."
    elif set(texts.values()) == {"1", "2"}:
        return {code: text == "2" for code, text in texts.items()}
    elif len(coding := coding | decode_codes(_GENERIC_CODES)) < len(texts):
        problem = f"the status column {column.name!r} is coded {examples}. If it is not about survival, rename it."
    else:
        return coding
    message = f"{origin}: {problem} Set `event_value` to the values that mean the event was observed."
    raise InputError(message, path=origin, parameter="event_value")


def _extract_times(
    table: pd.DataFrame, columns: _EndpointColumns, coding: dict[object, bool], patients: pd.Series | None, origin: str
) -> tuple[pd.Series, pd.Series, pd.DataFrame | None, list[str]]:
    """Return the times and events of the usable rows, `Endpoint.sample_rows`, and notes on the other rows."""
    status = table[columns.status]
    is_event, is_censored = (
        status.isin([code for code in coding if coding[code] == key]).to_numpy(bool) for key in (True, False)
    )
    time = reduce(np.fmax, (_parse_times(table[name], origin) for name in columns.times))
    has_death_time = np.zeros(len(table), bool)
    if columns.death_time:
        death_time = _parse_times(table[columns.death_time], origin)
        time, has_death_time = np.where(is_event, death_time, time), ~np.isnan(death_time)
    has_time = np.isfinite(time)
    for group, others, label in ((is_censored, is_event, "censored patients"), (is_event, is_censored, "events")):
        missing_count = np.count_nonzero(group & ~has_time)
        if missing_count >= max(MIN_MISSING_TIMES, group.sum() / 2) and 2 * (others & has_time).sum() > others.sum():
            raise _MissingFollowUpError(
                f"{origin}: {missing_count:,} of {group.sum():,} {label} have no time in "
                f"{format_examples(columns.names[:-1])}, so any test would be biased. Add their follow-up to "
                "`clinical`; GDC has it in follow_up.tsv.",
                path=origin,
            )

    notes, is_usable = [], np.ones(len(table), bool)

    def exclude_patients(mask: np.ndarray, reason: str) -> None:
        if (mask := mask & is_usable).any():
            notes.append(f"{mask.sum():,} {reason}: {format_examples(table.index[mask], 20)}.")
            is_usable[mask] = False

    exclude_patients(~(is_event | is_censored) | ~has_time, "left out with no time or no status")
    exclude_patients(time < 0, "left out with a negative time")
    exclude_patients(is_censored & has_death_time, "left out alive but with a time of death")
    sample_rows = None
    if patients is not None and patients[is_usable].duplicated().any():
        sample_rows = pd.DataFrame(
            {"time": time, "event": is_event, "patient": pd.factorize(patients)[0]}, table.index
        )[is_usable]
        exclude_patients(
            ~table.index.isin(select_first_samples(sample_rows).index), "further samples of a patient left out"
        )
    if (is_zero := is_usable & (time == 0)).any():
        notes.append(f"{is_zero.sum():,} kept with a time of zero: {format_examples(table.index[is_zero], 20)}.")
    rows = slice(None) if is_usable.all() else is_usable
    index = table.index[rows]
    return pd.Series(time[rows], index, name="time"), pd.Series(is_event[rows], index, name="event"), sample_rows, notes


def _parse_times(column: pd.Series, origin: str) -> np.ndarray:
    numbers = column if column.dtype.kind in "iuf" else pd.to_numeric(column.astype(object), errors="coerce")
    if numbers is not column and len(invalid := column[numbers.isna() & column.notna()]):
        raise InputError(
            f"{origin}: the time column {column.name!r} holds text, such as {format_examples(invalid)}. Give times as "
            "plain numbers, or name another column with `time_column`.",
            path=origin,
            parameter="time_column",
        )
    return numbers.to_numpy(float, na_value=np.nan)


def _find_time_unit(time_column: str, file_columns: Mapping[str, pd.Series]) -> str | None:
    """Take the unit from a constant column such as `OS_UNIT`, or else from the header."""
    text = normalize_header(time_column)
    for name, column in file_columns.items():
        if normalize_header(str(name)) == f"{normalize_header(time_column)}unit" and column.nunique() == 1:
            text = str(column.dropna().iloc[0]).lower()
    match = variables.TIME_UNIT.search(text)
    return _UNITS[(match[1] or match[2])[0]] if match else None


def _format_code(code: object) -> str:
    return f"{code:g}" if isinstance(code, float) else str(code)
