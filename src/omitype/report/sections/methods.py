"""Methods paragraphs to paste into a paper, with their references and the run's settings."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

from omitype import __version__
from omitype.assess import effects, embedding, pathways, permutation
from omitype.assess.assessment import Assessment
from omitype.assess.c_index import N_FOLDS
from omitype.assess.logrank import MIN_EXPECTED_EVENTS
from omitype.formatting import format_count
from omitype.options import get_options
from omitype.report.formatting import format_list
from omitype.report.page import Page
from omitype.report.references import METHOD_DESCRIPTIONS, Citations
from omitype.report.sections import Summary
from omitype.report.sections.common import describe_adjustment, format_time

TITLE = "Methods"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    citations = Citations()
    paragraphs = [
        " ".join(sentences)
        for sentences in (
            _describe_data(assessment),
            _describe_subtyping(assessment, citations),
            _describe_survival(assessment, citations),
            _describe_associations(assessment, citations),
        )
    ]
    page.add_methods("\n".join(filter(None, paragraphs)), citations.list_references())
    if command := summary.get("command"):
        page.add_code(command)
    page.add_notes(_format_settings(summary.get("settings") or assessment.result.settings), collapsed_title="Settings")
    page.add_notes(_format_settings(summary.get("versions") or {}), collapsed_title="Versions")


def _describe_data(assessment: Assessment) -> Iterator[str]:
    omics = [
        f"{name} ({len(omic.samples):,} samples, {len(omic.features):,} features after preprocessing)"
        for name, omic in assessment.prepared.items()
    ] or list(assessment.result.scores)
    data = f", with data on {format_list(omics, 50)}" if omics else ""
    yield f"The cohort comprised {format_count(len(assessment.subtypes), 'sample')}{data}."
    omics_by_steps: dict[tuple[str, ...], list[str]] = {}
    for name, omic in assessment.prepared.items():
        omics_by_steps.setdefault(tuple(omic.notes), []).append(name)
    for steps, names in omics_by_steps.items():
        if steps:
            yield f"Preprocessing of {format_list(names, 50)}: {' '.join(steps)}"
    yield from dict.fromkeys(adjustment.reason for adjustment in assessment.result.adjustments)


def _describe_subtyping(assessment: Assessment, citations: Citations) -> Iterator[str]:
    result, n_subtypes = assessment.result, len(assessment.subtypes.cat.categories)
    tool = f"omitype {__version__}"
    if result.method is None:
        yield f"A given classification into {format_count(n_subtypes, 'group')} was assessed with {tool}."
    else:
        assess_options = get_options(assessment.options)
        settings = "; ".join(
            _format_settings({name: value for name, value in result.settings.items() if name not in assess_options})
        )
        yield f"Subtypes were fitted with {tool}, method {result.method}{f' ({settings})' if settings else ''}."
        if result.method in METHOD_DESCRIPTIONS:
            yield METHOD_DESCRIPTIONS[result.method].format_map(citations)
        if result.settings.get("n_clusters"):
            yield f"The number of subtypes was set to {n_subtypes}."
        else:
            criterion = "" if result.count_evidence is None else f" (criterion: {result.count_evidence.name})"
            yield f"The number of subtypes, {n_subtypes}, was chosen from the omics{criterion}, blind to outcomes."
        yield from result.notes
        if result.outlier is not None and result.outlier.any():
            yield (
                f"The fit flagged {format_count(int(result.outlier.sum()), 'outlier')}. Those without usable values "
                "were excluded below, and the others kept their label."
            )
    if assessment.silhouette is not None:
        yield (
            f"Silhouette widths {citations['silhouette']} were computed for {len(assessment.silhouette):,} samples by "
            f"Euclidean distance in up to {embedding.MAX_COMPONENTS} joint principal components, with each omic scaled "
            "to the same total variance."
        )
    if assessment.pac is not None:
        yield f"PAC {citations['pac']} is the fraction of sample pairs with a consensus between 0.1 and 0.9."


def _describe_survival(assessment: Assessment, citations: Citations) -> Iterator[str]:
    tables, options, test = assessment.tables, assessment.options, assessment.survival
    if "survival" not in tables or assessment.follow_up is None:
        return
    horizon = f", censored at {options.horizon:g} years" if options.horizon else ""
    yield (
        f"The endpoint was {assessment.follow_up.title}{horizon}. It was estimated by the Kaplan–Meier method in "
        f"lifelines {version('lifelines')} {citations['lifelines']}, with log–log intervals."
    )
    if test is None:
        return
    yield (
        f"Subtypes were compared by the log-rank statistic "
        f"Σ(O − E)²/max(E, {MIN_EXPECTED_EVENTS}) {citations['peto']}, "
        f"with p = (b + 1)/(N + 1), where b of N = {test['n_permutations']:,} permutations of the labels were at least "
        f"as extreme (seed {assessment.seed})."
    )
    if test["n_patients"] > permutation.MAX_EXACT_SAMPLES:
        yield (
            f"Subtypes that expected {permutation.MIN_NORMAL_GROUP_SIZE} events or more were drawn from the normal "
            "limit of the permutations."
        )
    if "survival_pairs" in tables:
        yield "Pairs of subtypes were compared by the same test, with Holm's correction."
    if "survival_strata" in tables:
        yield "The test was repeated within each stratum, with Holm's correction."
    if "cox" in tables:
        fit = tables["cox"].attrs
        adjustment = describe_adjustment(fit["adjusted_for"], fit["stratified_by"])
        yield (
            f"Hazard ratios against subtype {fit['reference']} came from Cox regression on {fit['n_patients']:,} "
            f"complete cases with Efron's handling of ties{f', {adjustment}' if adjustment else ''}; the subtypes "
            "were tested jointly by the likelihood ratio."
        )
    if "proportional_hazards" in tables:
        yield (
            "Proportional hazards were tested by regressing the scaled Schoenfeld residuals on the Kaplan–Meier "
            f"transform of time {citations['schoenfeld']}."
        )
    if "cox_periods" in tables:
        split_time = format_time(assessment, tables["cox_periods"].attrs["split_time"])
        yield f"They were rejected, so the model was refitted before and after {split_time}."
    if "restricted_mean" in tables:
        time_limit = format_time(assessment, tables["restricted_mean"].attrs["time_limit"])
        yield f"Restricted mean survival {citations['restricted_mean']} was computed up to {time_limit}."
    if "c_index" in tables:
        validation = f", and by {N_FOLDS}-fold cross-validation" * ("cross_validated" in tables["c_index"].index)
        yield f"Harrell's C-index {citations['c_index']} was computed in the fitted patients{validation}."
    if "treatment" in tables:
        yield f"The interaction of subtype and {options.treatment} was tested by the likelihood ratio of Cox models."


def _describe_associations(assessment: Assessment, citations: Citations) -> Iterator[str]:
    tables = assessment.tables
    if "clinical_tests" in tables:
        yield (
            f"Clinical variables were tested by permutation in {len(assessment.sample):,} samples, with the χ² "
            "statistic for categories and the Kruskal–Wallis statistic for numbers, and Holm's correction for "
            f"{format_count(len(tables['clinical_tests']), 'test')}."
        )
    if "known" in tables:
        yield "Agreement with known classes was measured by the adjusted Rand index and normalized mutual information."
    if "markers" in tables:
        is_sampled = any(len(omic.samples) > effects.MAX_SAMPLES for omic in assessment.prepared.values())
        sampling = f", in about {effects.MAX_SAMPLES:,} samples drawn within subtypes" * is_sampled
        yield f"Preprocessed features were ranked by Cohen's d of each subtype against the rest{sampling}."
    if "mutations" in tables and len(assessment.subtypes.cat.categories) > 1:
        yield (
            "Among sequenced patients, enrichment of mutations was tested by Fisher's one-sided exact test with the "
            "Benjamini–Hochberg correction; odds ratios were computed after adding 0.5 to each cell."
        )
        yield tables["mutations"].attrs["notes"][-1]
    if "pathways" in tables:
        yield (
            f"Gene sets with {pathways.MIN_GENES} to {pathways.MAX_GENES} measured genes were tested on the ranked "
            f"features of {format_list(tables['pathways']['omic'].unique())} by FGSEA {citations['fgsea']}, as "
            f"implemented in GSEApy {version('gseapy')} {citations['gseapy']}."
        )


def _format_settings(settings: Mapping[str, Any]) -> list[str]:
    return [f"{name} = {_format_value(value)}" for name, value in settings.items() if value not in (None, (), [], {})]


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"({', '.join(_format_settings(value))})"
    return ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
