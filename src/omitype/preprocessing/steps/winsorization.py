"""Clip each feature's extreme values."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.scale_detection import MAX_DISCRETE_RANGE
from omitype.preprocessing.step import Step
from omitype.storage.serialization import register_record

# The bounds lie this fraction of the range between the 2nd and 98th percentiles beyond them: ±4.1 for N(0, 1).
MARGIN = 0.5


@register_record("winsorization")
@dataclass(frozen=True, eq=False)
class Winsorization(Step):
    """Clip each feature to its bounds."""

    is_monotone: ClassVar[bool] = True

    lower_bounds: np.ndarray
    upper_bounds: np.ndarray

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        if state.preset.winsorize:
            quantiles = state.compute_quantiles()
            return cls.from_quantiles(quantiles.lower, quantiles.upper)
        minimums, maximums = state.raw_quantiles.minimum, state.raw_quantiles.maximum
        max_call = minimums.min() + MAX_DISCRETE_RANGE
        if state.preset_name == "discrete" and state.settings.preprocess == "auto" and maximums.max() > max_call:
            return cls(np.full_like(minimums, -np.inf), np.full_like(maximums, max_call))  # high-level amplifications
        return None

    @classmethod
    def from_quantiles(cls, lower: np.ndarray, upper: np.ndarray) -> Self:
        """Set the bounds from each feature's 2nd and 98th percentiles."""
        # The rare values of a nearly constant feature are its signal.
        margin = np.where(upper > lower, MARGIN * (upper - lower), np.inf)
        return cls(lower - margin, upper + margin)

    def transform(self, values: np.ndarray, sample_context: Any = None) -> np.ndarray:
        clipped = np.maximum(values, self.lower_bounds.astype(values.dtype, copy=False))
        return np.minimum(clipped, self.upper_bounds.astype(values.dtype, copy=False), out=clipped)

    def describe(self) -> str:
        return "extreme values winsorised"
