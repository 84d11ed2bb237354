"""The report of `compare`."""

from collections.abc import Mapping
from typing import Any

from omitype import report
from omitype.transfer.comparison import MAX_REFIT_SAMPLES, REFIT_COUNT, REFIT_FRACTION, Comparison
from omitype.transfer.reports import plots
from omitype.transfer.reports.page import add_provenance

METHODS_TEXT = f"""\
Every method was fitted with the same preprocessing options and seed. Agreement is the adjusted Rand index over \
the samples that both labellings cover. Stability is the mean adjusted Rand index between a method's labels and \
its refits on {REFIT_COUNT} random subsamples of {REFIT_FRACTION:.0%} of the cohort, or of {MAX_REFIT_SAMPLES:,} \
samples if that is fewer. Every silhouette uses Euclidean distances in the same joint principal components. \
Survival was compared by a permutation log-rank test, without adjustment for the number of labellings."""


def write_report(page: report.Page, comparison: Comparison, summary: Mapping[str, Any]) -> None:
    """Write the sections of a comparison, and the page."""
    table = comparison.table
    with page.add_section("comparison", "Comparison"):
        page.add_lead_paragraph(f"{len(table)} labellings of {summary['n_samples']:,} samples. They are not ranked.")
        page.add_warnings(summary["warnings"])
        page.add_table(
            {
                "Labelling": table.index,
                "Samples": [f"{size:,}" for size in table["n_samples"]],
                "Subtypes": table["n_clusters"],
                "Stability": map(report.format_decimal, table["stability"]),
                "Silhouette": map(report.format_decimal, table["silhouette"]),
                "Mean agreement": map(report.format_decimal, table["mean_agreement"]),
                "Survival p": map(report.format_p_value, table["survival_p_value"]),
            }
        )
        page.add_paragraph(
            "Do not choose a labelling by survival: the smallest of several p-values is no longer a valid test.",
            "Stability and silhouette favour few subtypes. Other tools cannot be refitted, so they have no stability.",
        )
        caption = "Each row is one labelling."
        page.add_figure("comparison", caption, plots.plot_comparison, table, comparison.agreement)
        page.export_table("comparison", table)
        page.export_table("agreement", comparison.agreement.rename_axis("labelling"))
    with page.add_section("methods", "Methods"):
        page.add_methods(METHODS_TEXT)
        add_provenance(page, summary)
    page.write("Comparison of methods")
