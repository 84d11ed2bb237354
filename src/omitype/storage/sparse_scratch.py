"""Write sparse matrices to scratch space: from blocks, from unordered triplets, or from the other layout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from omitype.runtime import blockwise, memory_budget
from omitype.storage import paths, workspace
from omitype.storage.paths import AnyPath
from omitype.storage.sources import read_contiguous_array
from omitype.storage.sparse import BandedMatrix, SparseSource, split_by_size

# A run is indexed by at most this many buckets of consecutive rows, and a band consists of whole buckets.
MAX_BUCKET_COUNT = 8_192


def write_bands(blocks: da.Array, directory: AnyPath, stage: str) -> BandedMatrix:
    """Write each sparse row block of a Dask array as one band."""
    heights = blocks.chunks[0]
    writes = [
        dask.delayed(partial(BandedMatrix.write_band, directory / str(band), dtype=blocks.dtype))(block)
        for band, block in enumerate(blocks.to_delayed().ravel())
    ]
    return BandedMatrix(directory, heights, blockwise.compute(writes, stage), blocks.dtype, blocks.shape)


def spill_sparse(matrix: Any, stage: str = "Writing a sparse matrix") -> BandedMatrix:
    """Write a SciPy CSR or CSC array, or a Dask array of sparse row blocks, to scratch space."""
    directory = workspace.create_block_directory()
    if isinstance(matrix, da.Array):
        return write_bands(matrix, directory, stage)
    rows = matrix.T if matrix.format == "csc" else matrix.tocsr()
    edges = split_by_size(rows.indptr.astype(np.int64) * (rows.dtype.itemsize + 4), memory_budget.get_block_bytes())
    entry_counts = [
        BandedMatrix.write_band(directory / str(band), rows[start:stop], rows.dtype)
        for band, (start, stop) in enumerate(pairwise(edges))
    ]
    bands = BandedMatrix(directory, np.diff(edges).tolist(), entry_counts, rows.dtype, rows.shape)
    return bands.T if matrix.format == "csc" else bands


def convert_sparse_layout(source: SparseSource, stage: str) -> BandedMatrix:
    """Return the same matrix compressed along its other axis, converted out of core."""
    if source.format == "csr":
        return convert_sparse_layout(source.T, stage).T
    sorter = TripletSorter.create(source.shape, source.dtype)
    edges = source.split_major(memory_budget.get_block_bytes() // 2)
    tasks = [partial(_sort_columns, sorter, source, start, stop) for start, stop in pairwise(edges)]
    return sorter.merge(blockwise.run_tasks(tasks, stage), stage)


class SortedRun(NamedTuple):
    """A file of triplets in order of row, and the position of each bucket of rows in it."""

    name: str
    bucket_offsets: np.ndarray


@dataclass(frozen=True)
class TripletSorter:
    """An external sort of (row, column, value) triplets into a CSR matrix. Any task may write runs."""

    directory: AnyPath
    shape: tuple[int, int]
    dtype: np.dtype

    @classmethod
    def create(cls, shape: tuple[int, int], dtype: Any = np.float32) -> Self:
        """Create a sorter in scratch space."""
        return cls(workspace.create_block_directory(), shape, np.result_type(dtype, np.float32))

    def write_run(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> SortedRun:
        """Write one block of triplets, in any order. An index outside the shape raises `ValueError`."""
        for indices, size in zip((rows, columns), self.shape, strict=True):
            if len(indices) and not 0 <= indices.min() <= indices.max() < size:
                raise ValueError(f"an index is outside the shape {self.shape}")
        buckets = (rows // self._bucket_length).astype(np.uint16)
        order = np.argsort(buckets, kind="stable")  # a radix sort for 16-bit keys
        triplets = np.empty(len(order), self._triplet_dtype)
        triplets["row"], triplets["column"], triplets["value"] = rows[order], columns[order], values[order]
        counts = np.bincount(buckets, minlength=math.ceil(self.shape[0] / self._bucket_length))
        run = SortedRun(uuid4().hex, np.concatenate([[0], counts.cumsum()]).astype(np.uint32))
        paths.write_file(self.directory / "runs" / run.name, triplets.view(np.uint8).data)
        return run

    def merge(self, runs: Sequence[SortedRun], stage: str) -> BandedMatrix:
        """Merge the runs, sum duplicates, and delete the runs."""
        bucket_count = math.ceil(self.shape[0] / self._bucket_length)
        offsets = sum((run.bucket_offsets for run in runs), np.zeros(bucket_count + 1, np.int64))
        bucket_edges = split_by_size(offsets * self._triplet_dtype.itemsize, memory_budget.get_block_bytes())
        row_edges = [min(edge * self._bucket_length, self.shape[0]) for edge in bucket_edges]
        tasks = []
        for band, (start, stop) in enumerate(pairwise(bucket_edges)):
            spans = {run.name: range(run.bucket_offsets[start], run.bucket_offsets[stop]) for run in runs}
            tasks.append(partial(self._merge_band, band, range(row_edges[band], row_edges[band + 1]), spans))
        entry_counts = blockwise.run_tasks(tasks, stage)
        paths.remove_tree(self.directory / "runs")
        return BandedMatrix(self.directory, np.diff(row_edges).tolist(), entry_counts, self.dtype, self.shape)

    @property
    def _bucket_length(self) -> int:
        return max(1, math.ceil(self.shape[0] / MAX_BUCKET_COUNT))

    @property
    def _triplet_dtype(self) -> np.dtype:
        return np.dtype([("row", np.int32), ("column", np.int32), ("value", self.dtype)])

    def _merge_band(self, band: int, rows: range, spans: dict[str, range]) -> int:
        from scipy.sparse import coo_array

        names = [name for name, span in spans.items() if span]
        map_reads: Any = map if isinstance(self.directory, Path) else paths.map_requests
        parts = map_reads(lambda name: self._read_run(name, spans[name]), names)
        triplets = np.concatenate([np.empty(0, np.uint8), *parts]).view(self._triplet_dtype)
        coordinates = triplets["row"] - np.int32(rows.start), triplets["column"]
        block = coo_array((triplets["value"], coordinates), shape=(len(rows), self.shape[1]))
        return BandedMatrix.write_band(self.directory / str(band), block, self.dtype)

    def _read_run(self, name: str, span: range) -> np.ndarray:
        path, size = self.directory / "runs" / name, self._triplet_dtype.itemsize
        if isinstance(path, Path):
            return read_contiguous_array(path, span.start * size, (len(span) * size,), np.dtype(np.uint8), slice(None))
        with path.connect() as store:
            return np.frombuffer(store.get_range(path.key, start=span.start * size, end=span.stop * size), np.uint8)


def _sort_columns(sorter: TripletSorter, source: SparseSource, start: int, stop: int) -> SortedRun:
    block = source[:, start:stop].tocoo(copy=False)
    return sorter.write_run(block.row, block.col + start, block.data)
