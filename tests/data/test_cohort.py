import anndata
import dask.dataframe as dd
import mudata
import numpy as np
import pandas as pd
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st

import omitype
from omitype import Cohort, InputError
from omitype.data.sample_ids import draw_indices

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 8)), [f"S{row:02}" for row in range(30)]).add_prefix("G")


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, xarray.DataArray, anndata.AnnData, lambda frame: dd.from_pandas(frame, 2)]
)
def test_containers_keep_their_ids(convert):
    pd.testing.assert_frame_equal(Cohort(convert(FRAME))["omic"].to_frame(), FRAME, check_names=False)


def test_masked_values_are_missing():
    masked = np.ma.masked_equal(FRAME.mask(FRAME > 1, -999).to_numpy(), -999)
    np.testing.assert_array_equal(Cohort(masked)["omic"].to_frame(), FRAME.mask(FRAME > 1))


def test_dask_array_with_unknown_chunk_sizes():
    np.testing.assert_array_equal(Cohort(dd.from_pandas(FRAME, 2).to_dask_array())["omic"].to_frame(), FRAME)


def test_repeated_feature_names_are_made_unique():
    assert list(Cohort(FRAME.iloc[:, [0, 0, 1]])["omic"].features) == ["G0", "G0.1", "G1"]


def test_integer_and_string_ids_are_joined():
    numbered = FRAME.reset_index(drop=True)
    assert Cohort({"a": numbered, "b": numbered.rename(index=str)}).measured.all(axis=None)


def test_clinical_frame_has_survival():
    clinical = pd.DataFrame({"time": np.arange(1.0, 31), "event": [0, 1] * 15}, FRAME.index)
    assert Cohort(FRAME, clinical).clinical.endpoints["os"].event.sum() == 15


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_survival_is_read_from_the_obs_of_modalities():
    clinical = pd.DataFrame({"time": np.arange(1.0, 31), "event": [0, 1] * 15}, FRAME.index)
    first, second = (
        anndata.AnnData(FRAME[:20], clinical[:20]),
        anndata.AnnData(FRAME[10:].add_prefix("b"), clinical[10:]),
    )
    endpoint = Cohort(mudata.MuData({"a": first, "b": second})).clinical.endpoints["os"]
    assert (len(endpoint.time), endpoint.event.sum()) == (30, 15)


def test_subset_takes_ids_and_masks():
    cohort, mask = Cohort({"a": FRAME, "b": FRAME[20:]}), FRAME["G0"] > 0
    for selection in (mask, mask[::-1], mask.to_numpy(), mask.tolist(), set(FRAME.index[mask])):
        pd.testing.assert_frame_equal(cohort.subset(selection)["b"].to_frame(), FRAME[mask].loc["S20":])
    with pytest.raises(InputError, match="nobody"):
        cohort.subset(["S01", "nobody"])
    assert list(Cohort(FRAME.to_numpy()).subset(["3", "1"]).samples) == [1, 3]


@given(st.integers(0, 1_000))
def test_drawn_ids_depend_on_neither_order_nor_type(seed):
    positional = pd.RangeIndex(200)
    shuffled = positional[np.random.default_rng(seed).permutation(200)]
    drawn_ids = [
        ids[draw_indices(ids, 20, np.random.default_rng(seed))].astype(int).tolist()
        for ids in (positional, shuffled, shuffled.astype(str))
    ]
    assert drawn_ids[0] == drawn_ids[1] == drawn_ids[2]


def test_subset_keeps_the_survival_of_patients_with_several_samples(tmp_path):
    clinical = pd.DataFrame({"patient": np.arange(30) // 2, "time": np.arange(1.0, 31), "event": 1}, FRAME.index)
    cohort = Cohort(FRAME, clinical.astype({"patient": str}).rename_axis("sample"))
    omitype.io.write_store(cohort, tmp_path / "cohort.zarr")
    for source in (cohort, omitype.read(tmp_path / "cohort.zarr")):
        assert source.clinical.endpoints["os"].time.tolist() == list(range(1, 31, 2))
        assert source.subset(FRAME.index[1::2]).clinical.endpoints["os"].time.tolist() == list(range(2, 31, 2))


def test_store_keeps_the_diagnostics_of_the_clinical_table(tmp_path):
    clinical = pd.DataFrame({"time": [5.0, np.nan] * 15, "event": [1, 0] * 15}, FRAME.index)
    omitype.io.write_store(Cohort(FRAME, clinical), tmp_path / "cohort.zarr")
    assert [entry.code for entry in omitype.read(tmp_path / "cohort.zarr").clinical.diagnostics] == [
        "survival_not_used"
    ]
