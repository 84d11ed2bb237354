import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def simulate_survival():
    """Return a function that draws labels, times and events for groups of given sizes and hazards."""

    def simulate(sizes, hazards=1.0, mean_follow_up=1000.0, seed=0):
        rng = np.random.default_rng(seed)
        codes = np.repeat(np.arange(len(sizes)), sizes)
        ids = pd.Index([f"p{index}" for index in range(len(codes))])
        event_times = rng.exponential(1000 / np.broadcast_to(hazards, len(sizes))[codes])
        censoring_times = rng.exponential(np.broadcast_to(mean_follow_up, len(sizes))[codes])
        time = np.ceil(np.minimum(event_times, censoring_times))
        return pd.Series(codes + 1, ids), pd.Series(time, ids), pd.Series(event_times <= censoring_times, ids)

    return simulate
