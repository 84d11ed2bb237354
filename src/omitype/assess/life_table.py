"""Counts of events and censorings by time and subtype: the sufficient statistics of the nonparametric analyses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from omitype.assess.failures import NotApplicableError
from omitype.assess.subtypes import CHUNK_SIZE, align_codes, align_rows, as_subtypes
from omitype.exceptions import InputError

# A table of more distinct times × subtypes is built on at most MAX_TIME_BINS quantiles of the times instead.
MAX_CELLS = 500_000
MAX_TIME_BINS = 10_000


class SurvivalRecords(NamedTuple):
    """Aligned arrays, with one element for each sample that has a time."""

    codes: np.ndarray  # indices in `subtypes`; -1 if the sample lacks a label, a finite time or an event indicator
    time: np.ndarray
    event: np.ndarray
    samples: pd.Index
    subtypes: pd.Index


def join_survival(labels: pd.Series, time: pd.Series, event: pd.Series) -> SurvivalRecords:
    """Match the three Series by sample id, and validate them."""
    subtypes = as_subtypes(labels)
    codes = align_codes(subtypes, time.index)
    event = align_rows(event, time.index)
    if not all(
        is_numeric_dtype(values) or is_numeric_dtype(values.dropna().infer_objects()) for values in (time, event)
    ):
        raise InputError("Times and events must be numbers. Recode them, or use omitype.io.read_clinical.")
    times = time.to_numpy(float, na_value=np.nan)
    events = event.to_numpy() if event.dtype == bool else event.to_numpy(np.float32, na_value=np.nan)
    is_usable = (codes >= 0) & np.isfinite(times) & ~np.isnan(events)
    if (is_usable & (((events != 0) & (events != 1)) | (times < 0))).any():
        raise InputError("Events must be 0 or 1, and times at least 0. Recode them, or use omitype.io.read_clinical.")
    if not is_usable.any():
        raise NotApplicableError("No labelled sample has follow-up. Check that the sample ids match.")
    return SurvivalRecords(np.where(is_usable, codes, -1), times, events == 1, time.index, subtypes.cat.categories)


@dataclass(frozen=True, eq=False)
class LifeTable:
    """The patients who leave the risk set at each time."""

    times: np.ndarray  # distinct and ascending
    events: np.ndarray  # times × subtypes
    censorings: np.ndarray  # times × subtypes
    subtypes: pd.Index
    is_binned: bool = False  # whether the times were rounded up to quantiles

    @classmethod
    def from_series(cls, labels: pd.Series, time: pd.Series, event: pd.Series) -> Self:
        return cls.from_records(join_survival(labels, time, event))

    @classmethod
    def from_records(cls, records: SurvivalRecords) -> Self:
        n_subtypes = len(records.subtypes)
        times = records.time[records.codes >= 0]
        times.sort()
        is_last = np.append(times[1:] != times[:-1], True)
        max_times = MAX_CELLS // n_subtypes
        if is_binned := np.count_nonzero(is_last) > max_times:
            n_bins = min(max_times, MAX_TIME_BINS)
            times = np.unique(times[np.linspace(0, len(times) - 1, n_bins).astype(np.intp)])
        else:
            times = times[is_last]
        counts = np.zeros(len(times) * n_subtypes * 2, np.intp)
        for start in range(0, len(records.codes), CHUNK_SIZE):
            rows = start + np.flatnonzero(records.codes[start : start + CHUNK_SIZE] >= 0)
            cells = np.searchsorted(times, records.time[rows]) * n_subtypes + records.codes[rows]
            counts += np.bincount(2 * cells + records.event[rows], minlength=len(counts))
        censorings, events = counts.reshape(len(times), n_subtypes, 2).transpose(2, 0, 1)
        return cls(times, events, censorings, records.subtypes, bool(is_binned))

    @cached_property
    def exits(self) -> np.ndarray:
        """Times × subtypes: the events and censorings together."""
        return self.events + self.censorings

    @cached_property
    def at_risk(self) -> np.ndarray:
        """Times × subtypes: the size of the risk set just before each time."""
        return np.cumsum(self.exits[::-1], axis=0)[::-1]

    @property
    def sizes(self) -> np.ndarray:
        return self.at_risk[0]

    @cached_property
    def cumulative_hazard(self) -> np.ndarray:
        """The Nelson–Aalen estimate of all subtypes together, at each time."""
        return np.cumsum(self.events.sum(axis=1) / self.at_risk.sum(axis=1))

    def select_subtypes(self, codes: list[int]) -> Self:
        """Return the table of these subtypes alone."""
        rows = np.flatnonzero(self.exits[:, codes].any(axis=1))
        cells = np.ix_(rows, codes)
        return replace(
            self,
            times=self.times[rows],
            events=self.events[cells],
            censorings=self.censorings[cells],
            subtypes=self.subtypes[codes],
        )


def check_comparable(sizes: np.ndarray, n_events: int) -> None:
    """Raise `NotApplicableError` unless two subtypes have patients and an event was observed."""
    if np.count_nonzero(sizes) < 2:
        raise NotApplicableError("All patients with follow-up are in one subtype, so there is nothing to compare.")
    if not n_events:
        raise NotApplicableError("No event was observed during follow-up, so survival cannot be compared.")
