"""Treat a sentinel for "not detected", such as 0 among intensities or -999 among log ratios, as a censored value."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.scale_detection import MIN_SENTINEL_GAP
from omitype.preprocessing.step import Step, apply_steps
from omitype.preprocessing.steps.logarithm import Logarithm
from omitype.storage.serialization import register_record


@register_record("censoring")
@dataclass(frozen=True, eq=False)
class Censoring(Step):
    """Mark non-detects as -inf, so that they take no part in the sample offsets and the quantiles."""

    changes_units: ClassVar[bool] = True

    threshold: float  # between the sentinel and the smallest detected value

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        if state.sentinel is None:
            return None
        state.notes.append(f"The value {state.sentinel:g} is taken as not detected.")
        return cls(float(apply_steps(state.blocks.steps, np.array(state.sentinel))) + MIN_SENTINEL_GAP / 2)

    def transform(self, values: np.ndarray, sample_context: Any = None) -> np.ndarray:
        return np.where(values < self.threshold, -np.inf, values)

    def describe(self) -> str:
        return "non-detects censored"


@register_record("detection_limit")
@dataclass(frozen=True, eq=False)
class DetectionLimit(Step):
    """Give each non-detect a value in the lower tail of its feature's detected values."""

    limits: np.ndarray

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        if state.sentinel is None:
            return None
        _, _, lower, median, upper, _ = state.compute_quantiles()
        # The 98th percentile is two standard deviations above the median.
        return cls(lower - np.median(upper - median) / 2)

    def transform(self, values: np.ndarray, sample_context: Any = None) -> np.ndarray:
        return np.where(np.isneginf(values), self.limits.astype(values.dtype, copy=False), values)

    def describe(self) -> str:
        return "non-detects set one standard deviation below the 2nd percentile"


def detect_sentinel(state: FitState) -> float | None:
    """Return the raw value that stands for "not detected", if one value lies far below all others."""
    quantiles, logarithm = state.raw_quantiles, Logarithm.fit(state)
    to_log_scale = np.asarray if logarithm is None else logarithm.transform
    sentinel, order_statistics = quantiles.minimum.min(), np.array(quantiles[1:])
    if np.count_nonzero(quantiles.minimum == sentinel) < 2:
        return None
    # Only the features whose median is detected show the spread of the detected values.
    half_ranges = (to_log_scale(quantiles.upper) - to_log_scale(quantiles.median))[quantiles.median > sentinel]
    deviation = np.median(half_ranges) / 2 if len(half_ranges) else 0
    min_detected = to_log_scale(sentinel) + MIN_SENTINEL_GAP * max(1, deviation)
    if not deviation or to_log_scale(order_statistics[order_statistics > sentinel]).min() < min_detected:
        return None  # this usually saves a pass
    (minimums,) = state.blocks.compute_by_feature(
        lambda block, _: [block.min(axis=0, where=block > sentinel, initial=np.inf)]
    )
    return float(sentinel) if to_log_scale(minimums.min()) >= min_detected else None
