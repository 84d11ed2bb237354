"""A logarithm of counts whose expectation does not depend on the sequencing depth.

The mean of log(x / s + 1) falls with the depth s wherever counts are low, so two depths separate in any wide omic.
Downsampling all samples to one depth removes that bias, but adds noise. This step takes the expectation over all
downsamples instead. If Y ~ Binomial(x, q) and H(y) = 1 + 1/2 + ... + 1/y ≈ ln(y) + γ, then

    f(x, q) = E[H(Y)] = sum over k = 1, ..., x of (1 - (1 - q)^k) / k.

For x ~ Poisson(s λ) and q = s₀ / s, Y is Poisson(s₀ λ), so E[f] is the same at every depth. The sum converges, and
keeps that property, up to q = 2. Since f(0, q) = 0, sparse counts stay sparse.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from omitype.decomposition.sparse_low_rank import Block, SparseLowRank
from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.step import STRIP_SIZE, SampleStatisticStep
from omitype.preprocessing.steps.depth import MIN_FEATURES, DepthNormalization
from omitype.storage.serialization import register_record

MAX_SAMPLING_RATE = 2.0
# The common depth is low enough for all but this fraction of the samples to stay within that rate.
SHALLOW_QUANTILE = 0.02
# The bias of a shallower sample adds up over the features. Below this many it matters less than the noise that a low
# common depth leaves in the values, so that fraction grows, up to a limit.
WIDE_FEATURE_COUNT, MAX_SHALLOW_QUANTILE = 1_250, 0.25
# The sum is tabulated for counts below this power of 2. Above it, a closed form is within 0.01.
TABLE_SIZE = 32
_EXP_EULER = float(np.exp(np.euler_gamma))


@register_record("count_transform")
@dataclass(frozen=True, eq=False)
class CountTransform(SampleStatisticStep):
    """The expected logarithm of a count after downsampling. For large counts it is log2(x / size factor)."""

    changes_units: ClassVar[bool] = True
    supports_sparse: ClassVar[bool] = True

    size_factors: DepthNormalization
    pseudocount: float  # a count of 0 becomes log2(pseudocount); a larger one means a lower common depth

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        feature_count = state.omic.shape[1]
        if state.preset_name != "counts" or feature_count < MIN_FEATURES:
            return None
        anchor_count = np.count_nonzero(state.raw_quantiles.lower)
        if anchor_count >= max(MIN_FEATURES, feature_count / 20) and not state.blocks.is_sparse:
            # With this pseudocount, the logarithm of a Poisson count is unbiased to second order.
            size_factors = DepthNormalization.from_ratios(state, 0.5)
        else:
            size_factors = DepthNormalization.from_totals(state)
        factors = state.compute_statistic(size_factors)
        quantile = min(SHALLOW_QUANTILE * max(1, WIDE_FEATURE_COUNT / feature_count), MAX_SHALLOW_QUANTILE)
        max_common_depth = MAX_SAMPLING_RATE * float(np.quantile(factors, quantile))
        step = cls(size_factors, max(1.0, 1 / (_EXP_EULER * max_common_depth)))
        state.store_statistic(step, factors)
        return step

    def sum_over_features(self, values: Block) -> np.ndarray:
        return self.size_factors.sum_over_features(values)

    def compute_statistic(self, sums: np.ndarray) -> np.ndarray:
        return self.size_factors.compute_statistic(sums)

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        logs = self._transform_counts(values.ravel(), np.arange(len(values) + 1) * values.shape[1], sample_context)
        logs += np.log2(self.pseudocount)
        return logs.reshape(values.shape)

    def transform_sparse(self, values: SparseLowRank, sample_context: np.ndarray) -> SparseLowRank:
        logs = self._transform_counts(values.sparse.data, values.sparse.indptr, sample_context)
        return values.replace_stored_values(logs).add_offsets(np.log2(self.pseudocount))

    def describe(self) -> str:
        basis = "total" if self.size_factors.clip_radius is None else "geometric mean ratio to the median sample"
        return (
            f"depth measured by each sample's {basis}, the expected logarithm after downsampling to "
            f"{1 / (_EXP_EULER * self.pseudocount):.2g} times the median depth"
        )

    def _transform_counts(self, counts: np.ndarray, row_bounds: np.ndarray, size_factors: np.ndarray) -> np.ndarray:
        """Return f in log2 units for flat `counts`, whose rows lie between consecutive `row_bounds`."""
        rates = (1 / (_EXP_EULER * self.pseudocount * size_factors)).astype(counts.dtype)
        table, logs, row_lengths = _build_lookup_table(rates), np.empty_like(counts), np.diff(row_bounds)
        row_count = max(1, STRIP_SIZE * len(rates) // max(len(counts), 1))
        for start in range(0, len(rates), row_count):
            rows = slice(start, min(start + row_count, len(rates)))
            stored = slice(row_bounds[rows.start], row_bounds[rows.stop])
            _look_up_counts(counts[stored], row_lengths[rows], rates[rows], table[rows].ravel(), out=logs[stored])
        return logs


def _look_up_counts(
    counts: np.ndarray, row_lengths: np.ndarray, rates: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    with np.errstate(invalid="ignore"):
        columns = counts.astype(np.int32) & (TABLE_SIZE - 1)
    indices = np.repeat(np.arange(0, len(table), TABLE_SIZE), row_lengths)
    indices += columns
    table.take(indices, mode="wrap", out=out)
    if not len(untabulated := np.flatnonzero(columns.astype(counts.dtype) != counts)):
        return
    values, rows = np.maximum(counts[untabulated], 0), indices[untabulated] // TABLE_SIZE
    means = (values + 0.5) * rates[rows]
    logs = np.log2(_EXP_EULER * means + np.exp(-0.83 * np.minimum(means, 50)))
    if (is_small := values < TABLE_SIZE - 1).any():  # estimated counts are interpolated
        logs[is_small] = np.interp(rows[is_small] * TABLE_SIZE + values[is_small], np.arange(len(table)), table)
    out[untabulated] = logs


def _build_lookup_table(rates: np.ndarray) -> np.ndarray:
    """Return f in log2 units for each rate and each count below `TABLE_SIZE`."""
    bounded_rates = np.minimum(rates, MAX_SAMPLING_RATE, dtype=np.float64)
    powers = np.cumprod(np.broadcast_to(1 - bounded_rates, (TABLE_SIZE - 1, len(rates))), axis=0)
    sums = np.cumsum((1 - powers) / np.arange(1, TABLE_SIZE)[:, None], axis=0) + np.log(rates / bounded_rates)
    table = np.zeros((len(rates), TABLE_SIZE), rates.dtype)
    table[:, 1:] = sums.T / np.log(2)
    return table
