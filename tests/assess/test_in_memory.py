"""Labels, omics and clinical tables as objects of a Python session."""

import numpy as np
import pandas as pd
import pytest
from planted_cohorts import compute_ari, make_planted_cohort
from scipy import sparse

from omitype import NEMO, Cohort, InputError, assess, io, pipeline


@pytest.fixture
def integer_indexed():
    """An omic, its true labels and a clinical table, all with a RangeIndex."""
    omics, truth = make_planted_cohort(60)
    truth = truth.reset_index(drop=True)
    clinical = pd.DataFrame({"time": 10.0 + 100 * truth + np.arange(60), "event": 1, "age": 50 + truth + np.arange(60)})
    return omics["a"].reset_index(drop=True), truth, clinical


@pytest.mark.parametrize("id_type", [int, str])
def test_integer_ids_match_their_strings(integer_indexed, id_type):
    omic, truth, clinical = integer_indexed
    assessment = assess.assess(truth.rename(id_type), cohort=Cohort({"a": omic}), clinical=clinical)
    assert assessment.survival["p_value"] < 0.001
    assert assessment.tables["clinical_tests"]["n"].tolist() == [60]
    assert len(assessment.marker_values["a"]) == 60


def test_labels_of_another_cohort_are_refused(integer_indexed):
    omic, truth, _ = integer_indexed
    with pytest.raises(InputError, match="None of the labelled ids"):
        assess.assess(truth.add_prefix("p"), cohort=Cohort({"a": omic}))


def test_an_unused_category_is_not_a_subtype(integer_indexed):
    labels = integer_indexed[1].astype(pd.CategoricalDtype([0, 1, 2, 3]))
    assert assess.assess(labels).subtypes.cat.categories.tolist() == [0, 1, 2]


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_model_is_assessed_with_its_own_preprocessing(integer_indexed, is_copy):
    omic = integer_indexed[0]
    cohort = Cohort({"a": omic})
    model = NEMO(3, top_features=12).fit(cohort)
    assessment = assess.assess(model, cohort=Cohort({"a": omic.copy()}) if is_copy else cohort)
    assert assessment.tables["markers"]["feature"].nunique() == 12
    pd.testing.assert_frame_equal(
        assessment.tables["markers"], assess.markers(model.labels_, model.prepared_), rtol=1e-3
    )


def test_survival_is_detected_in_a_data_frame(integer_indexed, tmp_path):
    omic, truth, clinical = integer_indexed
    cohort = Cohort({"a": omic}, clinical)
    assert assess.headline_survival(truth.rename(str), cohort.clinical)["p_value"] < 0.001
    io.write_store(cohort, tmp_path / "store.zarr")
    summary = pipeline.run(pipeline.Inputs(tmp_path / "store.zarr"), tmp_path / "out", NEMO(3), report=False)
    assert summary["survival"]["p_value"] < 0.001


def test_any_sparse_format_is_an_omic(integer_indexed):
    omic, truth, _ = integer_indexed
    assert compute_ari(truth, pd.Series(np.asarray(NEMO(3).fit_predict(sparse.coo_array(omic.to_numpy()))))) == 1


def test_repeated_ids_are_refused(integer_indexed):
    _, truth, clinical = integer_indexed
    with pytest.raises(InputError, match="repeat the ids"):
        assess.logrank_test(pd.concat([truth, truth]), clinical["time"], clinical["event"])
