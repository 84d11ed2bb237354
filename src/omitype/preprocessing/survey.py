"""Examine an omic's raw values: drop the failed samples and the unusable features, and choose the preset."""

from typing import Any

import numpy as np

from omitype.clinical.variables import find_clinical_features
from omitype.data import Omic
from omitype.decomposition.sparse_low_rank import Block
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_count, format_examples
from omitype.numeric.column_statistics import ColumnQuantiles
from omitype.preprocessing.block_statistics import compute_quantiles
from omitype.preprocessing.column_blocks import ColumnBlocks
from omitype.preprocessing.fit_state import FitState, OmicSettings
from omitype.preprocessing.sample_quality import SampleFilter
from omitype.preprocessing.sampling import FitSample, draw_fit_sample
from omitype.preprocessing.scale_detection import PRESETS, detect_scale
from omitype.preprocessing.steps.detection_limit import detect_sentinel
from omitype.preprocessing.steps.offset import has_mixed_units
from omitype.runtime import blockwise

# Proportions are closed if this fraction of the samples add up to 1 or 100, within this relative tolerance.
MIN_CLOSED_FRACTION, CLOSURE_TOLERANCE = 0.9, 0.02
# Centered values that are exactly 0 in most samples, such as log ratios of copy number, may be 0 in a whole sample.
MAX_ZERO_MEDIAN_FRACTION = 0.1


def create_initial_state(name: str, raw_omic: Omic, settings: OmicSettings, omic_count: int) -> FitState:
    """Return the state from which the first step is fitted."""
    omic, diagnostics = _drop_clinical_features(raw_omic, settings)
    fit_sample = draw_fit_sample(name, omic, settings.seed, omic_count)
    counts, notes = fit_sample.value_counts, []
    if not (is_present := counts[:, 0] > 0).any():
        raise InputError(f"{omic.origin}: every value is missing. Leave this omic out.")
    if not is_present.all():
        notes.append(f"Samples without any value, which lack this omic: {np.count_nonzero(~is_present):,}.")
        omic = omic.select(is_present)
        fit_sample = draw_fit_sample(name, omic, settings.seed, omic_count)
    state = _create_fit_state(name, omic, fit_sample, settings)

    sample_filter = SampleFilter()
    if state.preset.robust:
        quantiles = state.raw_quantiles
        is_zero_inflated = quantiles.minimum.min() < 0 and np.mean(quantiles.median == 0) > MAX_ZERO_MEDIAN_FRACTION
        sample_filter = SampleFilter.fit(counts, omic.shape[1], state.preset_name == "discrete" or is_zero_inflated)
    is_failed = sample_filter.find_failed(fit_sample.value_counts, omic.shape[1])
    if is_failed.any() and not is_failed.all():
        examples = format_examples(omic.samples[is_failed])
        message = (
            f"{omic.origin}: {format_count(int(is_failed.sum()), 'sample')} ({examples})"
            " took no part in the fit, since nearly all values are missing, 0 or equal."
        )
        diagnostics.append(Diagnostic("failed_samples", "warning", message))
        omic = omic.select(~is_failed)
        state = _create_fit_state(name, omic, draw_fit_sample(name, omic, settings.seed, omic_count), settings)

    state.sample_filter, state.diagnostics, state.notes = sample_filter, diagnostics, notes + state.notes
    if state.preset.normalize and not state.blocks.is_sparse:
        state.sentinel = None if state.preset_name == "compositional" else detect_sentinel(state)
        if state.sentinel is not None and state.preset_name == "counts":
            # Rounded intensities have this gap, and counts do not.
            state.preset_name, state.sentinel = ("abundance", 0) if settings.preprocess == "auto" else ("counts", None)
        state.has_mixed_units = not state.preset.log and state.sentinel is None and has_mixed_units(state.raw_quantiles)
    return state


def _drop_clinical_features(omic: Omic, settings: OmicSettings) -> tuple[Omic, list[Diagnostic]]:
    """Drop survival, labels and clinical covariates, which a table in memory may still hold."""
    if settings.preprocess == "none" or omic.features.dtype.kind in "iu":
        return omic, []
    if not (is_clinical := find_clinical_features(omic.features)).any() or is_clinical.all():
        return omic, []
    message = (
        f"{omic.origin}: the features {format_examples(omic.features[is_clinical], 12)} are named like clinical "
        'columns, and were left out. To keep them, rename them or use `preprocess="none"`.'
    )
    return omic.select(features=~is_clinical), [Diagnostic("clinical_features_dropped", "warning", message)]


def _create_fit_state(name: str, omic: Omic, fit_sample: FitSample, settings: OmicSettings) -> FitState:
    blocks = ColumnBlocks(fit_sample.matrix, f"Preprocessing {name}", fit_sample.is_sparse)
    *order_statistics, is_integer, modal_counts = blocks.compute_by_feature(_compute_raw_statistics)
    quantiles, sample_count = ColumnQuantiles(*order_statistics), len(fit_sample.indices)
    is_robust = settings.preprocess == "auto" or PRESETS[settings.preprocess].robust
    is_missing = quantiles.n_observed < (sample_count / 2 if is_robust else 1)
    is_constant = ~is_missing & (quantiles.minimum == quantiles.maximum)
    if is_constant.any() and sample_count < omic.shape[0] and not fit_sample.is_sparse:
        # A feature that few samples express may be constant in the fit sample alone.
        rows = omic.matrix.select(columns=is_constant).by_rows()
        extremes = blockwise.map_to_list(_compute_extremes, rows, blocks.stage)
        quantiles.minimum[is_constant], quantiles.maximum[is_constant] = _compute_extremes(np.vstack(extremes))
        is_constant &= quantiles.minimum == quantiles.maximum
    if not (is_usable := ~is_missing & ~is_constant).any():
        raise InputError(f"{omic.origin}: every feature is constant or mostly missing. Leave this omic out.")
    usable_quantiles = ColumnQuantiles(*(member[is_usable] for member in quantiles))

    preset_name = settings.preprocess
    if preset_name == "auto":
        modal_fraction = modal_counts[is_usable].sum() / usable_quantiles.n_observed.sum()
        is_closed = not is_integer.all() and _is_closed(blocks, quantiles)
        preset_name = detect_scale(usable_quantiles, is_integer[is_usable].all(), modal_fraction, is_closed)
    if PRESETS[preset_name].log and usable_quantiles.minimum.min() < 0:
        raise InputError(
            f"{omic.origin}: it has negative values, so it holds no {PRESETS[preset_name].description}. "
            'If it is logged already, use `preprocess="logged"`.',
            parameter="preprocess",
        )
    if fit_sample.is_sparse:  # selecting columns would cost more than multiplying them by 0
        return FitState(omic, settings, preset_name, fit_sample.indices, blocks, quantiles)

    blocks = ColumnBlocks(fit_sample.matrix.select(columns=is_usable), blocks.stage)
    state = FitState(
        omic.select(features=is_usable), settings, preset_name, fit_sample.indices, blocks, usable_quantiles
    )
    for label, is_dropped in (("Constant", is_constant), ("Mostly missing", is_missing)):
        state.notes += [f"{label} features dropped: {is_dropped.sum():,}."] if is_dropped.any() else []
    if missing_fraction := 1 - usable_quantiles.n_observed.mean() / sample_count:
        state.notes.append(f"Missing or infinite values: {100 * missing_fraction:.2g}%.")
    return state


def _compute_raw_statistics(block: Block, _: slice) -> tuple[np.ndarray, ...]:
    """Return each feature's quantiles, whether its values are integers, and how many equal a positive median."""
    quantiles, modal_counts = compute_quantiles(block), np.zeros(block.shape[1], int)
    if not isinstance(block, np.ndarray):
        return (
            *quantiles,
            np.full(block.shape[1], (np.floor(block.sparse.data) == block.sparse.data).all()),
            modal_counts,
        )
    is_integer = ~(np.floor(block) < block).any(axis=0)
    if is_integer.all():
        modal_counts = np.count_nonzero(block == quantiles.median.astype(block.dtype), axis=0) * (quantiles.median > 0)
    return *quantiles, is_integer, modal_counts


def _compute_extremes(block: np.ndarray) -> np.ndarray:
    finite = np.where(np.isfinite(block), block, np.nan)
    return np.stack([np.fmin.reduce(finite), np.fmax.reduce(finite)])


def _is_closed(blocks: ColumnBlocks, quantiles: ColumnQuantiles) -> bool:
    """Return whether the values of nearly every sample add up to 1, or to 100."""
    if len(quantiles.median) < 2 or quantiles.minimum.min() < 0 or quantiles.maximum.max() > 100:
        return False
    if quantiles.median.sum() > 150:  # this saves most omics a pass
        return False
    totals = blocks.compute_sum(_sum_rows)
    return any(np.mean(np.abs(totals / whole - 1) < CLOSURE_TOLERANCE) >= MIN_CLOSED_FRACTION for whole in (1, 100))


def _sum_rows(block: Any, _: slice) -> np.ndarray:
    return np.nansum(block, axis=1) if isinstance(block, np.ndarray) else block.sparse.sum(axis=1)
