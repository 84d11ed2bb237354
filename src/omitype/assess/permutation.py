"""Sequential permutation tests, and the correction for multiple tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

ALPHA = 0.05
MAX_PERMUTATIONS = 1_000_000
FIRST_BATCH_SIZE = 2_500
# With this many permutations as extreme as the data, the p-value has a relative standard error of 5%.
MIN_EXTREME_COUNT = 400
# The multiplications that one test may perform: a few seconds.
MAX_MULTIPLICATIONS = 1.5e11
# The values in either operand of one batch's matrix product, and in its result.
MAX_BATCH_VALUES = 2_000_000
# In cohorts above MAX_EXACT_SAMPLES, groups with MIN_NORMAL_GROUP_SIZE informative members use the normal limit.
MAX_EXACT_SAMPLES = 2_000
MIN_NORMAL_GROUP_SIZE = 200

# Maps group sums (groups × columns × permutations) and group sizes to one statistic for each permutation.
type Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class PermutationResult:
    """The number of permutations that were at least as extreme as the data."""

    n_extreme: int
    n_permutations: int

    @property
    def p_value(self) -> float:
        """The data count as one more permutation, so the p-value is never 0."""
        return (self.n_extreme + 1) / (self.n_permutations + 1)

    @property
    def confidence_interval(self) -> tuple[float, float]:
        """The 95% Clopper–Pearson interval of the p-value."""
        n_other = self.n_permutations - self.n_extreme
        low = betaincinv(self.n_extreme, n_other + 1, 0.025) if self.n_extreme else 0.0
        return float(low), float(betaincinv(self.n_extreme + 1, n_other, 0.975) if n_other else 1.0)


def run_sequential_permutation_test(
    observed: float, draw_statistics: Callable[[int], np.ndarray], max_permutations: int, alpha: float = ALPHA
) -> PermutationResult:
    """Draw until the p-value is precise and its interval excludes `alpha`.

    `draw_statistics(count)` returns about `count` null statistics, or fewer.
    """
    threshold = observed - 1e-4 * abs(observed) - 1e-6  # ties must count despite rounding errors
    result = PermutationResult(0, 0)
    while result.n_permutations < max_permutations:
        batch_size = min(max(FIRST_BATCH_SIZE, 7 * result.n_permutations), max_permutations - result.n_permutations)
        statistics = draw_statistics(batch_size)
        n_extreme = int(np.count_nonzero(statistics >= threshold))
        result = PermutationResult(result.n_extreme + n_extreme, result.n_permutations + statistics.size)
        low, high = result.confidence_interval
        if result.n_extreme >= MIN_EXTREME_COUNT and not low <= alpha <= high:
            break
    return result


def run_group_permutation_test(
    codes: np.ndarray,
    values: np.ndarray,
    statistic: Statistic,
    *,
    seed: int,
    frequencies: np.ndarray | None = None,
    budget_fraction: float = 1,
    alpha: float = ALPHA,
) -> PermutationResult:
    """Test a statistic of each group's sums of `values` (rows × columns) against random group labels.

    Row i represents `frequencies[i]` samples of group `codes[i]`. `budget_fraction` scales the permutation limit.
    """
    frequencies = np.ones(len(codes), np.intp) if frequencies is None else frequencies
    sizes = np.bincount(codes, frequencies).astype(np.intp)
    sums = np.stack([np.bincount(codes, frequencies * column) for column in values.T], axis=1)
    observed = statistic(sums[sizes > 0, :, None], sizes[sizes > 0]).item()
    # Sorting makes the result independent of the order of the samples and of the names of the groups.
    order = np.lexsort(values.T)
    sampler = PermutationSampler(values[order], frequencies[order], np.sort(sizes[sizes > 0]), seed)
    max_permutations = max(
        int(budget_fraction * min(MAX_PERMUTATIONS, MAX_MULTIPLICATIONS / sampler.cost)),
        min(FIRST_BATCH_SIZE, sampler.max_batch_size * 50),
    )
    return run_sequential_permutation_test(
        observed, lambda count: statistic(sampler.draw_sums(count), sampler.sizes), max_permutations, alpha
    )


class PermutationSampler:
    """Draws each group's sums under random labels.

    A shuffle is slow and a matrix product is fast. The labels are therefore shuffled a times and the values b times,
    and one product pairs each with each. The a × b permutations are uniform and pairwise independent, so a count over
    them has the binomial mean and variance.

    `sizes` must be ascending. The largest group receives the remainder of the other groups' sums.
    """

    def __init__(self, values: np.ndarray, frequencies: np.ndarray, sizes: np.ndarray, seed: int) -> None:
        self.sizes = sizes
        self._rng = np.random.default_rng(seed)
        self._totals = frequencies @ values
        n_samples, n_columns = int(frequencies.sum()), values.shape[1]
        informative_sizes = sizes * (frequencies @ (values != 0)).min() / n_samples
        exact_sizes = sizes[:-1][(informative_sizes[:-1] < MIN_NORMAL_GROUP_SIZE) | (n_samples <= MAX_EXACT_SAMPLES)]
        self._n_exact = n_exact = len(exact_sizes)
        self._values = np.repeat(values.T.astype(np.float32), frequencies if n_exact else 0, axis=1)
        # In a large cohort, each shuffle fills the small groups from a new random subset.
        pool_size = min(n_samples, max(MAX_EXACT_SAMPLES, 4 * exact_sizes.sum()))
        self._labels = np.repeat(np.arange(n_exact + 1, dtype=np.int16), [*exact_sizes, pool_size - exact_sizes.sum()])
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values.T, fweights=frequencies)))
        self._covariance_root = (axes * np.sqrt(np.maximum(variances, 0))).astype(np.float32)
        self.cost = n_columns * (pool_size * n_exact + 1_000 * len(sizes))
        self._max_shuffles = [max(1, MAX_BATCH_VALUES // (pool_size * rows)) for rows in (max(n_exact, 1), n_columns)]
        self.max_batch_size = MAX_BATCH_VALUES // (n_columns * len(sizes))
        if n_exact:
            self.max_batch_size = min(self.max_batch_size, math.prod(self._max_shuffles))

    def draw_sums(self, count: int) -> np.ndarray:
        """Return groups × columns × permutations, for about `count` permutations or else `max_batch_size`."""
        count = min(count, self.max_batch_size)
        n_label_shuffles = min(math.isqrt(count - 1) + 1, self._max_shuffles[0])
        n_value_shuffles = math.ceil(count / n_label_shuffles)
        n_exact, n_columns = self._n_exact, len(self._values)
        sums = np.empty((len(self.sizes), n_columns, n_label_shuffles * n_value_shuffles), np.float32)
        if n_exact:
            self._draw_exact(sums[:n_exact].reshape(n_exact, n_columns, n_label_shuffles, n_value_shuffles))
        sums[-1] = self._totals[:, None] - sums[:n_exact].sum(axis=0)
        if n_exact < len(self.sizes) - 1:
            self._draw_normal(sums[n_exact:], self.sizes[n_exact:].astype(np.float32)[:, None, None])
        return sums

    def _draw_exact(self, out: np.ndarray) -> None:
        n_groups, _, n_label_shuffles, n_value_shuffles = out.shape
        pool_size, n_samples = len(self._labels), self._values.shape[1]
        labels = self._rng.permuted(np.broadcast_to(self._labels, (n_label_shuffles, pool_size)), axis=1)
        indicators = (labels == np.arange(n_groups, dtype=np.int16)[:, None, None]).astype(np.float32)
        if pool_size == n_samples:
            rows = self._rng.permuted(np.broadcast_to(np.arange(n_samples), (n_value_shuffles, n_samples)), axis=1)
        else:
            rows = np.stack([self._rng.choice(n_samples, pool_size, replace=False) for _ in range(n_value_shuffles)])
        for column, values in enumerate(self._values):
            np.matmul(indicators, values[rows].T, out=out[:, column])

    def _draw_normal(self, sums: np.ndarray, sizes: np.ndarray) -> None:
        """Distribute the last group's sums over all these groups, by the normal limit of a permutation."""
        remainder = sums[-1].copy()
        np.matmul(self._covariance_root, self._rng.standard_normal(sums.shape, np.float32), out=sums)
        sums *= np.sqrt(sizes)
        sums += sizes / sizes.sum() * (remainder - sums.sum(axis=0))


def adjust_holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's adjusted p-values, which control the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
