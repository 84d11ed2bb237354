"""Find the clusters that the levels of a factor share, however unevenly they are spread over the levels.

The model is a Gaussian mixture in which a sample is its cluster's mean plus its level's shift plus noise. Each level
has its own mixing weights. Centering each level would instead take a difference in composition for a shift.
"""

from typing import NamedTuple

import numpy as np

from omitype.numeric.kmeans import run_kmeans

CLUSTER_COUNTS = (1, 2, 3, 4, 6, 8, 12, 18)
MIN_SAMPLES_PER_CLUSTER = 12
MAX_DIMENSIONS = 16
# An axis shows structure within the levels if its variance is this multiple of the median axis's.
MIN_VARIANCE_RATIO = 1.5
FIT_SAMPLES_PER_LEVEL, FIT_SAMPLE_RANGE = 250, (1_500, 10_000)
MAX_ITERATIONS = 30
# The ridge on the cluster means, in samples. A difference that either could explain thus goes to the shifts.
CLUSTER_PENALTY = 0.1


class SharedClusters(NamedTuple):
    """Clusters that are aligned across the levels of a factor."""

    labels: np.ndarray
    points: np.ndarray  # the samples less their levels' shifts, whitened within the clusters


class _Mixture(NamedTuple):
    means: np.ndarray
    shifts: np.ndarray
    whitening: np.ndarray
    log_weights: np.ndarray  # levels × clusters

    def compute_log_densities(self, points: np.ndarray, codes: np.ndarray) -> np.ndarray:
        whitened, means = (points - self.shifts[codes]) @ self.whitening, self.means @ self.whitening
        distances = np.vecdot(whitened, whitened)[:, None] - 2 * whitened @ means.T + np.vecdot(means, means)
        return self.log_weights[codes] - distances / 2 + np.linalg.slogdet(self.whitening)[1]


def find_shared_clusters(scores: np.ndarray, codes: np.ndarray) -> SharedClusters:
    """Fit the mixture, with the number of clusters that the Bayesian information criterion prefers.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_components)
        Principal component scores, in an order that does not depend on the input's.
    codes : ndarray of shape (n_samples,)
        Each sample's level, from 0.

    References
    ----------
    Korsunsky et al. (2019). Fast, sensitive and accurate integration of single-cell data with Harmony.
    Nature Methods 16.
    """
    rng, level_count = np.random.default_rng(0), int(codes.max()) + 1
    centered = scores - compute_group_means(scores, codes, level_count)[codes]
    variances, axes = np.linalg.eigh(centered.T @ centered)
    dimension_count = len(variances)
    if dimension_count > MAX_DIMENSIONS:
        structured_count = np.count_nonzero(variances > MIN_VARIANCE_RATIO * np.median(variances))
        dimension_count = int(np.clip(structured_count, 2, MAX_DIMENSIONS))
    axes = axes[:, -dimension_count:] / np.sqrt(variances[-1] / len(scores) + 1e-30)
    points, centered = (scores - scores.mean(axis=0)) @ axes, centered @ axes

    rows = np.sort(rng.permutation(len(points))[: int(np.clip(FIT_SAMPLES_PER_LEVEL * level_count, *FIT_SAMPLE_RANGE))])
    candidates = []
    for cluster_count in CLUSTER_COUNTS:
        if cluster_count > max(1, len(rows) // MIN_SAMPLES_PER_CLUSTER):
            break
        parameter_count = cluster_count * (dimension_count + level_count / 2)
        # Without shifts the clusters are right if the levels differ in composition; with full ones, if they do not.
        for start in (points, centered)[: min(cluster_count, 2)]:
            labels = run_kmeans(start[rows], cluster_count, rng, n_init=3) if cluster_count > 1 else 0 * rows
            mixture, log_likelihood = _run_em(points[rows], codes[rows], labels, level_count)
            candidates.append((parameter_count * np.log(len(rows)) - 2 * log_likelihood, mixture))
    mixture = min(candidates, key=lambda candidate: candidate[0])[1]
    labels = mixture.compute_log_densities(points, codes).argmax(axis=1)
    return SharedClusters(labels, (points - mixture.shifts[codes]) @ mixture.whitening)


def solve_additive_model(
    table: np.ndarray, level_sums: np.ndarray, cluster_sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the least-squares cluster means and level shifts, given the levels × clusters counts and the sums."""
    level_sizes = np.maximum(table.sum(axis=1, keepdims=True), 1e-9)
    # The shifts are eliminated first, since there may be a thousand levels.
    matrix = np.diag(table.sum(axis=0) + CLUSTER_PENALTY) - table.T @ (table / level_sizes)
    means = np.linalg.solve(matrix, cluster_sums - (table / level_sizes).T @ level_sums)
    shifts = (level_sums - table @ means) / level_sizes
    mean_shift = level_sizes.T @ shifts / table.sum()
    return means + mean_shift, shifts - mean_shift


def compute_group_sums(values: np.ndarray, codes: np.ndarray, group_count: int) -> np.ndarray:
    """Return the sum of the rows of each group."""
    return np.column_stack([np.bincount(codes, column, group_count) for column in values.T])


def compute_group_means(values: np.ndarray, codes: np.ndarray, group_count: int) -> np.ndarray:
    """Return the mean of the rows of each group, or 0 for an empty one."""
    sizes = np.bincount(codes, minlength=group_count)
    return compute_group_sums(values, codes, group_count) / np.maximum(sizes, 1)[:, None]


def _run_em(points: np.ndarray, codes: np.ndarray, labels: np.ndarray, level_count: int) -> tuple[_Mixture, float]:
    memberships, previous = np.eye(labels.max() + 1)[labels], -np.inf
    level_sums, scatter = compute_group_sums(points, codes, level_count), points.T @ points
    for _ in range(MAX_ITERATIONS):
        table, cluster_sums = compute_group_sums(memberships, codes, level_count), memberships.T @ points
        means, shifts = solve_additive_model(table, level_sums, cluster_sums)
        variances, axes = np.linalg.eigh((scatter - means.T @ cluster_sums - shifts.T @ level_sums) / len(points))
        weights = table + table.sum(axis=0) / len(points) + 1e-9
        log_weights = np.log(weights / weights.sum(axis=1, keepdims=True))
        mixture = _Mixture(means, shifts, axes / np.sqrt(np.maximum(variances, 1e-6)), log_weights)
        log_densities = mixture.compute_log_densities(points, codes)
        maximums = log_densities.max(axis=1, keepdims=True)
        densities = np.exp(log_densities - maximums)
        totals = densities.sum(axis=1, keepdims=True)
        memberships, log_likelihood = densities / totals, float((np.log(totals) + maximums).sum())
        if log_likelihood - previous < 1e-3 * len(points):
            break
        previous = log_likelihood
    return mixture, log_likelihood
