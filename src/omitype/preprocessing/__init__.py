"""Choose each omic's transform, fit it, and apply it lazily."""

from omitype.preprocessing.adjustment import Adjustment
from omitype.preprocessing.fit import preprocess_cohort
from omitype.preprocessing.options import PreprocessOptions, get_preprocess_settings
from omitype.preprocessing.preprocessed_omic import PreprocessedOmic, apply_fitted_transform
from omitype.preprocessing.scale_detection import PREPROCESS_CHOICES, DataType
from omitype.preprocessing.transform import BlockProjection, Transform

__all__ = [
    "PREPROCESS_CHOICES",
    "Adjustment",
    "BlockProjection",
    "DataType",
    "PreprocessOptions",
    "PreprocessedOmic",
    "Transform",
    "apply_fitted_transform",
    "get_preprocess_settings",
    "preprocess_cohort",
]
