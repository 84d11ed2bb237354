"""The marker features, and their heatmaps."""

from typing import Any

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.assess.effects import get_display_names
from omitype.assess.subtypes import align_rows
from omitype.clinical.variables import select_testable_variables
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import heatmaps as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import export_analysis, make_subtype_badges

TITLE = "Markers"
N_LISTED_MARKERS = 3
MAX_CLINICAL_TRACKS = 4


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (markers := export_analysis(page, assessment, "markers")) is None:
        return
    subtypes, marker_values = assessment.subtypes, assessment.marker_values
    page.add_paragraph(
        "Features are ranked by Cohen's d, the difference from the other subtypes in standard deviations.",
        "Subtypes that were found in these data differ in some features even if the data are noise,",
        "so the p-values in markers.csv are descriptive.",
    )
    if marker_values:
        caption = "The strongest markers of all omics, with one column for each sample. Gray is not measured."
        tracks = _select_tracks(assessment)
        page.add_figure("heatmap", caption, plots.plot_multi_omic_heatmap, subtypes, marker_values, tracks)
    _add_marker_table(page, assessment, markers[markers["rank"] <= N_LISTED_MARKERS])
    for name in assessment.prepared:
        page.add_skip_reason(f"markers/{name}")
    for name, values in marker_values.items():
        if len(values):
            scale = "as original calls" if values.attrs["is_discrete"] else "after preprocessing"
            caption = f"The strongest markers of each subtype in {name}, {scale}, for {len(values):,} samples."
            page.add_figure(f"markers_{name}", caption, plots.marker_heatmap, subtypes, values, title=name)
    page.add_skip_reason("markers")


def _select_tracks(assessment: Assessment) -> pd.DataFrame | None:
    """Return the known classifications, the treatment and the most strongly associated variables."""
    if assessment.clinical is None or "clinical_tests" not in assessment.tables:
        return None
    tested = assessment.tables["clinical_tests"]["variable"].tolist()
    candidates = dict.fromkeys([*assessment.known, assessment.options.treatment, *tested])
    names = [name for name in candidates if name in tested][:MAX_CLINICAL_TRACKS]
    samples = assessment.sample.index
    variables, _ = select_testable_variables(
        align_rows(assessment.clinical.table[names], samples), samples, assessment.options.known
    )
    return pd.DataFrame(variables)


def _add_marker_table(page: Page, assessment: Assessment, markers: pd.DataFrame) -> None:
    names = assessment.subtypes.cat.categories
    effects = markers["cohens_d"].map(" ({:+.1f})".format).str.replace("-", "−")
    texts = get_display_names(markers).map(formatting.shorten_name) + effects
    columns: dict[str, Any] = {"Subtype": make_subtype_badges(assessment, names)}
    for omic, rows in markers.assign(text=texts).groupby("omic", sort=False):
        cells = rows.groupby("subtype")["text"].agg("\n".join).reindex(names, fill_value=formatting.MISSING_VALUE)
        columns[f"{omic} "] = cells  # the space distinguishes an omic named Subtype from the first column
    caption = "The strongest markers, with d. A dash means too few samples."
    page.add_table(columns, text_columns=list(columns), caption=caption, collapsed_title="Markers of each subtype")
