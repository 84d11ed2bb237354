"""Each omic's part in the subtypes, and its result alone."""

from typing import Any

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import samples as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import export_analysis, format_permutation_column

TITLE = "Each omic"
COLUMN_FORMATS: dict[str, tuple[str, Any]] = {
    "n_samples": ("Samples", formatting.format_number),
    "variance_explained": ("Variance between subtypes", formatting.format_percent),
    "weight": ("Weight", formatting.format_percent),
    "own_subtypes": ("Subtypes alone", formatting.format_number),
    "ari": ("Agreement (ARI)", formatting.format_decimal),
}
MATRIX_DESCRIPTIONS = {
    "connectivity": "how often two samples share a cluster",
    "similarity": "the cosine similarity of samples",
}


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    result = assessment.result
    if (table := export_analysis(page, assessment, "omics")) is not None:
        columns = {"Omic": table.index} | {
            heading: map(format_value, table[name])
            for name, (heading, format_value) in COLUMN_FORMATS.items()
            if name in table
        }
        if "survival_p_value" in table:
            columns["Survival p alone"] = format_permutation_column(table, "survival_p_value")
        caption = "Variance is that of the omic's leading components."
        if "ari" in table:
            caption += " The last columns are from clustering that omic alone; ARI is 0 for chance and at most 1."
        page.add_table(columns, caption=caption)
    if result.omic_labels:
        page.export_table("omic_labels", pd.DataFrame(result.omic_labels, dtype="Int64").rename_axis("sample"))
    for name, (kind, matrix) in sorted(assessment.matrices.items()):
        if not matrix.empty:
            caption = (
                f"{name}: {MATRIX_DESCRIPTIONS[kind]}, for {len(matrix):,} samples. "
                "Blocks on the diagonal support the subtypes."
            )
            arguments = assessment.subtypes, result.scores.get(name), matrix, kind, name
            page.add_figure(f"omic_{name}", caption, plots.omic_view, *arguments)
