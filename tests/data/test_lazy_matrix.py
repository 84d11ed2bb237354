import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import zarr
from hypothesis import given
from hypothesis import strategies as st

from omitype.data import LazyMatrix
from omitype.runtime import memory_budget
from omitype.storage.sources import NpyFile

CONTAINERS = {
    "numpy": lambda values, chunks: values,
    "dask": da.from_array,
    "csr": lambda values, chunks: scipy.sparse.csr_matrix(values),
    "csc": lambda values, chunks: scipy.sparse.csc_array(values),
    "coo": lambda values, chunks: scipy.sparse.coo_array(values),
    "sparse dask": lambda values, chunks: da.from_array(values, chunks).map_blocks(scipy.sparse.csr_array),
}


@pytest.mark.parametrize("container", CONTAINERS)
@given(seed=st.integers(0, 10_000), transposed=st.booleans())
def test_selections_match_numpy(container, seed, transposed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(0.5, size=rng.integers(2, 30, 2))
    matrix = LazyMatrix.from_array(CONTAINERS[container](values, tuple(rng.integers(6, 20, 2))))
    matrix, values = (matrix.T, values.T) if transposed else (matrix, values)
    rows, columns = (np.append(rng.random(size - 1) < 0.6, True) for size in values.shape)
    selection, expected = matrix.select(rows, columns), values[rows][:, columns]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory_budget, "get_block_bytes", lambda: 1_500)
        for blocks in (selection.by_rows(), selection.by_columns(), selection.to_dask_array()):
            np.testing.assert_array_equal(blocks.compute(scheduler="sync"), expected)
        loaded = selection.load("Loading", in_memory=True)
    assert loaded.is_sparse == (container not in ("numpy", "dask"))
    np.testing.assert_array_equal(loaded.source.toarray() if loaded.is_sparse else loaded.source, expected)


@pytest.mark.parametrize("chunks", [(6_000, 10), (10, 1_000), None])
def test_blocks_keep_the_budget_however_the_input_is_chunked(tmp_path, chunks):
    values = np.random.default_rng(0).standard_normal((6_000, 1_000), np.float32)
    np.save(tmp_path / "a.npy", values)
    source = (
        zarr.create_array(tmp_path / "a.zarr", data=values, chunks=chunks) if chunks else NpyFile(tmp_path / "a.npy")
    )
    with memory_budget.limit_memory("340MB"):
        for blocks in (LazyMatrix(source).by_rows(), LazyMatrix(source).by_columns()):
            assert blocks.npartitions > 4
            np.testing.assert_array_equal(blocks.compute(), values)


@pytest.mark.parametrize("container", ["numpy", "csr"])
def test_task_carries_only_its_slice(container, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 20_000)
    matrix = LazyMatrix(CONTAINERS[container](np.ones((20_000, 20), np.float32), None))
    graph = dict(matrix.select(np.arange(0, 20_000, 2)).by_rows(keep_sparse=True).dask)
    assert max(len(pickle.dumps(task)) for task in graph.values()) < 25_000


def test_shape_and_graph_of_a_huge_matrix_allocate_nothing_per_row():
    matrix = LazyMatrix(zarr.create_array({}, shape=(10**10, 4), chunks=(10**7, 4), dtype="f4"))
    assert matrix.shape == (10**10, 4)
    assert len(matrix.to_dask_array().dask) < 1_010
