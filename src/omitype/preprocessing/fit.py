"""Fit the transform of each omic."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from omitype.data import Cohort
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_count, format_examples
from omitype.options import check_choices, resolve_per_omic
from omitype.preprocessing.adjustment import Adjustment
from omitype.preprocessing.correction.estimation import Correction, add_level_correction, add_regression
from omitype.preprocessing.correction.factors import Factor, read_declared_factor
from omitype.preprocessing.correction.shared_clusters import find_shared_clusters
from omitype.preprocessing.fit_state import FitState, OmicSettings
from omitype.preprocessing.options import BATCH_KEYWORDS, PreprocessOptions, resolve_columns
from omitype.preprocessing.preprocessed_omic import PreprocessedOmic
from omitype.preprocessing.scale_detection import get_data_type
from omitype.preprocessing.standardization import Standardization
from omitype.preprocessing.steps import STEPS
from omitype.preprocessing.survey import create_initial_state
from omitype.preprocessing.transform import Transform
from omitype.runtime import progress
from omitype.storage import checkpoints

# An omic has a floor if this fraction of its features often take its smallest value.
MIN_FLOORED_FRACTION = 0.05


def preprocess_cohort(
    cohort: Cohort,
    options: PreprocessOptions | None = None,
    *,
    standardize: bool = True,
    variance_cap_quantile: float = 1.0,
    seed: int = 0,
) -> dict[str, PreprocessedOmic]:
    """Fit a transform to each omic.

    Parameters
    ----------
    cohort : Cohort
    options : PreprocessOptions, optional
    standardize : bool
        If False, each feature keeps its variance, except under the preset ``"zscore"``.
    variance_cap_quantile : float
        If the features keep their variances, those above this quantile are reduced to it.
    seed : int
        Seeds the fit sample of a large omic.

    Returns
    -------
    dict of str to PreprocessedOmic
        In order of name.

    Examples
    --------
    >>> import numpy as np
    >>> from omitype import Cohort
    >>> counts = np.random.default_rng(0).poisson(20, (50, 30))
    >>> preprocess_cohort(Cohort({"mrna": counts}))["mrna"].data_type
    'counts'
    """
    options = options or PreprocessOptions()
    check_choices(options)
    presets = resolve_per_omic(options.preprocess, cohort, "auto", "preprocess")
    top_features = resolve_per_omic(options.top_features, cohort, None, "top_features")
    if invalid_counts := [count for count in top_features.values() if count is not None and count < 1]:
        raise InputError(f"`top_features` must be at least 1, got {invalid_counts[0]}.", parameter="top_features")
    batch, adjust = resolve_columns(options.batch, cohort, "batch"), resolve_columns(options.adjust, cohort, "adjust")
    preprocessed = {}
    for name in sorted(cohort):
        batch_columns = tuple(column for column in batch[name] if column not in BATCH_KEYWORDS)
        settings = OmicSettings(
            presets[name], top_features[name], batch_columns, adjust[name], standardize, variance_cap_quantile, seed
        )
        preprocessed[name] = _OmicFitter(name, cohort, settings).load_or_fit()
    return preprocessed


@dataclass(frozen=True, eq=False)
class _OmicFitter:
    name: str
    cohort: Cohort
    settings: OmicSettings

    def load_or_fit(self) -> PreprocessedOmic:
        """Fit the omic, or restore its transform from a checkpoint."""
        raw_omic, fitted = self.cohort[self.name], []

        def fit_checkpoint() -> tuple[Any, ...]:
            fitted.append(omic := self.fit())
            sample_mask = None if omic.omic.shape[0] == raw_omic.shape[0] else raw_omic.samples.isin(omic.samples)
            return (
                sample_mask,
                omic.transform,
                omic.covariates,
                omic.notes,
                omic.diagnostics,
                omic.adjustments,
                omic.floor,
            )

        checkpoint_name = f"preprocessing {self.name}"
        sample_mask, transform, *members = checkpoints.load_or_compute(
            checkpoint_name, astuple(self.settings), fit_checkpoint
        )
        if fitted:
            return fitted[0]
        omic = raw_omic.select(sample_mask, raw_omic.features.isin(transform.features))
        return replace(PreprocessedOmic(self.name, omic, transform, *members), refit=self.fit)

    def fit(self, corrections: Sequence[Correction] = ()) -> PreprocessedOmic:
        """Fit the steps, the corrections that the settings name, and then `corrections`."""
        with progress.enter_phase(progress.Phase.PREPROCESSING):
            state = create_initial_state(self.name, self.cohort[self.name], self.settings, len(self.cohort))
            for step_type in STEPS.values():
                if (step_type.supports_sparse or not state.blocks.is_sparse) and (step := step_type.fit(state)):
                    state.add_step(step)
            adjustments = self._add_declared_corrections(state)
            for correction in corrections:
                add_level_correction(state, correction)
            return replace(self._build_preprocessed_omic(state), adjustments=adjustments, refit=self.fit)

    def _add_declared_corrections(self, state: FitState) -> tuple[Adjustment, ...]:
        regressed, batches = self._read_factors(state, "adjust"), self._read_factors(state, "batch")
        if regressed:
            add_regression(state, regressed)
        for factor in batches:
            uncorrected = self._build_preprocessed_omic(
                replace(state, settings=replace(self.settings, top_features=None))
            )
            scores = uncorrected.compute_components(seed=self.settings.seed).scores
            rows = state.omic.samples.argsort()
            rows, clusters = rows[factor.codes[rows] >= 0], np.full(len(rows), -1)
            clusters[rows] = find_shared_clusters(scores[rows], factor.codes[rows]).labels
            add_level_correction(state, Correction(factor, clusters))
        actions = [(factor, "was regressed out of") for factor in regressed]
        actions += [(factor, "was removed as a batch effect from") for factor in batches]
        return tuple(
            Adjustment(self.name, factor.name, f"{factor.name!r} {action} {self.name}, as requested.")
            for factor, action in actions
        )

    def _read_factors(self, state: FitState, parameter: str) -> list[Factor]:
        """Return the factors that `parameter` names, and record the samples that they cannot correct."""
        factors = []
        for column in getattr(self.settings, parameter):
            factor = read_declared_factor(self.cohort, state.omic, column, parameter)
            if factor is None:
                message = (
                    f"{state.omic.origin} was not corrected for {column!r}, which does not vary among its samples."
                )
                state.diagnostics.append(Diagnostic("constant_covariate", "warning", message))
                continue
            factors.append(factor)
            if len(unknown := state.omic.samples[np.isnan(factor.values)]):
                message = (
                    f"{state.omic.origin}: {format_count(len(unknown), 'sample')} ({format_examples(unknown)}) could "
                    f"not be corrected for {column!r}, whose value is missing or shared by fewer than 3 samples."
                )
                state.diagnostics.append(Diagnostic("uncorrected_samples", "warning", message))
        return factors

    def _build_preprocessed_omic(self, state: FitState) -> PreprocessedOmic:
        """Standardize the output of the steps so far."""
        standardization, omic, blocks = Standardization.fit(state), state.omic, state.blocks
        data_type = get_data_type(state.preset_name, state.raw_quantiles)
        if state.is_corrected and data_type == "binary":
            data_type = "ordinal"  # the values are no longer 0 and 1
        transform = Transform(
            state.preset_name,
            data_type,
            omic.features,
            blocks.steps,
            standardization,
            0,
            state.sample_filter,
            blocks.is_sparse,
        )
        # Sample statistics, the filter of failed samples and the audit need the features that `top_features` drops.
        if not (blocks.statistics or blocks.is_sparse or state.settings.top_features):
            omic, matrix = (
                omic.select(features=transform.feature_mask),
                blocks.matrix.select(None, transform.feature_mask),
            )
            transform = transform.select_features(transform.feature_mask)
            blocks = replace(blocks, matrix=matrix, steps=transform.steps)
        verb = "Recognised" if self.settings.preprocess == "auto" else "Treated"
        clauses = ", ".join(step.describe() for step in (*transform.steps, standardization))
        floor = float(state.raw_quantiles.minimum.min())
        has_floor = state.preset.normalize and np.mean(state.raw_quantiles.lower == floor) >= MIN_FLOORED_FRACTION
        return PreprocessedOmic(
            self.name,
            omic,
            transform,
            state.covariates,
            notes=(f"{verb} as {state.preset.description}: {clauses}.", *state.notes),
            diagnostics=tuple(state.diagnostics),
            floor=floor if has_floor else None,
            fit_blocks=blocks,
            fit_indices=state.fit_indices,
        )
