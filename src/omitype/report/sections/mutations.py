"""Mutated genes by subtype."""

from omitype.assess.assessment import Assessment
from omitype.assess.prognosis import find_prognosis_contrast
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import enrichment as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import export_analysis, make_subtype_badges

TITLE = "Mutations"
MAX_DISPLAYED_GENES = 15


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (tests := export_analysis(page, assessment, "mutations")) is None:
        return
    page.add_paragraph(*tests.attrs["notes"])
    if len(enriched := assessment.select_significant("mutations")[:MAX_DISPLAYED_GENES]):
        columns = {
            "Gene": enriched["gene"],
            "Subtype": make_subtype_badges(assessment, enriched["subtype"]),
            "Mutated there": map(_format_fraction, enriched["mutated"], enriched["sequenced"], strict=True),
            "In the rest": map(
                _format_fraction, enriched["mutated_in_rest"], enriched["sequenced_in_rest"], strict=True
            ),
            "Odds ratio": map(formatting.format_number, enriched["odds_ratio"]),
            "p": map(formatting.format_p_value, enriched["p_value"]),
            "q": map(formatting.format_p_value, enriched["q_value"]),
        }
        caption = "The most enriched genes, at a false discovery rate of 5%. Odds ratios add 0.5 to each count."
        page.add_table(columns, text_columns=["Subtype"], caption=caption)
    else:
        page.add_paragraph("No gene is enriched in a subtype at a false discovery rate of 5%.")
    if (matrix := assessment.oncoprint) is not None:
        caption = f"The enriched and the most frequent genes in {len(matrix):,} sequenced samples, one column each."
        page.add_figure("oncoprint", caption, plots.oncoprint, assessment.subtypes, matrix)
    page.add_skip_reason("mutations")
    if tests["subtype"].nunique() > 1:
        subtype, criterion = tests["subtype"].iloc[0], "the strongest enrichment"
        contrast = find_prognosis_contrast(assessment)
        if contrast and contrast.is_extreme and (tests["subtype"] == contrast.worse).any():
            subtype, criterion = contrast.worse, "the worst survival"
        caption = (
            f"Subtype {subtype}, which has {criterion}, against the rest. Each point is a gene, colored if it is "
            "enriched; on the dashed line it is equally frequent in both."
        )
        page.add_figure("mutation_counts", caption, plots.mutation_counts, tests, subtype)


def _format_fraction(numerator: int, denominator: int) -> str:
    return f"{numerator:,} of {denominator:,} ({numerator / denominator:.0%})"
