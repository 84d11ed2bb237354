import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import silhouette_samples

from omitype import InputError, assess
from omitype.assess import subtypes
from omitype.assess.separation import compute_silhouette_widths
from omitype.assess.subtypes import align_codes, as_subtypes, sample_subtypes


def test_labels_are_in_natural_order():
    assert as_subtypes(pd.Series(["C10", "c2", None, "C1"])).cat.categories.tolist() == ["C1", "c2", "C10"]


def test_unique_ids_are_refused_as_labels():
    with pytest.raises(InputError, match="not ids"):
        as_subtypes(pd.Series(range(1000)))


@pytest.mark.parametrize("dtype", [int, float, str, "category"])
def test_the_noise_label_is_not_a_subtype(dtype):
    assessment = assess.assess(pd.Series([0, 1, -1, 1, 0, -1]).astype(dtype))
    assert list(map(str, assessment.subtypes.cat.categories)) == ["0", "1"]
    assert assessment.subtypes.index.tolist() == [0, 1, 3, 4]


@pytest.mark.parametrize("chunk_size", [1_000, 1_000_000])
def test_a_stratified_sample_keeps_a_rare_subtype(chunk_size, monkeypatch):
    monkeypatch.setattr(subtypes, "CHUNK_SIZE", chunk_size)
    sizes = sample_subtypes(as_subtypes(pd.Series([1] * 50_000 + [2] * 4)), 500).value_counts()
    assert sizes[1] == pytest.approx(500, rel=0.15)
    assert sizes[2] == 4


def test_sampling_is_independent_of_labels_simulated_from_the_same_seed(monkeypatch):
    monkeypatch.setattr(subtypes, "CHUNK_SIZE", 1_000)
    labels = as_subtypes(pd.Series(np.random.default_rng(0).random(50_000) < 0.5))
    assert sample_subtypes(labels, 500, seed=0).astype(bool).mean() == pytest.approx(0.5, abs=0.1)


@given(st.sets(st.integers(0, 30), min_size=1), st.lists(st.integers(0, 30), unique=True), st.sampled_from([2, 100]))
def test_chunked_alignment_matches_reindexing(ids, samples, chunk_size):
    labels = pd.Series(np.arange(len(ids)) % 3, sorted(ids), dtype="category")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subtypes, "CHUNK_SIZE", chunk_size)
        codes = align_codes(labels, pd.Index(samples, dtype=int))
    assert codes.tolist() == labels.reindex(samples).cat.codes.tolist()


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_silhouette_matches_scikit_learn(seed, n_clusters):
    points = pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 3)))
    labels = pd.Series([n_clusters, *np.arange(39) % n_clusters])  # with one singleton
    widths = compute_silhouette_widths(as_subtypes(labels), points, seed)
    assert widths.to_numpy() == pytest.approx(silhouette_samples(points, labels), abs=1e-7)


def test_pac_counts_each_pair_once_and_ignores_missing_pairs():
    consensus = np.kron(np.eye(2), np.ones((3, 3)))
    assert assess.compute_pac(consensus) == 0
    consensus[[0, 5], [5, 0]], consensus[[1, 4], [4, 1]] = 0.5, np.nan
    assert assess.compute_pac(consensus) == pytest.approx(1 / 14)


@given(st.integers(0, 10_000), st.integers(1, 70))
def test_availability_matches_a_cross_tabulation(seed, n_omics):
    rng = np.random.default_rng(seed)
    measured, labels = pd.DataFrame(rng.random((30, n_omics)) < 0.97).add_prefix("omic"), pd.Series(np.arange(30) % 2)
    table = assess.availability(labels, measured)
    assert table.to_numpy().sum() == 30
    for pattern, counts in table.iterrows():
        assert counts.tolist() == np.bincount(labels[(measured == list(pattern)).all(axis=1)], minlength=2).tolist()
