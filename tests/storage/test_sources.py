"""Every array source returns the slices of the matrix that was written, or reports damage."""

import os
import pickle

import anndata
import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from omitype import InputError
from omitype.runtime import memory_budget
from omitype.storage import sources, sparse_scratch
from omitype.storage.anndata_elements import open_element
from omitype.storage.hdf5_array import Hdf5Array
from omitype.storage.sources import DamagedDataError, NpyFile, TiledArray
from omitype.storage.sparse_scratch import TripletSorter, convert_sparse_layout, spill_sparse
from omitype.storage.zarr_array import open_matrix

SHAPE = (41, 23)
DENSE = np.random.default_rng(0).normal(8, 1, SHAPE).astype(np.float32)
COUNTS = np.random.default_rng(0).poisson(0.3, SHAPE).astype(np.float32) * (np.arange(SHAPE[0]) > 7)[:, None]
SLICES = [np.s_[:, :], np.s_[3:30, :], np.s_[:, 5:6], np.s_[11:13, 8:22], np.s_[40:99, 20:], np.s_[5:5, :]]
ZARR_LAYOUTS = {
    "raw": {"compressors": None},
    "big-endian": {"compressors": None, "serializer": zarr.codecs.BytesCodec(endian="big")},
    "zstd": {},
    "gzip": {"compressors": zarr.codecs.GzipCodec()},
    "sharded": {"shards": (20, 16)},
    "format 2": {"zarr_format": 2, "compressors": None},
    "format 2, column-major": {"zarr_format": 2, "order": "F"},
}


def assert_slices_equal(source, expected):
    source = pickle.loads(pickle.dumps(source))
    assert source.shape == expected.shape
    for key in SLICES:
        values = source[key]
        np.testing.assert_array_equal(values.toarray() if sparse.issparse(values) else values, expected[key])


def write_zarr(path, layout, values=DENSE):
    zarr.create_array(path, data=values, chunks=(10, 8), **ZARR_LAYOUTS[layout])
    return sorted(file for file in path.rglob("*") if file.is_file() and file.name[0].isdigit())


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 300)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("max_skipped_bytes", [0, 1_000])
def test_npy_slices(tmp_path, monkeypatch, order, max_skipped_bytes):
    monkeypatch.setattr(sources, "MAX_SKIPPED_BYTES", max_skipped_bytes)
    monkeypatch.setattr(sources, "READ_BUFFER_BYTES", 700)
    np.save(tmp_path / "x.npy", np.asarray(DENSE, order=order))
    source = NpyFile(tmp_path / "x.npy")
    assert_slices_equal(source, DENSE)
    os.truncate(tmp_path / "x.npy", 500)
    with pytest.raises(DamagedDataError, match=r"x\.npy"):
        source[:, :]


def test_tiled_array_slices():
    assert_slices_equal(TiledArray.spill(da.from_array(DENSE.T, (5, 7)).T, "Writing"), DENSE)


@pytest.mark.parametrize("layout", ZARR_LAYOUTS)
def test_zarr_slices(tmp_path, layout):
    write_zarr(tmp_path, layout)
    source = open_matrix(tmp_path)
    assert_slices_equal(source, DENSE)
    assert source.notes == ()


@pytest.mark.parametrize("layout", ZARR_LAYOUTS)
@pytest.mark.parametrize("size", [0, 100])
def test_truncated_zarr_chunk_is_an_error(tmp_path, layout, size):
    os.truncate(write_zarr(tmp_path, layout)[0], size)
    with pytest.raises(DamagedDataError):
        open_matrix(tmp_path)[:, :]


@pytest.mark.parametrize("layout", ["raw", "zstd"])
@pytest.mark.parametrize("other_chunks", [(5, 8), (20, 8)])
def test_zarr_chunk_of_another_shape_is_an_error(tmp_path, layout, other_chunks):
    zarr.create_array(tmp_path / "other", data=DENSE, chunks=other_chunks, **ZARR_LAYOUTS[layout])
    (tmp_path / "other/c/0/0").replace(write_zarr(tmp_path / "x", layout)[0])
    with pytest.raises(DamagedDataError):
        open_matrix(tmp_path / "x")[:, :]


@pytest.mark.parametrize("layout", ZARR_LAYOUTS)
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_absent_zarr_chunk_is_missing_and_counted(tmp_path, layout, dtype):
    files = write_zarr(tmp_path, layout, DENSE.astype(dtype))
    files[0].unlink()
    source = open_matrix(tmp_path)
    expected = DENSE.astype(dtype).astype(np.float32)
    expected[np.s_[:20, :16] if layout == "sharded" else np.s_[:10, :8]] = np.nan
    assert_slices_equal(source, expected)
    assert source.notes[0].startswith(f"1 of {len(files)} ")


def test_zarr_chunk_removed_after_opening_is_an_error(tmp_path):
    file, source = write_zarr(tmp_path, "zstd")[0], open_matrix(tmp_path)
    file.unlink()
    with pytest.raises(DamagedDataError):
        source[:, :]


def test_omitted_chunks_of_a_mostly_zero_matrix_are_zeros(tmp_path):
    counts = COUNTS * (np.arange(SHAPE[0]) >= 10)[:, None]
    write_zarr(tmp_path, "zstd", counts)
    assert_slices_equal(source := open_matrix(tmp_path), counts)
    assert len(source.notes) == 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chunks": (7, 5)},
        {"chunks": (7, 5), "compression": "gzip", "shuffle": True},
        {"chunks": (7, 5), "compression": "lzf"},
        {"dtype": ">f8"},
    ],
)
@pytest.mark.parametrize("userblock_size", [0, 512])  # MuData files have a user block
def test_hdf5_slices(tmp_path, options, userblock_size):
    with h5py.File(tmp_path / "x.h5", "w", userblock_size=userblock_size) as file:
        file.create_dataset("matrix", data=DENSE, **options)
        file.create_dataset("vector", data=DENSE.ravel(), **options | {"chunks": (3,)})
    assert_slices_equal(Hdf5Array.open(tmp_path / "x.h5", "matrix"), DENSE)
    np.testing.assert_array_equal(Hdf5Array.open(tmp_path / "x.h5", "vector")[4:900], DENSE.ravel()[4:900])


@pytest.mark.parametrize("container", ["h5ad", "gzip", "zarr"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_anndata_slices(tmp_path, container, convert):
    path, data = tmp_path / "x", anndata.AnnData(convert(COUNTS))
    if container == "zarr":
        data.write_zarr(path)
    else:
        data.write_h5ad(path, compression="gzip" if container == "gzip" else None)
    source = open_element(path, "X")
    assert_slices_equal(source, COUNTS)
    assert getattr(source, "format", None) == getattr(data.X, "format", None)


@pytest.mark.parametrize(("member", "value"), [("indices", 23), ("indices", -1), ("indptr", 10**6), ("indptr", -1)])
def test_invalid_sparse_index_is_an_error(tmp_path, member, value):
    anndata.AnnData(sparse.csr_array(COUNTS)).write_h5ad(tmp_path / "x.h5ad")
    with h5py.File(tmp_path / "x.h5ad", "r+") as file:
        file["X"][member][20] = value
    with pytest.raises(DamagedDataError):
        open_element(tmp_path / "x.h5ad", "X")[:, :]


@pytest.mark.parametrize("member", ["data", "indices", "indptr"])
def test_absent_chunk_of_a_sparse_matrix_is_an_error(tmp_path, member):
    anndata.AnnData(sparse.csr_array(COUNTS)).write_zarr(tmp_path / "x")
    next(file for file in (tmp_path / "x/X" / member).rglob("0")).unlink()
    with pytest.raises(InputError, match="damaged"):
        open_element(tmp_path / "x", "X")


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_array])
def test_sparse_scratch_converts_the_layout(convert, small_blocks):
    source = spill_sparse(convert(COUNTS))
    converted = convert_sparse_layout(source, "Converting")
    assert {source.format, converted.format} == {"csr", "csc"}
    assert min(len(source.band_lengths), len(converted.band_lengths)) > 3
    assert source.nnz == converted.nnz == np.count_nonzero(COUNTS)
    assert_slices_equal(source, COUNTS)
    assert_slices_equal(converted, COUNTS)
    assert_slices_equal(converted.T, COUNTS.T)


@given(st.lists(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 22), st.integers(1, 9))), max_size=4))
def test_triplets_in_any_order_are_summed(triplet_blocks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory_budget, "get_block_bytes", lambda: 50)
        patch.setattr(sparse_scratch, "MAX_BUCKET_COUNT", 7)
        sorter, expected, runs = TripletSorter.create(SHAPE), np.zeros(SHAPE), []
        for triplets in triplet_blocks:
            rows, columns, values = np.array(triplets, int).reshape(-1, 3).T
            np.add.at(expected, (rows, columns), values)
            runs.append(sorter.write_run(rows, columns, values))
        assert_slices_equal(sorter.merge(runs, "Merging"), expected)
