import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_cohorts import compute_ari, make_planted_cohort
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import pdist, squareform

from omitype import NEMO, InputError
from omitype.methods.nemo import neighbor_graph, nn_descent


@pytest.mark.parametrize("path", ["exact", "sparse"])
@pytest.mark.parametrize("kernel", ["released", "paper"])
def test_finds_subtypes_in_partial_omics(path, kernel):
    omics, truth = make_planted_cohort(300, (60, 40, 30), k=4, present=0.6)
    model = NEMO(path=path, kernel=kernel).fit(omics)
    assert model.n_clusters_ == 4
    assert compute_ari(truth, model.labels_) > 0.98
    assert set(model.result_.omic_labels) == set(omics)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(["exact", "sparse"]))
def test_labels_are_invariant_to_row_column_and_omic_order(seed, path):
    omics, _ = make_planted_cohort(90, distance=4, present=0.7, seed=seed)
    shuffled = {
        name: omics[name].sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed) for name in "ba"
    }
    first, second = (NEMO(path=path).fit(cohort).labels_ for cohort in (omics, shuffled))
    pd.testing.assert_series_equal(first, second[first.index])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_paper_kernel_matches_its_equations(metric):
    table = make_planted_cohort(40, (12,))[0]["a"]
    distances = squareform(pdist(table - table.mean(), metric))
    squared_distances = distances**2 if metric == "euclidean" else 2 * distances
    ranks = squared_distances.argsort(axis=1).argsort(axis=1)
    is_neighbor = (ranks > 0) & (ranks <= 40 // 4)
    scales = (squared_distances * is_neighbor).sum(axis=1) / 10
    variance = (scales[:, None] + scales + squared_distances) / 3
    transitions = is_neighbor * np.exp(-squared_distances / (2 * variance)) / np.sqrt(variance)
    transitions /= transitions.sum(axis=1, keepdims=True)
    model = NEMO(4, kernel="paper", metric={"a": metric}, preprocess="none").fit({"a": table})
    np.testing.assert_allclose(model.affinity_matrix_, transitions + transitions.T, atol=1e-5)


def test_n_neighbors_is_set_per_omic():
    omics, _ = make_planted_cohort(120)
    edge_counts = [
        (NEMO(n_neighbors=k).fit(omics).affinity_matrix_ > 0).sum().sum() for k in (5, {"a": 5, "b": 40}, 40)
    ]
    assert edge_counts[0] < edge_counts[1] < edge_counts[2]


def test_misclassified_samples_have_lower_confidence():
    omics, truth = make_planted_cohort(600, (80,), distance=4.5)
    model = NEMO(3).fit(omics)
    is_correct = truth == truth.groupby(model.labels_).transform(lambda group: group.mode()[0])
    assert model.confidence_[~is_correct].mean() < model.confidence_[is_correct].mean() - 0.15


def test_large_cohort_uses_a_sparse_graph():
    omics, truth = make_planted_cohort(5_200, (40,))
    model = NEMO().fit(omics)
    assert issparse(model.affinity_matrix_)
    assert model.affinity_matrix_.nnz < 100 * 5_200
    assert compute_ari(truth, model.labels_) > 0.99


def test_many_connected_components_are_recovered():
    omics, truth = make_planted_cohort(2_400, (80,), k=40, distance=30)
    assert compute_ari(truth, NEMO(path="sparse").fit(omics).labels_) == 1


def test_nearest_components_are_merged_to_reach_n_clusters():
    omics, truth = make_planted_cohort(800, (60,), k=4, distance=16)
    omics["a"].iloc[:, :20] += 15 * (truth.to_numpy()[:, None] % 2)
    assert compute_ari(truth % 2, NEMO(2, path="sparse", preprocess="none").fit(omics).labels_) == 1


@pytest.mark.parametrize("n_features", [2, 10])
def test_low_dimensional_clusters_are_not_oversegmented(n_features):
    omics, truth = make_planted_cohort(3_000, (n_features,), distance=40)
    assert compute_ari(truth, NEMO(path="sparse", preprocess="none").fit(omics).labels_) == 1


@pytest.mark.parametrize(("n_unique", "n_copies"), [(120, 40), (3, 100)])
def test_duplicates_do_not_form_subtypes(n_unique, n_copies):
    omics, truth = make_planted_cohort(n_unique, (60,), distance=14)
    labels = NEMO(path="sparse").fit(np.tile(omics["a"], (n_copies, 1))).labels_
    assert compute_ari(pd.Series(np.tile(truth, n_copies), labels.index), labels) == 1


@pytest.mark.parametrize("n_shared", [20, 300])
def test_anchor_edges_connect_omics_with_few_shared_samples(n_shared):
    omics, truth = make_planted_cohort(3_000, (60, 60))
    labels = NEMO(path="sparse").fit({"a": omics["a"][: 1_500 + n_shared], "b": omics["b"][1_500:]}).labels_
    assert compute_ari(truth, labels) > 0.98


def test_samples_outside_the_graph_are_classified():
    omics, truth = make_planted_cohort(2_000, present=0.7)
    model = NEMO(path="sparse", graph_size=500).fit(omics)
    assert compute_ari(truth, model.labels_) > 0.99
    sources, targets = model.affinity_matrix_.nonzero()
    assert model.affinity_matrix_.shape == (2_000, 2_000)
    assert 400 < len(set(sources)) < 1_000
    assert (truth.to_numpy()[sources] == truth.to_numpy()[targets]).mean() > 0.95


@pytest.mark.parametrize("path", ["exact", "sparse"])
def test_affinity_matrix_follows_the_input_order(path):
    table = make_planted_cohort(60, (30,))[0]["a"]
    graphs = [csr_array(NEMO(path=path).fit(rows).affinity_matrix_).toarray() for rows in (table, table[::-1])]
    np.testing.assert_allclose(graphs[0], graphs[1][::-1, ::-1], atol=1e-4)


def test_omic_labels_have_their_own_cluster_count():
    model = NEMO(5).fit(make_planted_cohort()[0])
    assert [labels.nunique() for labels in model.result_.omic_labels.values()] == [3, 3]


def test_nn_descent_is_independent_of_the_thread_count():
    import numba

    points, neighbors = np.random.default_rng(0).standard_normal((3_000, 50), np.float32), []
    for n_threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(n_threads)
        neighbors.append(nn_descent.find_approximate_neighbors(points, 31, 0)[0])
    np.testing.assert_array_equal(*neighbors)


def test_numba_module_is_imported_without_a_writable_cache(tmp_path):
    (tmp_path / "kernels.py").write_text("import numba\n@numba.njit(cache=True)\ndef double(x): return 2 * x")
    # Numba then accepts no cache location but NUMBA_CACHE_DIR, as if all the others were read-only.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    script = f"""
import pytest
from {nn_descent.__name__} import import_numba_module
pytest.raises(RuntimeError, __import__, "kernels")
assert import_numba_module("kernels").double(2) == 4
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_nn_descent_recovers_the_neighbors_and_the_subtypes(monkeypatch):
    omics, truth = make_planted_cohort(4_000, (20,), k=5, distance=12)
    points = omics["a"].to_numpy(np.float32)
    exact_indices, exact_distances = neighbor_graph.build_neighbor_graph(points, 30, 0, "a")
    monkeypatch.setattr(neighbor_graph, "MAX_EXACT_SEARCH_SIZE", 1_000)
    indices, distances = neighbor_graph.build_neighbor_graph(points, 30, 0, "a")
    assert np.mean([len(np.intersect1d(*rows)) for rows in zip(exact_indices, indices, strict=True)]) > 0.9 * 30
    assert distances.mean() == pytest.approx(exact_distances.mean(), rel=0.02)
    assert compute_ari(truth, NEMO(path="sparse").fit(omics).labels_) > 0.99


@pytest.mark.parametrize(
    "params",
    [{"n_neighbors": 500}, {"metric": "taxi"}, {"path": "fast"}, {"graph_size": 5}, {"metric": {"z": "cosine"}}],
)
def test_invalid_parameters_are_rejected(params):
    with pytest.raises(InputError) as error:
        NEMO(**params).fit(make_planted_cohort()[0])
    assert error.value.parameter in params
