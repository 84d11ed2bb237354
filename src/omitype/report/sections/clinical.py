"""The association of clinical variables with the subtypes."""

from typing import Any

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import clinical as plots
from omitype.report.plots.style import MAX_LEGEND_ENTRIES
from omitype.report.sections import Summary
from omitype.report.sections.common import export_analysis, format_permutation_column, make_subtype_badges

TITLE = "Clinical variables"
MAX_PANELS = 6
MAX_FULL_WIDTH_PANELS = 4
MAX_FINDINGS_PER_SUBTYPE = 4


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (tests := export_analysis(page, assessment, "clinical_tests")) is None:
        return
    columns = {
        "Variable": tests["variable"],
        "Samples": map(formatting.format_number, tests["n"]),
        "Test": tests["test"],
        "Permutation p": format_permutation_column(tests),
        "Corrected p": format_permutation_column(tests, "p_adjusted"),
        "Fisher p": format_permutation_column(tests, "fisher_p_value"),
        "ANOVA p": map(formatting.format_p_value, tests["anova_p_value"]),
        "NMI": map(formatting.format_decimal, tests["nmi"]),
    }
    caption = "With Holm's correction. NMI is 0 for independence and 1 for the same groups."
    if len(assessment.sample) < len(assessment.subtypes):
        caption += f" The tests use {len(assessment.sample):,} samples, drawn at random within each subtype."
    page.add_table(columns, text_columns=["Test"], caption=caption)
    page.add_notes(tests.attrs["notes"])
    if (by_subtype := export_analysis(page, assessment, "clinical_by_subtype")) is None:
        page.add_skip_reason("clinical_tests")
        return
    caption = "The most strongly associated variables in each subtype, among the samples that have a value."
    page.add_figure("clinical", caption, plots.clinical_variables, by_subtype, _select_panels(assessment, tests))
    findings = assessment.select_significant("clinical_by_subtype").sort_values("p_value", kind="stable")
    descriptions = {
        subtype: "\n".join(map(_describe_finding, rows[:MAX_FINDINGS_PER_SUBTYPE].itertuples()))
        for subtype, rows in findings[~(findings["share"] < findings["rest"])].groupby("subtype", observed=True)
    }
    if descriptions:
        page.add_table(
            {"Subtype": make_subtype_badges(assessment, descriptions), "Differs in": descriptions.values()},
            text_columns=["Differs in"],
            caption="Each subtype against the rest, at a false discovery rate of 5%.",
            collapsed_title="Clinical characteristics of each subtype",
        )


def _select_panels(assessment: Assessment, tests: pd.DataFrame) -> dict[str, str]:
    """Return the titles of the variables to plot. Known classifications have their own figures."""
    is_known = tests["variable"].isin(list(assessment.known))
    max_panels = MAX_PANELS if len(assessment.subtypes.cat.categories) <= MAX_LEGEND_ENTRIES else MAX_FULL_WIDTH_PANELS
    selected = (tests if is_known.all() else tests[~is_known])[:max_panels]
    return {
        name: f"{formatting.shorten_name(name, 24)} ({formatting.format_p_statement(p_value, 'corrected p')})"
        for name, p_value in zip(selected["variable"], format_permutation_column(selected, "p_adjusted"), strict=True)
    }


def _describe_finding(row: Any) -> str:
    if pd.isna(row.share):
        median, rest = map(formatting.format_number, (row.median, row.rest))
        return f"{row.variable} (median {median} against {rest})"
    return f"{row.variable} {row.level} ({row.share:.0%} against {row.rest:.0%})"
