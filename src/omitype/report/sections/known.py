"""Agreement with known classifications."""

from omitype.assess.assessment import Assessment
from omitype.report.formatting import format_decimal
from omitype.report.page import Page
from omitype.report.plots import clinical as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import export_analysis

TITLE = "Known classifications"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (scores := export_analysis(page, assessment, "known")) is None:
        return
    for name, counts in assessment.known.items():
        n_samples, ari, nmi = scores.loc[name]
        page.export_table(f"known_{name}", counts)
        title = f"ARI {format_decimal(ari)}, NMI {format_decimal(nmi)}"
        caption = f"The subtypes against “{name}”, for {n_samples:,.0f} samples. ARI is 0 for chance and at most 1."
        page.add_figure(f"known_{name}", caption, plots.cross_table, counts, title=title)
    page.add_notes(scores.attrs["notes"])
