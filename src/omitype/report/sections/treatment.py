"""The interaction of subtype and treatment."""

from omitype.assess.assessment import Assessment
from omitype.formatting import format_count
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import forest as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import describe_adjustment, export_analysis

TITLE = "Treatment"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (effects := export_analysis(page, assessment, "treatment")) is None:
        return
    options, fit = assessment.options, effects.attrs
    adjustment = describe_adjustment(options.covariates, options.strata)
    page.add_paragraph(
        f"The likelihood-ratio test of the interaction of subtype and “{options.treatment}”",
        f"gives {formatting.format_p_statement(fit['p_value'])} ({fit['df']} df; {fit['n_patients']:,} patients,",
        f"{format_count(fit['n_events'], 'event')}{f'; {adjustment}' if adjustment else ''}).",
        "Only this test shows whether the ratios below differ. Unless treatment was randomized, they also reflect",
        "which patients received it.",
    )
    caption = f"Each treatment's hazard ratio against “{fit['reference']}”, with the patients in both arms."
    page.add_figure("treatment", caption, plots.plot_treatment_effects, effects, assessment.subtypes.cat.categories)
    page.add_notes(fit["notes"])
