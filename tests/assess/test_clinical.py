import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from omitype.assess import agreement, clinical_by_subtype, clinical_tests, cross_table
from omitype.assess.permutation import adjust_holm
from omitype.clinical.variables import mask_missing_codes

LABELS = pd.Series(np.arange(150) % 3 + 1)


@pytest.fixture(scope="module")
def clinical_table():
    rng = np.random.default_rng(0)
    columns = {
        "age": (rng.normal(60, 8, 150) + 5 * (LABELS == 1)).round(),
        "sex": rng.choice(["f", "m"], 150),
        "m": np.where(LABELS == 2, "M1", rng.choice(["M0", "MX", " "], 150, p=[0.8, 0.1, 0.1])),
        "id": [f"case {index}" for index in range(150)],
        "constant": "x",
        "vital_status": np.where(LABELS == 1, "Dead", "Alive"),
        "sparse": np.where(np.arange(150) < 30, rng.normal(size=150), np.nan),
    }
    return pd.DataFrame(columns)


def test_association_tests_match_scipy(clinical_table):
    tests = clinical_tests(LABELS, clinical_table.sample(frac=1, random_state=0)).set_index("variable")
    ages = [group for _, group in clinical_table["age"].groupby(LABELS)]
    assert tests.loc["age", "statistic"] == pytest.approx(stats.kruskal(*ages).statistic)
    assert tests.loc["age", "p_value"] == pytest.approx(stats.kruskal(*ages).pvalue, rel=0.35)
    assert tests.loc["age", "anova_p_value"] == pytest.approx(stats.f_oneway(*ages).pvalue)
    counts = pd.crosstab(LABELS, clinical_table["sex"])
    assert tests.loc["sex", "statistic"] == pytest.approx(stats.chi2_contingency(counts).statistic)
    assert tests.loc["sex", "asymptotic_p_value"] == pytest.approx(stats.chi2_contingency(counts).pvalue)
    expected = stats.fisher_exact(counts, method=stats.MonteCarloMethod(rng=np.random.default_rng(0))).pvalue
    assert tests.loc["sex", ["p_value", "fisher_p_value"]].tolist() == pytest.approx([expected] * 2, abs=0.04)


def test_missing_codes_and_uninformative_columns_are_excluded(clinical_table):
    tests = clinical_tests(LABELS, clinical_table)
    assert tests["variable"][0] == "m"
    assert set(tests["variable"]) == {"m", "age", "sex"}
    assert tests["n"][0] == clinical_table["m"].isin(["M0", "M1"]).sum()
    assert tests["p_adjusted"][0] == pytest.approx(3 * tests["p_value"][0])
    assert all(name in " ".join(tests.attrs["notes"]) for name in ("'id'", "'constant'", "'sparse'"))


def test_x_is_missing_only_among_staging_codes():
    assert mask_missing_codes(pd.Series(["pT1a", "pTX", "tx"])).isna().tolist() == [False, True, True]
    assert mask_missing_codes(pd.Series(["CA", "TX", "MX"])).notna().all()
    assert mask_missing_codes(pd.Series(["61", "unknown", "70.5"])).sum() == 131.5


def test_each_subtype_is_compared_with_the_rest(clinical_table):
    table = clinical_by_subtype(LABELS, clinical_table)
    age = table.query("variable == 'age' and subtype == 1").iloc[0]
    members, rest = clinical_table["age"][LABELS == 1], clinical_table["age"][LABELS != 1]
    assert (age["median"], age["rest"]) == (members.median(), rest.median())
    assert age["p_value"] == pytest.approx(stats.mannwhitneyu(members, rest, use_continuity=False).pvalue)
    stage = table.query("variable == 'm' and subtype == 2").set_index("level")
    assert stage["share"].to_dict() == {"M0": 0, "M1": 1}
    assert (stage["q_value"] < 1e-20).all()


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from("abc")), min_size=2, max_size=40))
def test_agreement_matches_scikit_learn(pairs):
    labels, known = (pd.Series(column) for column in zip(*pairs, strict=True))
    expected = [len(pairs), adjusted_rand_score(labels, known), normalized_mutual_info_score(labels, known)]
    assert agreement(labels, known[::-1]).tolist() == pytest.approx(expected, abs=1e-9)
    assert (cross_table(labels, known).to_numpy() == pd.crosstab(labels, known).to_numpy()).all()


def test_agreement_without_shared_samples_is_undefined():
    assert agreement(LABELS, LABELS.add_prefix("other "))[["ari", "nmi"]].isna().all()


def test_holm_adjustment_is_monotone():
    assert adjust_holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])
