import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from lifelines.utils import restricted_mean_survival_time

from omitype import assess
from omitype.assess import compute_restricted_mean, life_table, logrank_test, pairwise_survival, survival_table
from omitype.assess.prognosis import find_prognosis_contrast
from omitype.clinical import Clinical, Endpoint


def assess_survival(labels, time, event):
    return assess.assess(labels, clinical=Clinical(pd.DataFrame(index=labels.index), {"os": Endpoint(time, event)}))


def test_medians_and_survival_at_given_times():
    labels = pd.Series(["a"] * 4 + ["b"] * 4)
    time, event = pd.Series([1, 2, 4, 6, 1, 2, 3, 3]), pd.Series([1, 1, 1, 1, 1, 0, 0, 0])
    table = survival_table(labels, time, event, {"early": 2, "late": 7})
    assert table["median"].tolist() == [3, np.inf]
    assert table["early"].tolist() == pytest.approx([0.5, 0.75])
    assert table.loc["a", "late"] == 0
    assert np.isnan(table.loc["b", "late"])
    assert table["expected_events"].sum() == pytest.approx(5)


def test_only_pairs_that_differ_are_significant(simulate_survival):
    pairs = pairwise_survival(*simulate_survival([80, 80, 80], [4, 1, 1])).set_index(["subtype", "other"])
    assert pairs.index[pairs["p_adjusted"] < 0.05].tolist() == [(1, 2), (1, 3)]


def test_many_pairs_can_pass_the_correction(simulate_survival):
    pairs = pairwise_survival(*simulate_survival([25] * 16, [20] + [1] * 15))
    assert (pairs["p_adjusted"][pairs["subtype"] == 1] < 0.05).all()


def test_binned_times_give_nearly_the_same_estimates(simulate_survival, monkeypatch):
    labels, time, event = simulate_survival([3_000, 3_000], [1, 1.1])
    data = labels, time + np.random.default_rng(0).random(6_000), event
    exact_table, exact_test = survival_table(*data), logrank_test(*data)
    monkeypatch.setattr(life_table, "MAX_CELLS", 2_000)
    assert len(life_table.LifeTable.from_series(*data).times) == 1_000
    assert survival_table(*data).to_numpy() == pytest.approx(exact_table.to_numpy(), rel=0.005)
    assert logrank_test(*data)["chi2"] == pytest.approx(exact_test["chi2"], rel=0.03)


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from([1, 100]), st.integers(1, 700))
def test_restricted_mean_matches_lifelines(seed, resolution, time_limit):
    rng = np.random.default_rng(seed)
    time, event = pd.Series(rng.integers(1000, size=120) // resolution * resolution), pd.Series(rng.random(120) < 0.6)
    labels = pd.Series(np.arange(120) % 2)
    curves = [KaplanMeierFitter().fit(time[labels == label], event[labels == label]) for label in (0, 1)]
    expected = [restricted_mean_survival_time(curve, time_limit) for curve in curves]
    table = compute_restricted_mean(labels, time, event, time_limit=time_limit)
    assert table["restricted_mean"].tolist() == pytest.approx(expected, rel=1e-6)
    assert table["difference"].tolist() == pytest.approx([0, expected[1] - expected[0]], abs=1e-3)


def test_restricted_mean_without_censoring_has_the_standard_error_of_a_mean(simulate_survival):
    labels, time, event = simulate_survival([200], mean_follow_up=1e12)
    row, truncated = compute_restricted_mean(labels, time, event, time_limit=900).iloc[0], time.clip(upper=900)
    assert row["restricted_mean"] == pytest.approx(truncated.mean())
    assert row["standard_error"] == pytest.approx(truncated.std(ddof=0) / np.sqrt(200))


def test_restricted_mean_interval_covers_the_truth_under_censoring(simulate_survival):
    table = compute_restricted_mean(*simulate_survival([150] * 400), time_limit=800)
    expected = 1000 * (1 - np.exp(-0.8))
    assert ((table["low"] < expected) & (expected < table["high"])).mean() == pytest.approx(0.95, abs=0.03)


def test_a_small_subtype_with_short_follow_up_does_not_set_the_time_limit(simulate_survival):
    table = compute_restricted_mean(*simulate_survival([100, 100, 3], mean_follow_up=[1000, 1000, 5]))
    assert table.attrs["time_limit"] > 1000
    assert table["restricted_mean"].isna().tolist() == [False, False, True]


def test_prognosis_is_ranked_by_observed_over_expected_events():
    # Subtype "a" has the shortest median, but "b" has the most events for its time at risk.
    time = pd.Series([*range(1, 53), *[1000] * 48, *range(1, 200, 2), *[1000] * 95, *range(100, 105)])
    assessment = assess_survival(pd.Series(np.repeat(list("abc"), 100)), time, time < 1000)
    assert assessment.tables["survival"]["median"].idxmin() == "a"
    assert find_prognosis_contrast(assessment) == ("b", "c", True)


def test_no_subtype_is_ranked_unless_a_pair_differs(simulate_survival):
    assessment = assess_survival(*simulate_survival([80, 80, 80], [4, 1, 1]))
    assert find_prognosis_contrast(assessment).worse == 1
    assessment.tables["survival_pairs"]["p_adjusted"] = 0.06
    assert find_prognosis_contrast(assessment) is None
    assert find_prognosis_contrast(assess_survival(*simulate_survival([80, 80]))) is None
