"""Statistics of each column of a block. Values that are not finite are ignored."""

from typing import NamedTuple, Self

import numpy as np

TAIL_FRACTION = 0.02
# The standard deviation of a normal distribution, divided by its median absolute deviation.
MAD_TO_STANDARD_DEVIATION = 1.4826


class ColumnQuantiles(NamedTuple):
    """Order statistics by column. `lower` and `upper` exclude 2% of the values at each end, and at least one."""

    n_observed: np.ndarray
    minimum: np.ndarray
    lower: np.ndarray
    median: np.ndarray
    upper: np.ndarray
    maximum: np.ndarray


class ColumnMoments(NamedTuple):
    """The count, mean and sum of squared deviations, each of shape (n_groups, n_columns)."""

    n_observed: np.ndarray
    mean: np.ndarray
    sum_of_squares: np.ndarray

    def merge(self, other: Self) -> Self:
        """Return the moments of the union of both sets of rows (Chan, Golub and LeVeque)."""
        n_observed = self.n_observed + other.n_observed
        other_fraction, mean_difference = other.n_observed / np.maximum(n_observed, 1), other.mean - self.mean
        between = mean_difference**2 * self.n_observed * other_fraction
        sum_of_squares = self.sum_of_squares + other.sum_of_squares + between
        return type(self)(n_observed, self.mean + mean_difference * other_fraction, sum_of_squares)

    @property
    def standard_deviation(self) -> np.ndarray:
        return np.sqrt(self.sum_of_squares / np.maximum(self.n_observed - 1, 1))


def compute_column_quantiles(block: np.ndarray) -> ColumnQuantiles:
    """Return the order statistics of each column. They are 0 for a column with no finite value."""
    sorted_columns = np.array(block.T, order="C")
    sorted_columns.sort(axis=1)
    n_observed = np.full(len(sorted_columns), len(block))
    offsets = np.zeros_like(n_observed)
    # Sorting puts -inf first, and inf and NaN last.
    is_incomplete = ~np.isfinite(sorted_columns[:, [0, -1]]).all(axis=1)
    n_observed[is_incomplete] = np.isfinite(sorted_columns[is_incomplete]).sum(axis=1)
    offsets[is_incomplete] = np.isneginf(sorted_columns[is_incomplete]).sum(axis=1)
    max_rank = np.maximum(n_observed - 1, 0)
    tail_size = np.minimum(np.ceil(TAIL_FRACTION * n_observed).astype(int), max_rank // 4)
    ranks = np.column_stack([0 * max_rank, tail_size, max_rank // 2, max_rank - tail_size, max_rank]) + offsets[:, None]
    values = np.take_along_axis(sorted_columns, np.minimum(ranks, len(block) - 1), axis=1).astype(np.float64)
    values[n_observed == 0] = 0
    return ColumnQuantiles(n_observed, *values.T)


def compute_column_moments(block: np.ndarray, groups: np.ndarray | None = None, n_groups: int = 1) -> ColumnMoments:
    """Return the moments of each column, within each group of rows. `groups` holds a code from 0 for each row."""
    group_blocks = [block] if groups is None else [block[groups == group] for group in range(n_groups)]
    return ColumnMoments(*(np.array(values) for values in zip(*map(_compute_moments, group_blocks), strict=True)))


def _compute_moments(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    is_finite = np.isfinite(block)
    is_complete = is_finite.all()
    n_observed = np.full(block.shape[1], len(block)) if is_complete else is_finite.sum(axis=0)
    values = block if is_complete else np.where(is_finite, block, 0)
    mean = values.sum(axis=0, dtype=np.float64) / np.maximum(n_observed, 1)
    # Centering before squaring avoids cancellation when the mean is large.
    rounded_mean = mean.astype(block.dtype)
    deviations = values - rounded_mean if is_complete else (values - rounded_mean) * is_finite
    sum_of_squares = np.einsum("ij,ij->j", deviations, deviations, dtype=np.float64)
    return n_observed, mean, np.maximum(sum_of_squares - n_observed * (mean - rounded_mean) ** 2, 0)
