"""The preprocessing of a panel. It needs no feature outside the panel, and is simple enough to state as a formula."""

import numpy as np
import pandas as pd

from omitype.preprocessing import Transform
from omitype.preprocessing.standardization import Standardization
from omitype.preprocessing.step import Step, apply_steps
from omitype.preprocessing.steps.counts import CountTransform
from omitype.preprocessing.steps.depth import DepthNormalization
from omitype.preprocessing.steps.logarithm import Logarithm
from omitype.preprocessing.steps.offset import OffsetNormalization
from omitype.preprocessing.steps.winsorization import Winsorization

# The mean of fewer features is more signal than offset.
MIN_FEATURES_FOR_OFFSET = 8
NORMALIZATION_STEPS = (CountTransform, DepthNormalization, OffsetNormalization)

FORMULA = """\
For each omic that the sample has, over its rows j of panel.csv:

  y[j] = log2(max(x[j], 0) + pseudocount[j])      or x[j], if pseudocount is empty
  y[j] = y[j] - mean(y - reference)               unless reference is empty
  z[j] = (min(max(y[j], low[j]), high[j]) - center[j]) * scale[j]      or 0, if x[j] is missing

For each subtype k, over the rows of those omics:

  score[k]       = sum(weight_k[j] * z[j] + intercept_k[j])
  probability[k] = exp(score[k]) / sum(exp(score))

The subtype with the largest score is the label."""


def fit_panel_transform(raw_values: np.ndarray, features: pd.Index, full_transform: Transform) -> Transform:
    """Fit to the panel's columns the logarithm and the normalization that `full_transform` uses for all features."""
    steps: list[Step] = [] if full_transform.pseudocount is None else [Logarithm(full_transform.pseudocount)]
    is_normalized = any(isinstance(step, NORMALIZATION_STEPS) for step in full_transform.steps)
    if is_normalized and len(features) >= MIN_FEATURES_FOR_OFFSET:
        reference = _mask_missing(apply_steps(steps, raw_values)).mean(axis=0).filled(0)
        steps.append(OffsetNormalization(reference.astype(np.float64), np.full(len(features), np.inf)))
    if any(isinstance(step, Winsorization) for step in full_transform.steps):
        values = _mask_missing(apply_steps(steps, raw_values))
        low, high = np.nanquantile(np.where(values.mask.all(axis=0), 0, values.filled(np.nan)), [0.02, 0.98], axis=0)
        steps.append(Winsorization.from_quantiles(low, high))
    values = _mask_missing(apply_steps(steps, raw_values))
    center, deviation = values.mean(axis=0, dtype=np.float64).filled(0), values.std(axis=0, dtype=np.float64).filled(0)
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
    standardization = Standardization(center, scale, scale * deviation, np.ones(len(features), bool), True)
    return Transform(full_transform.preset, full_transform.data_type, features, tuple(steps), standardization)


def tabulate_panel_transform(transform: Transform) -> pd.DataFrame:
    """Return the parameters that `FORMULA` names, by feature."""
    columns = {"pseudocount": np.nan, "reference": np.nan, "low": -np.inf, "high": np.inf}
    table = pd.DataFrame(columns | {"center": transform.center, "scale": transform.scale}, transform.features)
    for step in transform.steps:
        if isinstance(step, Logarithm):
            table["pseudocount"] = step.pseudocount
        elif isinstance(step, OffsetNormalization):
            table["reference"] = step.reference
        elif isinstance(step, Winsorization):
            table["low"], table["high"] = step.lower_bounds, step.upper_bounds
    return table


def _mask_missing(values: np.ndarray) -> np.ma.MaskedArray:
    return np.ma.masked_array(values, ~np.isfinite(values))
