"""Agreement between two partitions of the same points, from their contingency table. Labels are integers from 0.

Either argument may be a batch of partitions, with the points along the last axis.
"""

import numpy as np


def compute_contingency_table(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the points with each pair of labels: rows for `first`, columns for `second`."""
    n_rows, n_columns = int(first.max(initial=0)) + 1, int(second.max(initial=0)) + 1
    cell_indices = first.astype(np.intp) * n_columns + second
    batch_shape = cell_indices.shape[:-1]
    n_tables = int(np.prod(batch_shape))
    cell_indices += (np.arange(n_tables) * n_rows * n_columns).reshape(*batch_shape, 1)
    counts = np.bincount(cell_indices.ravel(), minlength=n_tables * n_rows * n_columns)
    return counts.reshape(*batch_shape, n_rows, n_columns)


def compute_rand_index(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the fraction of pairs of points on which the partitions agree."""
    n_both, n_first, n_second, n_pairs = _count_coclustered_pairs(first, second)
    return 1 - (n_first + n_second - 2 * n_both) / n_pairs


def compute_adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Rand index corrected for chance (Hubert and Arabie): 0 for independent partitions, 1 for equal."""
    n_both, n_first, n_second, n_pairs = _count_coclustered_pairs(first, second)
    n_discordant = n_first + n_second - 2 * n_both
    n_expected = (n_first * (n_pairs - n_second) + n_second * (n_pairs - n_first)) / n_pairs
    return 1 - n_discordant / np.where(n_discordant > 0, n_expected, 1)


def _count_coclustered_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Count the pairs that share a cluster in both partitions, in the first and in the second, and all pairs."""
    table = compute_contingency_table(first, second).astype(np.float64)
    n_points = first.shape[-1]
    n_first, n_second = _count_pairs(table.sum(axis=-1)), _count_pairs(table.sum(axis=-2))
    return _count_pairs(table).sum(axis=-1), n_first, n_second, max(n_points * (n_points - 1) / 2, 1)


def _count_pairs(sizes: np.ndarray) -> np.ndarray:
    return (sizes * (sizes - 1) / 2).sum(axis=-1)
