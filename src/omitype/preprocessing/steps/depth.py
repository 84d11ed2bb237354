"""Divide each sample by its size factor."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from omitype.decomposition.sparse_low_rank import Block, SparseLowRank
from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.step import SampleStatisticStep
from omitype.preprocessing.steps.logarithm import Logarithm
from omitype.preprocessing.steps.offset import OffsetNormalization
from omitype.storage.serialization import register_record

# With fewer features, a sample's total count is as likely to be signal as an artifact.
MIN_FEATURES = 10


@register_record("depth_normalization")
@dataclass(frozen=True, eq=False)
class DepthNormalization(SampleStatisticStep):
    """Divide by the geometric mean of the ratios to `reference`, or by the ratio of the totals if zeros are common.

    For proportions, the logarithm of the result is a centered log-ratio that no single feature dominates.
    """

    changes_units: ClassVar[bool] = True

    reference: np.ndarray  # logged where `clip_radius` is set; NaN for the features that are not compared
    clip_radius: np.ndarray | None = None  # the largest log ratio that a feature contributes; None compares totals
    pseudocount: float = 1.0  # for those logarithms

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        if state.preset_name != "compositional":
            return None
        lower = state.raw_quantiles.lower
        if np.count_nonzero(lower) < min(MIN_FEATURES, max(len(lower) / 2, 2)):
            return None
        return cls.from_ratios(state, float(lower[lower > 0].min()) / 10)

    @classmethod
    def from_ratios(cls, state: FitState, pseudocount: float) -> Self:
        """Compare each sample with the median sample, on the features that are rarely 0."""
        _, _, lower, median, upper, _ = state.raw_quantiles
        log_lower, log_median, log_upper = Logarithm(pseudocount).transform(np.array([lower, median, upper]))
        return cls(np.where((lower > 0) & (upper > lower), log_median, np.nan), log_upper - log_lower, pseudocount)

    @classmethod
    def from_totals(cls, state: FitState) -> Self:
        """Compare each sample's total with the median total."""
        # The median total is divided among the features by their size, so that any subset of them gives a factor.
        weights = np.maximum(state.compute_moments(all_samples=False).mean[0], 0)
        return cls(weights * np.median(state.compute_statistic(cls(weights))))

    def sum_over_features(self, values: Block) -> np.ndarray:
        if isinstance(values, SparseLowRank):
            totals = values.sparse.sum(axis=1)
            return np.column_stack([totals, np.full(len(totals), self.reference.sum())])
        if self.clip_radius is not None:
            log_values = Logarithm(self.pseudocount).transform(values)
            return OffsetNormalization(self.reference, self.clip_radius).sum_over_features(log_values)
        is_observed, reference = np.isfinite(values), self.reference.astype(values.dtype).astype(np.float64)
        return np.column_stack([values.sum(axis=1, where=is_observed, dtype=np.float64), is_observed @ reference])

    def compute_statistic(self, sums: np.ndarray) -> np.ndarray:
        ratios = sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], 1)
        return np.where(ratios > 0, ratios, 1) if self.clip_radius is None else np.exp2(ratios)

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        return values / sample_context.astype(values.dtype)[:, None]

    def describe(self) -> str:
        basis = "total" if self.clip_radius is None else "geometric mean ratio to the median sample"
        return f"each sample divided by its {basis}"
