"""Test whether an omic of a new cohort is on the platform that a model was trained on."""

import operator
from typing import NamedTuple

import numpy as np

from omitype.base.discriminant import SubtypeDistribution
from omitype.base.fitted_omic import ProjectedRows
from omitype.preprocessing import PreprocessedOmic
from omitype.runtime import blockwise, memory_budget

MIN_SAMPLES = 5
MAX_SAMPLES = 200
# Samples are read in this many runs of consecutive rows, so that few blocks are read.
RUN_COUNT = 10
# In residual standard deviations. Subgroups and batches of one platform stay below it.
MAX_SHIFT = 0.5
MAX_RESIDUAL = 4.0
# Residuals are correlated, so further features do not make the shift more precise.
MAX_INDEPENDENT_FEATURES = 100
# Twice the median absolute value of a standard normal variable.
MAX_MEDIAN_SCORE = 1.35
MIN_FEATURES_FOR_NORM = 30
# Column means below this fraction of their standard error are the result of centering, not of chance.
MAX_CENTERED_MEAN = 0.25
MAX_CENTERED_SHAPE = (50_000, 200)
MAX_TRAINING_MEAN = 0.1


class PlatformComparison(NamedTuple):
    """How an omic differs from the training data after the frozen preprocessing."""

    shift: float  # that the samples share and that no subtype explains, in residual standard deviations
    off_scale_fraction: float  # of the samples
    is_centered: bool  # whether each feature was centered within this cohort
    is_other_platform: bool


def draw_rows(prepared: PreprocessedOmic, max_count: int) -> np.ndarray:
    """Return up to `max_count` row indices from all parts of an omic, whose values fit into one block."""
    sample_count, feature_count = prepared.omic.shape
    count = min(max_count, max(2 * RUN_COUNT, memory_budget.get_block_bytes() // (8 * feature_count)))
    if sample_count <= max_count:
        return np.unique(np.linspace(0, sample_count - 1, min(count, sample_count)).astype(np.intp))
    run_length = count // RUN_COUNT
    starts = np.linspace(0, sample_count - run_length, RUN_COUNT).astype(np.intp)
    return np.unique(starts[:, None] + np.arange(run_length))


def is_far_from_model(values: np.ndarray, distribution: SubtypeDistribution) -> np.ndarray:
    """Return which preprocessed samples deviate in most features, as no subtype does."""
    return np.median(np.abs(values) / np.sqrt(distribution.compute_variances()), axis=1) > MAX_MEDIAN_SCORE


def is_flat(projected: ProjectedRows, variances: np.ndarray, min_relative_norm: float | None) -> np.ndarray:
    """Return which samples vary much less around the training means than any training sample."""
    if not min_relative_norm or len(variances) < MIN_FEATURES_FOR_NORM:
        return np.zeros(len(projected.scores), bool)
    return projected.squared_norms < min_relative_norm / 2 * projected.observed_fraction * variances.sum()


def compare_platforms(
    prepared: PreprocessedOmic, values: np.ndarray, is_off_scale: np.ndarray, distribution: SubtypeDistribution
) -> PlatformComparison:
    """Compare an omic to the model, given the preprocessed `values` of some samples and which of them are off scale."""
    is_centered, off_scale_fraction = _is_centered_within_cohort(prepared), float(is_off_scale.mean())
    if len(values) < MIN_SAMPLES:
        return PlatformComparison(np.nan, off_scale_fraction, is_centered, False)
    squared_shift = _estimate_squared_shift(values, distribution)
    margin = 3 * np.sqrt(2 / (len(values) * min(values.shape[1], MAX_INDEPENDENT_FEATURES)))
    transform = prepared.transform
    training_means = (transform.center * transform.scale)[transform.feature_mask] / prepared.standard_deviations.clip(
        1e-9
    )
    is_other_platform = (
        squared_shift > MAX_SHIFT**2 + margin
        or off_scale_fraction > 0.5
        or (is_centered and np.median(np.abs(training_means)) > MAX_TRAINING_MEAN)
    )
    return PlatformComparison(max(squared_shift, 0) ** 0.5, off_scale_fraction, is_centered, bool(is_other_platform))


def _estimate_squared_shift(values: np.ndarray, distribution: SubtypeDistribution) -> float:
    """Return the median inner product of a sample's residuals with the others' mean, which a minority cannot move."""
    residuals = distribution.compute_residuals(values).clip(-MAX_RESIDUAL, MAX_RESIDUAL)
    products = (residuals @ residuals.sum(axis=0) - np.vecdot(residuals, residuals)) / (len(values) - 1)
    # The error of the estimated subtype means is shared by all samples of a subtype.
    return float(np.median(products) / values.shape[1] - len(distribution.sizes) / sum(distribution.sizes))


def _is_centered_within_cohort(prepared: PreprocessedOmic) -> bool:
    omic, (max_samples, max_features) = prepared.omic, MAX_CENTERED_SHAPE
    if prepared.preset != "centred" or not MIN_SAMPLES <= omic.shape[0] <= max_samples:
        return False
    blocks = omic.matrix.select(None, np.arange(min(omic.shape[1], max_features))).by_rows()
    counts, sums, squares = blockwise.map_and_reduce(_sum_powers, operator.add, blocks, f"Checking {omic.origin}")
    is_usable = (counts >= MIN_SAMPLES) & (squares > 0)
    return bool(
        is_usable.any() and np.median(np.abs(sums[is_usable]) / np.sqrt(squares[is_usable])) < MAX_CENTERED_MEAN
    )


def _sum_powers(block: np.ndarray) -> np.ndarray:
    is_observed = np.isfinite(block)
    values = np.where(is_observed, block, 0).astype(np.float64)
    return np.stack([is_observed.sum(axis=0), values.sum(axis=0), (values**2).sum(axis=0)])
