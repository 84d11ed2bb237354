import numpy as np
import pandas as pd
import pytest

from omitype import Cohort, Diagnostic
from omitype.assess import cautions, diagnose
from omitype.base.result import Result, Structure
from omitype.clinical import Clinical

LABELS = pd.Series(np.arange(120) % 3 + 1, [f"s{index}" for index in range(120)])


def make_omic(shift, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(120, 3)) + shift * np.eye(3)[LABELS - 1], LABELS.index)


def diagnose_columns(columns, **result_fields):
    return diagnose(Result(LABELS, **result_fields), None, Clinical(pd.DataFrame(columns, LABELS.index)))


def list_codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


@pytest.mark.parametrize("column", ["batch", "plateID", "mirna_platform", "Tissue Source Site"])
def test_a_technical_column_that_predicts_a_subtype_is_confounding(column):
    (diagnostic,) = diagnose_columns({column: LABELS == 3})
    assert (diagnostic.code, diagnostic.severity) == ("technical_confounding", "warning")
    assert f'`batch="{column}"`' in diagnostic.message


def test_the_audit_supersedes_the_check_of_technical_columns():
    undecidable = Diagnostic("undecidable_confounding", "warning", "The plates equal the subtypes.")
    assert diagnose_columns({"plate": LABELS}, diagnostics=(undecidable,)) == []


@pytest.mark.parametrize("n_levels", [2, 10, 50, 120])
def test_independent_columns_give_no_diagnostic(n_levels):
    rng = np.random.default_rng(0)
    columns = {f"{name} {index}": rng.permutation(120) % n_levels for index in range(25) for name in ("batch", "x")}
    assert diagnose_columns(columns) == []


@pytest.mark.parametrize(
    "values",
    [
        LABELS.map({1: "a", 2: "b", 3: "c"}).mask(np.arange(120) < 6, "a"),
        LABELS.astype(str) + (np.arange(120) % 2).astype(str),
        LABELS == 2,
        LABELS + np.random.default_rng(0).normal(0, 0.1, 120),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(LABELS * 200 + np.arange(120), "D"),
    ],
    ids=["noisy copy", "refinement", "one subtype", "continuous", "date"],
)
def test_a_column_that_nearly_equals_the_subtypes_is_named_whatever_its_name(values):
    (diagnostic,) = diagnose_columns({"freezer": values, "age": np.random.default_rng(1).normal(60, 9, 120)})
    assert (diagnostic.code, diagnostic.severity) == ("equivalent_clinical_column", "warning")
    assert "'freezer'" in diagnostic.message


def test_a_moderate_association_is_not_equivalence():
    rng = np.random.default_rng(0)
    assert (
        diagnose_columns({"age": LABELS + rng.normal(0, 1, 120), "stage": LABELS.mask(rng.random(120) < 0.5, 1)}) == []
    )


def test_agreement_with_a_classification_is_not_a_warning():
    (diagnostic,) = diagnose_columns({"PAM50": LABELS})
    assert (diagnostic.code, diagnostic.severity) == ("equivalent_classification", "info")
    assert cautions(Result(LABELS), None, Clinical(LABELS.to_frame("PAM50"))) == []


def test_clinical_data_for_a_minority_is_reported():
    assert list_codes(diagnose_columns({"age": pd.Series(50.0, LABELS.index[:30])})) == ["sparse_clinical_data"]


def test_subtypes_that_depend_on_the_measured_omics_are_confounded():
    (diagnostic,) = diagnose(Result(LABELS), Cohort({"rna": make_omic(0), "protein": make_omic(0)[LABELS != 2]}))
    assert diagnostic.code == "availability_confounding"
    assert "above all protein" in diagnostic.message
    assert diagnose(Result(LABELS), Cohort({"rna": make_omic(0), "protein": make_omic(0)[:60]})) == []


def test_a_dominant_omic_is_named():
    (diagnostic,) = diagnose(Result(LABELS, "nemo", scores={"rna": make_omic(5), "protein": make_omic(0, 1)}))
    assert diagnostic.code == "dominant_omic"
    assert ": rna has" in diagnostic.message
    assert diagnose(Result(LABELS, "nemo", scores={"rna": make_omic(5), "protein": make_omic(2, 1)})) == []
    assert diagnose(Result(LABELS, "nemo", scores={"rna": make_omic(5)})) == []


def test_weak_structure_is_reported():
    assert list_codes(diagnose(Result(LABELS, structure=Structure(0.4, "none")))) == ["no_structure"]
    assert list_codes(diagnose(Result(LABELS, confidence=LABELS * 0.1))) == ["low_confidence"]
    assert "for subtype 3," in cautions(Result(LABELS, stability=pd.Series([0.9, 0.8, 0.3], [1, 2, 3])))[0]
    assert diagnose(Result(LABELS, structure=Structure(0.01, "distinct"))) == []
    assert diagnose(Result(LABELS * 0, structure=Structure(0.4, "none"))) == []


def test_a_large_cohort_is_diagnosed_from_a_sample():
    labels = pd.Series(np.arange(300_000) // 100_000)
    assert list_codes(diagnose(Result(labels), None, Clinical(labels.to_frame("plate")))) == ["technical_confounding"]
