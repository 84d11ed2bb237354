"""The silhouette and the consensus matrix."""

from omitype.assess.assessment import Assessment
from omitype.assess.subtypes import select_samples
from omitype.report.formatting import format_decimal
from omitype.report.page import Page
from omitype.report.plots import samples as plots
from omitype.report.sections import Summary

TITLE = "Separation"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (widths := assessment.silhouette) is None:
        return
    subtypes = select_samples(assessment.subtypes, widths.index)
    by_subtype = widths.groupby(subtypes, observed=True).agg(n="size", silhouette="mean")
    page.export_table("silhouette", by_subtype.rename_axis("subtype"))
    page.add_paragraph(
        f"The mean silhouette width is {format_decimal(widths.mean())}: 1 would be compact, distant subtypes, and 0",
        "samples that lie between two.",
        ""
        if assessment.pac is None
        else f"The proportion of ambiguous clustering (PAC) is {format_decimal(assessment.pac)}: that fraction of the "
        "pairs of samples shares a subtype in 10% to 90% of the refits.",
    )
    caption = f"Silhouette widths of {len(widths):,} samples in the leading joint principal components."
    if assessment.consensus is not None:
        caption += (
            f" The consensus matrix shows how often each pair of {len(assessment.consensus):,} samples is together."
        )
    page.add_figure("separation", caption, plots.plot_separation, assessment.subtypes, widths, assessment.consensus)
    page.add_skip_reason("consensus")
