"""Test whether the subtypes' survival differs in the direction that the training cohort showed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from omitype import assess
from omitype.base.discovery import SurvivalCounts

# Added to the observed and the expected events, so that a small subtype gets no extreme score.
PSEUDO_EVENTS = 1.0


class SurvivalData(NamedTuple):
    """One cohort's labels and follow-up."""

    labels: pd.Series
    time: pd.Series
    event: pd.Series
    endpoint: str
    unit: str | None

    @classmethod
    def from_counts(cls, counts: SurvivalCounts, subtypes: pd.Index) -> SurvivalData:
        """Expand the aggregated survival that a model holds."""
        patients = counts.to_frame()
        labels = pd.Series(pd.Categorical.from_codes(patients["code"], subtypes))
        return cls(labels, patients["time"], patients["event"], counts.endpoint, counts.unit)

    def count_events(self) -> pd.DataFrame:
        """Return each subtype's ``events`` and ``expected_events``, which are 0 if it has no follow-up."""
        table = assess.survival_table(self.labels, self.time, self.event)[["events", "expected_events"]]
        return table.reindex(self.labels.cat.categories, fill_value=0)


def evaluate_direction(discovery_events: pd.DataFrame, validation_events: pd.DataFrame) -> dict[str, Any]:
    """Run the one-sided log-rank test for trend, with each subtype's log relative hazard at discovery as its score."""
    smoothed = discovery_events.to_numpy(float) + PSEUDO_EVENTS
    scores = np.log(smoothed[:, 0] / smoothed[:, 1])
    observed, expected = validation_events.to_numpy(float).T
    variance = scores**2 @ expected - (scores @ expected) ** 2 / max(expected.sum(), 1e-12)
    if variance < 1e-9:
        return {"same_direction": None, "trend_p_value": None}
    statistic = scores @ (observed - expected) / np.sqrt(variance)
    return {"same_direction": bool(statistic > 0), "trend_p_value": float(ndtr(-statistic))}
