"""The preprocessing steps, in the order in which they are fitted and applied."""

from omitype.preprocessing.step import Step
from omitype.preprocessing.steps.counts import CountTransform
from omitype.preprocessing.steps.depth import DepthNormalization
from omitype.preprocessing.steps.detection_limit import Censoring, DetectionLimit
from omitype.preprocessing.steps.imputation import LowRankImputation
from omitype.preprocessing.steps.logarithm import Logarithm
from omitype.preprocessing.steps.offset import OffsetNormalization
from omitype.preprocessing.steps.offset_trend import OffsetTrend
from omitype.preprocessing.steps.skewness import ShiftedLogarithm
from omitype.preprocessing.steps.winsorization import Winsorization
from omitype.registry import Registry

# The corrections for recorded factors follow them, and `Standardization` ends every transform.
STEPS: Registry[type[Step]] = Registry(
    {
        "counts": CountTransform,
        "depth": DepthNormalization,
        "logarithm": Logarithm,
        "skewness": ShiftedLogarithm,
        "censoring": Censoring,
        "offset": OffsetNormalization,
        "detection_limit": DetectionLimit,
        "offset_trend": OffsetTrend,
        "winsorization": Winsorization,
        "imputation": LowRankImputation,
    }
)
