import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shared_data import get_shared_path

from omitype.numeric.pam import run_pam


def compute_objective(distances, labels):
    masks = (labels == label for label in set(labels))
    return sum(distances[np.ix_(mask, mask)].sum(axis=0).min() for mask in masks) / len(labels)


@pytest.mark.parametrize("matrix", ["blobs", "uniform", "aml2004", "kirc_ge", "kirc_consensus"])
def test_objective_is_at_most_the_r_reference(matrix):
    distances = pd.read_csv(get_shared_path(f"reference/distances/{matrix}.csv.gz"), index_col=0).to_numpy()
    reference = pd.read_csv(get_shared_path("reference/pam/summary.csv.gz")).query("matrix == @matrix")
    for labels, expected in zip(run_pam(distances, list(reference["k"])), reference["swap"], strict=True):
        assert compute_objective(distances, labels) <= expected + 1e-9


@given(st.lists(st.integers(0, 4), min_size=1, max_size=15))
def test_every_label_is_used_even_among_duplicates(values):
    distances = np.abs(np.subtract.outer(values, values)).astype(np.float32)
    cluster_counts = range(1, len(values) + 1)
    partitions = run_pam(distances, cluster_counts)
    assert [len(set(labels)) for labels in partitions] == list(cluster_counts)
    assert compute_objective(distances, partitions[len(set(values)) - 1]) == 0
