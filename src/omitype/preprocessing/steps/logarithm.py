"""Take the logarithm of values on a multiplicative scale."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.scale_detection import MAX_LOG_VALUE
from omitype.preprocessing.step import Step
from omitype.storage.serialization import register_record


@register_record("logarithm")
@dataclass(frozen=True, eq=False)
class Logarithm(Step):
    """log2(x + `pseudocount`)."""

    changes_units: ClassVar[bool] = True
    is_monotone: ClassVar[bool] = True
    supports_sparse: ClassVar[bool] = True

    pseudocount: float

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        if not state.preset.log or (state.preset_name == "counts" and state.blocks.steps):
            return None  # `CountTransform` includes the logarithm
        quantiles = state.raw_quantiles
        is_small = state.preset_name == "abundance" and quantiles.upper.max() <= MAX_LOG_VALUE
        if is_small or state.preset_name == "compositional":
            return cls(float(np.median(quantiles.maximum[quantiles.maximum > 0])) / 100)
        return cls(1.0)

    def transform(self, values: np.ndarray, sample_context: Any = None) -> np.ndarray:
        return np.log2(np.maximum(values, 0) + self.pseudocount)

    def transform_sparse(self, values: SparseLowRank, sample_context: Any) -> SparseLowRank:
        log_of_zero = float(np.log2(self.pseudocount))
        return values.replace_stored_values(self.transform(values.sparse.data) - log_of_zero).add_offsets(log_of_zero)

    def describe(self) -> str:
        return f"log2(x + {self.pseudocount:.3g})"
