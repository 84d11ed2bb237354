"""Recognize empty and failed samples from their raw values."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from omitype.storage.serialization import register_record

# With fewer features, a sample's values may all be equal by chance.
MIN_FEATURES = 20
# A sample has failed if it has fewer values than this, and under this fraction of the features, ...
MIN_OBSERVED_COUNT, MIN_PANEL_FRACTION = 10, 0.04
# ... or under this fraction of the features, ...
MIN_OBSERVED_FRACTION = 0.01
# ... or if the fraction of its values that are informative is below this multiple of the median sample's.
MIN_RELATIVE_INFORMATION = 0.05
PROBE_PAIR_COUNT = 6


@register_record("sample_filter")
@dataclass(frozen=True)
class SampleFilter:
    """The thresholds below which a sample has failed. By default only a sample without values has."""

    min_observed_fraction: float = 0.0  # of the features
    min_informative_fraction: float = 0.0  # of the sample's observed values

    @classmethod
    def fit(cls, counts: np.ndarray, feature_count: int, allows_constant_samples: bool) -> Self:
        """Choose the thresholds, given the result of `count_values`."""
        min_observed_fraction = float(
            np.clip(MIN_OBSERVED_COUNT / feature_count, MIN_OBSERVED_FRACTION, MIN_PANEL_FRACTION)
        )
        observed_counts, informative_counts = counts[counts[:, 0] > 0].T
        if allows_constant_samples or np.median(informative_counts) < MIN_FEATURES:
            return cls(min_observed_fraction)
        return cls(min_observed_fraction, MIN_RELATIVE_INFORMATION * np.median(informative_counts / observed_counts))

    def find_failed(self, counts: np.ndarray, feature_count: int) -> np.ndarray:
        """Return which samples are empty or failed, given the result of `count_values`."""
        observed_counts, informative_counts = counts.T
        is_failed = observed_counts < max(self.min_observed_fraction * feature_count, 1)
        if feature_count >= MIN_FEATURES:
            is_failed |= informative_counts < self.min_informative_fraction * observed_counts
        return is_failed


def count_values(block: Any) -> np.ndarray:
    """Return two counts for each row of a dense or CSR block: its finite values, and its informative values.

    A value is informative if it is neither 0 nor the row's minimum. In a dense row that has no ties among a few
    probed pairs of values, every finite value is counted as informative.
    """
    row_count, feature_count = block.shape
    counts = np.full((row_count, 2), feature_count, np.int32)
    values = block if isinstance(block, np.ndarray) else block.data
    is_finite = np.isfinite(values)
    if not isinstance(block, np.ndarray):
        counts[:, 1] = np.diff(block.indptr)
        if not (is_finite.all() and values.all()):
            rows = np.repeat(np.arange(row_count), counts[:, 1])
            counts[:, 0] -= np.bincount(rows[~is_finite], minlength=row_count)
            counts[:, 1] = np.bincount(rows[is_finite & (values != 0)], minlength=row_count)
        return counts
    if not is_finite.all():
        counts[:] = np.count_nonzero(is_finite, axis=1)[:, None]
    probes = block.T[np.arange(2 * PROBE_PAIR_COUNT) * feature_count // (2 * PROBE_PAIR_COUNT)]
    has_ties = ~((probes[::2] < probes[1::2]) | (probes[::2] > probes[1::2])).all(axis=0)
    if has_ties.any():
        tied = block if has_ties.all() else block[has_ties]
        minimums = np.fmin.reduce(tied, axis=1, keepdims=True)
        counts[has_ties, 1] = np.count_nonzero((tied > minimums) & (tied != 0), axis=1)
    return counts
