"""The evidence for the number of subtypes."""

from typing import Any

from omitype.assess.assessment import Assessment
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import cohort as plots
from omitype.report.sections import Summary

TITLE = "Number of subtypes"
MAX_DISPLAYED_ROWS = 30
REFIT_COUNTS_TABLE = "refit_cluster_counts"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    result, n_subtypes = assessment.result, len(assessment.subtypes.cat.categories)
    if result.method is None:
        page.add_absence("These labels came without evidence for their number. A fit by omitype supplies it.")
        return
    source = "set by the user" if result.settings.get("n_clusters") else "chosen from the omics alone"
    page.add_paragraph(
        f"The number of subtypes, {n_subtypes}, was {source}.",
        f"{formatting.STRUCTURE_DESCRIPTIONS[result.structure.kind]} "
        f"({formatting.format_p_statement(result.structure.p_value)} against a cohort without subtypes)."
        if result.structure
        else "Whether the cohort has subtypes at all was not tested.",
    )
    if result.count_evidence is not None:
        page.export_table("count_evidence", result.count_evidence.rename_axis("n_clusters").to_frame())
        caption = "The evidence for each number of subtypes; higher is better. The band marks the number used."
        page.add_figure("count_evidence", caption, plots.count_evidence, result.count_evidence, n_subtypes)
    if result.alternatives is not None:
        page.export_table("alternatives", result.alternatives.rename_axis("sample"))
        page.add_paragraph(
            f"The labels for {formatting.format_list(result.alternatives.columns)} subtypes are in alternatives.csv.",
            "Choosing among them by survival would invalidate the survival p-value.",
        )
    for name, table in result.tables.items():
        page.export_table(name, table)
        if name == REFIT_COUNTS_TABLE:
            n_refits = table["n_refits"].sum()
            choices = (f"{row.n_clusters} ({row.n_refits}×)" for row in table.itertuples())
            page.add_paragraph(
                f"In {n_refits} refits on subsets, the number chosen was {formatting.format_list(choices, 20)}."
            )
        elif 0 < len(table) <= MAX_DISPLAYED_ROWS:
            columns = {_format_name(column): map(_format_cell, values) for column, values in table.items()}
            page.add_table(columns, caption=f"{_format_name(name)}.", collapsed_title=_format_name(name))
    page.add_notes(result.notes)


def _format_name(identifier: str) -> str:
    return str(identifier).replace("_", " ").capitalize()


def _format_cell(value: Any) -> str:
    return formatting.format_number(value) if isinstance(value, float) else str(value)
