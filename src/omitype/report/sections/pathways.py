"""Gene set enrichment."""

from omitype.assess.assessment import Assessment
from omitype.report.page import Page
from omitype.report.plots import enrichment as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import export_analysis

TITLE = "Pathways"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (tests := export_analysis(page, assessment, "pathways")) is None:
        return
    n_enriched = assessment.select_significant("pathways")["gene_set"].nunique()
    page.add_paragraph(
        f"{n_enriched:,} of {tests['gene_set'].nunique():,} gene sets are enriched at either end of some subtype's",
        "ranked features, at a false discovery rate of 5%.",
        "The test assumes independent genes, and the same data produced the subtypes, so it is descriptive.",
    )
    for name, rows in tests.groupby("omic", sort=False):
        caption = (
            f"The strongest gene sets in {name}. Red is higher in the subtype than in the rest; a dot marks q < 0.05."
        )
        page.add_figure(f"pathways_{name}", caption, plots.pathways, rows, title=name)
    page.add_notes(tests.attrs["notes"])
