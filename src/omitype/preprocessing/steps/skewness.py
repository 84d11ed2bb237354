"""Recover the logarithm of values that were z-scored on a linear scale."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.step import Step
from omitype.storage.serialization import register_record

# The median feature's upper tail must be this many times as long as its lower one: a log-normal σ of 0.35.
MIN_TAIL_RATIO = 2.0
MIN_FEATURES = 20
# The median standard deviation of z-scores, also against a reference group. Log ratios may be skewed by biology.
Z_SCORE_DEVIATIONS = (0.75, 2.0)


@register_record("shifted_logarithm")
@dataclass(frozen=True, eq=False)
class ShiftedLogarithm(Step):
    """`scale` × ln(max(x - `threshold`, `floor`)), with each feature's threshold from a three-parameter log-normal."""

    changes_units: ClassVar[bool] = True
    is_monotone: ClassVar[bool] = True

    threshold: np.ndarray
    floor: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        if state.preset_name != "centred" or state.sentinel is not None:
            return None
        _, _, lower, median, upper, _ = state.raw_quantiles
        lower_tail, upper_tail = median - lower, upper - median
        is_skewed = (upper_tail > MIN_TAIL_RATIO * lower_tail) & (lower_tail > 0)
        if len(median) < MIN_FEATURES or is_skewed.mean() <= 0.5:
            return None
        deviation = np.median(state.compute_moments(all_samples=False).standard_deviation)
        if not Z_SCORE_DEVIATIONS[0] < deviation < Z_SCORE_DEVIATIONS[1]:
            return None
        width = np.where(upper > lower, upper - lower, 1)
        # This distance from the median to the threshold makes both tails equally long. A large one changes nothing.
        distance = lower_tail * upper_tail / np.maximum(upper_tail - lower_tail, width / 40)
        distance = np.where(lower_tail > 0, np.maximum(distance, lower_tail + width / 200), 10 * width)
        lower_distance = distance - lower_tail
        return cls(median - distance, lower_distance / 4, width / np.log1p(width / lower_distance))

    def transform(self, values: np.ndarray, sample_context: Any = None) -> np.ndarray:
        step = self.cast(values.dtype)
        return step.scale * np.log(np.maximum(values - step.threshold, step.floor))

    def describe(self) -> str:
        return "skewed features logged above their estimated thresholds"
