"""The preprocessing presets, and the evidence by which "auto" selects one."""

from typing import Literal, NamedTuple

import numpy as np

from omitype.numeric.column_statistics import ColumnQuantiles

type DataType = Literal["continuous", "counts", "binary", "ordinal", "compositional"]
DISCRETE_DATA_TYPES = ("binary", "ordinal")


class PreprocessingPreset(NamedTuple):
    """The steps that suit one scale of measurement."""

    description: str
    log: bool = False
    normalize: bool = False  # each sample's depth or offset may be removed
    winsorize: bool = False
    robust: bool = True  # mostly missing features are dropped, and standard scores are bounded
    standardize: bool = True


PRESETS = {
    "counts": PreprocessingPreset("counts", log=True, normalize=True, winsorize=True),
    "abundance": PreprocessingPreset("linear abundances", log=True, normalize=True, winsorize=True),
    "compositional": PreprocessingPreset("proportions of a whole", log=True, normalize=True, winsorize=True),
    "logged": PreprocessingPreset("logged or other continuous values", normalize=True, winsorize=True),
    "centred": PreprocessingPreset("z-scores or other centred values", normalize=True, winsorize=True),
    "beta": PreprocessingPreset("beta values or other proportions", winsorize=True),
    "discrete": PreprocessingPreset("discrete calls"),
    "zscore": PreprocessingPreset("values to standardise", robust=False),
    "none": PreprocessingPreset("values to leave as they are", robust=False, standardize=False),
}
PREPROCESS_CHOICES = ("auto", *PRESETS)
_DATA_TYPES: dict[str, DataType] = {"counts": "counts", "compositional": "compositional"}

# No logarithm of a measurement exceeds this.
MAX_LOG_VALUE = 50
MAX_DISCRETE_RANGE = 8
# A sentinel for "not detected" lies this far below every other value, in log2 units and in standard deviations.
MIN_SENTINEL_GAP = 5.0
# Copy numbers equal their median more often than this. Poisson counts with a positive median never do.
MIN_MODAL_FRACTION = 0.42
# The distance from the 2nd to the 98th percentile of a normal distribution, in standard deviations.
NORMAL_QUANTILE_RANGE = 4.1


def detect_scale(quantiles: ColumnQuantiles, is_integer: bool, modal_fraction: float, is_closed: bool) -> str:
    """Return the name of the preset for an omic.

    Parameters
    ----------
    quantiles : ColumnQuantiles
        Of the features that vary.
    is_integer : bool
    modal_fraction : float
        The fraction of the values that equal a positive median of their feature.
    is_closed : bool
        Whether the values of each sample add up to 1 or to 100.
    """
    _, minimum, low, median, high, maximum = quantiles
    if is_integer and maximum.max() - minimum.min() <= MAX_DISCRETE_RANGE:
        return "discrete"
    if is_integer and modal_fraction > MIN_MODAL_FRACTION and np.median(median) < MAX_DISCRETE_RANGE:
        return "discrete"
    if is_closed and not is_integer:
        return "compositional"
    if minimum.min() < 0:
        return "centred" if np.median(np.abs(median) - (high - low) / 4) < 0 else "logged"
    # Values that vary little around a large offset are not on a multiplicative scale.
    if np.median((maximum - minimum) / maximum) < 0.2:
        return "logged"
    if is_integer:
        return "counts"
    # The most abundant features are about symmetric on a log scale, and right-skewed on a linear one.
    abundant = np.argsort(-median)[: max(5, len(median) // 20)]
    is_skewed = np.median((high - median - 2.5 * (median - low))[abundant]) > 0 and np.median(median[abundant]) > 0
    if maximum.max() <= 1:
        return "abundance" if is_skewed and np.median(median[abundant]) < 0.1 else "beta"
    if high.max() > MAX_LOG_VALUE:
        return "beta" if maximum.max() <= 100 and not is_skewed else "abundance"
    return "abundance" if is_skewed else "logged"


def get_data_type(preset: str, quantiles: ColumnQuantiles) -> DataType:
    """Return the data type of an omic, given its preset and the quantiles of its raw values."""
    if preset == "discrete":
        return "binary" if np.isin([quantiles.minimum, quantiles.maximum], (0, 1)).all() else "ordinal"
    return _DATA_TYPES.get(preset, "continuous")
