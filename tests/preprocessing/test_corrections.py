"""The audit, `batch` and `adjust` remove factors and keep the biology."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import omitype
from omitype import NEMO, Cohort, Consensus, InputError
from omitype.preprocessing import PreprocessOptions, preprocess_cohort

SAMPLE_COUNT, FEATURE_COUNT = 180, 500
SAMPLES = pd.Index([f"s{index:03}" for index in range(SAMPLE_COUNT)])
TRUTH = np.arange(SAMPLE_COUNT) % 3
HALVES = np.arange(SAMPLE_COUNT) // 3 % 2  # balanced within each subtype


def draw_values(truth=TRUTH, seed=0):
    rng = np.random.default_rng(seed)
    effects = 2.0 * (rng.random((3, FEATURE_COUNT)) < 0.08)
    return rng.normal(8, 1.5, FEATURE_COUNT) + effects[truth] + rng.normal(size=(SAMPLE_COUNT, FEATURE_COUNT))


def draw_shifts(levels, deviation=0.6):
    return np.random.default_rng(1).normal(0, deviation, (levels.max() + 1, FEATURE_COUNT))[levels]


def add_sex_effect(values, is_male):
    return values + 7.0 * np.outer(is_male, np.arange(FEATURE_COUNT) < 8)


def make_cohort(values, **columns):
    return Cohort({"a": pd.DataFrame(values, SAMPLES)}, pd.DataFrame(columns, SAMPLES))


def assert_result(model, truth, factors, is_undecidable=False):
    assert model.n_clusters_ == len(set(truth))
    assert adjusted_rand_score(truth, model.labels_) > 0.95
    assert [adjustment.factor for adjustment in model.result_.adjustments] == factors
    assert any(item.code == "undecidable_confounding" for item in model.result_.diagnostics) == is_undecidable


@pytest.mark.parametrize("truth", [TRUTH, 0 * TRUTH], ids=["three subtypes", "one subtype"])
def test_plate_and_sex_are_removed(truth):
    plates = np.arange(SAMPLE_COUNT) // 6 % 3
    values = add_sex_effect(draw_values(truth), HALVES) + draw_shifts(plates)
    model = Consensus().fit(make_cohort(values, plate=plates, sex=np.where(HALVES, "male", "female")))
    assert {adjustment.factor for adjustment in model.result_.adjustments} == {"plate", "sex"}
    assert_result(model, truth, [adjustment.factor for adjustment in model.result_.adjustments])


@pytest.mark.parametrize("batch", ["auto", "plate"])
def test_subtypes_that_are_uneven_over_plates_are_kept(batch, tmp_path):
    rng = np.random.default_rng(2)
    plates = np.where(rng.random(SAMPLE_COUNT) < 0.55, TRUTH, rng.integers(3, size=SAMPLE_COUNT))
    cohort = make_cohort(draw_values() + draw_shifts(plates), plate=plates)
    model = Consensus(batch=batch).fit(cohort)
    assert_result(model, TRUTH, ["plate"])
    model.save(tmp_path / "model.zarr")
    assert (omitype.load(tmp_path / "model.zarr").predict(cohort) == model.labels_).all()


def test_subtypes_that_coincide_with_plates_are_undecidable():
    model = Consensus().fit(make_cohort(draw_values() + draw_shifts(TRUTH, 0.4), plate=TRUTH))
    assert_result(model, TRUTH, [], is_undecidable=True)


def test_subtypes_of_one_sex_are_kept():
    is_male = np.choose(TRUTH, [0, 1, HALVES])
    assert_result(
        Consensus().fit(make_cohort(add_sex_effect(draw_values(), is_male), gender=is_male)), TRUTH, ["gender"]
    )


def test_factor_without_effect_changes_nothing():
    assert_result(Consensus().fit(make_cohort(draw_values(), plate=HALVES, sex=HALVES)), TRUTH, [])


@pytest.mark.parametrize("options", [{"batch": "none"}, {"preprocess": "zscore"}])
def test_correction_by_columns_can_be_switched_off(options):
    model = NEMO(6, **options).fit(make_cohort(draw_values() + draw_shifts(HALVES), plate=HALVES))
    assert not model.result_.adjustments
    assert adjusted_rand_score(2 * TRUTH + HALVES, model.labels_) > 0.95


def test_source_file_is_removed_without_a_clinical_table():
    omic = make_cohort(draw_values() + draw_shifts(HALVES))["a"]
    omic = replace(omic, source_files=pd.Series(np.where(HALVES, "x.csv", "y.csv"), SAMPLES, dtype="category"))
    assert_result(Consensus(batch="none").fit(Cohort({"a": omic})), TRUTH, ["source file"])


def test_shift_between_merged_panels_is_removed():
    values = draw_values() + draw_shifts(HALVES)
    values[np.arange(FEATURE_COUNT) % 5 == HALVES[:, None]] = np.nan
    model = Consensus().fit(values)
    assert_result(model, TRUTH, ["pattern of missing values"])
    assert (model.predict(values) == model.labels_).all()


def test_depth_of_normalized_counts_is_removed():
    rates = 2 ** (draw_values() / 2 + np.linspace(-6, 2, FEATURE_COUNT))
    depths = np.where(HALVES, 1, 0.15)[:, None]
    model = NEMO(3).fit(np.log2(1 + 4 * np.random.default_rng(0).poisson(rates * depths) / depths))
    assert_result(model, TRUTH, ["detected features"])


def test_adjust_regresses_out_several_columns_jointly():
    rng = np.random.default_rng(3)
    purity = rng.random(SAMPLE_COUNT) + HALVES / 2
    values = draw_values() + np.outer(purity, rng.normal(0, 3, FEATURE_COUNT)) + draw_shifts(HALVES)
    cohort = make_cohort(values, purity=purity, smoker=np.where(HALVES, "yes", "no"))
    model = Consensus(adjust=["purity", "smoker"]).fit(cohort)
    assert_result(model, TRUTH, ["purity", "smoker"])
    correlations = np.corrcoef([purity, HALVES], model.prepared_["a"].to_array().T)[:2, 2:]
    assert np.abs(correlations).max() < 1e-3
    assert (model.predict(cohort) == model.labels_).all()


def test_each_omic_has_its_own_batch_columns():
    thirds = np.arange(SAMPLE_COUNT) // 6 % 3
    first = pd.DataFrame(draw_values() + draw_shifts(HALVES) + draw_shifts(thirds)[:, ::-1], SAMPLES)
    second = pd.DataFrame(draw_values(seed=4) + draw_shifts(HALVES), SAMPLES)[:120]
    columns = {"one": HALVES, "two": thirds, "three": np.where(np.arange(SAMPLE_COUNT) < 120, HALVES, np.nan)}
    cohort = Cohort({"a": first, "b": second}, pd.DataFrame(columns, SAMPLES))
    assert_result(Consensus(batch={"a": ["one", "two"], "b": "three"}).fit(cohort), TRUTH, ["one", "two", "three"])


def test_samples_without_a_batch_are_reported():
    cohort = make_cohort(draw_values(), lot=np.where(np.arange(SAMPLE_COUNT) < 4, np.nan, HALVES))
    (diagnostic,) = preprocess_cohort(cohort, PreprocessOptions(batch="lot"))["a"].diagnostics
    assert diagnostic.code == "uncorrected_samples"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "age"}, 'continuous.*`adjust="age"`'),
        ({"batch": "name"}, "180 distinct values"),
        ({"adjust": "weight"}, "no column 'weight' for `adjust`"),
        ({"adjust": "OS_MONTHS"}, "outcome"),
    ],
)
def test_invalid_columns_are_rejected(options, message):
    cohort = make_cohort(draw_values(), age=20 + np.arange(SAMPLE_COUNT) % 60, name=SAMPLES, OS_MONTHS=TRUTH)
    with pytest.raises(InputError, match=message):
        preprocess_cohort(cohort, PreprocessOptions(**options))
