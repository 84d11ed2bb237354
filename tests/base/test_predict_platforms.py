"""Prediction from other features and other platforms than the model's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_cohorts import compute_ari, make_planted_cohort

import omitype
from omitype import NEMO, InputError

OMICS, TRUE_LABELS = make_planted_cohort(400, (200, 40), distance=14)
EXPRESSION = OMICS["a"] + np.linspace(6, 10, 200)
TRAINING, NEW = EXPRESSION[:200], EXPRESSION[200:]
PLATFORM_EFFECTS = np.random.default_rng(1).normal(size=200)
DISTORTIONS = {
    "linear": lambda table: 2**table,
    "scaled": lambda table: 10 * table,
    "shifted": lambda table: table + 3 * PLATFORM_EFFECTS,
    "log_ratios": lambda table: 0.3 * (table - np.linspace(6, 10, 200)),
}


@pytest.fixture(scope="module")
def model():
    return NEMO(3).fit({"a": TRAINING})


def compute_accuracy(model, labels):
    subtype_by_class = model.labels_.groupby(TRUE_LABELS).first()
    return (labels == TRUE_LABELS[labels.index].map(subtype_by_class)).mean()


def get_codes(prediction):
    return {diagnostic.code for diagnostic in prediction.diagnostics}


@pytest.mark.parametrize("feature_count", [148, 47, 12])
def test_expected_accuracy_matches_that_of_a_feature_subset(model, feature_count):
    prediction = model.assign({"a": NEW.iloc[:, :feature_count]})
    assert prediction.adaptation.mode == "frozen"
    accuracy = compute_accuracy(model, prediction.table["subtype"])
    assert accuracy == pytest.approx(prediction.adaptation.expected_accuracy, abs=0.07)
    assert prediction.table["outlier"].mean() < 0.03


def test_uninformative_features_are_refused(model):
    between_variances = TRAINING.groupby(model.labels_).mean().var()
    with pytest.raises(InputError, match=r"3 of the 200 features of the model's 'a'.*chance"):
        model.predict({"a": NEW[between_variances.nsmallest(3).index]})


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("feature_count", [200, 100])
def test_cohort_from_another_platform_needs_no_option(model, distortion, feature_count):
    prediction = model.assign({"a": DISTORTIONS[distortion](NEW).iloc[:, :feature_count]})
    assert prediction.adaptation.mode == "cohort"
    assert {"unlike_training_data", "depends_on_cohort"} <= get_codes(prediction)
    assert compute_accuracy(model, prediction.table["subtype"]) > 0.97


@pytest.mark.parametrize("proportions", [(0.85, 0.15, 0), (0.1, 0.15, 0.75)])
def test_another_mix_of_subtypes_is_corrected_for(model, proportions):
    keep_probabilities = np.take(proportions, TRUE_LABELS[NEW.index]) / max(proportions)
    table = NEW[np.random.default_rng(0).random(len(NEW)) < keep_probabilities]
    assert compute_accuracy(model, model.assign({"a": 10 * table}).table["subtype"]) > 0.97


@pytest.mark.parametrize("distortion", ["linear", "scaled", "log_ratios"])
def test_single_sample_from_another_platform(model, distortion):
    table = DISTORTIONS[distortion](NEW[:8] + 0.5 * PLATFORM_EFFECTS)
    predictions = [model.assign({"a": table.loc[[sample]]}) for sample in table.index]
    assert {prediction.adaptation.mode for prediction in predictions} == {"single_sample"}
    labels = pd.concat(prediction.table["subtype"] for prediction in predictions)
    assert compute_accuracy(model, labels) == 1
    pd.testing.assert_series_equal(model.assign({"a": table}).table["subtype"], labels)


@settings(max_examples=15)
@given(
    rows=st.sets(st.integers(0, 199), min_size=1),
    class_code=st.integers(0, 3),
    feature_count=st.sampled_from([200, 60]),
)
def test_label_on_the_model_platform_is_independent_of_the_file(model, rows, class_code, feature_count):
    table = NEW.iloc[:, :feature_count].copy()
    table.iloc[0] *= 5
    subset = table.iloc[sorted(rows)] if class_code == 3 else table[TRUE_LABELS[NEW.index] == class_code]
    expected = model.assign({"a": table}).table.loc[subset.index]
    pd.testing.assert_frame_equal(model.assign({"a": subset}).table, expected, atol=1e-4)


def test_values_centered_within_the_cohort_get_a_warning():
    def standardize(table):
        return (table - table.mean()) / table.std()

    model, table = NEMO(3).fit({"a": standardize(TRAINING)}), standardize(NEW)
    is_first_class = TRUE_LABELS[NEW.index] == 0
    assert "depends_on_cohort" in get_codes(model.assign({"a": standardize(table[is_first_class])}))
    assert not model.assign({"a": table[is_first_class]}).diagnostics


def test_shift_within_the_outlier_radius_is_declared(model):
    assert "unlike_training_data" in get_codes(model.assign({"a": NEW + 0.8 * PLATFORM_EFFECTS}))


def test_rescale_standardizes_on_the_model_platform(model):
    assert model.assign({"a": NEW}, rescale=True).adaptation.mode == "cohort"
    with pytest.raises(InputError, match="at least 10 samples"):
        model.assign({"a": NEW[:9]}, rescale=True)


def test_complete_and_partial_omics_combine():
    model = NEMO(3).fit({"a": TRAINING, "b": OMICS["b"][:200]})
    prediction = model.assign({"a": NEW.iloc[:150, :30], "b": OMICS["b"][300:]})
    assert len(prediction.table) == 200
    assert compute_accuracy(model, prediction.table["subtype"]) > 0.95


def test_two_files_of_one_omic_are_both_labelled(model):
    prediction = model.assign({"first": NEW[:100], "second": 2 ** NEW[100:]})
    assert [omic.mode for omic in prediction.adaptation.omics.values()] == ["frozen", "cohort"]
    assert compute_accuracy(model, prediction.table["subtype"]) > 0.97
    with pytest.raises(InputError, match="a=FILE"):
        model.assign({"first": NEW, "second": NEW})


def test_model_of_format_1_adapts():
    directory = Path(__file__).parent / "released"
    model = omitype.load(directory / "v1-consensus.zarr")
    ((name, fitted),) = model.predictor_.omics.items()
    rng, centers = np.random.default_rng(0), fitted.outlier_detector.centers @ fitted.basis.T
    classes = pd.Series(np.arange(90) % len(centers))
    values = centers[classes] + rng.normal(size=(90, centers.shape[1])) * 0.5 * centers.std()
    table = pd.DataFrame(50 * values - 300, columns=fitted.transform.features[fitted.transform.feature_mask])
    prediction = model.assign({name: table.iloc[:, : table.shape[1] * 2 // 3]})
    assert prediction.adaptation.mode == "cohort"
    assert compute_ari(classes, prediction.table["subtype"]) > 0.9
