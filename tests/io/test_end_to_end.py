"""Awkward files, from public bug reports against other tools, all the way to subtypes."""

import numpy as np
import pandas as pd
import pytest

from omitype import NEMO, InputError, io, pipeline


@pytest.fixture
def two_cluster_frame():
    values = np.random.default_rng(0).normal(size=(50, 20))
    values[:25, :10] += 6
    return pd.DataFrame(values.round(3), pd.Index([f"s{n:02}" for n in range(50)], name="sample")).add_prefix("g")


def assert_two_clusters_found(path):
    labels = NEMO(n_clusters=2).fit(io.read(path)).labels_
    assert labels.sort_index().tolist() == [1] * 25 + [2] * 25


def test_constant_feature_blank_cell_and_empty_column(two_cluster_frame, write_file):
    two_cluster_frame.iloc[3, 4] = np.nan
    assert_two_clusters_found(write_file("x.csv", two_cluster_frame.assign(flat=1).to_csv().replace("\n", ",\n")))


def test_duplicate_rows(two_cluster_frame, write_file):
    two_cluster_frame.iloc[:25] = two_cluster_frame.iloc[0].to_numpy()
    assert_two_clusters_found(write_file("x.csv", two_cluster_frame.to_csv()))


def test_binary_matrix_with_zero_rows(two_cluster_frame, write_file):
    assert_two_clusters_found(write_file("x.csv", (two_cluster_frame > 5).astype(int).to_csv()))


def test_two_samples_are_rejected(two_cluster_frame, write_file):
    with pytest.raises(InputError, match="2 samples"):
        NEMO().fit(io.read(write_file("x.csv", two_cluster_frame[:2].to_csv())))


def test_statistic_column_is_dropped_and_irregular_sample_reported(two_cluster_frame, tmp_path):
    table = two_cluster_frame.T.rename_axis("gene")
    table.assign(SD=table.std(axis=1), Control=table.iloc[:, 0]).to_csv(tmp_path / "a.csv")
    summary = pipeline.run(pipeline.Inputs(tmp_path / "a.csv"), tmp_path / "out", NEMO(3), report=False)
    assert summary["n_samples"] == 51
    assert any("Check that these are samples" in warning and "Control" in warning for warning in summary["warnings"])
