"""The subtype tree of Consensus, its cuts and its evidence."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_cohorts import compute_ari, make_planted_cohort

import omitype
from omitype import Consensus
from omitype.methods.consensus.config import CONFIG

from .consensus_cohorts import simulate_clusters, simulate_factors


@pytest.fixture(scope="module", params=["modes", "ensemble"])
def fitted(request):
    """A cohort for each source of the best-supported cut, and its default model."""
    if request.param == "modes":
        omics = simulate_clusters([40] * 4, 8 * np.eye(4))[0]
    else:
        rng = np.random.default_rng(0)
        omics = simulate_factors(6 * rng.exponential(size=(150, 3)), rng)
    return omics, Consensus().fit(omics)


def test_n_clusters_reproduces_each_alternative_and_the_evidence(fitted):
    omics, model = fitted
    result = model.result_
    for count, expected in {**result.alternatives, model.n_clusters_: model.labels_}.items():
        refit = Consensus(count).fit(omics)
        assert refit.labels_.tolist() == expected.tolist() == refit.predict(omics).tolist()
        assert refit.result_.count_evidence.equals(result.count_evidence)
        assert refit.result_.structure == result.structure
        assert [node.n_samples for node in refit.result_.tree] == [node.n_samples for node in result.tree]
        # Nested partitions have as many non-empty intersections as the finer has clusters.
        assert np.count_nonzero(pd.crosstab(refit.labels_, model.labels_)) == max(count, model.n_clusters_)


def test_tree_nodes_partition_their_parents(fitted):
    model = fitted[1]
    tree, subtype_sizes = model.result_.tree, model.labels_.value_counts()
    splits = [node for node in tree if node.n_clusters]
    assert sorted(node.n_clusters for node in splits) == model.result_.count_evidence.index.tolist()
    for node in splits:
        assert sum(child.n_samples for child in tree if child.parent == node.node) == node.n_samples
        assert 0 < node.p_value <= 1
        assert 0 <= node.stability <= 1
        if node.n_clusters <= model.n_clusters_:
            assert subtype_sizes[list(node.subtypes)].sum() == node.n_samples


def test_refits_give_the_consensus_matrix_and_the_count_distribution(fitted):
    model = fitted[1]
    matrix = model.result_.connectivity["consensus"]
    labels = model.labels_[matrix.index].to_numpy(int)
    is_same_subtype = labels[:, None] == labels
    assert matrix.to_numpy()[is_same_subtype].mean() > 0.7 > 0.2 > matrix.to_numpy()[~is_same_subtype].mean()
    assert model.result_.tables["refit_cluster_counts"]["n_refits"].sum() in (CONFIG.n_resamples, CONFIG.n_mode_refits)


def test_a_saved_model_gives_the_confidence_and_records_the_configuration(fitted, tmp_path):
    omics, model = fitted
    model.save(tmp_path / "model.zarr")
    loaded = omitype.load(tmp_path / "model.zarr")
    differences = loaded.predict_proba(omics).max(axis=1) - model.confidence_
    assert differences[~model.result_.outlier].abs().max() < 1e-3
    assert loaded.predictor_.classifier.config["min_gap_llr"] == CONFIG.min_gap_llr


def test_families_are_the_first_split_and_only_real_gaps_are_distinct():
    omics, truth = simulate_clusters([80] * 4, np.column_stack([7 * np.eye(4), [0, 0, 25, 25]]))
    result = Consensus().fit(omics).result_
    assert compute_ari(truth, result.labels) > 0.98
    assert compute_ari(truth // 2, Consensus(2).fit_predict(omics)) == 1
    assert sorted(node.n_clusters for node in result.tree if node.kind == "distinct") == [2, 3, 4]


def test_max_clusters_gives_the_best_cut_below_it():
    omics, truth = simulate_clusters([30] * 4, 9 * np.eye(4))
    assert [Consensus(max_clusters=limit).fit(omics).n_clusters_ for limit in (1, 3, 9)] == [1, 3, truth.nunique()]


@settings(max_examples=5)
@given(count=st.integers(1, 25), distance=st.sampled_from([0, 12]))
def test_a_requested_count_is_given(count, distance):
    model = Consensus(count).fit(make_planted_cohort(60, (40,), distance=distance)[0])
    assert sorted(set(model.labels_)) == list(range(1, count + 1))
    assert model.confidence_.between(0, 1).all()
