"""The last step of every transform: center, scale and select the features."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.preprocessing.step import Step
from omitype.storage.serialization import register_record

if TYPE_CHECKING:
    from omitype.preprocessing.fit_state import FitState

# A standardized feature is scaled down until no value is further than this from its mean.
MAX_STANDARD_SCORE = 6.0
# With fewer features, those of the largest variance may be all the signal.
MIN_FEATURES_FOR_VARIANCE_CAP = 100


@register_record("standardization")
@dataclass(frozen=True, eq=False)
class Standardization(Step):
    """(x - `center`) × `scale`."""

    supports_sparse: ClassVar[bool] = True

    center: np.ndarray
    scale: np.ndarray
    standard_deviation: np.ndarray  # of the output
    feature_mask: np.ndarray  # False for the features that only contribute to sample statistics
    has_unit_variance: bool

    @classmethod
    def fit(cls, state: FitState) -> Self:
        preset, settings = state.preset, state.settings
        # The fit sample says little about a feature that is rarely above its minimum.
        has_rare_features = state.blocks.is_sparse or bool(
            (state.raw_quantiles.lower == state.raw_quantiles.upper).any()
        )
        moments = state.compute_moments(all_samples=not preset.robust or state.is_corrected or has_rare_features)
        center, deviation = moments.mean[0], moments.standard_deviation[0]
        is_variable = deviation > 0
        has_unit_variance = preset.standardize and bool(
            settings.standardize or state.preset_name == "zscore" or state.has_mixed_units
        )
        divisor = deviation if has_unit_variance else np.ones_like(deviation)
        if has_unit_variance and preset.robust:
            quantiles = state.compute_quantiles()
            max_distance = np.maximum(quantiles.maximum - center, center - quantiles.minimum)
            # A sparse feature may be constant in the fit sample. Its variance and mean then give its size.
            is_unseen = (quantiles.maximum == quantiles.minimum) & (max_distance > 0)
            np.divide(deviation**2, max_distance, out=max_distance, where=is_unseen)
            divisor = np.maximum(divisor, max_distance / MAX_STANDARD_SCORE)
        elif preset.winsorize and is_variable.sum() >= MIN_FEATURES_FOR_VARIANCE_CAP:
            max_deviation = np.quantile(deviation[is_variable], settings.variance_cap_quantile)
            divisor = np.maximum(divisor, deviation / max_deviation)
        output_deviation = np.divide(deviation, divisor, out=np.zeros_like(divisor), where=is_variable)
        scale = np.divide(output_deviation, deviation, out=np.zeros_like(divisor), where=is_variable)

        feature_mask = is_variable if is_variable.any() else ~is_variable
        if settings.top_features and settings.top_features < feature_mask.sum():
            # Ties are broken by name, so that the result is independent of the order of the features.
            ranking = np.lexsort((state.omic.features.argsort().argsort(), -deviation.astype(np.float32)))
            feature_mask = np.isin(np.arange(len(feature_mask)), ranking[: settings.top_features])
            state.notes.append(f"Kept the {settings.top_features:,} most variable features.")
        return cls(center, scale, output_deviation, feature_mask, has_unit_variance)

    def transform(self, values: np.ndarray, sample_context: Any = None) -> np.ndarray:
        centered = values - self.center.astype(values.dtype, copy=False)
        return np.multiply(centered, self.scale.astype(values.dtype, copy=False), out=centered)

    def transform_sparse(self, values: SparseLowRank, sample_context: Any) -> SparseLowRank:
        scales = np.multiply(self.scale, self.feature_mask, dtype=np.float32)
        return replace(values.add_offsets(-self.center), column_scales=scales)

    def describe(self) -> str:
        return "standardized" if self.has_unit_variance else "centred"
