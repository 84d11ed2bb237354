"""Decide how an omic of a new cohort is preprocessed, and state the consequences."""

from dataclasses import replace

import numpy as np

from omitype.base.adaptation import compatibility, single_sample
from omitype.base.adaptation.adapted_omic import AdaptedOmic
from omitype.base.adaptation.evidence import build_projector
from omitype.base.adaptation.standardization import standardize_within_cohort
from omitype.base.discriminant import SubtypeDistribution
from omitype.base.fitted_omic import FittedOmic
from omitype.data import Cohort, Omic
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_count, format_examples
from omitype.preprocessing import apply_fitted_transform
from omitype.preprocessing.scale_detection import DISCRETE_DATA_TYPES
from omitype.runtime import blockwise

MIN_SAMPLES_FOR_STANDARDIZATION = 20
MIN_SAMPLES_FOR_RESCALING = 10
# What the scale check of format 1 allowed: a quarter of the standard deviation.
DEFAULT_MIN_RELATIVE_NORM = 1 / 8


def adapt_omic(
    model_name: str, omic: Omic, fitted: FittedOmic, distribution: SubtypeDistribution, cohort: Cohort, rescale: bool
) -> AdaptedOmic:
    """Choose the preprocessing that brings an omic into the model's units. Its features have the model's spelling."""
    prepared, sample_count = apply_fitted_transform(model_name, omic, fitted.transform, cohort), len(omic.samples)
    frozen = AdaptedOmic(prepared, fitted, distribution, diagnostics=tuple(_diagnose_missing_features(omic, fitted)))
    if rescale and sample_count < MIN_SAMPLES_FOR_RESCALING:
        message = f"`rescale=True` needs at least {MIN_SAMPLES_FOR_RESCALING} samples, got {sample_count}."
        raise InputError(f"{omic.origin}: {message}", path=omic.origin, parameter="rescale")
    if rescale:
        return standardize_within_cohort(frozen)

    comparison, has_discrete_calls = _compare_with_model(frozen)
    if comparison.is_other_platform:
        frozen = _add_diagnostics(frozen, _diagnose_platform(omic, comparison))
    if comparison.is_other_platform and not has_discrete_calls:
        return _adapt_to_platform(replace(frozen, is_other_platform=True))
    if comparison.off_scale_fraction > 0.5 and frozen.supports_single_samples:
        return _use_single_sample_classifier(frozen)
    if comparison.is_centered:
        message = (
            f"{omic.origin}: each feature was centered within this cohort, as z-scores are. The labels are right only "
            "if the cohort has about the same mix of subtypes as the training data. Prefer uncentered values."
        )
        frozen = _add_diagnostics(frozen, Diagnostic("depends_on_cohort", "warning", message))
    return _add_diagnostics(frozen, *(Diagnostic("uncorrected_samples", "warning", note) for note in prepared.notes))


def _compare_with_model(frozen: AdaptedOmic) -> tuple[compatibility.PlatformComparison, bool]:
    """Return the comparison, and whether both the model and the omic hold discrete calls."""
    sample = frozen.prepared.select(compatibility.draw_rows(frozen.prepared, compatibility.MAX_SAMPLES))
    block = blockwise.map_and_concatenate(np.asarray, sample.omic.matrix.by_rows(), f"Checking {sample.omic.origin}")
    projector, distribution = build_projector(frozen), frozen.distribution
    if distribution.min_relative_norm is None and len(block) >= MIN_SAMPLES_FOR_RESCALING:
        projector = replace(projector, distribution=replace(distribution, min_relative_norm=DEFAULT_MIN_RELATIVE_NORM))
    projected = projector.project_frozen(block, sample.covariates)
    is_usable = projected.observed_fraction >= min(0.5, projected.observed_fraction.max())
    is_off_scale = projector.find_off_scale_samples(block, sample.covariates, projected)[is_usable]
    values = sample.transform.apply(block, sample.covariates)[is_usable]
    has_discrete_calls = sample.data_type in DISCRETE_DATA_TYPES and not (block[np.isfinite(block)] % 1).any()
    return compatibility.compare_platforms(frozen.prepared, values, is_off_scale, distribution), has_discrete_calls


def _adapt_to_platform(frozen: AdaptedOmic) -> AdaptedOmic:
    omic = frozen.prepared.omic
    if len(omic.samples) < MIN_SAMPLES_FOR_STANDARDIZATION and frozen.supports_single_samples:
        return _use_single_sample_classifier(frozen)
    if len(omic.samples) < MIN_SAMPLES_FOR_RESCALING:
        raise InputError(
            f"{omic.origin}: it is on another scale than the model. Supply values on the model's scale, at least "
            f"{MIN_SAMPLES_FOR_RESCALING} samples, or at least {single_sample.MIN_FEATURES} continuous features.",
            path=omic.origin,
        )
    return standardize_within_cohort(frozen)


def _use_single_sample_classifier(frozen: AdaptedOmic) -> AdaptedOmic:
    message = (
        f"{frozen.prepared.omic.origin} is not on the model's scale, and has too few samples to standardize. Each "
        "sample is labelled by its own profile across features, and marked as an outlier, since it may be one."
    )
    diagnostic = Diagnostic("single_sample_classifier", "warning", message)
    return _add_diagnostics(replace(frozen, mode="single_sample"), diagnostic)


def _add_diagnostics(omic: AdaptedOmic, *diagnostics: Diagnostic) -> AdaptedOmic:
    return replace(omic, diagnostics=(*omic.diagnostics, *diagnostics))


def _diagnose_missing_features(omic: Omic, fitted: FittedOmic) -> list[Diagnostic]:
    features = fitted.transform.features[fitted.transform.feature_mask]
    if not len(missing := features[~features.isin(omic.features)]):
        return []
    total = format_count(len(features), "feature")
    message = f"{omic.origin} lacks {len(missing):,} of the model's {total} ({format_examples(missing)})."
    return [Diagnostic("missing_features", "warning", message)]


def _diagnose_platform(omic: Omic, comparison: compatibility.PlatformComparison) -> Diagnostic:
    if comparison.off_scale_fraction > 0.5:
        evidence = "most samples are on another scale"
    elif comparison.shift > compatibility.MAX_SHIFT:
        evidence = f"its features are shifted by {comparison.shift:.2g} standard deviations, beyond any subtype"
    else:
        evidence = "its features are centered, and the training data's were not"
    message = (
        f"{omic.origin} is unlike the training data: {evidence}. The labels assume the same disease on another "
        "platform, and are meaningless for another tissue. Use validate to test whether the subtypes are present."
    )
    return Diagnostic("unlike_training_data", "warning", message)
