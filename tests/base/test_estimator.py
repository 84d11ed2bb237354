import anndata
import numpy as np
import pandas as pd
import pytest
from planted_cohorts import compute_ari, make_planted_cohort
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import omitype
from omitype import NEMO, PINS, SMRT, Cohort, Consensus, InputError
from omitype.storage import checkpoints

EXPECTED_FAILURES = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "the check requires a classifier's tags, and one column of predict_proba for each class of y, which is ignored",
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", [NEMO, PINS, SMRT, Consensus])
def test_sklearn_estimator_checks(method):
    check_estimator(method(), expected_failed_checks=EXPECTED_FAILURES, on_skip=None)


def test_parameters_survive_cloning_and_only_changed_ones_are_shown():
    model = clone(NEMO(n_clusters=2).set_params(random_state=3))
    assert repr(model) == "NEMO(n_clusters=2, random_state=3)"
    with pytest.raises(InputError, match="not fitted"):
        model.predict(np.zeros((1, 5)))


def test_pipeline_with_a_random_state_object(split):
    pipeline = make_pipeline(StandardScaler(), NEMO(3, random_state=np.random.RandomState(0)))
    labels = pipeline.fit(split.train["a"].to_numpy()).predict(split.test["a"].to_numpy())
    assert compute_ari(split.truth, labels.set_axis(split.test["a"].index)) > 0.95


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(90),
        pd.Index(np.arange(900, 0, -10)),
        pd.date_range("2020-01-01", periods=90),
        pd.MultiIndex.from_product([range(30), list("xyz")]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_results_carry_the_callers_index(index):
    omics, truth = make_planted_cohort(90, (60,), distance=20)
    frame = omics["a"].set_axis(index)
    model = NEMO(3)
    for labels in (model.fit_predict(frame), model.predict(frame)):
        assert compute_ari(truth, frame.assign(subtype=labels)["subtype"].set_axis(truth.index)) == 1


def test_empty_sample_keeps_its_row_and_is_an_outlier():
    values = make_planted_cohort(90, (60,), distance=20)[0]["a"].to_numpy(copy=True)
    values[3] = np.nan
    model = NEMO(3).fit(values)
    assert model.labels_.isna().tolist() == [index == 3 for index in range(90)]
    assert (model.confidence_[3], model.result_.outlier[3]) == (0, True)
    assert [diagnostic.code for diagnostic in model.result_.diagnostics] == ["empty_samples"]
    assert model.assign(values).table["subtype"].isna().equals(model.labels_.isna())


def test_subtypes_are_numbered_by_size_then_by_smallest_id():
    omics, truth = make_planted_cohort(90, (60,), distance=20)
    labels = NEMO(3).fit(omics["a"][::-1]).labels_
    assert list(labels.index) == list(truth.index[::-1])
    assert list(labels.sort_index().unique()) == [1, 2, 3]
    assert NEMO(3).fit(omics["a"].drop(truth.index[:1])).labels_.value_counts()[3] == 29


def test_omic_without_sampled_patients_is_reached_through_the_others():
    omics, truth = make_planted_cohort(900, (60, 60, 60))
    chain = {"a": omics["a"][:400], "b": omics["b"][300:700], "c": omics["c"][600:]}
    assert compute_ari(truth, SMRT().fit(chain).labels_) > 0.95


def test_subtype_names_replace_numbers_everywhere(split, tmp_path):
    numbered, named = Consensus(3).fit(split.train), Consensus(3, subtype_names={np.int64(1): "Luminal", 3: "Basal"})
    named.fit(split.train).save(tmp_path / "model.zarr")
    names = {1: "Luminal", 2: "2", 3: "Basal"}
    assert named.labels_.tolist() == numbered.labels_.map(names).tolist()
    assert named.result_.stability.to_dict() == numbered.result_.stability.rename(names).to_dict()
    loaded = omitype.load(tmp_path / "model.zarr")
    assert loaded.predict(split.test).tolist() == numbered.predict(split.test).map(names).tolist()
    assert loaded.predict_proba(split.test).columns.tolist() == list(names.values())


@pytest.mark.parametrize("names", [{4: "A"}, {1: "A", 2: "A"}, {1: "2"}, {1: "=1+1"}, "Basal"])
def test_invalid_subtype_names_are_refused(split, names):
    with pytest.raises(InputError) as error:
        NEMO(3, subtype_names=names).fit(split.train)
    assert error.value.parameter == "subtype_names"


@pytest.mark.parametrize("subset", [{"stage": ["I", "II"], "grade": 1}, ("Stage=i", "stage=II", "grade=1.0")])
def test_subset_fits_only_the_matching_samples(subset):
    omics, truth = make_planted_cohort(240, (60,))
    clinical = pd.DataFrame({"stage": ["I", "II", "III"] * 80, "grade": [1, 2] * 120}, truth.index)
    expected = NEMO(3).fit(omics["a"][(clinical["stage"] != "III") & (clinical["grade"] == 1)]).labels_
    pd.testing.assert_series_equal(NEMO(3, subset=subset).fit(Cohort(omics, clinical)).labels_, expected)
    with pytest.raises(InputError, match=r"no value 'IV'.*'I', 'II', 'III'"):
        NEMO(3, subset="stage=IV").fit(Cohort(omics, clinical))


def test_write_obs_adds_subtypes_and_embedding(split):
    data = anndata.AnnData(split.train["a"])
    omitype.write_obs(data, model := NEMO(3).fit(data))
    assert data.obs["subtype"].astype(int).tolist() == model.labels_.tolist()
    np.testing.assert_array_equal(data.obsm["X_omitype"], model.transform(data))


def test_notebook_representations_escape_user_text(split):
    cohort = Cohort({"<b>": split.train["a"]})
    model = NEMO(3, preprocess={"<b>": "none"}).fit(cohort)
    for html in (cohort._repr_html_(), model._repr_html_()):
        assert "&lt;b&gt;" in html
        assert "<b>" not in html


def test_checkpoints_of_one_subset_are_not_used_for_another(tmp_path):
    omics, truth = make_planted_cohort(240, (60,))
    cohort = Cohort(omics, pd.DataFrame({"tissue": ["A", "B"] * 120}, truth.index))
    omics["a"].iloc[0] = np.nan
    with checkpoints.enable_checkpoints(tmp_path, "inputs"):
        NEMO(3, subset="tissue=A").fit(cohort)
        resumed = NEMO(3, subset="tissue=B").fit(cohort)
    expected = NEMO(3, subset="tissue=B").fit(cohort)
    pd.testing.assert_frame_equal(resumed.result_.scores["a"], expected.result_.scores["a"])
