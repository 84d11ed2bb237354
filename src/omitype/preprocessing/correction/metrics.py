"""Technical factors that an omic records itself, reduced to a few levels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from omitype.decomposition.sparse_low_rank import Block, SparseLowRank
from omitype.preprocessing.step import FeatureParameters
from omitype.storage.serialization import register_record

LIBRARY_SIZE, DETECTED_FEATURES = "library size", "detected features"


@dataclass(frozen=True, eq=False)
class SampleMetric(FeatureParameters, ABC):
    """A function from a sample's raw values to a level."""

    name: str

    @abstractmethod
    def sum_over_features(self, values: Block) -> np.ndarray:
        """Return sufficient statistics, with a row for each sample, that add up over blocks of features."""

    @abstractmethod
    def assign_levels(self, sums: np.ndarray) -> np.ndarray:
        """Return each sample's level, given the total of `sum_over_features`."""


@register_record("depth_metric")
@dataclass(frozen=True, eq=False)
class DepthMetric(SampleMetric):
    """The library size or the number of detected features, per observed feature and on a log scale."""

    floor: float  # the value of an undetected feature
    level_centers: tuple[float, ...] = ()

    def sum_over_features(self, values: Block) -> np.ndarray:
        if isinstance(values, SparseLowRank):
            totals = values.sparse.sum(axis=1) if self.name == LIBRARY_SIZE else np.diff(values.sparse.indptr)
            return np.column_stack([totals, np.full(len(values), values.shape[1])])
        is_observed = np.isfinite(values)
        summands = values if self.name == LIBRARY_SIZE else values > values.dtype.type(self.floor)
        return np.column_stack([summands.sum(axis=1, where=is_observed), is_observed.sum(axis=1)])

    def compute_log_means(self, sums: np.ndarray) -> np.ndarray:
        """Return the metric of each sample, given the total of `sum_over_features`."""
        return np.log(np.maximum(sums[:, 0], 1e-9) / np.maximum(sums[:, 1], 1))

    def assign_levels(self, sums: np.ndarray) -> np.ndarray:
        return np.abs(self.compute_log_means(sums)[:, None] - self.level_centers).argmin(axis=1)


@register_record("missing_pattern")
@dataclass(frozen=True, eq=False)
class MissingPattern(SampleMetric):
    """The nearest of a few patterns of missing values."""

    patterns: np.ndarray  # levels × features; True where a feature is missing

    def sum_over_features(self, values: Block) -> np.ndarray:
        is_missing = (~np.isfinite(np.asarray(values))).astype(np.float32)
        # The Hamming distances, less a term that is the same for every pattern.
        return self.patterns.sum(axis=1) - 2 * is_missing @ self.patterns.T.astype(np.float32)

    def assign_levels(self, sums: np.ndarray) -> np.ndarray:
        return sums.argmin(axis=1)
