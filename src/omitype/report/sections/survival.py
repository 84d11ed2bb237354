"""Kaplan–Meier estimates and log-rank tests."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.formatting import format_count
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import survival as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import (
    export_analysis,
    format_intervals,
    format_permutation_column,
    make_subtype_badges,
)

TITLE = "Survival"
MIN_INFORMATIVE_EVENTS = 20
MAX_DISPLAYED_PAIRS = 10


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    table, follow_up, test = export_analysis(page, assessment, "survival"), assessment.follow_up, assessment.survival
    if table is None or follow_up is None:
        return
    n_excluded = len(assessment.subtypes) - int(table["n"].sum())
    page.add_paragraph(
        f"The endpoint is {follow_up.title}:",
        f"{format_count(int(table['events'].sum()), 'event')} in {table['n'].sum():,} patients.",
        f"That excludes {format_count(n_excluded, 'sample')} without usable follow-up." if n_excluded else "",
        _describe_tests(test) if test else "",
    )
    page.add_skip_reason("survival_test")
    title = formatting.shorten_name(follow_up.title).capitalize()
    page.add_figure(
        "survival",
        "Kaplan–Meier curves. Where they are drawn, ticks mark censoring and bands are 95% intervals.",
        plots.kaplan_meier,
        export_analysis(page, assessment, "survival_curves"),
        unit=follow_up.unit,
        title=f"{title}: permutation log-rank {formatting.format_survival_p_value(test)}" if test else title,
    )
    _add_subtype_table(page, assessment, table, follow_up.unit)
    notes = list(table.attrs["notes"])
    if follow_up.unit is None:
        notes.append("The unit of time is unknown. Set `time_unit` to tabulate survival by year.")
    if test and test["n_events"] < MIN_INFORMATIVE_EVENTS:
        notes.append("With so few events, only a very large difference could be detected.")
    page.add_notes(notes)
    if (pairs := export_analysis(page, assessment, "survival_pairs")) is not None:
        _add_pair_table(page, assessment, pairs)
    if (strata := export_analysis(page, assessment, "survival_strata")) is not None:
        columns = {"Stratum": strata.index} | _format_tests(strata)
        columns["Corrected p"] = format_permutation_column(strata, "p_adjusted")
        names = formatting.format_list(assessment.options.strata)
        page.add_table(
            columns, caption=f"The subtypes compared within each stratum of {names}, with Holm's correction."
        )
    if (endpoints := export_analysis(page, assessment, "survival_endpoints")) is not None:
        columns = {"Endpoint": endpoints["endpoint"]} | _format_tests(endpoints)
        columns["Asymptotic p"] = map(formatting.format_p_value, endpoints["asymptotic_p_value"])
        page.add_table(
            columns, caption="Every endpoint, uncorrected. `endpoint` selects the one that is shown in full."
        )


def _describe_tests(test: Mapping[str, Any]) -> str:
    low, high = (formatting.format_p_value(bound) if bound else "0" for bound in test["p_interval"])
    asymptotic, score = (formatting.format_p_statement(test[key]) for key in ("asymptotic_p_value", "cox_p_value"))
    return (
        f"The permutation log-rank test gives {formatting.format_survival_p_value(test)} (95% interval {low} to "
        f"{high}; {test['n_as_extreme']:,} of {test['n_permutations']:,} permutations were as extreme). "
        f"The asymptotic test gives {asymptotic} (χ² = {formatting.format_number(test['chi2'])}, {test['df']} df) and "
        f"the Cox score test {score}; both overstate the evidence if a subtype is small."
    )


def _add_subtype_table(page: Page, assessment: Assessment, table: pd.DataFrame, unit: str | None) -> None:
    def select_interval(name: str) -> pd.DataFrame:
        return table[[name, f"{name}_low", f"{name}_high"]]

    columns: dict[str, Any] = {"Subtype": make_subtype_badges(assessment, table.index)}
    for heading, name in (("Patients", "n"), ("Events", "events"), ("Expected", "expected_events")):
        columns[heading] = map(formatting.format_number, table[name])
    median_heading = f"Median, {unit}" if unit else "Median"
    columns[median_heading] = format_intervals(select_interval("median"), formatting.format_duration)
    for name in table.filter(regex=r"^survival_.*y$"):
        heading = f"{name.removeprefix('survival_')[:-1]}-year survival"
        columns[heading] = format_intervals(select_interval(name), formatting.format_percent)
    caption = "With 95% intervals. Expected events assume equal hazards. A dash means that follow-up ends earlier."
    page.add_table(columns, caption=caption, collapsed_title="Survival of each subtype")


def _add_pair_table(page: Page, assessment: Assessment, pairs: pd.DataFrame) -> None:
    top_pairs = pairs.sort_values(["p_value", "chi2"], ascending=[True, False]).iloc[:MAX_DISPLAYED_PAIRS]
    columns: dict[str, Any] = {
        "Subtype": make_subtype_badges(assessment, top_pairs["subtype"]),
        "Against": make_subtype_badges(assessment, top_pairs["other"]),
        "χ²": map(formatting.format_number, top_pairs["chi2"]),
        "Permutation p": format_permutation_column(top_pairs),
        "Corrected p": format_permutation_column(top_pairs, "p_adjusted"),
    }
    caption = (
        f"{len(assessment.select_significant('survival_pairs'))} of {len(pairs)} pairs differ after Holm's correction."
    )
    caption += " The strongest are shown." * (len(pairs) > len(top_pairs))
    page.add_table(columns, text_columns=["Against"], caption=caption)


def _format_tests(tests: pd.DataFrame) -> dict[str, Any]:
    return {
        "Patients": map(formatting.format_number, tests["n_patients"]),
        "Events": map(formatting.format_number, tests["n_events"]),
        "Permutation p": format_permutation_column(tests),
    }
