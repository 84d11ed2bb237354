"""Arrays, workbooks, Parquet, R files, AnnData and MuData."""

import datetime
import subprocess
import sys

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import rdata
from scipy import sparse

from omitype import Cohort, InputError, io
from omitype.data.anndata_adapter import write_obs
from omitype.io import limits
from omitype.runtime import memory_budget

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
VALUES = np.arange(77, dtype=np.float32).reshape(11, 7)


def test_arrays_get_positional_ids(frame, write_file, tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    np.save(tmp_path / "b.npy", VALUES.T)
    cohort = io.read(tmp_path, samples_in={"b": "columns"})
    np.testing.assert_array_equal(cohort["b"].to_frame(), VALUES)
    assert isinstance(cohort.samples, pd.RangeIndex)
    with pytest.raises(InputError, match="equal row counts"):
        io.read(tmp_path)
    with pytest.raises(InputError, match=r"a\.npy has no sample ids"):
        io.read(tmp_path / "a.npy", write_file("named.csv", frame.to_csv()))


@pytest.mark.parametrize("values", [np.array([[{}]], object), np.zeros(3), np.array([["a"]])])
def test_non_numeric_arrays_are_rejected_without_unpickling(values, tmp_path):
    np.save(tmp_path / "x.npy", values)
    with pytest.raises(InputError, match=r"x\.npy: .* of numbers"):
        io.read(tmp_path / "x.npy")


def test_workbook_sheets_become_omics(frame, tmp_path, assert_omic_equal):
    dated_frame = frame.rename(columns={"b0": datetime.datetime(2024, 3, 1)}).set_axis(range(100, 112))
    with pd.ExcelWriter(tmp_path / "study.xlsx") as workbook:
        pd.DataFrame({"About": ["Made in 2020"]}).to_excel(workbook, sheet_name="Notes", index=False)
        dated_frame.T.rename_axis("gene").to_excel(workbook, sheet_name="mrna", startrow=2, startcol=1)
        dated_frame.iloc[:, 1:].rename_axis("id").to_excel(workbook, sheet_name="protein")
        dated_frame[[]].assign(time=5, event=True).to_excel(workbook, sheet_name="Clinical")
    cohort = io.read(tmp_path / "study.xlsx")
    assert list(cohort) == ["mrna", "protein"]
    assert_omic_equal(
        cohort["mrna"],
        dated_frame.set_axis(dated_frame.index.map(str)).set_axis(["2024-03-01", *frame.columns[1:]], axis=1),
    )
    assert any("look like dates" in note for note in cohort["mrna"].notes)
    assert cohort.clinical.endpoints["os"].event.sum() == 12
    assert io.read_clinical(tmp_path / "study.xlsx").table.shape == (12, 2)


def test_workbook_range_limit(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as workbook:
        frame.to_excel(workbook)
        workbook.sheets["Sheet1"]["ZZ1000000"] = 1
    with pytest.raises(InputError, match="the limit for a file that is loaded whole"):
        io.read(tmp_path / "x.xlsx")


PARQUET_LAYOUTS = {
    "index last": lambda table: table,
    "ids in a column": lambda table: table.reset_index(),
    "a leftover index": lambda table: table.reset_index().set_axis([9, 7, *range(20, 30)]),
    "samples in columns": lambda table: table.T.rename_axis("gene").assign(Entrez_Gene_Id=7),
    "numbers as text": lambda table: table.astype({"b3": "string", "b1": "Float64"}),
}


@pytest.mark.parametrize("variant", PARQUET_LAYOUTS)
def test_parquet_layouts(variant, frame, tmp_path, read_omic, assert_omic_equal, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 100)
    PARQUET_LAYOUTS[variant](frame).to_parquet(tmp_path / "x.parquet", row_group_size=4)
    assert_omic_equal(read_omic(tmp_path / "x.parquet"), frame)


def convert_r_matrix(table, converter):
    matrix = converter.convert_to_r_object(table.to_numpy().ravel("F"))
    names = [np.array(list(axis)) for axis in table.axes]
    matrix.attributes = converter.convert_to_r_attributes({"dim": np.array(table.shape, np.int32), "dimnames": names})
    matrix.info.attributes = True
    return matrix


class RMatrix(pd.DataFrame):
    """To be saved as an R matrix and not as a data frame."""


@pytest.mark.parametrize("suffix", ["rds", "rda"])
def test_r_list_elements_become_omics(suffix, frame, tmp_path, assert_omic_equal):
    protein = frame.iloc[:8].add_prefix("p").rename_axis(None)
    clinical = pd.DataFrame({"sample": list(frame.index), "time": 5.0, "event": 1.0})
    content = {"mrna": RMatrix(frame.T), "protein": protein, "survival": clinical, "k": np.array([3.0])}
    constructors = {RMatrix: convert_r_matrix, **rdata.conversion.to_r.DEFAULT_CLASS_MAP}
    getattr(rdata, f"write_{suffix}")(tmp_path / f"x.{suffix}", content, constructor_dict=constructors)
    cohort = io.read(tmp_path / f"x.{suffix}")
    assert list(cohort) == ["mrna", "protein"]
    assert_omic_equal(cohort["mrna"], frame)
    assert_omic_equal(cohort["protein"], protein)
    assert cohort.clinical.endpoints["os"].event.sum() == 12


def test_r_nesting_limit(tmp_path):
    nested = VALUES.astype(float)
    for _ in range(limits.MAX_NESTING_DEPTH + 1):
        nested = {"a": nested}
    rdata.write_rds(tmp_path / "x.rds", nested)
    with pytest.raises(InputError, match="nested deeper than the limit"):
        io.read(tmp_path / "x.rds")


def make_anndata(frame, array_type=np.asarray):
    var = pd.DataFrame({"gene_symbols": frame.columns.str.upper()}, frame.columns)
    obs = pd.DataFrame({"stage": pd.Categorical(["I", "II"] * (len(frame) // 2))}, frame.index.rename(None))
    return anndata.AnnData(array_type(frame.to_numpy()), obs, var, layers={"twice": array_type(2 * frame.to_numpy())})


@pytest.mark.parametrize("array_type", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_anndata_is_read_lazily(array_type, suffix, frame, tmp_path, read_omic, assert_omic_equal, monkeypatch):
    path = tmp_path / f"x.{suffix}"
    getattr(make_anndata(frame, array_type), f"write_{suffix}")(path)
    omic = read_omic(path, measurement="twice", samples_in="columns")
    assert omic.matrix.path is not None
    assert omic.matrix.is_sparse == (array_type is not np.asarray)
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 200)
    assert_omic_equal(omic, 2 * frame)
    np.testing.assert_array_equal(omic.matrix.by_columns().compute(), 2 * frame)
    assert list(omic.symbols) == list(frame.columns.str.upper())


def test_mudata_modalities_are_aligned_by_name(frame, tmp_path, assert_omic_equal):
    data = mudata.MuData({"rna": make_anndata(frame), "adt": make_anndata(frame[:3:-1], sparse.csr_matrix)})
    data.write(tmp_path / "x.h5mu")
    for cohort in (io.read(tmp_path / "x.h5mu"), Cohort(data)):
        assert_omic_equal(cohort["rna"], frame)
        assert_omic_equal(cohort["adt"], frame[:3:-1])
    assert io.read(tmp_path / "x.h5mu").clinical.table["stage"].notna().all()


def test_write_obs_aligns_by_id(frame):
    data = make_anndata(frame)
    assert Cohort(data).clinical.table["stage"].tolist() == ["I", "II"] * 6
    write_obs(data, pd.Series([10, 2], ["a-2", "a-0"]))
    assert data.obs["subtype"].dropna().to_dict() == {"a-0": "2", "a-2": "10"}
    assert list(data.obs["subtype"].cat.categories) == ["2", "10"]
    with pytest.raises(InputError, match="None of the labelled samples"):
        write_obs(data, pd.Series([1], ["z"]))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "h5ad", "rds", "npy"])
def test_truncated_container_is_rejected(suffix, frame, tmp_path):
    path = tmp_path / f"x.{suffix}"
    writers = {
        "xlsx": frame.to_excel,
        "parquet": frame.to_parquet,
        "h5ad": make_anndata(frame).write_h5ad,
        "rds": lambda path: rdata.write_rds(path, frame.rename_axis(None), compression=None),
        "npy": lambda path: np.save(path, VALUES),
    }
    writers[suffix](path)
    assert io.preview(path).shape[0] == 8
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"x\.{suffix}"):
        io.read(path)


def test_measurement_applies_to_prefixed_modality(frame, tmp_path, assert_omic_equal):
    mudata.MuData({"rna": make_anndata(frame), "adt": make_anndata(frame.add_prefix("p"))}).write(tmp_path / "x.h5mu")
    cohort = io.read(f"study={tmp_path / 'x.h5mu'}", measurement={"study_rna": "twice"})
    assert_omic_equal(cohort["study_rna"], 2 * frame)
    assert_omic_equal(cohort["study_adt"], frame.add_prefix("p"))


def test_reading_anndata_imports_no_anndata_and_keeps_csv_limit(frame, tmp_path):
    make_anndata(frame, sparse.csr_matrix).write_h5ad(tmp_path / "x.h5ad")
    script = (
        "import csv, sys, omitype; limit = csv.field_size_limit(); "
        "stage = omitype.read(sys.argv[1]).clinical.table.stage;"
        "print(stage.iloc[1], 'anndata' in sys.modules, csv.field_size_limit() == limit)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "x.h5ad"], text=True) == "II False True\n"
