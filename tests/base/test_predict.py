import numpy as np
import pandas as pd
import pytest
from planted_cohorts import compute_ari, make_planted_cohort

from omitype import NEMO, InputError, OmitypeWarning


def test_new_samples_get_the_fitted_subtypes(model, split):
    test = split.test
    for omics in (test, {"a": test["a"]}, {"b": test["b"]}, {"renamed": test["b"].iloc[:, ::-1]}):
        assert compute_ari(split.truth, pd.concat([model.labels_, model.assign(omics).table["subtype"]])) > 0.98


def test_subtype_does_not_depend_on_other_samples(model, split):
    expected = model.assign(split.test).table
    for sample in expected.index[:5]:
        omics = {name: table.loc[[sample]] for name, table in split.test.items() if sample in table.index}
        pd.testing.assert_frame_equal(model.assign(omics).table, expected.loc[[sample]], atol=1e-4)


def test_missing_features(model, split):
    table = split.test["a"]
    with pytest.warns(OmitypeWarning, match="lacks 6 of the model's 120 features"):
        labels = model.predict({"a": table.iloc[:, 6:].assign(extra=1.0)})
    assert compute_ari(split.truth, labels) > 0.95
    with pytest.raises(InputError, match="not those of any of the model's omics"):
        model.predict({"z": table.add_prefix("x")})


def test_mostly_missing_omic_is_not_taken_for_an_average_sample(model, split):
    first, second = split.test["a"], split.test["b"]
    prediction = model.assign({"a": first.mask(np.tile(np.arange(120) > 5, (len(first), 1))), "b": second})
    assert "low_coverage" in [diagnostic.code for diagnostic in prediction.diagnostics]
    pd.testing.assert_frame_equal(prediction.table.loc[second.index], model.assign({"b": second}).table)
    assert prediction.table.drop(second.index)["outlier"].all()


@pytest.mark.parametrize(("fitted", "given"), [("HLA-{}", "hla.{}"), ("ENSG{:011}.3", "ENSG{:011}.12")])
def test_features_match_across_spellings(split, fitted, given):
    train, test = (split.train["a"].set_axis(list(map(form.format, range(120))), axis=1) for form in (fitted, given))
    model = NEMO(3).fit({"a": train})
    prediction = model.assign({"unnamed": test.iloc[:, ::-1]})
    assert "120 features are" in prediction.notes[1]
    pd.testing.assert_frame_equal(prediction.table, model.assign({"a": train}).table, atol=1e-4)
    with pytest.raises(InputError, match=r"features \('x.*Use the names that 'a' has"):
        model.predict({"a": test.add_prefix("x")})


def test_samples_unlike_every_subtype_are_outliers(model, split):
    rng, table = np.random.default_rng(1), split.test["a"].copy()
    table.iloc[:5] *= 4
    table.iloc[5:10] = rng.normal(size=(5, 120)) + rng.normal(0, 1.5, 120)
    is_outlier = model.assign({"a": table}).table["outlier"]
    assert is_outlier[:10].all()
    assert is_outlier[10:].mean() < 0.04


def test_few_samples_of_many_features_make_no_false_outliers():
    table = make_planted_cohort(160, (5_000,), distance=40)[0]["a"]
    assert NEMO(3).fit(table[:60]).assign(table[60:]).table["outlier"].mean() < 0.05


@pytest.mark.parametrize("columns", [slice(1, None), [0, *range(120)]])
def test_unnamed_array_of_another_width_is_refused(split, columns):
    values = split.train["a"].to_numpy()
    with pytest.raises(InputError, match="expecting 120 features"):
        NEMO(3).fit(values).predict(values[:, columns])


def test_probabilities_agree_with_the_prediction(model, split):
    probabilities, table = model.predict_proba(split.test), model.assign(split.test).table
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    pd.testing.assert_series_equal(probabilities.idxmax(axis=1), table["subtype"], check_names=False)
    np.testing.assert_allclose(probabilities.max(axis=1), table["confidence"], atol=1e-4)


def test_embedding_places_a_sample_by_any_of_its_omics(model, split):
    complete = model.transform(split.train).iloc[:, :2]
    centers = complete.groupby(split.truth).mean().to_numpy()
    for name, table in split.test.items():
        coordinates = model.transform({name: table}).to_numpy()[:, None, :2]
        nearest = np.linalg.norm(coordinates - centers, axis=2).argmin(axis=1)
        assert (nearest == split.truth[table.index]).mean() > 0.95
