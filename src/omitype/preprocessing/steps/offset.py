"""Remove an additive offset of each sample, such as the logarithm of its loading."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from omitype.numeric.column_statistics import ColumnQuantiles
from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.scale_detection import NORMAL_QUANTILE_RANGE
from omitype.preprocessing.step import SampleStatisticStep
from omitype.storage.serialization import register_record

# With fewer features, a sample's mean is as likely to be signal as an artifact.
MIN_FEATURES = 20
# Offsets are removed if their standard deviation is this fraction of the median feature's.
MIN_OFFSET_RATIO = 0.25
# Below this fraction they must also shift all features equally. In normalized data they do not, and are biology.
LARGE_OFFSET_RATIO = 0.7
MAX_SLOPE_DEVIATION = 0.3
# On a common scale, the 90th percentile of the features' standard deviations is below this multiple of the median.
MAX_DEVIATION_RATIO = 5
# In a much wider omic, this many leading features are checked for offsets before all are read.
N_SCREENED_FEATURES = 20_000


@register_record("offset_normalization")
@dataclass(frozen=True, eq=False)
class OffsetNormalization(SampleStatisticStep):
    """Subtract each sample's mean difference from a reference sample."""

    changes_units: ClassVar[bool] = True

    reference: np.ndarray  # NaN for the features that are not compared
    clip_radius: np.ndarray  # the largest difference that a feature contributes

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        if not state.preset.normalize or state.preset_name in ("counts", "compositional") or state.has_mixed_units:
            return None
        raw_quantiles, (detected_counts, _, low, median, high, _) = state.raw_quantiles, state.compute_quantiles()
        # Zeros and values at a detection limit carry no information on the offset.
        is_anchor = raw_quantiles.lower > 0 if state.preset.log else raw_quantiles.median > raw_quantiles.lower
        if state.sentinel is not None:
            is_anchor = detected_counts >= np.median(detected_counts)
        if is_anchor.sum() < MIN_FEATURES:
            return None
        step = cls(np.where(is_anchor, median, np.nan), high - low)
        deviation = np.median((high - low)[is_anchor]) / NORMAL_QUANTILE_RANGE
        if is_anchor[:N_SCREENED_FEATURES].sum() < is_anchor.sum() / 2 and step._is_negligible(state, deviation):
            return None
        offsets = state.compute_statistic(step)
        if offsets.std() < max(MIN_OFFSET_RATIO, 2 / np.sqrt(is_anchor.sum())) * deviation:
            return None
        # Censoring flattens the slopes of the weak features, so they are no evidence then.
        is_large = offsets.std() >= LARGE_OFFSET_RATIO * deviation or state.sentinel is not None
        if not is_large and step._compute_slope_deviation(state, offsets) > MAX_SLOPE_DEVIATION:
            return None
        # Intensities have baselines that differ by feature. Without those, a few shared offsets are clusters.
        residual = np.sqrt(max(deviation**2 - offsets.var(), 0))
        is_intensity = np.median(median[is_anchor]) > 2 * deviation and median[is_anchor].std() > residual / 2
        return step if is_intensity or not _is_clustered(offsets) else None

    def sum_over_features(self, values: np.ndarray) -> np.ndarray:
        is_anchor = ~np.isnan(self.reference)
        anchors = values if is_anchor.all() else values.compress(is_anchor, axis=1)
        reference, radius = (array[is_anchor].astype(values.dtype) for array in (self.reference, self.clip_radius))
        is_observed = np.isfinite(anchors)
        differences = anchors - reference
        np.minimum(np.maximum(differences, -radius, out=differences), radius, out=differences)  # `np.clip` is slower
        observed_counts = np.full(len(values), anchors.shape[1])
        if not is_observed.all():
            differences[~is_observed], observed_counts = 0, np.count_nonzero(is_observed, axis=1)
        return np.column_stack([differences.sum(axis=1, dtype=np.float64), observed_counts])

    def compute_statistic(self, sums: np.ndarray) -> np.ndarray:
        return sums[:, 0] / np.maximum(sums[:, 1], 1)

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        return values - sample_context.astype(values.dtype)[:, None]

    def describe(self) -> str:
        return "each sample's offset removed"

    def _is_negligible(self, state: FitState, deviation: float) -> bool:
        """Return whether the first features show offsets far too small to remove, which saves a pass over the rest."""
        blocks = state.blocks.select_first_features(N_SCREENED_FEATURES)
        step = self.select_features(slice(N_SCREENED_FEATURES))
        has_anchors = np.isfinite(step.reference).any()
        return bool(has_anchors and blocks.compute_statistic(step).std() < MIN_OFFSET_RATIO / 2 * deviation)

    def _compute_slope_deviation(self, state: FitState, offsets: np.ndarray) -> float:
        """Return the root mean square by which the features' slopes on `offsets` differ from 1, less its bias."""
        centered = (offsets - offsets.mean()).astype(np.float32)
        sum_of_squares = centered @ centered

        def compute_squared_slopes(values: np.ndarray, columns: slice) -> tuple[np.ndarray]:
            step = self.select_features(columns)
            radius = 2 * step.clip_radius
            residuals = np.clip(step.transform(values, offsets) - step.reference, -radius, radius)
            residuals = np.nan_to_num(residuals[:, ~np.isnan(step.reference)])
            return ((centered @ residuals / sum_of_squares) ** 2 - residuals.var(axis=0) / sum_of_squares,)

        (squared_slopes,) = state.blocks.compute_by_feature(compute_squared_slopes)
        return float(np.sqrt(max(squared_slopes.mean(), 0)))


def has_mixed_units(quantiles: ColumnQuantiles) -> bool:
    """Return whether the features' standard deviations differ too much for them to share a unit or an offset."""
    deviations = (quantiles.upper - quantiles.lower) / NORMAL_QUANTILE_RANGE
    median, upper_decile = np.quantile(deviations, [0.5, 0.9])
    return len(deviations) >= MIN_FEATURES and upper_decile > MAX_DEVIATION_RATIO * max(1, median)


def _is_clustered(values: np.ndarray) -> bool:
    """Return whether the values concentrate at a few points. A normal decile spans about 0.3 standard deviations."""
    sorted_values, window = np.sort(values), max(2, len(values) // 10)
    decile_widths = (sorted_values[window:] - sorted_values[:-window]) * (len(values) / 10 / window)
    return bool(np.median(decile_widths) < 0.15 * values.std())
