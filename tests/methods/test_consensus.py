"""Consensus finds known subtypes, and none in one population."""

import numpy as np
import pandas as pd
import pytest
from planted_cohorts import compute_ari, make_planted_cohort
from shared_data import get_shared_path
from sklearn.metrics import roc_auc_score

import omitype
from omitype import Consensus, InputError

from .consensus_cohorts import N_FEATURES, make_frame, simulate_clusters, simulate_factors, simulate_mutations


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["noise", "gradient", "skewed gradient", "heavy tails", "counts", "binary"])
def test_one_population_is_one_subtype(kind, seed):
    rng = np.random.default_rng(seed)
    omic = simulate_factors(rng.normal(size=(300, 2)) * (0 if kind == "noise" else 5), rng)
    if kind == "skewed gradient":
        omic = simulate_factors(8 * rng.exponential(size=(300, 1)), rng)
    elif kind == "heavy tails":
        omic = omic.div(np.sqrt(rng.chisquare(5, 300) / 5), axis=0)
    elif kind == "counts":
        omic[:] = rng.poisson(np.exp(omic / 2 + rng.normal(5, 1, N_FEATURES) + rng.normal(0, 0.4, (300, 1))))
    elif kind == "binary":
        omic = simulate_mutations(np.zeros(300, int), rng)
    result = Consensus().fit(omic).result_
    assert (set(result.labels), result.structure.kind, len(result.tree)) == ({1}, "none", 1)
    assert "no evidence of subtypes" in result.notes[0]


@pytest.mark.parametrize("shape", ["skewed", "arc", "trajectory"])
def test_a_continuum_has_no_distinct_split(shape):
    rng = np.random.default_rng(0)
    time = rng.random((400, 1))
    factors = {
        "skewed": 5 * rng.exponential(size=(400, 2)),
        "arc": 20 * np.hstack([np.cos(1.5 * np.pi * time), np.sin(1.5 * np.pi * time)]),
        "trajectory": 12 / (1 + np.exp(-12 * (time - rng.random(30)))),
    }
    result = Consensus().fit(simulate_factors(factors[shape], rng)).result_
    assert result.structure.kind == "continuum"
    assert result.labels.nunique() > 1
    assert "distinct" not in {node.kind for node in result.tree}


@pytest.mark.parametrize(
    ("sizes", "centers"),
    [
        pytest.param([250, 120, 60, 15], 7 * np.eye(4), id="unequal"),
        pytest.param([900, 600, 15], 10 * np.eye(3), id="rare"),
        pytest.param([40] * 12, 9 * np.eye(12), id="many"),
    ],
)
def test_distinct_clusters_are_counted(sizes, centers):
    omics, truth = simulate_clusters(sizes, centers)
    model = Consensus().fit(omics)
    assert (model.n_clusters_, model.result_.structure.kind) == (len(sizes), "distinct")
    assert compute_ari(truth, model.labels_) > 0.98
    assert model.result_.stability.min() > 0.7


def test_overlapping_clusters_are_found_beside_one_that_a_gap_separates():
    omics, truth = simulate_clusters([120] * 4, np.diag([8, 2.6, 2.6, 2.6]))
    model = Consensus().fit(omics)
    assert model.n_clusters_ == 4
    assert compute_ari(truth, model.labels_) > 0.8


def test_a_cluster_too_rare_for_a_principal_component_is_found():
    values = np.random.default_rng(0).standard_normal((6_000, 300), np.float32)
    values[:14, :8] += 8
    model = Consensus().fit(values)
    assert (model.labels_ == 2).tolist() == (model.predict(values) == 2).tolist() == [True] * 14 + [False] * 5_986


def test_clusters_are_found_across_longer_gradients():
    rng = np.random.default_rng(0)
    truth = np.arange(360) % 3
    factors = np.column_stack([8 * np.eye(3)[truth], 8 * rng.normal(size=(360, 3))])
    labels = Consensus().fit_predict({name: simulate_factors(factors, rng, name) for name in "ab"})
    assert compute_ari(pd.Series(truth, labels.index), labels) > 0.98


def test_each_omic_reports_its_own_clusters_and_noise_has_no_weight():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    visible_classes = {"a": 0, "b": 1, "noise": -1}
    omics = {
        name: simulate_factors(10.0 * (truth == label)[:, None], rng, name) for name, label in visible_classes.items()
    }
    result = Consensus().fit(omics).result_
    assert compute_ari(pd.Series(truth, result.labels.index), result.labels) > 0.98
    assert {name: labels.nunique() for name, labels in result.omic_labels.items()} == {"a": 2, "b": 2, "noise": 1}
    assert result.omic_weights["noise"] == 0
    assert result.omic_weights.sum() == pytest.approx(1)


def test_samples_with_only_a_noise_omic_have_low_confidence():
    rng = np.random.default_rng(0)
    signal = simulate_factors(10 * np.eye(3)[np.arange(150) % 3], rng)
    model = Consensus().fit({"signal": signal, "noise": simulate_factors(np.zeros((300, 1)), rng, "n")})
    assert model.n_clusters_ == 3
    assert model.confidence_.drop(signal.index).max() < 0.5 < model.confidence_[signal.index].min()


def test_omic_weights_choose_between_conflicting_omics():
    rng = np.random.default_rng(0)
    truths = {"a": np.arange(200) % 2, "b": np.arange(200) // 100}
    omics = {name: simulate_factors(10.0 * truth[:, None], rng, name) for name, truth in truths.items()}
    model = Consensus(omic_weights={"b": 0}).fit(omics)
    assert compute_ari(pd.Series(truths["a"], model.labels_.index), model.labels_) == 1
    assert model.result_.omic_weights.to_dict() == {"a": 1, "b": 0}


@pytest.mark.parametrize("n_classes", [2, 4])
def test_binary_subtypes_are_found_whatever_the_burden(n_classes):
    truth = np.arange(400) % n_classes
    calls = simulate_mutations(truth, np.random.default_rng(0))
    model = Consensus().fit(calls)
    assert model.n_clusters_ == n_classes
    assert compute_ari(pd.Series(truth, calls.index), model.labels_) > 0.9
    assert model.predict(calls).tolist() == model.labels_.tolist()


def test_a_binary_omic_counts_beside_a_continuous_one():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    omics = {"rna": simulate_factors(3 * np.eye(3)[truth], rng), "mutation": simulate_mutations(truth, rng)}
    result = Consensus().fit(omics).result_
    assert compute_ari(pd.Series(truth, result.labels.index), result.labels) > 0.95
    assert result.omic_weights["mutation"] > 0.3


def test_outliers_are_no_subtype():
    omics, truth = simulate_clusters([150, 150], 7 * np.eye(2))
    omics["a"].iloc[::60] *= 8
    assert compute_ari(truth, Consensus().fit_predict(omics)) > 0.95


def test_duplicates_replicates_and_integers_are_no_modes():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(80, 2_000))
    duplicated = np.vstack([noise, noise[[0] * 20]])
    replicated = np.vstack([noise, noise[:20] + 0.3 * rng.normal(size=(20, 2_000))])
    ordinal, binary = rng.integers(3, size=(300, 8)), rng.integers(2, size=(300, 6))
    counts = [Consensus().fit(make_frame(values)).n_clusters_ for values in (duplicated, replicated, ordinal, binary)]
    assert counts == [1, 1, 1, 1]


def test_low_confidence_marks_the_wrong_labels():
    omics, truth = make_planted_cohort(450, (200, 200), distance=4, present=0.6)
    model = Consensus().fit(omics)
    is_correct = model.labels_.map(pd.crosstab(model.labels_, truth).idxmax(axis=1)).eq(truth).astype(bool)
    assert roc_auc_score(is_correct, model.confidence_[is_correct.index]) > 0.85


def test_alpha_decides_whether_weak_structure_counts():
    omic = simulate_factors(2 * np.random.default_rng(0).exponential(size=(300, 2)), np.random.default_rng(1))
    p_value = Consensus(1).fit(omic).result_.structure.p_value
    assert Consensus(alpha=p_value / 2).fit(omic).n_clusters_ == 1
    assert Consensus(alpha=min(2 * p_value, 0.999)).fit(omic).n_clusters_ > 1


def test_n_components_limits_the_scores():
    omics, truth = simulate_clusters([50, 50], 9 * np.eye(2))
    model = Consensus(n_components=5).fit(omics)
    assert model.result_.scores["a"].shape == (100, 5)
    assert compute_ari(truth, model.labels_) == 1


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 0},
        {"alpha": "0.05"},
        {"n_components": 0},
        {"max_clusters": 0},
        {"n_clusters": 4, "max_clusters": 3},
        {"omic_weights": 0},
        {"omic_weights": {"a": -1}},
        {"omic_weights": {"unknown": 1}},
    ],
)
def test_invalid_parameters_are_named(parameters):
    with pytest.raises(InputError) as error:
        Consensus(**parameters).fit(simulate_clusters([20, 20], np.eye(2))[0])
    assert error.value.parameter == list(parameters)[-1]


@pytest.mark.parametrize(("path", "min_ari"), [("cohorts/tcga_lgg", 0.5), ("external/aml_ncri", 0.55)])
def test_published_subtypes_are_found_and_predicted_again(path, min_ari):
    cohort = omitype.read(get_shared_path(f"data/{path}"))
    model = Consensus().fit(cohort)
    published = cohort.clinical.table["label"].dropna()
    assert compute_ari(published, model.labels_[published.index]) > min_ari
    assert model.predict(cohort).equals(model.labels_)
