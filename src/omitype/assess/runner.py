"""Run every analysis that the inputs allow, and record the reason for each that they do not."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from omitype.assess import effects, embedding, omics, pathways, separation
from omitype.assess.assessment import Assessment
from omitype.assess.concordance import agreement, cross_table
from omitype.assess.diagnostics import diagnose
from omitype.assess.failures import NotApplicableError, record_failure
from omitype.assess.memory import get_clinical_sample_size
from omitype.assess.options import AssessOptions
from omitype.assess.subtypes import (
    align_codes,
    as_subtypes,
    count_subtypes,
    sample_for_display,
    sample_subtypes,
)
from omitype.assess.survival_runner import analyze_survival
from omitype.base.estimator import Estimator
from omitype.base.result import Result
from omitype.clinical import Clinical
from omitype.clinical.variables import is_label_column
from omitype.data import Cohort
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.io.clinical import Source, as_clinical
from omitype.preprocessing import PreprocessedOmic, apply_fitted_transform, preprocess_cohort
from omitype.runtime import progress

# Two principal components cannot separate more subtypes, so t-SNE is used above this.
MAX_LINEAR_EMBEDDING_SUBTYPES = 4
MAX_SCORE_SAMPLES = 20_000
N_HEATMAP_SAMPLES = 600
N_HEATMAP_MARKERS = 30
N_ONCOPRINT_SAMPLES = 1_200
N_ONCOPRINT_GENES = 20
MAX_DETECTED_CLASSIFICATIONS = 3
CONSENSUS_KEY = "consensus"  # the entry of `Result.connectivity` that belongs to no omic

type Labelling = Estimator | Result | pd.Series


def assess(
    result: Labelling,
    *,
    cohort: Cohort | None = None,
    prepared: Mapping[str, PreprocessedOmic] | None = None,
    clinical: Clinical | Source | None = None,
    mutations: pd.DataFrame | None = None,
    gene_sets: pathways.GeneSets | None = None,
    options: AssessOptions | None = None,
    seed: int = 0,
) -> Assessment:
    """Run every analysis that the inputs allow.

    Parameters
    ----------
    result : Estimator, Result or Series
        A fitted estimator, its ``result_``, or any labels by sample id. A label of -1 counts as missing.
    cohort : Cohort, optional
        The omics and the clinical table. A fitted estimator's own preprocessing is applied to them; for other labels,
        the default preprocessing is fitted.
    prepared : mapping of str to PreprocessedOmic, optional
        Omics that are already preprocessed, in place of the cohort's.
    clinical : Clinical, DataFrame or path-like, optional
        A clinical table in place of the cohort's.
    mutations : DataFrame, optional
        As from ``omitype.io.read_mutations``.
    gene_sets : mapping of str to collection of str, optional
        As from ``omitype.io.read_gene_sets``.
    options : AssessOptions, optional
        Select the endpoint, the covariates and the known classifications.
    seed : int, default=0
        Seeds all sampling and permutations.

    Returns
    -------
    Assessment

    Warns
    -----
    AnalysisFailedWarning
        If an analysis raises an unexpected exception. The others still run.

    Examples
    --------
    >>> import pandas as pd
    >>> from omitype import assess
    >>> labels = pd.Series(["A"] * 10 + ["B"] * 10, [f"p{i}" for i in range(20)])
    >>> clinical = pd.DataFrame({"age": range(40, 60)}, labels.index)
    >>> assess.assess(labels, clinical=clinical).summary()["clinical_tests"]
    {'n_tested': 1, 'enriched': ['age']}
    """
    estimator, result = result if isinstance(result, Estimator) else None, as_result(result)
    subtypes = as_subtypes(result.labels)
    sizes = count_subtypes(subtypes)
    if not sizes.any():
        raise InputError("No sample has a label. Supply a subtype for each sample id.")
    if not sizes.all():
        subtypes = subtypes.cat.set_categories(sizes.index[sizes > 0])
    if cohort is not None and align_codes(subtypes, cohort.samples).max() < 0:
        raise InputError(
            f"None of the labelled ids ({format_examples(subtypes.index)}) is a sample of the cohort "
            f"({format_examples(cohort.samples)}). Supply the labels as a Series by sample id."
        )
    clinical = as_clinical(cohort.clinical if clinical is None and cohort else clinical, result.labels.index)
    options = options or AssessOptions()
    options.check(clinical)
    sample = sample_subtypes(subtypes, get_clinical_sample_size(clinical), seed)
    assessment = Assessment(subtypes, replace(result, labels=subtypes), options, clinical, {}, seed, sample)
    with record_failure(assessment.left_out, "omics"):
        assessment.prepared = _resolve_preprocessing(estimator, cohort, seed) if prepared is None else prepared
        assessment.result = replace(assessment.result, scores=result.scores or _compute_scores(assessment))
    with record_failure(assessment.left_out, "warnings"):
        assessment.diagnostics = diagnose(assessment.result, cohort, clinical)
    with progress.track_stage("Comparing survival"), record_failure(assessment.left_out, "survival"):
        analyze_survival(assessment)
    with progress.track_stage("Testing clinical variables"):
        _analyze_clinical_variables(assessment)
    with progress.track_stage("Mapping the samples"):
        _analyze_omics(assessment)
    _analyze_features(assessment, gene_sets)
    with record_failure(assessment.left_out, "mutations"):
        _analyze_mutations(assessment, mutations)
    return assessment


def as_result(labelling: Labelling) -> Result:
    if isinstance(labelling, pd.Series):
        return Result(labelling)
    result = getattr(labelling, "result_", labelling)
    if not isinstance(result, Result):
        raise InputError(f"Supply a fitted model or a Series of labels by sample id, got {type(labelling).__name__}.")
    return result


def _resolve_preprocessing(
    estimator: Estimator | None, cohort: Cohort | None, seed: int
) -> Mapping[str, PreprocessedOmic]:
    if estimator is None:
        return {} if cohort is None else preprocess_cohort(cohort, seed=seed)
    if cohort is None:
        return estimator.prepared_
    # The cohort may be another copy of the omics, or may hold further ones.
    return {
        name: fitted
        if fitted.omic.matrix.source is cohort[name].matrix.source
        else apply_fitted_transform(name, cohort[name], fitted.transform, cohort)
        for name, fitted in estimator.prepared_.items()
        if name in cohort
    }


def _compute_scores(assessment: Assessment) -> dict[str, pd.DataFrame]:
    """Return each omic's principal component scores, for one stratified sample if the cohort is large."""
    sample, scores = sample_subtypes(assessment.subtypes, MAX_SCORE_SAMPLES, assessment.seed), {}
    for name, omic in assessment.prepared.items():
        if len(omic.samples) > MAX_SCORE_SAMPLES:
            omic = omic.select(np.flatnonzero(align_codes(sample, omic.samples) >= 0))
        scores[name] = pd.DataFrame(omic.compute_components(seed=assessment.seed).scores, omic.samples)
    return scores


def _analyze_clinical_variables(assessment: Assessment) -> None:
    if assessment.clinical is None:
        assessment.left_out["clinical_tests"] = "Supply `clinical`, a table with columns such as age, sex and stage."
        assessment.left_out["known"] = "Supply `clinical` with a known classification, and name its column in `known`."
        return
    from omitype.assess import clinical  # defers the import of scipy.stats

    sample, known = assessment.sample, assessment.options.known
    outcomes = {column for endpoint in assessment.clinical.endpoints.values() for column in endpoint.columns}
    variables: dict[str, pd.Series] = {}
    skip_reasons: dict[str, str] = {}
    with record_failure(assessment.left_out, "clinical_tests"):
        variables, skip_reasons = clinical.select_variables(sample, assessment.clinical.table, known)
        for column in outcomes - set(known):
            variables.pop(column, None)
            skip_reasons.pop(column, None)
        _check_multiple_subtypes(assessment)
        tests = clinical.run_association_tests(sample, variables, skip_reasons, assessment.seed)
        assessment.tables["clinical_tests"] = tests
        assessment.tables["clinical_by_subtype"] = clinical.describe_variables(sample, variables)
    with record_failure(assessment.left_out, "known"):
        _compare_classifications(assessment, variables, skip_reasons)


def _compare_classifications(
    assessment: Assessment, variables: Mapping[str, pd.Series], skip_reasons: Mapping[str, str]
) -> None:
    sample, known = assessment.sample, assessment.options.known
    candidates = known or filter(is_label_column, variables)
    names = [name for name in candidates if name in variables and variables[name].dtype == "category"]
    names = sorted(names, key=lambda name: -variables[name].count())[: len(known) or MAX_DETECTED_CLASSIFICATIONS]
    notes = [
        f"{name!r} is not a classification: {skip_reasons.get(name, 'it holds measurements')}."
        for name in known
        if name not in names
    ]
    if not names:
        raise NotApplicableError(" ".join([*notes, "Name a clinical column in `known` to compare with it."]))
    assessment.known = {name: cross_table(sample, variables[name]) for name in names}
    scores = pd.DataFrame({name: agreement(sample, variables[name]) for name in names}).T.astype({"n": int})
    assessment.tables["known"] = scores.rename_axis("classification")
    assessment.tables["known"].attrs["notes"] = notes


def _analyze_omics(assessment: Assessment) -> None:
    subtypes, result, seed = assessment.subtypes, assessment.result, assessment.seed
    if not result.scores:
        assessment.left_out.setdefault("omics", "Supply the omics to see which samples have each, and what each shows.")
        return
    with record_failure(assessment.left_out, "availability"):
        omic_samples = {name: omic.samples for name, omic in assessment.prepared.items()}
        omic_samples = omic_samples or {name: scores.index for name, scores in result.scores.items()}
        measured = omics.flag_measured(subtypes.index, omic_samples)
        assessment.tables["availability"] = omics.availability(subtypes, measured)
    with record_failure(assessment.left_out, "embedding"):
        points, variance_ratios = embedding.compute_joint_components(result.scores, embedding.MAX_COMPONENTS, seed)
        use_tsne = len(subtypes.cat.categories) > MAX_LINEAR_EMBEDDING_SUBTYPES
        assessment.embedding = embedding.project_to_plane(points, variance_ratios, use_tsne, seed)
        with record_failure(assessment.left_out, "silhouette"):
            assessment.silhouette = separation.compute_silhouette_widths(subtypes, points, seed)
    with record_failure(assessment.left_out, "omics"):
        assessment.tables["omics"] = omics.omic_results(result, assessment.clinical, assessment.options, seed=seed)
        for name, scores in result.scores.items():
            if name in result.connectivity and name != CONSENSUS_KEY:
                assessment.matrices[name] = (
                    "connectivity",
                    omics.sample_matrix(subtypes, result.connectivity[name], seed),
                )
            else:
                assessment.matrices[name] = "similarity", omics.similarity(subtypes, scores, seed=seed)
    if (consensus := result.connectivity.get(CONSENSUS_KEY)) is not None:
        with record_failure(assessment.left_out, "consensus"):
            assessment.consensus = omics.sample_matrix(subtypes, consensus, seed)
            assessment.pac = separation.compute_pac(consensus)


def _analyze_features(assessment: Assessment, gene_sets: pathways.GeneSets | None) -> None:
    subtypes, prepared, seed = assessment.subtypes, assessment.prepared, assessment.seed
    effects_by_omic = {}
    with record_failure(assessment.left_out, "markers"):
        _check_multiple_subtypes(assessment)
        if not prepared:
            raise NotApplicableError("Supply the omics to find the features that distinguish each subtype.")
        for name, omic in prepared.items():
            with record_failure(assessment.left_out, f"markers/{name}"):
                effects_by_omic[name] = effects.compute_effect_sizes(subtypes, omic, seed)
        if not effects_by_omic:
            raise NotApplicableError("No omic has enough samples of two subtypes.")
        assessment.tables["markers"] = marker_table = effects.rank_markers(effects_by_omic)
        samples = sample_for_display(assessment.sample, N_HEATMAP_SAMPLES, seed).index
        for name, omic_markers in marker_table.groupby("omic", sort=False):
            top_markers = omic_markers[
                omic_markers["rank"] <= max(1, N_HEATMAP_MARKERS // omic_markers["subtype"].nunique())
            ]
            top_markers = (
                top_markers.sort_values("cohens_d", key=abs).drop_duplicates("feature", keep="last").sort_index()
            )
            values = effects.marker_values(prepared[name], pd.Index(top_markers["feature"]), samples)
            assessment.marker_values[name] = values.set_axis(effects.get_display_names(top_markers), axis=1)
    with record_failure(assessment.left_out, "pathways"):
        if gene_sets is None:
            raise NotApplicableError("Supply `gene_sets`, from a GMT file, to see each subtype's pathways.")
        if not effects_by_omic:
            raise NotApplicableError(f"Pathways are tested on the markers. {assessment.left_out['markers']}")
        assessment.tables["pathways"] = pathways.run_enrichment(subtypes, prepared, effects_by_omic, gene_sets, seed)


def _analyze_mutations(assessment: Assessment, calls: pd.DataFrame | None) -> None:
    if calls is None:
        raise NotApplicableError("Supply `mutations`, from a MAF file, to see each subtype's mutated genes.")
    from omitype.assess import mutations  # defers the import of scipy.stats

    assessment.tables["mutations"] = table = mutations.mutation_enrichment(assessment.subtypes, calls)
    by_frequency = table.groupby("gene")["mutated"].sum().sort_values(ascending=False, kind="stable").index
    genes = (
        pd.Index(assessment.select_significant("mutations")["gene"]).append(by_frequency).unique()[:N_ONCOPRINT_GENES]
    )
    sequenced = mutations.select_sequenced(assessment.subtypes, calls)
    samples = sample_for_display(sequenced, N_ONCOPRINT_SAMPLES, assessment.seed).index
    assessment.oncoprint = mutations.mutation_matrix(calls, by_frequency[by_frequency.isin(genes)], samples)


def _check_multiple_subtypes(assessment: Assessment) -> None:
    if len(assessment.subtypes.cat.categories) < 2:
        raise NotApplicableError("There is only one group, so there is nothing to compare.")
