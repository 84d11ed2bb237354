import json
import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines.statistics import multivariate_logrank_test
from shared_data import get_shared_path

from omitype import InputError
from omitype.assess import AssessOptions, assess, cox_regression, headline_survival, logrank, logrank_test, permutation
from omitype.assess.life_table import LifeTable
from omitype.clinical import Clinical, Endpoint


def make_clinical(time, event, unit=None, **columns):
    table = pd.DataFrame({"time": time, "event": event, **columns})
    return Clinical(table, {"os": Endpoint(time, event, unit, ("time", "event"))})


def test_statistics_match_r(monkeypatch):
    monkeypatch.setattr(logrank, "TIED_EVENTS_PER_CHUNK", 7)
    cohort = pd.read_csv(get_shared_path("reference/survival/labelings.csv.gz"), index_col=0)
    references = pd.read_csv(get_shared_path("reference/survival/tests.csv.gz")).query("ties == 'efron'")
    assert references["warning"].isna().sum() >= 6
    for _, expected in references.iterrows():
        data = (cohort[expected["labeling"]], cohort[expected["time"]], cohort["event"])
        test = logrank_test(*data)
        actual = [test[name] for name in ("chi2", "df", "asymptotic_p_value", "cox_score", "cox_p_value")]
        names = ["logrank_chisq", "logrank_df", "logrank_p", "score", "score_p"]
        assert actual == pytest.approx(expected[names].tolist(), abs=1e-8)
        if pd.isna(expected["warning"]):
            cox = cox_regression(*data, reference=data[0].min())
            coefficients = list(map(float, expected["coef"].split(";")))
            assert cox["coefficient"][1:].tolist() == pytest.approx(coefficients, abs=1e-5)
            actual = [cox.attrs[name] for name in ("likelihood_ratio", "p_value", "wald", "wald_p_value")]
            assert actual == pytest.approx(expected[["lr", "lr_p", "wald", "wald_p"]].tolist(), abs=1e-5)


@given(st.integers(0, 10_000), st.integers(2, 5), st.sampled_from([1, 200]))
def test_asymptotic_test_matches_lifelines(seed, n_groups, resolution):
    rng = np.random.default_rng(seed)
    labels = pd.Series(np.arange(80) % n_groups)
    time, event = pd.Series(rng.integers(1000, size=80) // resolution), pd.Series(rng.random(80) < 0.6)
    test = logrank.compute_logrank_statistic(LifeTable.from_series(labels, time, event))
    assert test.statistic == pytest.approx(multivariate_logrank_test(time, labels, event).test_statistic)


def test_p_value_matches_full_enumeration(simulate_survival):
    labels, time, event = simulate_survival([4, 7], [4, 1], mean_follow_up=5000)
    hazard = np.array([sum(1 / (time >= step).sum() for step in time[event] if step <= end) for end in time])

    def compute_statistic(members):
        is_member = np.isin(range(11), members)
        return sum((event[mask] - hazard[mask]).sum() ** 2 / hazard[mask].sum() for mask in (is_member, ~is_member))

    observed = compute_statistic(range(4))
    expected = np.mean([compute_statistic(members) >= observed - 1e-9 for members in combinations(range(11), 4)])
    assert logrank_test(labels, time, event)["p_value"] == pytest.approx(expected, rel=0.15)


def compute_quick_p_value(data, seed):
    return logrank.run_permutation_test(LifeTable.from_series(*data), seed, budget_fraction=0.0025).p_value


def test_random_labels_with_tiny_groups_keep_the_level(simulate_survival):
    p_values = [compute_quick_p_value(simulate_survival([50, 40, 3, 2], seed=seed), seed) for seed in range(1000)]
    assert 0.035 <= np.mean(np.less(p_values, 0.05)) <= 0.065


def test_unequal_follow_up_keeps_the_level(simulate_survival):
    datasets = (simulate_survival([30, 200], mean_follow_up=[3000, 150], seed=seed) for seed in range(200))
    assert np.mean([compute_quick_p_value(data, 0) < 0.05 for data in datasets]) <= 0.08


def test_paired_shuffles_have_binomial_variance(simulate_survival):
    table = LifeTable.from_series(*simulate_survival([40, 30, 3], [1.5, 1, 1]))
    results = [logrank.run_permutation_test(table, seed, budget_fraction=0.0025) for seed in range(300)]
    counts, n_permutations = np.array([result.n_extreme for result in results]), results[0].n_permutations
    assert counts.var() / (counts.mean() * (1 - counts.mean() / n_permutations)) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("sizes", [[60, 60, 60], [60, 60, 60, 1, 1], [3000, 3000, 3000, 4]])
def test_a_strong_difference_resolves_to_one_in_a_million(simulate_survival, sizes):
    test = logrank_test(*simulate_survival(sizes, [8] + [1] * (len(sizes) - 1)))
    assert 0 < test["p_value"] <= 1e-6
    assert test["p_interval"][0] <= test["p_value"] < test["p_interval"][1] < 4e-6


def test_the_normal_limit_agrees_with_shuffling(simulate_survival, monkeypatch):
    data = simulate_survival([1000, 800, 700, 6], [1, 1.15, 1, 1])
    p_value = logrank_test(*data)["p_value"]
    monkeypatch.setattr(permutation, "MAX_EXACT_SAMPLES", 10_000)
    assert 0.001 < p_value < 0.5
    assert p_value == pytest.approx(logrank_test(*data)["p_value"], rel=0.2)


def test_p_value_is_invariant_to_order_and_names(simulate_survival):
    labels, time, event = simulate_survival([30, 20, 10], [2, 1, 1])
    renamed = labels.map({1: "z", 2: "y", 3: "x"}).sample(frac=1, random_state=1)
    assert logrank_test(renamed, time[::-1], event)["p_value"] == logrank_test(labels, time, event)["p_value"]


def test_a_group_that_is_never_at_risk_adds_no_degree_of_freedom(simulate_survival):
    labels, time, event = simulate_survival([30, 30, 2])
    time[labels == 3], event[labels == 3] = 0, False
    assert logrank_test(labels, time, event)["df"] == 1


def test_events_coded_1_and_2_are_refused(simulate_survival):
    labels, time, event = simulate_survival([10, 10])
    with pytest.raises(InputError, match="0 or 1"):
        logrank_test(labels, time, event + 1)


def test_headline_counts_only_labelled_patients_with_follow_up(simulate_survival):
    labels, time, event = simulate_survival([20, 20])
    test = headline_survival(labels[5:], make_clinical(time[:-3], event[:-3]))
    assert (test["n_patients"], test["n_events"]) == (32, event[5:-3].sum())
    assert json.loads(json.dumps(test, allow_nan=False)) == test


def test_headline_with_nothing_to_compare(simulate_survival):
    labels, time, event = simulate_survival([20, 20])
    assert headline_survival(labels, None) is None
    assert headline_survival(labels, Clinical(time.to_frame())) is None
    assert "one subtype" in headline_survival(labels * 0, make_clinical(time, event))["note"]
    assert headline_survival(labels, make_clinical(time, event & False))["p_value"] == 1


def test_an_assessment_permutes_each_endpoint_once(simulate_survival, monkeypatch):
    labels, time, event = simulate_survival([20, 20])
    clinical = Clinical(pd.DataFrame(), {"os": Endpoint(time, event), "pfi": Endpoint(time, ~event)})
    expected, calls, run_test = headline_survival(labels, clinical), [], logrank.run_permutation_test
    monkeypatch.setattr(logrank, "run_permutation_test", lambda *args: calls.append(args) or run_test(*args))
    assessment = assess(labels, clinical=clinical)
    assert assessment.headline == expected
    assert len(calls) == len(assessment.tables["survival_endpoints"]) == 2


def test_a_horizon_censors_later_times_and_keeps_them_at_risk(simulate_survival):
    labels, time, event = simulate_survival([40, 40])
    test = headline_survival(labels, make_clinical(time / 30, event, "months"), AssessOptions(horizon=1))
    assert (test["n_patients"], test["n_events"]) == (80, (event & (time <= 360)).sum())
    assert test["chi2"] == pytest.approx(multivariate_logrank_test(time, labels, event & (time <= 360)).test_statistic)


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"covariates": ["weight"]}, "covariates"),
        ({"covariates": "time"}, "covariates"),
        ({"covariates": "age", "strata": "age"}, "strata"),
        ({"treatment": "arm"}, "treatment"),
        ({"known": ["pam50"]}, "known"),
        ({"endpoint": "pfi"}, "endpoint"),
        ({"horizon": 5}, "time_unit"),
        ({"horizon": -1}, "horizon"),
        ({"time_unit": "decades"}, "time_unit"),
        ({"figure_formats": ["gif"]}, "figure_formats"),
    ],
)
def test_invalid_options_name_their_parameter(simulate_survival, options, parameter):
    _, time, event = simulate_survival([20])
    with pytest.raises(InputError, match=f"`{parameter}`") as error:
        AssessOptions(**options).check(make_clinical(time / 100, event, age=50))
    assert error.value.parameter == parameter


def test_options_and_headline_import_no_heavy_library():
    script = """
import sys
from omitype import assess
assess.AssessOptions().check(None)
assert not {"numpy", "pandas"} & set(sys.modules)
assess.headline_survival, assess.diagnose
assert not {"lifelines", "scipy.stats", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
