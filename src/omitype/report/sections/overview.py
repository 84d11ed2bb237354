"""The main findings in plain language, the caveats, and one row for each subtype."""

from typing import Any

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.assess.diagnostics import UNDECIDABLE_CONFOUNDING
from omitype.assess.permutation import ALPHA
from omitype.assess.prognosis import find_prognosis_contrast
from omitype.assess.subtypes import count_subtypes, sum_by_subtype
from omitype.formatting import format_count
from omitype.options import render_flags
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.sections import Summary
from omitype.report.sections.common import describe_adjustment, make_subtype_badges

TITLE = "Answer"
MIN_MAJORITY_FRACTION = 0.5
MAX_LISTED_GENES = 4


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    result = assessment.result
    diagnostics = [*result.diagnostics, *assessment.diagnostics]
    undecidable = [item.message for item in diagnostics if item.code == UNDECIDABLE_CONFOUNDING]
    page.add_warnings(undecidable, "The data cannot decide whether the subtypes are biological", style="critical")
    page.add_lead_paragraph(
        _describe_partition(assessment),
        _describe_unlabelled(assessment),
        _describe_survival(assessment),
        _describe_adjusted_survival(assessment),
        _describe_proportionality(assessment),
        _describe_treatment(assessment),
        _describe_clinical_variables(assessment),
        _describe_mutations(assessment),
    )
    warnings = [*(item.message for item in diagnostics if item.severity == "warning"), *summary.get("warnings", ())]
    # The summary's copy of a message may already name flags.
    page.add_warnings(message for message in warnings if render_flags(message) not in map(render_flags, undecidable))
    page.add_skip_reason("warnings")
    page.add_warnings((item.reason for item in result.adjustments), "Removed before the fit", style="info")
    if findings := [item.message for item in assessment.diagnostics if item.severity == "info"]:
        page.add_paragraph(*findings)
    _add_subtype_table(page, assessment)


def format_title(assessment: Assessment) -> str:
    samples, result = format_count(len(assessment.subtypes), "sample"), assessment.result
    if (n_subtypes := len(assessment.subtypes.cat.categories)) > 1:
        return f"{n_subtypes} subtypes in {samples}"
    is_estimated = result.method and not result.settings.get("n_clusters")
    return f"No subtypes in {samples}" if is_estimated else f"One group of {samples}"


def _describe_partition(assessment: Assessment) -> str:
    sizes, result = count_subtypes(assessment.subtypes), assessment.result
    omics = f" of {formatting.format_list(result.scores)}" if result.scores else ""
    if len(sizes) == 1:
        if result.method is None or result.settings.get("n_clusters"):
            return "All samples have the same label, so there is nothing to compare."
        return f"The analysis{omics} finds no subtypes: the samples are best described as one population."
    subject = f"The analysis{omics} divides" if result.method else "The labels divide"
    size_range = f"{sizes.min():,}" + (f" to {sizes.max():,}" if sizes.max() > sizes.min() else "")
    return f"{subject} the cohort into {len(sizes)} subtypes of {size_range} samples."


def _describe_unlabelled(assessment: Assessment) -> str:
    outlier = assessment.result.outlier
    n_unlabelled = 0 if outlier is None else len(outlier) - len(assessment.subtypes)
    return f"That excludes {format_count(n_unlabelled, 'empty or failed sample')}." if n_unlabelled > 0 else ""


def _describe_survival(assessment: Assessment) -> str:
    test, follow_up = assessment.survival, assessment.follow_up
    if test is None or follow_up is None:
        return ""
    evidence = (
        f"permutation log-rank {formatting.format_survival_p_value(test)}, {format_count(test['n_events'], 'event')}"
    )
    if test["p_value"] >= ALPHA:
        return f"No difference in {follow_up.title} is shown ({evidence})."
    finding = f"They differ in {follow_up.title} ({evidence})"
    if (contrast := find_prognosis_contrast(assessment)) is None:
        is_tested = "survival_pairs" in assessment.tables
        return f"{finding}{', although no single pair does after correction' * is_tested}."
    worse, better = (
        f"{assessment.tables['survival'].loc[name, 'events']:,} events against "
        f"{formatting.format_number(assessment.tables['survival'].loc[name, 'expected_events'])} expected"
        for name in (contrast.worse, contrast.better)
    )
    if contrast.is_extreme:
        return (
            f"{finding}: subtype {contrast.worse} fares worst ({worse}) and subtype {contrast.better} best ({better})."
        )
    return f"{finding}: subtype {contrast.worse} ({worse}) fares worse than subtype {contrast.better} ({better})."


def _describe_adjusted_survival(assessment: Assessment) -> str:
    options = assessment.options
    if assessment.survival is None or not (options.covariates or options.strata):
        return ""
    if "cox" not in assessment.tables:
        return f"The test {describe_adjustment(options.covariates, options.strata)} could not be computed."
    fit = assessment.tables["cox"].attrs
    adjustment = describe_adjustment(fit["adjusted_for"], fit["stratified_by"])
    finding = "they differ in survival" if fit["p_value"] < ALPHA else "no difference in survival is shown"
    evidence = f"Cox likelihood ratio {formatting.format_p_statement(fit['p_value'])}, {fit['n_patients']:,} patients"
    return adjustment and f"{adjustment[0].upper()}{adjustment[1:]}, {finding} ({evidence})."


def _describe_proportionality(assessment: Assessment) -> str:
    tests = assessment.tables.get("proportional_hazards")
    if tests is None or tests.attrs["p_value"] >= ALPHA:
        return ""
    return f"Their hazard ratios change over time (Schoenfeld {formatting.format_p_statement(tests.attrs['p_value'])})."


def _describe_treatment(assessment: Assessment) -> str:
    if "treatment" not in assessment.tables:
        return ""
    p_value = assessment.tables["treatment"].attrs["p_value"]
    finding = "differs" if p_value < ALPHA else "is not shown to differ"
    return (
        f"The association of “{assessment.options.treatment}” with survival {finding} between subtypes "
        f"(interaction {formatting.format_p_statement(p_value)})."
    )


def _describe_clinical_variables(assessment: Assessment) -> str:
    if "clinical_tests" not in assessment.tables:
        return ""
    if names := [f"“{name}”" for name in assessment.select_significant("clinical_tests")["variable"]]:
        return f"The subtypes are associated with {formatting.format_list(names)} in the clinical table."
    return f"No clinical variable is associated with the subtypes ({len(assessment.tables['clinical_tests'])} tested)."


def _describe_mutations(assessment: Assessment) -> str:
    if "mutations" not in assessment.tables or len(assessment.subtypes.cat.categories) < 2:
        return ""
    if len(genes := assessment.select_significant("mutations")["gene"].unique()):
        return f"Mutations of {formatting.format_list(genes)} are enriched in particular subtypes."
    return "No gene's mutations are enriched in a subtype."


def _add_subtype_table(page: Page, assessment: Assessment) -> None:
    result, sizes = assessment.result, count_subtypes(assessment.subtypes)
    names, caption = sizes.index, ""
    columns: dict[str, Any] = {
        "Subtype": make_subtype_badges(assessment, names),
        "Samples": map(formatting.format_number, sizes),
        "Share": map(formatting.format_percent, sizes / sizes.sum()),
    }
    if result.outlier is not None and result.outlier.any():
        columns["Outliers"] = map(formatting.format_number, sum_by_subtype(assessment.subtypes, result.outlier))
        caption = "An outlier is unlike every subtype, and has the nearest one's label. It is marked in labels.csv."
    if result.confidence is not None:
        columns["Mean confidence"] = map(
            formatting.format_decimal, sum_by_subtype(assessment.subtypes, result.confidence) / sizes
        )
    if result.stability is not None:
        columns["Stability"] = map(formatting.format_decimal, result.stability.reindex(names))
    if "survival" in assessment.tables and assessment.follow_up is not None:
        heading = ", ".join(filter(None, ["Median survival", assessment.follow_up.unit]))
        columns[heading] = map(formatting.format_duration, assessment.tables["survival"]["median"].reindex(names))
    text_columns = {}
    for column, counts in list(assessment.known.items())[:1]:
        text_columns[f"Mostly, by {column}"] = [_describe_majority(row) for _, row in counts.iterrows()]
    if "mutations" in assessment.tables and len(names) > 1:
        enriched = assessment.select_significant("mutations")
        text_columns["Enriched mutations"] = [
            ", ".join(map(str, enriched["gene"][enriched["subtype"] == name][:MAX_LISTED_GENES])) for name in names
        ]
    page.add_table(columns | text_columns, text_columns=list(text_columns), caption=caption)


def _describe_majority(counts: pd.Series) -> str:
    if not counts.any():
        return formatting.MISSING_VALUE
    majority_fraction = counts.max() / counts.sum()
    return f"{counts.idxmax()} ({majority_fraction:.0%})" if majority_fraction > MIN_MAJORITY_FRACTION else "mixed"
