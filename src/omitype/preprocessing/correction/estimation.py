"""Estimate the effects of factors on every feature, and append the steps that remove them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from omitype.preprocessing.correction.factors import Factor
from omitype.preprocessing.correction.shared_clusters import solve_additive_model
from omitype.preprocessing.correction.steps import LevelCorrection, LevelEffects, LinearCorrection, MetricCorrection
from omitype.preprocessing.covariates import Covariate
from omitype.preprocessing.fit_state import FitState
from omitype.runtime import memory_budget

# A level's variance is shrunk towards the expected one, with the weight of this many samples.
PRIOR_SAMPLE_COUNT = 10
# The number of levels × features arrays that exist at once while the effects are estimated.
EFFECT_COPY_COUNT = 8


@dataclass(frozen=True, eq=False)
class Correction:
    """A categorical factor to remove, and the clusters within which its effect is estimated."""

    factor: Factor
    clusters: np.ndarray  # by row of the omic; -1 for all samples of a level that is left as it is
    features: pd.Index | None = None  # by default all


def add_level_correction(state: FitState, correction: Correction) -> None:
    """Append the step that gives each level the mean and variance which its mix of clusters predicts."""
    factor, clusters, level_count = correction.factor, correction.clusters, correction.factor.level_count
    _require_memory(state, level_count)
    codes = np.where(clusters < 0, -1, factor.codes)
    level_design, cluster_design = _encode_one_hot(codes, level_count), _encode_one_hot(clusters, clusters.max() + 1)
    center, sums, squares = state.compute_products(_stack_columns([level_design, cluster_design]))
    table = (level_design.T @ cluster_design).toarray().astype(np.float64)
    cluster_means = solve_additive_model(table, sums[:level_count], sums[level_count:])[0].astype(sums.dtype)

    sizes = np.maximum(table.sum(axis=1, keepdims=True), 1).astype(sums.dtype)
    composition = table.astype(sums.dtype) / sizes
    means, targets = sums[:level_count] / sizes, composition @ cluster_means
    scales = None
    if squares is not None and state.preset_name != "discrete":
        variances = np.maximum(squares[:level_count] / sizes - means**2, 0)
        expected = np.maximum(composition @ cluster_means**2 - targets**2, 0)
        expected += np.maximum(table.sum(axis=1) @ (variances - expected) / table.sum(), 0)
        variances = (sizes * variances + PRIOR_SAMPLE_COUNT * expected) / (sizes + PRIOR_SAMPLE_COUNT)
        scales = np.sqrt(np.divide(expected, variances, out=np.ones_like(variances), where=variances > 0))
        scales[table.sum(axis=1) == 0] = 1
        targets, means = targets + center.astype(sums.dtype), (means + center.astype(sums.dtype)) * scales
    is_corrected = True if correction.features is None else state.omic.features.isin(correction.features)
    effects = LevelEffects(
        (targets - means) * is_corrected, None if scales is None else np.where(is_corrected, scales, 1)
    )
    if isinstance(factor.source, Covariate):
        state.add_correction(LevelCorrection(factor.source, effects), factor.values)
    else:
        state.add_correction(MetricCorrection(factor.source, effects), None)


def add_regression(state: FitState, factors: Sequence[Factor]) -> None:
    """Append the steps that subtract each feature's joint least-squares regression on clinical columns."""
    designs = [
        _encode_one_hot(factor.codes, factor.level_count)
        if factor.level_count
        else np.nan_to_num((factor.values - np.nanmean(factor.values)) / np.nanstd(factor.values))[:, None]
        for factor in factors
    ]
    design = _stack_columns([*designs, np.ones((len(state.omic.samples), 1))])
    _require_memory(state, design.shape[1])
    products = state.compute_products(design)[1]
    normal_matrix = (design.T.astype(np.float64) @ design).toarray()
    # The levels of a factor add up to the intercept. A small ridge on all but the intercept centers their effects.
    ridge = 1e-6 * np.diag(np.append(normal_matrix.diagonal()[:-1], 0))
    coefficients = np.linalg.solve(normal_matrix + ridge, products).astype(products.dtype)
    bounds = np.cumsum([part.shape[1] for part in designs])
    for factor, effects in zip(factors, np.split(coefficients, bounds)[:-1], strict=True):
        assert isinstance(factor.source, Covariate)
        if factor.level_count:
            state.add_correction(LevelCorrection(factor.source, LevelEffects(-effects)), factor.values)
        else:
            step = LinearCorrection(factor.source, np.nanmean(factor.values), effects[0] / np.nanstd(factor.values))
            state.add_correction(step, factor.values)


def _require_memory(state: FitState, level_count: int) -> None:
    byte_count = EFFECT_COPY_COUNT * level_count * state.omic.shape[1] * state.omic.matrix.dtype.itemsize
    memory_budget.require_memory(byte_count, f"Correcting {state.omic.origin} for {level_count:,} levels")


def _encode_one_hot(codes: np.ndarray, level_count: int) -> Any:
    from scipy.sparse import csr_array

    rows = np.flatnonzero(codes >= 0)
    return csr_array((np.ones(len(rows), np.float32), (rows, codes[rows])), (len(codes), level_count))


def _stack_columns(parts: Sequence[Any]) -> Any:
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array(part) for part in parts], format="csr", dtype=np.float32)
