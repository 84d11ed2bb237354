import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_cohorts import compute_ari, make_planted_cohort

from omitype import NEMO, Cohort, Consensus, InputError
from omitype.preprocessing import PreprocessOptions, apply_fitted_transform, preprocess_cohort
from omitype.preprocessing.steps.offset import OffsetNormalization
from omitype.runtime import memory_budget

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(120, 300))
LOG_VALUES = NOISE + RNG.normal(6, 2, 300)
VALUES_BY_PRESET = {
    "counts": RNG.poisson(2**LOG_VALUES),
    "abundance": 2**LOG_VALUES,
    "logged": np.log2(1 + 2**LOG_VALUES),
    "centred": NOISE,
    "beta": 1 / (1 + np.exp(-NOISE - RNG.normal(0, 1.5, 300))),
    "discrete": np.clip(NOISE.round(), -2, 2),
}


def preprocess_omic(values, preset="auto", **options):
    return preprocess_cohort(Cohort({"a": values}), PreprocessOptions(preprocess=preset, **options))["a"]


def has_step(omic, step_type):
    return any(isinstance(step, step_type) for step in omic.transform.steps)


@pytest.mark.parametrize("preset", VALUES_BY_PRESET)
def test_each_scale_is_detected_and_standardized(preset):
    omic = preprocess_omic(VALUES_BY_PRESET[preset])
    assert omic.preset == preset
    assert (omic.transform.pseudocount is not None) == (preset in ("counts", "abundance"))
    values = omic.to_array()
    np.testing.assert_allclose(values.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(np.median(values.std(axis=0, ddof=1)), 1, atol=1e-3)
    np.testing.assert_allclose(omic.by_columns().compute(), values, atol=1e-4)


@pytest.mark.parametrize(
    ("values", "expected"),
    [(NOISE, "continuous"), (VALUES_BY_PRESET["counts"], "counts"), (NOISE > 1, "binary"), (NOISE.round(), "ordinal")],
)
def test_data_type_is_detected(values, expected):
    assert preprocess_omic(values).data_type == expected


@pytest.mark.parametrize("sample_count", [200, 6_000])
def test_zscores_are_exact_in_float32_with_a_large_offset(sample_count):
    values = (np.random.default_rng(1).normal(size=(sample_count, 20)) + 1e4).astype(np.float32)
    expected = (values - values.mean(axis=0, dtype=float)) / values.std(axis=0, ddof=1, dtype=float)
    np.testing.assert_allclose(preprocess_omic(values, "zscore").to_array(), expected, atol=1e-3)


def test_depth_is_not_a_subtype():
    rng = np.random.default_rng(1)
    omics, truth = make_planted_cohort(200, (300,))
    depth = np.where(np.arange(200) < 100, 1, 6)[:, None]
    counts = rng.poisson(np.exp(0.4 * omics["a"] + rng.normal(4, 1, 300)) * depth)
    assert compute_ari(truth, NEMO().fit(pd.DataFrame(counts, truth.index)).labels_) > 0.95


@pytest.mark.parametrize("offset_deviation", [0.6, 3])
def test_sample_offset_is_not_a_subtype(offset_deviation):
    rng = np.random.default_rng(1)
    omics, truth = make_planted_cohort(200, (300,))
    values = omics["a"] + rng.normal(22, 2, 300) + rng.normal(0, offset_deviation, (200, 1))
    assert compute_ari(truth, NEMO().fit(values).labels_) > 0.95


def test_factor_with_unequal_loadings_is_not_an_offset():
    rng = np.random.default_rng(1)
    omic = preprocess_omic(LOG_VALUES + rng.normal(size=(120, 1)) * rng.normal(0.5, 0.5, 300))
    assert not has_step(omic, OffsetNormalization)


def test_outliers_are_clipped_and_unusable_features_are_dropped():
    values = NOISE.copy()
    values[0, 0], values[6, 4], values[:, 1] = 3e4, np.inf, 1
    values[:100, 2] = values[5, 3] = values[7] = np.nan
    omic = preprocess_omic(values)
    assert not {1, 2} & set(omic.features.astype(int))
    assert 7 not in omic.samples.astype(int)  # a whole missing omic is never imputed
    assert np.abs(omic.to_array()).max() < 6.01
    assert "Constant features dropped: 1." in omic.notes


def test_top_features_are_the_most_variable():
    omic = preprocess_omic(NOISE * np.where(np.arange(300) % 30, 1, 3), top_features=10)
    assert list(omic.features.astype(int)) == list(range(0, 300, 30))


@pytest.mark.parametrize("sample_count", [200, 5_500])
def test_named_batch_is_removed(sample_count):
    omics, truth = make_planted_cohort(sample_count, (80,))
    batches = np.arange(sample_count) % 2
    values = omics["a"] * (1 + batches[:, None]) + np.outer(batches, np.random.default_rng(1).normal(0, 4, 80))
    cohort = Cohort({"a": values}, pd.DataFrame({"group": batches}, truth.index))
    assert compute_ari(truth, NEMO(3).fit(cohort).labels_) < 0.7
    model = NEMO(batch="group").fit(cohort)
    assert compute_ari(truth, model.labels_) > 0.98
    assert compute_ari(truth, model.predict(cohort)) > 0.98


@settings(max_examples=5)
@given(st.sampled_from(list(VALUES_BY_PRESET)), st.integers(1, 119))
def test_transform_is_independent_of_other_samples(preset, row_count):
    transform = preprocess_omic(VALUES_BY_PRESET[preset]).transform
    values = VALUES_BY_PRESET[preset][:, transform.features.astype(int)].astype(float)
    np.testing.assert_array_equal(transform.apply(values)[:row_count], transform.apply(values[:row_count]))


@pytest.mark.parametrize("preset", VALUES_BY_PRESET)
def test_projection_reproduces_the_components(preset):
    omic = preprocess_omic(VALUES_BY_PRESET[preset])
    components = omic.compute_components(5)
    projection = omic.transform.project(omic.omic.matrix.by_rows().compute(), components.basis)
    np.testing.assert_allclose(projection.scores, components.scores, atol=1e-3)
    np.testing.assert_allclose(projection.squared_norms, components.squared_norms, rtol=1e-4)
    assert (projection.observed_fraction == 1).all()


def test_fitted_transform_binds_to_a_reordered_subset_of_features():
    frame = pd.DataFrame(NOISE).add_prefix("gene")
    omic = preprocess_omic(frame)
    cohort = Cohort({"a": frame.iloc[:, ::-2].assign(other=1.0)})
    bound = apply_fitted_transform("a", cohort["a"], omic.transform, cohort)
    columns = omic.features.get_indexer(frame.columns[::-2])
    actual = bound.to_array()[:, bound.features.get_indexer(frame.columns[::-2])]
    np.testing.assert_array_equal(actual, omic.to_array()[:, columns])
    basis = np.ones((len(bound.features), 1), np.float32)
    assert (bound.transform.project(bound.omic.matrix.by_rows().compute(), basis).observed_fraction == 0.5).all()


@pytest.mark.parametrize("sample_count", [100, 5_200])
def test_group_sums_match_the_dense_values(sample_count):
    rng = np.random.default_rng(0)
    omic, codes = preprocess_omic(rng.poisson(9, (sample_count, 30))), rng.integers(-1, 3, sample_count)
    values, (sums, sums_of_squares) = omic.to_array(), omic.compute_group_sums(codes, 3)
    np.testing.assert_allclose(sums, [values[codes == code].sum(axis=0) for code in range(3)], atol=0.01)
    np.testing.assert_allclose(sums_of_squares, (values[codes >= 0] ** 2).sum(axis=0), rtol=1e-4)


def test_small_memory_budget_gives_the_same_scores():
    values = np.random.default_rng(1).poisson(30, (400, 12_000)).astype(np.float32)
    with memory_budget.limit_memory("340MB"):
        omic = preprocess_omic(values)
        assert omic.by_columns().npartitions > 3
        scores = omic.compute_components(3).scores
    np.testing.assert_allclose(scores, preprocess_omic(values).compute_components(3).scores, atol=0.01)


@pytest.mark.parametrize(
    ("values", "preset", "message"),
    [(NOISE, "counts", "negative"), (NOISE, "log", "must be one of"), (NOISE * 0, "auto", "constant")],
)
def test_invalid_input_is_rejected(values, preset, message):
    with pytest.raises(InputError, match=message):
        preprocess_omic(values, preset)


@pytest.mark.parametrize(
    ("rescale", "sentinel"), [(lambda x: 2 ** (x + 25), 0), (lambda x: x + 25, 0), (lambda x: x, -999)]
)
def test_sentinel_for_non_detects_does_not_mask_the_subtypes(rescale, sentinel):
    omics, truth = make_planted_cohort(90, (500,), distance=18)
    is_undetected = np.random.default_rng(1).random(omics["a"].shape) < 0.08
    model = Consensus().fit(rescale(omics["a"]).mask(is_undetected, sentinel))
    assert compute_ari(truth, model.labels_) == 1
    assert any("not detected" in note for note in model.prepared_["omic"].notes)


@pytest.mark.parametrize("preset", VALUES_BY_PRESET)
def test_ordinary_zeros_are_not_a_sentinel(preset):
    assert not any("not detected" in note for note in preprocess_omic(np.maximum(VALUES_BY_PRESET[preset], 0)).notes)


def test_features_in_mixed_units_are_standardized():
    omics, truth = make_planted_cohort(90, (200,), distance=14)
    assert compute_ari(truth, Consensus().fit_predict(omics["a"] * np.logspace(-2, 2, 200))) == 1


def test_survival_columns_of_a_dataframe_are_excluded():
    table = pd.DataFrame(NOISE).assign(time=np.arange(120.0), event=np.arange(120) % 2)
    assert len(preprocess_omic(table).features) == NOISE.shape[1]


def test_large_binary_omic_with_constant_features_is_binary():
    values = np.random.default_rng(0).random((6_000, 400)) < 0.02
    values[:, :3] = False
    omic = preprocess_omic(values)
    assert omic.transform.is_sparse
    assert omic.data_type == "binary"


def test_features_named_like_clinical_columns_can_be_kept():
    table = pd.DataFrame(NOISE).add_prefix("gene").assign(AGE=np.arange(120.0))
    assert [diagnostic.code for diagnostic in preprocess_omic(table).diagnostics] == ["clinical_features_dropped"]
    assert "AGE" in preprocess_omic(table, "none").features
