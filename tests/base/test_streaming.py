import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from planted_cohorts import compute_ari, make_planted_cohort

from omitype import NEMO, SMRT, Cohort, Consensus
from omitype.base.fit_sample import draw_fit_samples
from omitype.runtime import memory_budget


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for method in (NEMO, SMRT, Consensus):
        monkeypatch.setattr(method, "max_fit_samples", 600)
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 200_000)


def make_tall(sample_count, seed=0):
    rng = np.random.default_rng(seed)
    truth = pd.Series(rng.integers(3, size=sample_count))
    return rng.standard_normal((sample_count, 80), np.float32) + rng.normal(size=(3, 80)).astype("f4")[truth], truth


@pytest.mark.parametrize("method", [NEMO, SMRT, Consensus])
def test_partial_omics_are_labelled_whatever_their_row_order(method):
    omics, truth = make_planted_cohort(3_000, (60, 40), distance=14, present=0.7)
    omics["a"] = omics["a"][100:]
    model = method().fit(omics)
    assert len(model.result_.scores["a"]) <= 600
    assert compute_ari(truth, model.labels_) > 0.99
    assert model.labels_.value_counts().index.is_monotonic_increasing
    shuffled = method().fit({name: table.sample(frac=1, random_state=len(table)) for name, table in omics.items()})
    pd.testing.assert_series_equal(shuffled.labels_.sort_index(), model.labels_.sort_index())


def test_each_block_is_read_for_the_sample_and_once_more():
    values, _ = make_tall(5_000)
    reads = []
    array = da.from_array(values, (625, 80)).map_blocks(lambda block: reads.append(1) or block, meta=values[:0, :0])
    Consensus().fit(array)
    assert len(reads) == 2 * array.npartitions


@pytest.mark.parametrize("seed", range(3))
def test_group_that_the_fit_sample_lacks_is_found(seed):
    values, truth = make_tall(40_000, seed)
    rng = np.random.default_rng(seed + 9)
    rare = rng.choice(len(values), 30, replace=False)
    values[rare] = rng.normal(size=(30, 80)) + rng.normal(size=80)
    labels = Consensus().fit(values).labels_
    assert labels.nunique() == 4
    assert set(labels.index[labels == 4]) == set(rare)
    assert compute_ari(truth, labels.drop(rare)) > 0.99


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("distribution", ["exponential", "lognormal"])
def test_tail_of_a_skewed_factor_is_not_added_to_the_fit_sample(distribution, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40_000, 80)) + getattr(rng, distribution)(size=(40_000, 1)) * rng.normal(0, 0.4, 80)
    assert len(Consensus(preprocess="none").fit(values).result_.scores["omic"]) == 600


def test_small_omic_and_its_overlap_are_in_the_fit_sample():
    frame = pd.DataFrame(make_tall(20_000)[0])
    cohort = Cohort({"large": frame[:19_985], "small": frame[19_980:]})
    samples = draw_fit_samples(cohort, 600, seed=0)
    assert set(samples) >= set(range(19_980, 20_000))
    assert len(samples) <= 620


def test_empty_samples_outside_the_fit_sample_get_no_subtype():
    values, _ = make_tall(5_000)
    values[::500] = np.nan
    result = Consensus().fit(values).result_
    assert list(result.labels.index[result.labels.isna()]) == list(range(0, 5_000, 500))
    assert result.outlier[::500].all()
    assert result.outlier.mean() < 0.02


@pytest.mark.parametrize("layout", [scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_sparse_and_dense_copies_give_the_same_subtypes(layout, tmp_path):
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(3, size=2_000))
    counts = rng.poisson((0.2 * np.where(rng.random((3, 400)) < 0.15, 8, 1))[truth]).astype("f4")
    expected = Consensus().fit(counts).labels_
    assert compute_ari(truth, expected) > 0.99
    anndata.AnnData(layout(counts)).write_h5ad(tmp_path / "counts.h5ad")
    for sparse_copy in (layout(counts), anndata.read_h5ad(tmp_path / "counts.h5ad", backed="r")):
        np.testing.assert_array_equal(Consensus().fit(sparse_copy).labels_, expected)


def test_small_batches_are_corrected_and_the_rest_are_counted():
    values, truth = make_tall(3_000)
    plates = np.concatenate([np.arange(400) // 10, [40, 41], np.full(2_598, 42)])
    values += np.random.default_rng(1).normal(0, 1, (43, 80)).astype("f4")[plates]
    model = Consensus(3, batch="plate").fit(Cohort(values, pd.DataFrame({"plate": [f"P{plate}" for plate in plates]})))
    assert np.flatnonzero(np.isnan(model.prepared_["omic"].covariates)).tolist() == [400, 401]
    (message,) = [entry.message for entry in model.result_.diagnostics if entry.code == "uncorrected_samples"]
    assert "2 samples" in message
    assert compute_ari(truth, model.labels_[:400]) > 0.95


def test_streamed_omic_excludes_its_empty_rows():
    omics, _ = make_planted_cohort(1_500, (60, 40))
    omics["b"].iloc[500:] = np.nan
    model = Consensus().fit(omics)
    assert model.labels_.notna().all()
    assert model.prepared_["b"].samples.equals(omics["b"].index[:500])


def test_class_without_any_top_feature_is_not_taken_for_failed_samples():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(3, size=1_200))
    rates = np.full((3, 400), 2.0)
    rates[:, :50] = 0
    rates[0, :25] = rates[1, 25:50] = 60
    labels = Consensus(3, top_features=50).fit(np.log1p(rng.poisson(rates[truth]))).labels_
    assert labels.notna().all()
    assert compute_ari(truth, labels) > 0.99
