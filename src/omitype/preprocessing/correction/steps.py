"""The steps that remove a factor's effect."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from omitype.decomposition.sparse_low_rank import Block, SparseLowRank
from omitype.preprocessing.correction.metrics import SampleMetric
from omitype.preprocessing.step import CovariateStep, FeatureParameters, SampleStatisticStep
from omitype.storage.serialization import register_record


@register_record("level_effects")
@dataclass(frozen=True, eq=False)
class LevelEffects(FeatureParameters):
    """The map x × `scales` + `shifts` for each level of a factor. A sample of unknown level is left as it is."""

    shifts: np.ndarray  # levels × features
    scales: np.ndarray | None = None  # likewise

    def correct(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Correct dense values. `codes` holds each sample's level, or NaN."""
        is_unknown, levels = np.isnan(codes), np.nan_to_num(codes).astype(np.intp)
        scaled = values if self.scales is None else values * self.scales[levels].astype(values.dtype, copy=False)
        corrected = scaled + self.shifts[levels].astype(values.dtype, copy=False)
        corrected[is_unknown] = values[is_unknown]
        return corrected

    def correct_sparse(self, values: SparseLowRank, codes: np.ndarray) -> SparseLowRank:
        """Correct sparse values, whose effects have no scales."""
        levels = np.unique(codes[~np.isnan(codes)]).astype(np.intp)
        return values.add_terms(codes[:, None] == levels, self.shifts[levels])

    def describe(self, factor_name: str) -> str:
        """Return the clause for the notes."""
        effect = "shift" if self.scales is None else "shift and scale"
        return f"the {effect} of {len(self.shifts):,} levels of {factor_name!r} removed"


@register_record("level_correction")
@dataclass(frozen=True, eq=False)
class LevelCorrection(CovariateStep):
    """Remove the effect of a recorded categorical factor."""

    supports_sparse: ClassVar[bool] = True

    effects: LevelEffects

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        return self.effects.correct(values, sample_context)

    def transform_sparse(self, values: SparseLowRank, sample_context: np.ndarray) -> SparseLowRank:
        return self.effects.correct_sparse(values, sample_context)

    def describe(self) -> str:
        return self.effects.describe(self.covariate.name)


@register_record("metric_correction")
@dataclass(frozen=True, eq=False)
class MetricCorrection(SampleStatisticStep):
    """Remove the effect of a factor whose level is computed from each sample's raw values."""

    supports_sparse: ClassVar[bool] = True
    uses_raw_values: ClassVar[bool] = True

    metric: SampleMetric
    effects: LevelEffects

    def sum_over_features(self, values: Block) -> np.ndarray:
        return self.metric.sum_over_features(values)

    def compute_statistic(self, sums: np.ndarray) -> np.ndarray:
        return self.metric.assign_levels(sums).astype(np.float32)

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        return self.effects.correct(values, sample_context)

    def transform_sparse(self, values: SparseLowRank, sample_context: np.ndarray) -> SparseLowRank:
        return self.effects.correct_sparse(values, sample_context)

    def describe(self) -> str:
        return self.effects.describe(self.metric.name)


@register_record("linear_correction")
@dataclass(frozen=True, eq=False)
class LinearCorrection(CovariateStep):
    """Subtract each feature's linear regression on a continuous covariate."""

    supports_sparse: ClassVar[bool] = True

    covariate_mean: float
    slopes: np.ndarray

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        return values - self._center_values(sample_context).astype(values.dtype) * self.slopes.astype(
            values.dtype, copy=False
        )

    def transform_sparse(self, values: SparseLowRank, sample_context: np.ndarray) -> SparseLowRank:
        return values.add_terms(-self._center_values(sample_context), self.slopes[None])

    def describe(self) -> str:
        return f"{self.covariate.name!r} regressed out"

    def _center_values(self, covariate_values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(covariate_values - self.covariate_mean)[:, None]
