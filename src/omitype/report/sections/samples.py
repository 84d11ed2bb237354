"""The inputs, the measured omics and the embedding of the samples."""

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.assess.subtypes import align_rows
from omitype.report.formatting import format_number
from omitype.report.page import Page
from omitype.report.plots import cohort as cohort_plots
from omitype.report.plots import samples as sample_plots
from omitype.report.sections import Summary
from omitype.report.sections.common import export_analysis

TITLE = "Samples"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    page.export_table("samples", _tabulate_samples(assessment))
    if not assessment.result.scores:
        page.add_skip_reason("omics")
    if omics := summary.get("omics", {}):
        counts = {"Samples": "n_samples", "Features": "n_features"}
        columns = {heading: [format_number(omic[key]) for omic in omics.values()] for heading, key in counts.items()}
        page.add_table({"Omic": list(omics)} | columns)
    notes = [f"{name}: {note}" for name, omic in omics.items() for note in omic.get("notes", ())]
    notes += [f"Clinical table: {note}" for note in (assessment.clinical.notes if assessment.clinical else ())]
    page.add_notes([*notes, *summary.get("notes", ())], collapsed_title="What was read, inferred and dropped")
    if (availability := export_analysis(page, assessment, "availability")) is not None:
        caption = "The measured omics. Each row is one combination; a dark dot means measured."
        if len(availability) > cohort_plots.MAX_PATTERNS:
            caption += f" These are the {cohort_plots.MAX_PATTERNS} most frequent of {len(availability):,}."
        page.add_figure("availability", caption, cohort_plots.availability, availability)
    page.add_skip_reason("embedding")
    if (embedding := assessment.embedding) is not None:
        caption = "An embedding of all omics, made without the labels. It shows only part of the variation."
        if embedding.attrs["axes"][0].startswith("t-SNE"):
            caption += " t-SNE preserves neighbors; its gaps and distances mean little."
        if (n_points := min(len(embedding), sample_plots.MAX_POINTS)) < len(assessment.subtypes):
            caption += f" About {n_points:,} samples are drawn."
        page.add_figure("embedding", caption, sample_plots.embedding, assessment.subtypes, embedding)
    if len(assessment.sample) < len(assessment.subtypes):
        page.add_notes([f"samples.csv holds {len(assessment.sample):,} samples, drawn at random within each subtype."])


def _tabulate_samples(assessment: Assessment) -> pd.DataFrame:
    result, table = assessment.result, assessment.sample.to_frame()
    table["confidence"] = None if result.confidence is None else align_rows(result.confidence, table.index)
    if assessment.embedding is not None:
        table[["x", "y"]] = align_rows(assessment.embedding, table.index).astype("float32")
    if result.outlier is not None:
        table["outlier"] = align_rows(result.outlier, table.index)
    if assessment.clinical is not None:
        renames = {name: f"clinical_{name}" for name in ("sample", "x", "y", *table.columns)}
        table = pd.concat([table, align_rows(assessment.clinical.table, table.index).rename(columns=renames)], axis=1)
    return table.rename_axis("sample")
