import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from lifelines.statistics import proportional_hazard_test
from lifelines.utils import concordance_index

from omitype import InputError, assess
from omitype.assess import (
    compute_c_index_gain,
    cox_data,
    cox_regression,
    fit_treatment_interaction,
    run_schoenfeld_test,
)
from omitype.assess.cox import FIT_OPTIONS
from omitype.clinical import Clinical, Endpoint


@pytest.fixture
def study(simulate_survival):
    """Three subtypes, the first the largest, with tied times, a prognostic covariate and a stratum."""
    labels, time, event = simulate_survival([120, 90, 60], [1, 2, 0.6])
    rng = np.random.default_rng(1)
    age = rng.normal(60, 10, len(labels))
    columns = {"time": np.ceil(time * np.exp(-0.03 * (age - 60)) / 20), "event": event, "age": age}
    return labels, pd.DataFrame(columns).assign(site=rng.integers(2, size=len(labels)))


def fit_reference(labels, table, **options):
    """Fit lifelines on the original times, with indicators of all subtypes but the first."""
    frame = table.join(pd.get_dummies(labels, prefix="subtype", drop_first=True, dtype=float))
    return CoxPHFitter(**options).fit(frame, "time", "event", fit_options=FIT_OPTIONS), frame


def test_a_covariate_removes_the_effect_that_it_explains(simulate_survival):
    stage, time, event = simulate_survival([300, 300], [1, 4])
    labels = stage.mask(np.arange(600) % 4 == 0, 3 - stage)
    covariates = pd.DataFrame({"stage (T)": stage.map({1: "T1", 2: "T2"}), "subtype": np.arange(600.0) % 7})
    covariates.iloc[:10, 0] = ["TX", None] * 5
    adjusted = cox_regression(labels, time, event, covariates)
    assert cox_regression(labels, time, event).attrs["p_value"] < 1e-4
    assert adjusted.attrs["p_value"] > 0.05
    assert adjusted.attrs["n_patients"] == 590
    assert "10 of 600" in adjusted.attrs["notes"][0]
    assert adjusted.set_index("level").loc["T1", "hazard_ratio"] == pytest.approx(0.25, rel=0.25)
    assert cox_regression(labels, time, event, strata=covariates[["stage (T)"]]).attrs["p_value"] > 0.05


def test_stratified_regression_matches_lifelines(study):
    labels, table = study
    expected, _ = fit_reference(labels, table, strata=["site"])
    reduced = CoxPHFitter(strata=["site"]).fit(table, "time", "event")
    cox = cox_regression(labels, table["time"], table["event"], table[["age"]], strata=table[["site"]])
    assert cox["coefficient"][1:].tolist() == pytest.approx(expected.params_.iloc[[1, 2, 0]].tolist(), abs=1e-6)
    assert cox.attrs["likelihood_ratio"] == pytest.approx(
        2 * (expected.log_likelihood_ - reduced.log_likelihood_), abs=1e-3
    )


def test_a_continuous_stratum_is_refused(study):
    labels, table = study
    with pytest.raises(InputError, match="`covariates`"):
        cox_regression(labels, table["time"], table["event"], strata=table[["age"]])


def test_a_subtype_without_events_is_excluded_with_a_note(simulate_survival):
    table = cox_regression(*simulate_survival([50, 50, 10], [1, 3, 1e-9]))
    assert table["level"].tolist() == [1, 2]
    assert "No event was observed in subtype '3'" in table.attrs["notes"][0]


def test_a_diverging_fit_is_explained():
    labels, time = pd.Series([1] * 10 + [2] * 10), pd.Series(range(1, 21))
    with pytest.raises(InputError, match="did not converge"):
        cox_regression(labels, time, time > 0)


def test_a_collinear_covariate_is_explained(simulate_survival):
    labels, time, event = simulate_survival([40, 40])
    with pytest.raises(InputError, match="did not converge"):
        cox_regression(labels, time, event, labels.to_frame("copy"))


def test_pooling_and_sampling_keep_the_hazard_ratio(simulate_survival, monkeypatch):
    data = simulate_survival([1000, 1000], [1, 2])
    expected = cox_regression(*data)["hazard_ratio"][1]
    monkeypatch.setattr(cox_data, "MAX_EVENT_TIMES", 300)
    pooled = cox_regression(*data)
    assert "pooled" in pooled.attrs["notes"][0]
    assert pooled["hazard_ratio"][1] == pytest.approx(expected, rel=0.005)
    monkeypatch.setattr(cox_data, "MAX_PATIENTS", 1000)
    sampled = cox_regression(*data)
    assert sampled.attrs["n_patients"] == 1000
    assert sampled["low"][1] < expected < sampled["high"][1]


@pytest.mark.parametrize("strata", [[], ["site"]])
def test_schoenfeld_test_matches_lifelines(study, strata):
    labels, table = study
    fitter, frame = fit_reference(labels, table[["time", "event", "age", *strata]], strata=strata or None)
    expected = proportional_hazard_test(fitter, frame, time_transform="km").summary["test_statistic"]
    tests = run_schoenfeld_test(labels, table["time"], table["event"], table[["age"]], strata=table[strata])
    assert tests["chi2"].tolist() == pytest.approx(expected[["subtype_2", "subtype_3", "age"]].tolist(), rel=1e-4)


def test_schoenfeld_test_keeps_its_level(simulate_survival):
    p_values = [run_schoenfeld_test(*simulate_survival([20, 15, 15], seed=seed)).attrs["p_value"] for seed in range(40)]
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.12)


def test_crossing_hazards_are_detected_and_split_by_period():
    labels = pd.Series(np.repeat(["a", "b"], [300, 200]))
    time = pd.Series(np.random.default_rng(0).weibull(np.where(labels == "a", 2, 0.6)) * 50).round()
    assessment = assess.assess(labels, clinical=Clinical(pd.DataFrame(), {"os": Endpoint(time, time >= 0)}))
    assert assessment.summary()["proportional_hazards"]["p_value"] < 1e-6
    periods = assessment.tables["cox_periods"].set_index("period")
    assert periods.loc["late", "high"] < 1 < periods.loc["early", "low"]


def test_c_index_matches_lifelines(study):
    labels, table = study
    table = table.drop(columns="site")
    full, frame = fit_reference(labels, table)
    reduced = CoxPHFitter().fit(table, "time", "event")
    expected = [
        concordance_index(table["time"], -fit.predict_partial_hazard(frame), table["event"]) for fit in (reduced, full)
    ]
    gain = compute_c_index_gain(labels, table["time"], table["event"], table[["age"]])
    assert gain.loc["apparent", ["covariates", "with_subtypes"]].tolist() == pytest.approx(expected, abs=1e-9)
    assert 0 < gain.loc["cross_validated", "gain"] < gain.loc["apparent", "gain_high"]


def test_c_index_interval_matches_the_jackknife(simulate_survival):
    labels, time, event = simulate_survival([70, 50], [1, 3])
    is_kept = ~np.eye(120, dtype=bool)
    replicates = [concordance_index(time[rows], -labels[rows], event[rows]) for rows in is_kept]
    row = compute_c_index_gain(labels, time, event).loc["apparent"]
    assert row["covariates"] == 0.5
    assert (row["gain_high"] - row["gain"]) / 1.96 == pytest.approx(np.std(replicates) * np.sqrt(119), rel=0.03)


def test_random_subtypes_gain_only_in_the_fitted_patients(study):
    _, table = study
    labels = pd.Series(np.random.default_rng(0).permutation(len(table)) % 15, table.index)
    gain = compute_c_index_gain(labels, table["time"], table["event"], table[["age"]])["gain"]
    assert gain["cross_validated"] < 0.005 < gain["apparent"]


@pytest.mark.parametrize(("hazards", "has_interaction"), [([1, 0.3, 2, 2], True), ([1, 0.5, 2, 1], False)])
def test_treatment_interaction_matches_lifelines(simulate_survival, hazards, has_interaction):
    cells, time, event = simulate_survival([120] * 4, hazards)
    labels, treatment = (cells + 1) // 2, (cells % 2).map({1: "no", 0: "yes"}).rename("chemotherapy")
    effects = fit_treatment_interaction(labels, time, event, treatment)
    frame = pd.DataFrame({"time": time, "event": event, "subtype": labels - 1, "treated": treatment == "yes"})
    reduced = CoxPHFitter().fit(frame, "time", "event")
    full = CoxPHFitter().fit(frame.assign(product=frame["subtype"] * frame["treated"]), "time", "event")
    assert effects["coefficient"].tolist() == pytest.approx(
        full.params_[["treated", "product"]].cumsum().tolist(), abs=1e-3
    )
    assert effects.attrs["likelihood_ratio"] == pytest.approx(
        2 * (full.log_likelihood_ - reduced.log_likelihood_), abs=1e-3
    )
    assert (effects.attrs["reference"], effects.attrs["p_value"] < 0.01) == ("no", has_interaction)


def test_a_subtype_with_one_treatment_is_excluded_from_the_interaction(simulate_survival):
    labels, time, event = simulate_survival([60, 60, 20])
    treatment = pd.Series(np.arange(140) % 2, labels.index).mask(labels == 3, 1)
    effects = fit_treatment_interaction(labels, time, event, treatment)
    assert effects["subtype"].tolist() == [1, 2]
    assert "subtypes '3'" in effects.attrs["notes"][0]
    treatment[event.idxmax()] = -1  # a rare treatment must not exclude the subtypes that lack it
    assert fit_treatment_interaction(labels, time, event, treatment)["subtype"].tolist() == [1, 2]
    with pytest.raises(InputError, match="2 to 10 values"):
        fit_treatment_interaction(labels, time, event, time)
