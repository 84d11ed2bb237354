from types import SimpleNamespace

import numpy as np
import pytest
from planted_cohorts import make_planted_cohort

from omitype import NEMO, SMRT, Consensus


@pytest.fixture(scope="session")
def split():
    """Two partial omics, split into 260 training and 100 test samples."""
    omics, truth = make_planted_cohort(360, (120, 80), distance=12, present=0.8)
    train, test = (
        {name: table[table.index.isin(ids)] for name, table in omics.items()}
        for ids in np.split(truth.index.to_numpy(), [260])
    )
    return SimpleNamespace(train=train, test=test, truth=truth)


@pytest.fixture(scope="session", params=[NEMO, SMRT, Consensus])
def model(request, split):
    return request.param().fit(split.train)
