"""The cohort store: round trips, released formats, and interrupted writes."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import Client, get_task_stream
from scipy import sparse

from omitype import Cohort, InputError, io
from omitype.exceptions import Diagnostic
from omitype.io import store
from omitype.runtime import memory_budget, scratch

RELEASED_STORES = {version: Path(__file__).parent / f"store-v{version}.zarr" for version in (1, 2)}


def get_directory_size(directory):
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file())


@pytest.fixture
def cohort(tmp_path):
    values = np.random.default_rng(0).normal(size=(12, 5)).round(2)
    table = pd.DataFrame(values, pd.Index([f"s{index}" for index in range(12)], name="sample")).add_prefix("gene")
    table.to_csv(tmp_path / "mrna.csv")
    table[:3:-1].T.rename_axis("protein").assign(symbol=list("ABCDE")).to_csv(tmp_path / "protein.csv")
    clinical = table[[]].assign(OS_MONTHS=[None, *range(11)], OS_STATUS=[0, 1] * 6, sex=["f", "m", None] * 4)
    return io.read(tmp_path / "mrna.csv", tmp_path / "protein.csv", clinical=clinical)


@pytest.fixture
def store_copy(tmp_path):
    return shutil.copytree(RELEASED_STORES[1], tmp_path / "x.zarr")


def test_a_store_keeps_diagnostics_and_source_files(cohort, tmp_path):
    source_files = pd.Series(["a.csv", "b.csv"] * 6, cohort["mrna"].samples)
    omic = replace(cohort["mrna"], diagnostics=(Diagnostic("code", "warning", "Text."),), source_files=source_files)
    io.write_store(Cohort({"mrna": omic}), tmp_path / "x.zarr")
    stored = io.read(tmp_path / "x.zarr")["mrna"]
    assert stored.diagnostics == omic.diagnostics
    assert stored.source_files.to_dict() == source_files.to_dict()


def test_a_store_keeps_the_whole_cohort(cohort, tmp_path):
    io.write_store(cohort, tmp_path / "x.zarr")
    stored = io.read(tmp_path / "x.zarr", samples_in="columns")
    for name, omic in cohort.items():
        pd.testing.assert_frame_equal(stored[name].to_frame(), omic.to_frame())
        assert stored[name].notes[1:] == omic.notes
    assert list(stored["protein"].symbols) == list("ABCDE")
    pd.testing.assert_frame_equal(stored.clinical.table, cohort.clinical.table)
    assert io.describe(stored)["clinical"] == io.describe(cohort)["clinical"]
    assert stored.clinical.endpoints["os"].event.equals(cohort.clinical.endpoints["os"].event)
    assert io.read(tmp_path / "x.zarr", time_unit="days").clinical.endpoints["os"].unit == "days"


@pytest.mark.parametrize("shape", [(101, 13), (13, 101), (40, 41)])
@pytest.mark.parametrize("chunks", [(7, 5), (-1, 3), (50, -1)])
def test_tiles_serve_rows_and_columns_and_are_plain_zarr(shape, chunks, tmp_path, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 1_500)
    monkeypatch.setattr(store, "MAX_TILE_SPAN", 8)
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    io.write_store(Cohort({"x": da.from_array(values, chunks)}), tmp_path / "x.zarr")
    matrix = io.read(tmp_path / "x.zarr")["x"].matrix
    array = zarr.open_array(tmp_path / "x.zarr/omics/0/values")
    assert min(array.cdata_shape) > 1
    for actual in (matrix.by_rows().compute(), matrix.by_columns().compute(), array[:]):
        np.testing.assert_array_equal(actual, values)


@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
def test_a_sparse_matrix_stays_sparse_and_anndata_reads_its_bands(sparse_format, tmp_path, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 200_000)
    values = sparse.random_array((1_500, 800), density=0.1, dtype=np.float32, rng=0)
    values = sparse.vstack([sparse.csr_array((500, 800), dtype=np.float32), values], format=sparse_format)
    io.write_store(Cohort({"x": values}), path := tmp_path / "x.zarr")
    omic, bands = io.read(path)["x"], zarr.open_group(path / "omics/0/values")
    assert omic.matrix.is_sparse
    assert get_directory_size(path) < 1.1 * 8 * values.nnz
    np.testing.assert_array_equal(omic.matrix.by_columns().compute(), values.toarray())
    blocks = [anndata.io.read_elem(bands[str(band)]) for band in range(len(bands))]
    assert blocks[0].nnz == 0
    np.testing.assert_array_equal(sparse.vstack(blocks).toarray(), values.toarray())


def test_positional_ids_take_no_space(tmp_path):
    cohort = Cohort({"x": np.ones((50_000, 1), np.float32)})
    io.write_store(cohort, path := tmp_path / "x.zarr")
    assert isinstance(io.read(path).samples, pd.RangeIndex)
    assert get_directory_size(path) < 1.05 * 4 * 50_000
    io.write_store(cohort.subset([3, 4, 9]), path)
    assert io.read(path).samples.tolist() == [3, 4, 9]


def test_format_version_1_is_readable():
    cohort = io.read(RELEASED_STORES[1])
    assert cohort["mrna"].to_frame().fillna(-1).to_dict("list") == {"E1": [1, 2, 3], "E2": [4, -1, 6]}
    assert list(cohort["mrna"].symbols) == ["TP53", "MYC"]
    assert list(cohort["protein"].samples) == ["c", "007"]
    assert cohort.clinical.table["sex"].dropna().to_dict() == {"007": "f", "c": "m"}
    assert cohort.clinical.endpoints["os"].time.to_dict() == {"007": 10, "c": 2.5}


def test_format_version_2_is_readable():
    cohort = io.read(RELEASED_STORES[2])
    assert cohort.samples.equals(pd.RangeIndex(3))
    assert cohort["counts"].matrix.is_sparse
    assert cohort["counts"].to_frame().to_numpy().tolist() == [[0, 2], [0, 0], [5, 1]]
    assert cohort["protein"].to_frame().to_numpy().tolist() == [[1.5], [2.5], [3.5]]


def test_a_newer_format_is_rejected(store_copy):
    metadata = json.loads((store_copy / "zarr.json").read_text())
    metadata["attributes"]["omitype"]["version"] = 3
    (store_copy / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(InputError, match=r"format version 3, from a newer omitype.*Upgrade"):
        io.read(store_copy)


@pytest.mark.parametrize(
    ("version", "lost_file"),
    [
        (1, "zarr.json"),
        (1, "samples/c/0"),
        (1, "omics/1/rows/c/0"),
        (1, "omics/0/values/c/0/0"),
        (1, "clinical/time/0/c/0"),
        (2, "omics/0/values/0/data/c/0"),
        (2, "omics/0/values/0/indptr/c/0"),
    ],
)
def test_a_partial_copy_is_never_read_as_data(version, lost_file, tmp_path):
    (shutil.copytree(RELEASED_STORES[version], tmp_path / "x.zarr") / lost_file).unlink()
    with pytest.raises(InputError, match=r"damaged|missing|unfinished"):
        next(iter(io.read(tmp_path / "x.zarr").values())).to_frame()


def test_an_interrupted_write_leaves_the_earlier_store(store_copy, tmp_path):
    def raise_disk_full(block):
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        io.write_store(Cohort({"x": da.ones((4, 4)).map_blocks(raise_disk_full, meta=np.ones((0, 0)))}), store_copy)
    assert list(tmp_path.iterdir()) == [store_copy]
    assert list(io.read(store_copy)) == ["mrna", "protein"]


def test_only_a_store_is_replaced(store_copy, cohort):
    io.write_store(io.read(store_copy).subset(["c"]), store_copy)
    assert io.read(store_copy)["mrna"].to_frame().to_numpy().tolist() == [[3, 6]]
    for target in (store_copy, store_copy.parent / "other"):
        target.mkdir(exist_ok=True)
        (target / "notes.txt").write_text("text")
        with pytest.raises(InputError, match=r"[Cc]hoose another path"):
            io.write_store(cohort, target)
        assert (target / "notes.txt").read_text() == "text"


def test_ingest_runs_on_the_workers_and_returns_no_matrix(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 500)).astype(np.float32)
    table = pd.DataFrame(values, pd.Index([f"s{index}" for index in range(200)], name="sample")).add_prefix("g")
    table.to_csv(tmp_path / "text.csv.gz", compression={"method": "gzip", "compresslevel": 1})
    table.to_parquet(tmp_path / "columns.parquet")
    (tmp_path / "bad.csv").write_text("sample,a,b\ns1,1,2\ns2,3,low\n")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(**options), scratch.use_scratch_directory(tmp_path / "scratch"):
        with get_task_stream() as stream:
            cohort = io.read(tmp_path / "text.csv.gz")
        assert 0 < sum(task["nbytes"] for task in stream.data) < values.nbytes / 10
        cohort = Cohort({**cohort, **io.read(tmp_path / "columns.parquet")})
        assert all(len(pickle.dumps(omic.matrix)) < 2_000 for omic in cohort.values())
        io.write_store(cohort, tmp_path / "x.zarr")
        with pytest.raises(InputError, match="'low' in row 's2', column 'b'"):
            io.read(tmp_path / "bad.csv")
    for omic in io.read(tmp_path / "x.zarr").values():
        np.testing.assert_array_equal(omic.to_frame(), values)
