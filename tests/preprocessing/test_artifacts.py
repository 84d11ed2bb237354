"""The transforms leave no trace of how a sample was measured."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import omitype
from omitype import NEMO, Cohort, Consensus
from omitype.preprocessing import PreprocessOptions, preprocess_cohort
from omitype.preprocessing.steps.counts import CountTransform
from omitype.preprocessing.steps.depth import DepthNormalization

TRUTH = np.arange(180) % 3


def draw_log_values(feature_count=300, noise=1.0, truth=TRUTH):
    rng = np.random.default_rng(0)
    effects = 2.0 * (rng.random((3, feature_count)) < 0.1)
    return rng.normal(8, 1.5, feature_count) + effects[truth] + rng.normal(0, noise, (len(truth), feature_count))


def preprocess_omic(values, **options):
    return preprocess_cohort(Cohort({"a": values}), PreprocessOptions(**options), standardize=False)["a"]


def assert_finds_subtypes(model, truth=TRUTH):
    assert model.n_clusters_ == len(set(truth))
    assert adjusted_rand_score(truth, model.labels_) > 0.95


@settings(max_examples=20)
@given(st.floats(0.01, 300), st.floats(0.3, 200))
def test_expected_count_transform_is_independent_of_depth(rate, depth):
    step, counts = CountTransform(DepthNormalization(np.ones(1)), 1.0), np.arange(70_000.0)
    transformed = step.transform(np.stack([counts, counts]), np.array([1, depth]))
    expectations = (stats.poisson.pmf(counts, [[rate], [rate * depth]]) * transformed).sum(axis=1)
    assert expectations[1] == pytest.approx(expectations[0], abs=0.015, rel=0.002)


def test_count_transform_interpolates_estimated_counts_and_keeps_missing_values():
    step = CountTransform(DepthNormalization(np.ones(1)), 1.0)
    zero, one, between, two, missing, large = step.transform(np.array([[0, 1, 1.5, 2, np.nan, 4096]]), np.ones(1))[0]
    assert (zero, between, large) == pytest.approx((0, (one + two) / 2, 12), abs=1e-3)
    assert np.isnan(missing)


def test_low_counts_at_two_depths_are_one_population():
    rng = np.random.default_rng(0)
    depths = np.where(np.arange(200) % 2, 1, 0.2)[:, None]
    assert Consensus().fit(rng.poisson(rng.lognormal(1, 2, 1_000) * depths)).n_clusters_ == 1


def test_proportions_with_a_dominant_part_are_compositional():
    values = 2 ** draw_log_values()
    values[:, 0] *= 2_000
    model = Consensus().fit(values / values.sum(axis=1, keepdims=True))
    assert model.prepared_["omic"].data_type == "compositional"
    assert_finds_subtypes(model)


def test_amplified_copy_numbers_are_not_counts():
    rng = np.random.default_rng(0)
    omic = preprocess_omic(rng.choice([1, 2, 3, 4, 40], (100, 60), p=[0.1, 0.7, 0.14, 0.05, 0.01]))
    assert omic.data_type == "ordinal"
    assert omic.to_array().max() < 8


def test_non_detects_leave_no_trace_of_the_loading():
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.5, 300)
    log_values = rng.normal(22, 2, 400) + loadings[:, None] + rng.normal(0, 0.6, (300, 400))
    values = preprocess_omic(np.where(log_values + rng.normal(0, 0.8, log_values.shape) < 20.5, 0, 2**log_values))
    scores = values.compute_components(3).scores
    assert np.abs(np.corrcoef(loadings, scores.T)[0, 1:]).max() < 0.2


def test_z_scores_of_linear_values_are_made_symmetric():
    z_scores = stats.zscore(np.random.default_rng(0).lognormal(size=(400, 50)))
    assert abs(np.median(stats.skew(preprocess_omic(z_scores).to_array()))) < 0.3
    np.testing.assert_allclose(preprocess_omic(z_scores, preprocess="none").to_array(), z_scores, atol=1e-5)


@pytest.mark.parametrize("estimator_type", [Consensus, NEMO])
@pytest.mark.parametrize("shared_count", [200, 80])
def test_block_of_missing_features_is_not_a_subtype(estimator_type, shared_count):
    values = draw_log_values(400, noise=0.7)
    values[:70, shared_count:] = np.nan
    model = estimator_type().fit(values)
    assert_finds_subtypes(model)
    assert adjusted_rand_score(model.labels_, model.predict(values)) == 1


def test_imputation_is_independent_of_the_layout():
    frame = pd.DataFrame(draw_log_values()).rename(index=str).add_prefix("gene")
    frame.iloc[:70, :120] = np.nan
    omic = preprocess_omic(frame)
    np.testing.assert_allclose(omic.by_columns().compute(), omic.to_array(), atol=1e-4)
    np.testing.assert_allclose(
        preprocess_omic(frame.iloc[::-1, ::-1]).to_array()[::-1, ::-1], omic.to_array(), atol=0.01
    )


def test_new_samples_are_projected_on_their_observed_features():
    values = draw_log_values()
    omic = preprocess_omic(values)
    components = omic.compute_components()
    values[:, :180] = np.nan
    projection = omic.freeze(components).project(values, components.basis)
    slopes = np.linalg.lstsq(components.scores[:, :2], projection.scores[:, :2])[0]
    np.testing.assert_allclose(slopes, np.eye(2), atol=0.08)  # filling with means gives 0.4
    np.testing.assert_allclose(projection.observed_fraction, 0.4)


@pytest.mark.parametrize("fill_value", [0, 7, np.nan])
def test_failed_samples_take_no_part_in_the_fit(fill_value, tmp_path):
    values = draw_log_values()
    values[:5, 2:] = fill_value
    values[:5, :2] = 9
    model = Consensus().fit(values)
    assert adjusted_rand_score(TRUTH[5:], model.labels_[5:]) == 1
    assert model.result_.outlier[:5].all()
    assert (model.confidence_[:5] == 0).all()
    assert "failed_samples" in [diagnostic.code for diagnostic in model.prepared_["omic"].diagnostics]
    model.save(tmp_path / "model.zarr")
    transform = omitype.load(tmp_path / "model.zarr").predictor_.omics["omic"].transform
    assert list(transform.project(values[3:7], np.ones((300, 1))).observed_fraction) == [0, 0, 1, 1]


def test_sample_without_mutations_has_not_failed():
    calls = np.random.default_rng(0).random((100, 200)) < 0.3
    calls[0] = False
    assert len(preprocess_omic(calls).samples) == 100


@pytest.mark.parametrize("density", [1, 0.1])
def test_feature_that_is_absent_from_the_fit_sample_is_kept(density):
    rng = np.random.default_rng(0)
    values = rng.poisson(3, (20_000, 100)).astype(np.float32) * (rng.random((20_000, 100)) < density)
    values[:, :21] = 0
    values[rng.choice(20_000, 20), np.arange(20)] = 5
    assert list(preprocess_omic(values).features.astype(int)) == [*range(20), *range(21, 100)]
