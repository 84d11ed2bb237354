"""Remove what a sample's offset still predicts, once the offset has decided which of its values were detected."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.step import Step
from omitype.preprocessing.steps.offset import OffsetNormalization
from omitype.storage.serialization import register_record

MAX_DEGREE = 3
SAMPLES_PER_DEGREE = 40


@register_record("offset_trend")
@dataclass(frozen=True, eq=False)
class OffsetTrend(Step):
    """Subtract each censored feature's polynomial regression on the sample offsets.

    A sample with a low loading has more non-detects, and only the upper tail of a weak feature is detected in it.
    """

    offset_range: tuple[float, float]
    coefficients: np.ndarray  # (degree + 1) × features

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        steps = state.blocks.steps
        offsets = [state.blocks.statistics[i] for i, step in enumerate(steps) if isinstance(step, OffsetNormalization)]
        quantiles = state.raw_quantiles
        is_censored = (quantiles.minimum == state.sentinel) | (quantiles.n_observed < len(state.fit_indices))
        degree = min(MAX_DEGREE, len(state.fit_indices) // SAMPLES_PER_DEGREE)
        if not (offsets and degree and is_censored.any()):
            return None
        lower, upper = np.quantile(offsets[0], [0.005, 0.995]).tolist()
        design = _build_design(offsets[0], (lower, upper), degree)
        (coefficients,) = state.blocks.compute_by_feature(lambda values, _: [_regress_observed(values, design)])
        coefficients[0] -= design.mean(axis=0) @ coefficients  # the mean of each feature stays
        return cls((lower, upper), coefficients * is_censored)

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        design = _build_design(sample_context, self.offset_range, len(self.coefficients) - 1)
        return values - design.astype(values.dtype) @ self.coefficients.astype(values.dtype, copy=False)

    def describe(self) -> str:
        return f"incomplete features regressed on the offset (degree {len(self.coefficients) - 1})"


def _build_design(offsets: np.ndarray, offset_range: tuple[float, float], degree: int) -> np.ndarray:
    return np.polynomial.legendre.legvander(np.interp(offsets, offset_range, (-1, 1)), degree)


def _regress_observed(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return each feature's least-squares coefficients on its observed samples, with a small ridge on the slopes."""
    is_observed, term_count = np.isfinite(values), design.shape[1]
    outer_products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    normal_matrices = (is_observed.T @ outer_products).reshape(-1, term_count, term_count)
    ridge = np.diag([1e-9] + [0.1] * (term_count - 1))
    products = np.where(is_observed, values, 0).T @ design
    return np.linalg.solve(normal_matrices + ridge, products[..., None])[..., 0].T
