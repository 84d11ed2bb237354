"""Statistics of each feature of a dense or sparse block."""

import numpy as np

from omitype.decomposition.sparse_low_rank import Block, SparseLowRank
from omitype.numeric.column_statistics import (
    TAIL_FRACTION,
    ColumnMoments,
    ColumnQuantiles,
    compute_column_moments,
    compute_column_quantiles,
)

_SIGN_BIT = np.uint32(1 << 31)


def compute_quantiles(block: Block) -> ColumnQuantiles:
    """Return the order statistics of each column. A sparse block must have no low-rank term but its offsets."""
    return compute_column_quantiles(block) if isinstance(block, np.ndarray) else _compute_sparse_quantiles(block)


def compute_moments(block: Block) -> ColumnMoments:
    """Return the moments of each column, as one group."""
    if isinstance(block, np.ndarray):
        return compute_column_moments(block)
    stored_mean = (block.sparse.T @ block.left[:, 0]).astype(np.float64) / len(block)
    mean = stored_mean + block.left.mean(axis=0, dtype=np.float64) @ block.right
    sum_of_squares = block.add_offsets(-mean).sum_squares_by_column()
    sum_of_squares[sum_of_squares < 1e-4 * len(block) * stored_mean**2] = 0  # the rounding error of a constant column
    return ColumnMoments(np.full((1, len(mean)), len(block)), mean[None], sum_of_squares[None])


def compute_group_sums(block: Block, codes: np.ndarray, group_count: int) -> np.ndarray:
    """Return a row of sums for each group, and a last row with the sums of squares. A code of -1 is no group."""
    if (codes < 0).any():
        block, codes = block[np.flatnonzero(codes >= 0)], codes[codes >= 0]
    indicators = (codes == np.arange(group_count)[:, None]).astype(np.float32)
    squares = np.einsum("ij,ij->j", block, block) if isinstance(block, np.ndarray) else block.sum_squares_by_column()
    return np.vstack([indicators @ block, squares], dtype=np.float64)


def _compute_sparse_quantiles(block: SparseLowRank) -> ColumnQuantiles:
    (row_count, column_count), values, columns = block.shape, block.sparse.data, block.sparse.indices
    # One integer sort orders the values within their columns: flipping bits makes a float's pattern monotone.
    bits = values.view(np.uint32)
    keys = np.sort(columns.astype(np.uint64) << np.uint64(32) | np.where(bits & _SIGN_BIT, ~bits, bits | _SIGN_BIT))
    stored_counts = np.bincount(columns, minlength=column_count)
    negative_counts = np.bincount(columns[values < 0], minlength=column_count)
    tail_size = min(int(np.ceil(TAIL_FRACTION * row_count)), (row_count - 1) // 4)
    ranks = np.array([0, tail_size, (row_count - 1) // 2, row_count - 1 - tail_size, row_count - 1])[:, None]
    stored_ranks = np.where(ranks < negative_counts, ranks, ranks - (row_count - stored_counts))
    is_stored = (ranks < negative_counts) | (stored_ranks >= negative_counts)
    bits = keys[(stored_counts.cumsum() - stored_counts + stored_ranks)[is_stored]].astype(np.uint32)
    quantiles = np.zeros(is_stored.shape)
    quantiles[is_stored] = np.where(bits & _SIGN_BIT, bits ^ _SIGN_BIT, ~bits).view(np.float32)
    return ColumnQuantiles(np.full(column_count, row_count), *(quantiles + block.right[0]))
