"""Exact nearest-neighbor search by Euclidean distance."""

from collections.abc import Iterator

import numpy as np

# The number of distances in one batch, so that a batch fits in the CPU cache.
BATCH_ELEMENT_COUNT = 250_000
# A row of distances is reduced to about this many group minima for each neighbor before it is partitioned.
GROUPS_PER_NEIGHBOR = 16


def iter_distance_batches(queries: np.ndarray, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield a slice of the queries and their squared distances to all points, one batch at a time."""
    # With the squared norms as two more coordinates, one matrix product gives the distances.
    right = np.column_stack([-2 * points, np.vecdot(points, points), np.ones(len(points), points.dtype)]).T.copy()
    left = np.column_stack([queries, np.ones(len(queries), queries.dtype), np.vecdot(queries, queries)])
    batch_size = max(32, BATCH_ELEMENT_COUNT // len(points))
    for start in range(0, len(queries), batch_size):
        rows = slice(start, start + batch_size)
        yield rows, left[rows] @ right


def find_nearest_neighbors(queries: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each query's `k` nearest points and their squared distances, nearest first."""
    indices, distances = np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32)
    for rows, batch_distances in iter_distance_batches(queries, points):
        indices[rows], distances[rows] = _select_smallest(batch_distances, k)
    return indices, np.maximum(distances, 0, out=distances)


def _select_smallest(values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of each row's `k` smallest values in ascending order, and the values. The sort is stable."""
    n_rows, n_columns = values.shape
    # The k-th smallest group minimum bounds the k-th smallest value closely, and is several times faster to find.
    group_size = max(1, n_columns // (GROUPS_PER_NEIGHBOR * k))
    group_minima = values[:, : n_columns - n_columns % group_size].reshape(n_rows, group_size, -1).min(axis=1)
    group_minima.partition(k - 1, axis=1)
    rows, columns = np.divmod(np.flatnonzero(values <= group_minima[:, k - 1, None]), n_columns)
    row_offsets = np.searchsorted(rows, np.arange(n_rows + 1))
    candidates = np.full((n_rows, np.diff(row_offsets).max()), np.inf, values.dtype)
    candidates[rows, np.arange(len(rows)) - row_offsets[rows]] = values[rows, columns]
    order = candidates.argsort(axis=1, kind="stable")[:, :k]
    return columns[row_offsets[:-1, None] + order], np.take_along_axis(candidates, order, axis=1)
