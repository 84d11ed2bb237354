"""Helpers that several sections share."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.report import formatting
from omitype.report.page import Badge, Page, make_badges


def export_analysis(page: Page, assessment: Assessment, name: str) -> pd.DataFrame | None:
    """Export and return an analysis's table. If there is none, add the reason to the page."""
    if (table := assessment.tables.get(name)) is None:
        page.add_skip_reason(name)
    else:
        page.export_table(name, table)
    return table


def make_subtype_badges(assessment: Assessment, names: Iterable[Any]) -> list[Badge]:
    return make_badges(names, assessment.subtypes.cat.categories)


def format_permutation_column(tests: pd.DataFrame, column: str = "p_value") -> list[str]:
    """Format a column of permutation p-values. "p_adjusted" is a bound wherever "p_value" is."""
    p_values = tests["p_value" if column == "p_adjusted" else column]
    arguments = p_values, tests["n_permutations"], tests[column]
    return list(map(formatting.format_permutation_p_value, *arguments, strict=True))


def format_intervals(rows: pd.DataFrame, format_value: Callable[[float], str]) -> list[str]:
    """Format three columns, an estimate and its lower and upper bound, as one."""
    return [
        format_value(value)
        if pd.isna(low) or value in (low, float("inf"))
        else f"{format_value(value)} ({format_value(low).rstrip('%')} to {format_value(high)})"
        for value, low, high in rows.to_numpy()
    ]


def format_time(assessment: Assessment, time: float) -> str:
    """Format a time of follow-up with its unit, in years if that is a whole number."""
    follow_up = assessment.follow_up
    if follow_up is None or follow_up.units_per_year is None:
        return f"time {formatting.format_number(time)}"
    years = round(time / follow_up.units_per_year, 6)
    return f"{years:g} years" if years > 1 and years % 1 == 0 else f"{formatting.format_number(time)} {follow_up.unit}"


def describe_adjustment(adjusted_for: Iterable[str], stratified_by: Iterable[str]) -> str:
    """Return "adjusted for … and stratified by …", or "" if there is neither."""
    parts = {"adjusted for": adjusted_for, "stratified by": stratified_by}
    return " and ".join(f"{verb} {formatting.format_list(names, 20)}" for verb, names in parts.items() if names)
