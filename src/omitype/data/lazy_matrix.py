"""A lazy view of a stored matrix, served in blocks of whole rows or whole columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from omitype.data.blocks import BlockSelection, CompressedSlice, convert_to_csr, convert_to_dense, is_sparse_array
from omitype.runtime import blockwise, memory_budget
from omitype.storage.sources import ArraySource, TiledArray
from omitype.storage.sparse_scratch import convert_sparse_layout, spill_sparse

# A row of stored chunks may hold this many blocks before the matrix is rechunked on disk.
MAX_BLOCKS_PER_CHUNK = 4
MIN_TILE_BYTES = 500_000


@dataclass(frozen=True, eq=False)
class LazyMatrix:
    """Selected rows and columns of a source or of its transpose. Blocks are floats, with NaN for missing values.

    Parameters
    ----------
    source : ArraySource
        An array on disk, or a NumPy, Dask, CSR or CSC array.
    transposed : bool
        Whether the rows of the matrix are the columns of `source`.
    selected_indices : tuple of (ndarray or None)
        The ascending indices of the selected rows and columns. None selects all.
    """

    source: ArraySource
    transposed: bool = False
    selected_indices: tuple[np.ndarray | None, np.ndarray | None] = (None, None)
    # Copies of the source that were rechunked for reading along an axis. All views of the source share them.
    _rechunked: dict[int, ArraySource] = field(default_factory=dict, repr=False)

    @classmethod
    def from_array(cls, array: Any) -> Self:
        """Wrap any array in memory. A sparse array in a format other than CSR or CSC is converted."""
        if is_sparse_array(array) and getattr(array, "format", None) not in ("csr", "csc"):
            array = convert_to_csr(array)
        return cls(array)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of selected rows and columns."""
        sizes = zip(self._orient(self.source.shape), self.selected_indices, strict=True)
        row_count, column_count = (size if indices is None else len(indices) for size, indices in sizes)
        return row_count, column_count

    @property
    def dtype(self) -> np.dtype:
        """The floating-point type of the blocks."""
        return np.result_type(self.source.dtype, np.float32)

    @property
    def path(self) -> Any:
        """The location of the values, or None if they are in memory."""
        return getattr(self.source, "directory", None) or getattr(self.source, "path", None)

    @property
    def is_sparse(self) -> bool:
        """Whether the source stores only its non-zero values."""
        array = self.source._meta if isinstance(self.source, da.Array) else self.source
        return is_sparse_array(array) or getattr(array, "is_sparse", False)

    @property
    def nbytes(self) -> int:
        """An estimate of the size of the selection in memory, if sparse values stay sparse."""
        stored_count = getattr(self.source, "nnz", None) if self.is_sparse else None
        if stored_count is None:
            return math.prod(self.shape) * self.dtype.itemsize
        density = stored_count / max(math.prod(self.source.shape), 1)
        return math.ceil(density * math.prod(self.shape) * (self.dtype.itemsize + 4)) + 4 * self.shape[0]

    @property
    def chunk_shape(self) -> tuple[int, int]:
        """The shape of the smallest slice that can be read alone."""
        return self._orient(_get_chunk_shape(self._rechunked.get(self.transposed, self.source)))

    @property
    def T(self) -> Self:
        """The transpose."""
        return replace(self, transposed=not self.transposed, selected_indices=self.selected_indices[::-1])

    def select(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Self:
        """Select rows and columns, each by a mask or by ascending indices. Nothing is read."""
        sizes = self._orient(self.source.shape)
        rows, columns = map(_compose_selections, self.selected_indices, (rows, columns), sizes, strict=True)
        return replace(self, selected_indices=(rows, columns))

    def by_columns(self) -> da.Array:
        """Return the matrix in dense blocks that each hold every row."""
        return self.T.by_rows().T

    def by_rows(self, *, keep_sparse: bool = False) -> da.Array:
        """Return the matrix in blocks that each hold every column: CSR if `keep_sparse` and the source is sparse."""
        keep_sparse = keep_sparse and self.is_sparse
        return self._build_blocks(self._get_source_for_rows(self._get_block_rows(keep_sparse)), keep_sparse)

    def to_dask_array(self) -> da.Array:
        """Return the matrix in dense blocks along whichever axis needs no rechunking on disk."""
        row_fraction, column_fraction = np.divide(self.chunk_shape, self._orient(self.source.shape))
        matrix = self.T if row_fraction > column_fraction else self
        blocks = matrix._build_blocks(matrix._rechunked.get(matrix.transposed, self.source), keep_sparse=False)
        return blocks if matrix is self else blocks.T

    def load(self, stage: str, *, in_memory: bool) -> LazyMatrix:
        """Read the selection once, into memory or into scratch space."""
        blocks = self.by_rows(keep_sparse=True)
        if not in_memory:
            return LazyMatrix(spill_sparse(blocks, stage) if self.is_sparse else TiledArray.spill(blocks, stage))
        parts = blockwise.compute(blocks.to_delayed().ravel().tolist(), stage)
        if not self.is_sparse:
            return LazyMatrix(np.concatenate(parts))
        from scipy.sparse import vstack

        return LazyMatrix(vstack(parts, format="csr"))

    def _build_blocks(self, source: Any, keep_sparse: bool) -> da.Array:
        """Build a graph with one task for each block of rows."""
        if 0 in self.shape:
            return da.empty(self.shape, dtype=self.dtype)
        source = source.asformat("csc" if self.transposed else "csr") if is_sparse_array(source) else source
        step, chunk_rows = self._get_block_rows(keep_sparse), self.chunk_shape[0]
        step = max(chunk_rows, step - step % chunk_rows)
        name, dependencies = f"read-{uuid4().hex}", []
        columns_key, source_key = f"columns-{name}", f"source-{name}"
        graph: dict[Any, Any] = {columns_key: DataNode(columns_key, self.selected_indices[1])}
        if isinstance(source, da.Array):
            source = source.rechunk(self._orient((step, -1)), method="tasks")
            dependencies.append(source)
        elif not (isinstance(source, np.ndarray) or is_sparse_array(source)):
            graph[source_key] = DataNode(source_key, source)

        row_count = self._orient(source.shape)[0]
        edges = [*range(0, row_count, step), row_count]
        if keep_sparse and hasattr(source, "split_major"):  # rows may differ a hundredfold in stored values
            edges = source.split_major(memory_budget.get_block_bytes())
        row_counts: list[int] = []
        for start, stop, rows in self._iter_row_ranges(edges, align=isinstance(source, da.Array)):
            key, ranges = (name, len(row_counts), 0), self._orient((slice(start, stop), slice(None)))
            selection = BlockSelection(self.transposed, rows, self.dtype, keep_sparse)
            row_counts.append(stop - start if rows is None else len(rows))
            if source_key in graph:
                graph[key] = Task(key, selection.read_block, TaskRef(source_key), ranges, TaskRef(columns_key))
                continue
            piece: Any
            if isinstance(source, da.Array):
                piece = TaskRef((source.name, *self._orient((start // step, 0))))
            elif isinstance(source, np.ndarray):
                piece = DataNode(None, source[ranges])
            else:
                piece = Task(None, CompressedSlice.from_array(source, start, stop).to_array)
            graph[key] = Task(key, selection.extract_block, piece, TaskRef(columns_key))
        layers = HighLevelGraph.from_collections(name, graph, dependencies=dependencies)
        meta = np.empty((0, 0), self.dtype)
        chunks = tuple(row_counts), (self.shape[1],)
        return da.Array(layers, name, chunks, meta=convert_to_csr(meta) if keep_sparse else meta)

    def _get_block_rows(self, keep_sparse: bool) -> int:
        """Return how many rows of the source fill one block."""
        full_matrix = replace(self, selected_indices=(None, None))
        total_bytes = full_matrix.nbytes if keep_sparse else math.prod(full_matrix.shape) * self.dtype.itemsize
        return max(1, memory_budget.get_block_bytes() * full_matrix.shape[0] // max(total_bytes, 1))

    def _iter_row_ranges(self, edges: list[int], *, align: bool) -> Iterator[tuple[int, int, np.ndarray | None]]:
        """Yield each block's range of source rows, and the selected rows within it if some are left out."""
        selected = self.selected_indices[0]
        if selected is None:
            yield from ((start, stop, None) for start, stop in pairwise(edges))
            return
        for (start, stop), rows in zip(
            pairwise(edges), np.split(selected, selected.searchsorted(edges[1:-1])), strict=True
        ):
            if len(rows):
                start, stop = (start, stop) if align else (int(rows[0]), int(rows[-1]) + 1)
                yield start, stop, None if len(rows) == stop - start else rows - start

    def _get_source_for_rows(self, step: int) -> Any:
        """Return the source, rechunked first if `step` rows cannot be read without reading many more."""
        source: Any = self._rechunked.get(self.transposed, self.source)
        row_count, chunk_rows = self._orient(source.shape)[0], self.chunk_shape[0]
        stage = "Rechunking the matrix"
        if is_sparse_array(source):
            source = source.asformat("csc" if self.transposed else "csr")
        elif min(chunk_rows, row_count) <= MAX_BLOCKS_PER_CHUNK * step:
            return source
        elif getattr(source, "is_sparse", False):
            source = convert_sparse_layout(source, stage)
        elif self.is_sparse:  # a Dask array, whose chunks are cut in memory
            source = source.rechunk(self._orient((step, -1)), method="tasks")
        else:
            source = TiledArray.spill(_split_blocks(_wrap_chunks(source), int(self.transposed), step), stage)
            self._rechunked[not self.transposed] = source  # tiles can be read along either axis
        self._rechunked[self.transposed] = source
        return source

    def _orient(self, pair: Any) -> Any:
        """Convert a pair between the axes of the matrix and those of the source."""
        return pair[::-1] if self.transposed else pair


def _compose_selections(selected: np.ndarray | None, subset: np.ndarray | None, size: int) -> np.ndarray | None:
    if subset is None:
        return selected
    indices = np.flatnonzero(subset) if (subset := np.asarray(subset)).dtype == bool else subset.astype(np.intp)
    if (np.diff(indices) <= 0).any():
        raise ValueError("indices must be strictly ascending")
    indices = indices if selected is None else selected[indices]
    return None if len(indices) == size else indices


def _get_chunk_shape(source: Any) -> tuple[int, int]:
    return getattr(source, "chunksize", None) or getattr(source, "chunks", None) or (1, 1)


def _wrap_chunks(source: Any) -> da.Array:
    """Return the source as a dense Dask array whose blocks hold whole stored chunks."""
    meta = np.empty((0, 0), source.dtype)
    if isinstance(source, da.Array):
        return source
    chunk_bytes = math.prod(source.chunks) * source.dtype.itemsize
    memory_budget.require_memory(3 * chunk_bytes, "Decoding one chunk of the stored matrix")
    limit = memory_budget.get_block_bytes()
    sizes = da.core.normalize_chunks(
        "auto", source.shape, limit=limit, dtype=source.dtype, previous_chunks=source.chunks
    )
    chunks = tuple(max(size[0] - size[0] % stored, stored) for size, stored in zip(sizes, source.chunks, strict=True))
    return da.from_array(source, chunks, name=False, getitem=_read_dense_slice, meta=meta)


def _read_dense_slice(source: ArraySource, key: tuple[slice, slice]) -> np.ndarray:
    return convert_to_dense(source[key])


def _split_blocks(array: da.Array, axis: int, step: int) -> da.Array:
    """Split the blocks at multiples of `step`, since whole tiles are read much faster than slices of them."""
    step *= math.ceil(MIN_TILE_BYTES / (step * array.chunksize[1 - axis] * array.itemsize))
    edges = np.union1d(np.cumsum(array.chunks[axis]), np.arange(0, array.shape[axis], step))
    return array.rechunk({axis: tuple(np.diff(edges).tolist())}, method="tasks")
