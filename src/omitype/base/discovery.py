"""The survival of the training cohort, aggregated by subtype, to which a validation cohort is compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from omitype.clinical import Clinical
from omitype.storage.serialization import register_record

MAX_INTERVALS = 100
# Intervals hold several patients each, so that the model does not disclose individual times.
MIN_PATIENTS_PER_INTERVAL = 3


@register_record("survival_counts")
@dataclass(frozen=True, eq=False)
class SurvivalCounts:
    """Counts of events and censorings by subtype and time interval.

    Attributes
    ----------
    endpoint : str
    unit : str or None
    times : tuple of float
        The mean time of each interval.
    counts : ndarray of shape (n_subtypes, 2, n_intervals)
        Censorings at index 0 of the second axis, and events at index 1.
    """

    endpoint: str
    unit: str | None
    times: tuple[float, ...]
    counts: np.ndarray

    @classmethod
    def from_clinical(cls, clinical: Clinical | None, codes: pd.Series, subtype_count: int) -> Self | None:
        """Tabulate the first endpoint, given each sample's subtype from 0. Return None if there is no event."""
        if clinical is None or not clinical.endpoints:
            return None
        name, endpoint = next(iter(clinical.endpoints.items()))
        rows = endpoint.time.index.get_indexer(codes.index)
        has_follow_up = (rows >= 0) & (codes.to_numpy() >= 0)
        times, events = (series.to_numpy()[rows[has_follow_up]] for series in (endpoint.time, endpoint.event))
        if not events.any():
            return None
        interval_count = int(np.clip(len(times) // MIN_PATIENTS_PER_INTERVAL, 1, MAX_INTERVALS))
        ranks = np.searchsorted(np.sort(times), times)
        intervals = np.unique(ranks * interval_count // len(times), return_inverse=True)[1]
        counts = np.zeros((subtype_count, 2, intervals.max() + 1), np.int32)
        np.add.at(counts, (codes.to_numpy()[has_follow_up], events.astype(np.intp), intervals), 1)
        mean_times = np.bincount(intervals, times) / np.bincount(intervals)
        return cls(name, endpoint.unit, tuple(mean_times.tolist()), counts)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each patient, with the subtype's ``code``, the interval's ``time``, and ``event``."""
        cells = np.repeat(np.arange(self.counts.size), self.counts.ravel())
        codes, events, intervals = np.unravel_index(cells, self.counts.shape)
        return pd.DataFrame({"code": codes, "time": np.take(self.times, intervals), "event": events == 1})
