import json

import numpy as np
import pandas as pd
import pytest
from planted_cohorts import read_labels_csv, write_omics

import omitype
from omitype import InputError
from omitype.cli import main
from omitype.transfer import validate_model
from omitype.transfer.in_group import evaluate_separation

MEANS, LOADINGS = np.random.default_rng(0).normal(0, 0.7, (2, 4, 200))
MEAN_SURVIVAL = np.array([1.0, 3.0, 9.0, 3.0])


def simulate_cohort(classes, seed, *, signal=None, mean_survival=MEAN_SURVIVAL):
    rng, ids = np.random.default_rng(seed), pd.Index([f"s{index}" for index in range(len(classes))], name="sample")
    noise = rng.normal(size=(len(ids), 4)) @ LOADINGS / 2 + rng.normal(size=(len(ids), 200))
    table = pd.DataFrame((MEANS[classes] if signal is None else signal) + noise, ids).add_prefix("gene")
    return table, pd.DataFrame({"time": rng.exponential(mean_survival[classes]), "event": 1}, ids)


def distort_platform(table):
    return 2 ** (table.iloc[:, ::2] + np.linspace(6, 10, 100))


@pytest.fixture(scope="module")
def model():
    # Subtypes are numbered by size, so class k is subtype k + 1.
    table, clinical = simulate_cohort(np.repeat([0, 1, 2], [60, 50, 40]), 0)
    return omitype.NEMO(3).fit(omitype.Cohort({"mrna": table}, clinical))


@pytest.mark.parametrize(
    ("class_sizes", "expected"),
    [
        ([70, 35, 15, 0], [True, True, True]),
        ([90, 30, 0, 0], [True, True, False]),
        ([40, 40, 0, 40], [True, True, False]),
    ],
)
def test_only_present_subtypes_replicate(model, class_sizes, expected):
    table, _ = simulate_cohort(np.repeat(range(4), class_sizes), 1)
    assert validate_model(model, {"mrna": distort_platform(table)}).replication["replicated"].tolist() == expected


def test_assignment_in_a_cohort_without_subtypes_is_no_replication(model):
    signal = np.random.default_rng(2).normal(size=(150, 3)) @ (MEANS[:3] - MEANS[:3].mean(axis=0)) / np.sqrt(3)
    table, _ = simulate_cohort(np.zeros(150, int), 2, signal=signal)
    replication = validate_model(model, {"mrna": distort_platform(table)}).replication
    assert (replication["n_samples"] > 20).all()
    assert not replication["replicated"].any()


def test_half_of_a_distant_cluster_is_not_separated():
    rng, means = np.random.default_rng(0), np.array([[-15, 8], [-15, -8], [15, 2], [15, -2]])
    points = np.repeat([[-15, 8], [-15, -8], [15, 0]], [40, 40, 80], axis=0) + rng.normal(size=(160, 2))
    gram = means @ means.T
    tests = [evaluate_separation(points @ means.T - np.diag(gram) / 2, gram, code, 99, rng) for code in range(4)]
    assert [test.p_value <= 0.02 for test in tests] == [True, True, False, False]


def test_null_p_values_are_valid():
    rng, gram = np.random.default_rng(0), np.eye(3)
    p_values = np.array([evaluate_separation(rng.normal(size=(45, 3)), gram, 0, 19, rng).p_value for _ in range(100)])
    assert (p_values <= 0.1).mean() <= 0.13


def test_reversed_survival_is_in_the_opposite_direction(model):
    table, clinical = simulate_cohort(np.arange(90) % 3, 3, mean_survival=1 / MEAN_SURVIVAL)
    survival = validate_model(model, omitype.Cohort({"mrna": table}, clinical)).survival
    assert survival["p_value"] < 0.01
    assert (survival["same_direction"], survival["trend_p_value"] > 0.99) == (False, True)


def test_command_writes_labels_summary_and_report(model, tmp_path, capsys):
    table, clinical = simulate_cohort(np.arange(90) % 2, 4)
    model.save(tmp_path / "model.zarr")
    data_directory = write_omics({"expression": distort_platform(table), "clinical": clinical}, tmp_path / "data")
    arguments = ["validate", tmp_path / "model.zarr", data_directory, "--out", tmp_path / "out", "--quiet"]
    assert main(list(map(str, arguments))) == 0
    assert "the same as at discovery" in capsys.readouterr().out
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    replication = {key: (row["n_samples"], row["replicated"]) for key, row in summary["replication"].items()}
    assert replication == {"1": (45, True), "2": (45, True), "3": (0, False)}
    assert (summary["fresh_clustering"]["ari"], summary["skipped"]) == (1, {})
    assert summary["survival"]["trend_p_value"] < 0.001
    assert list(read_labels_csv(tmp_path / "out")) == ["subtype", "confidence", "outlier"]
    assert {"figures/survival_discovery.svg", "figures/marker_effects.svg", "report.html"} <= set(summary["files"])


def test_invalid_input_is_refused(model):
    table, _ = simulate_cohort(np.arange(30) % 3, 5)
    with pytest.raises(InputError, match="at least 20 samples"):
        validate_model(model, {"mrna": table[:19]})
    with pytest.raises(InputError, match="one subtype"):
        validate_model(omitype.Consensus(1).fit(table), table)
