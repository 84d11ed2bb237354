"""Draw the samples that a transform is fitted on, and count every sample's values in the same pass."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from omitype.data import LazyMatrix, Omic
from omitype.preprocessing.sample_quality import count_values
from omitype.preprocessing.scale_detection import MIN_SENTINEL_GAP
from omitype.runtime import blockwise, memory_budget
from omitype.storage.sources import TiledArray

# An omic of up to this many samples is fitted on all of them.
MAX_FULL_FIT_SAMPLES = 5_000
FIT_SAMPLE_SIZE = 3_000
# An omic is processed as a sparse matrix, however it is stored, if it has this many values and at most this density.
MIN_SPARSE_SIZE = 2_000_000
MAX_SPARSE_DENSITY = 0.25
SPARSE_VALUE_BYTES = 8


@dataclass(frozen=True, eq=False)
class FitSample:
    """The samples that a transform is fitted on: all of a small omic, or `FIT_SAMPLE_SIZE` drawn at random."""

    matrix: LazyMatrix
    indices: np.ndarray  # the rows of the omic, in increasing order
    value_counts: np.ndarray  # the result of `count_values` for all rows of the omic
    is_sparse: bool = False  # if set, `matrix` wraps a CSR array


def draw_fit_sample(name: str, omic: Omic, seed: int, omic_count: int = 1) -> FitSample:
    """Return the fit sample of an omic. It stays in memory if it fits the omic's share of the budget."""
    max_bytes = memory_budget.get_block_memory_budget() // max(3, 2 * omic_count)
    (sample_count, feature_count), stage = omic.shape, f"Surveying {name}"
    matrix, indices = omic.matrix, np.arange(sample_count)
    if sample_count > MAX_FULL_FIT_SAMPLES:
        # Drawn from the sorted ids, so that the result is independent of the row order.
        ranks = np.random.default_rng(seed).choice(sample_count, FIT_SAMPLE_SIZE, replace=False)
        indices = np.sort(omic.samples.argsort()[ranks])
    fits_memory = len(indices) * feature_count * matrix.dtype.itemsize <= max_bytes
    if matrix.is_sparse:
        counts = blockwise.map_and_concatenate(count_values, matrix.by_rows(keep_sparse=True), stage)
        matrix = matrix.select(indices)
    elif len(indices) == sample_count and not fits_memory:
        counts = blockwise.map_and_reduce(count_values, operator.add, matrix.by_columns(), stage, axis=1)
    else:
        matrix, counts = _load_rows(matrix, indices, fits_memory, stage)

    nonzero_count = np.median(counts[:, 1])
    is_sparse = math.prod(omic.shape) >= MIN_SPARSE_SIZE and nonzero_count <= MAX_SPARSE_DENSITY * feature_count
    is_sparse &= (counts[:, 0] == feature_count).all() and SPARSE_VALUE_BYTES * counts[indices, 1].sum() <= max_bytes
    if is_sparse and (sparse := _load_sparse(matrix, stage)) is not None:
        return FitSample(LazyMatrix(sparse), indices, counts, is_sparse=True)
    if matrix.is_sparse:
        matrix = _load_rows(matrix, np.arange(len(indices)), fits_memory, stage)[0]
    return FitSample(matrix, indices, counts)


def _load_sparse(matrix: LazyMatrix, stage: str) -> Any:
    """Return the matrix as a CSR array, or None if it is filled with another value than 0, or if 0 is a sentinel."""
    from scipy.sparse import vstack

    blocks = blockwise.map_to_list(_convert_to_sparse, matrix.by_rows(keep_sparse=True), stage)
    if any(block is None for block in blocks):
        return None
    sparse = vstack(blocks, format="csr")
    return sparse if np.abs(sparse.data).min(initial=np.inf) < MIN_SENTINEL_GAP else None


def _convert_to_sparse(block: Any) -> Any:
    from scipy.sparse import csr_array

    is_full = isinstance(block, np.ndarray) and np.count_nonzero(block) > 0.9 * block.size
    return None if is_full else csr_array(block, dtype=np.float32)


def _load_rows(matrix: LazyMatrix, indices: np.ndarray, fits_memory: bool, stage: str) -> tuple[LazyMatrix, np.ndarray]:
    """Return the rows at `indices`, in memory or on scratch, and `count_values` of the whole matrix."""
    blocks = matrix.by_rows()
    starts = np.cumsum((0, *blocks.chunks[0][:-1]))
    index_groups = np.split(indices, np.searchsorted(indices, starts[1:]))
    block_indices = [group - start for group, start in zip(index_groups, starts, strict=True)]
    selected = blocks.map_blocks(
        lambda block, block_id: block[block_indices[block_id[0]]],
        chunks=(tuple(map(len, block_indices)), blocks.chunks[1]),
        meta=blocks._meta,
    )
    counts = blocks.map_blocks(count_values, chunks=(blocks.chunks[0], 2), meta=np.empty((0, 0), np.int32))
    block_bytes = blockwise.get_block_nbytes(blocks)
    if not fits_memory:
        spilled = LazyMatrix(TiledArray.spill(selected, stage))
        return spilled, blockwise.compute([counts], stage, block_bytes=block_bytes)[0]
    column_count = max(1, memory_budget.get_block_bytes() // (len(indices) * matrix.dtype.itemsize))
    selected = selected.rechunk((-1, column_count), method="tasks")
    selected, counts = blockwise.persist([selected, counts], stage, block_bytes=block_bytes)
    return LazyMatrix(selected), blockwise.compute([counts], stage)[0]
