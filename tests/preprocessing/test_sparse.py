"""A sparse omic gives the values of its dense copy, and is never made dense."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from omitype import Cohort, Consensus
from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.preprocessing import (
    PreprocessOptions,
    Transform,
    block_statistics,
    preprocess_cohort,
    preprocessed_omic,
    sampling,
)

TRUTH = np.arange(1_300) % 3


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-3, 1.2, 1_600) * np.where(rng.random((3, 1_600)) < 0.1, 5, 1)
    return sparse.csr_array(rng.poisson(rates[TRUTH] * rng.lognormal(0, 0.3, (len(TRUTH), 1))), dtype=np.float32)


def draw_sparse_block(seed, row_count):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, 7)) * (rng.random((row_count, 7)) < np.linspace(0, 1, 7))
    return SparseLowRank.from_array(values).add_offsets(rng.normal(size=7)), rng


@settings(max_examples=20)
@given(st.integers(0, 1_000), st.integers(1, 80))
def test_sparse_quantiles_match_dense_ones(seed, row_count):
    block = draw_sparse_block(seed, row_count)[0]
    expected = block_statistics.compute_quantiles(np.asarray(block))
    np.testing.assert_allclose(block_statistics.compute_quantiles(block), expected, atol=1e-5)


@settings(max_examples=20)
@given(st.integers(0, 1_000), st.integers(3, 80))
def test_sparse_low_rank_operations_match_dense_ones(seed, row_count):
    block, rng = draw_sparse_block(seed, row_count)
    block = block.add_terms(rng.normal(size=(row_count, 2)), rng.normal(size=(2, 7)))
    dense, basis, weights = np.asarray(block), rng.normal(size=(7, 3)), rng.normal(size=(2, row_count))
    np.testing.assert_allclose(block @ basis, dense @ basis, atol=1e-3)
    np.testing.assert_allclose(weights @ block, weights @ dense, atol=1e-3)
    np.testing.assert_allclose(block.sum_squares_by_row(), (dense**2).sum(axis=1), atol=1e-3)
    np.testing.assert_allclose(
        block_statistics.compute_moments(block), block_statistics.compute_moments(dense), atol=0.01
    )


def test_sparse_and_dense_copies_give_the_same_subtypes(counts, monkeypatch):
    expected = Consensus().fit(counts.toarray())
    monkeypatch.delattr(Transform, "_iter_strips")  # the dense path
    model = Consensus().fit(counts)
    pd.testing.assert_series_equal(model.labels_, expected.labels_)
    assert adjusted_rand_score(TRUTH, model.labels_) > 0.99


@pytest.mark.parametrize("max_full_fit_samples", [5_000, 1_000])
@pytest.mark.parametrize(
    "options", [{}, {"preprocess": "abundance", "top_features": 500}, {"batch": "lane", "adjust": "age"}]
)
def test_sparse_results_match_the_dense_values(counts, options, max_full_fit_samples, monkeypatch):
    for module in (sampling, preprocessed_omic):
        monkeypatch.setattr(module, "MAX_FULL_FIT_SAMPLES", max_full_fit_samples)
    monkeypatch.setattr(sampling, "FIT_SAMPLE_SIZE", 600)
    rng, samples = np.random.default_rng(0), Cohort({"a": counts}).samples
    clinical = pd.DataFrame({"lane": rng.integers(3, size=len(TRUTH)), "age": rng.normal(size=len(TRUTH))}, samples)
    omic = preprocess_cohort(Cohort({"a": counts}, clinical), PreprocessOptions(**options))["a"]
    assert omic.transform.is_sparse
    values, components = omic.to_array(), omic.compute_components(5)
    np.testing.assert_allclose(values.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(components.scores, values @ components.basis, atol=0.01)
    projection = omic.transform.project(counts, components.basis, omic.covariates)
    np.testing.assert_allclose(projection.scores, components.scores, atol=0.01)
    np.testing.assert_allclose(projection.squared_norms, (values**2).sum(axis=1), rtol=1e-3)
    sums, sums_of_squares = omic.compute_group_sums(TRUTH - 1, 2)
    np.testing.assert_allclose(sums[0], values[TRUTH == 1].sum(axis=0), atol=0.05)
    np.testing.assert_allclose(sums_of_squares, (values[TRUTH > 0] ** 2).sum(axis=0), rtol=0.01, atol=0.01)


def test_empty_and_incomplete_sparse_samples_are_recognized(counts):
    transform = preprocess_cohort(Cohort({"a": counts}))["a"].transform
    block, basis = counts[:3].toarray(), np.ones((transform.feature_mask.sum(), 1))
    block[0] = 0
    assert list(transform.project(sparse.csr_array(block), basis).observed_fraction) == [0, 1, 1]
    block[1, ::2] = np.nan
    projection = transform.project(sparse.csr_array(block), basis)
    np.testing.assert_allclose(projection.observed_fraction, [0, 0.5, 1], atol=0.01)
    assert np.isfinite(projection.scores).all()
