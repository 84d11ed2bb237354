"""Test whether the samples that a classifier assigns to a subtype form a cluster."""

from typing import NamedTuple

import numpy as np

MIN_SUBTYPE_SIZE = 5
# Larger cohorts are subsampled uniformly, which keeps the shape of their distribution.
MAX_MEMBERS = 100
MAX_POINTS = 500
MAX_QUERIES = 60
# A smaller subtype may be the mislabelled margin of this one, so only subtypes of this relative size must be separate.
MIN_COMPETITOR_SIZE_RATIO = 0.5


class InGroupTest(NamedTuple):
    """The in-group proportion of a subtype, its mean under the null hypothesis, and the Monte Carlo p-value."""

    proportion: float
    null_proportion: float
    p_value: float


def evaluate_separation(
    logits: np.ndarray, gram: np.ndarray, code: int, simulation_count: int, rng: np.random.Generator
) -> InGroupTest:
    """Test one subtype against the whole cohort and against its nearest subtype, and return the weaker result.

    The first test alone would accept half of a cluster that is far from all others. The second alone is liberal,
    because the other subtypes truncate the pair's distribution.

    Parameters
    ----------
    logits : ndarray of shape (n_samples, n_subtypes)
        A linear discriminant's output. Each sample is assigned to its largest.
    gram : ndarray of shape (n_subtypes, n_subtypes)
        The covariance of the logits within subtypes, which defines distances.
    code : int
        The subtype to test.
    simulation_count : int
    rng : numpy.random.Generator
    """
    codes = logits.argmax(axis=1)
    sizes = np.bincount(codes, minlength=len(gram))
    if min(sizes[code], len(codes) - sizes[code]) < MIN_SUBTYPE_SIZE:
        return InGroupTest(np.nan, np.nan, 1.0)
    tests = [_simulate_test(logits, gram, code, simulation_count, rng)]
    large_subtypes = np.flatnonzero(sizes >= MIN_COMPETITOR_SIZE_RATIO * sizes[code]).tolist()
    competitors: list[int] = [other for other in large_subtypes if other != code]
    if competitors and len(gram) > 2:
        pair = [code, min(competitors, key=lambda other: _compute_standardized_distance(logits, codes, code, other))]
        pair_logits = logits[np.isin(codes, pair)][:, pair]
        tests.append(_simulate_test(pair_logits, gram[np.ix_(pair, pair)], 0, simulation_count, rng))
    return max(tests, key=lambda test: test.p_value)


def compute_in_group_proportion(members: np.ndarray, others: np.ndarray) -> float:
    """Return the mean fraction of members among a member's nearest neighbors.

    The neighborhood is half as large as the group: a single neighbor is nearly always a member in few dimensions.
    `members` must be in random order, since only the first `MAX_QUERIES` are queried.
    """
    points, queries = np.vstack([members, others], dtype=np.float32), members[:MAX_QUERIES].astype(np.float32)
    neighbor_count = max(1, len(members) // 2)
    distances = np.vecdot(points, points) - 2 * queries @ points.T
    radii = np.partition(distances, neighbor_count, axis=1)[:, neighbor_count, None]  # index 0 is the query itself
    is_neighbor = distances <= radii
    return float(np.mean((is_neighbor[:, : len(members)].sum(axis=1) - 1) / (is_neighbor.sum(axis=1) - 1)))


def _compute_standardized_distance(logits: np.ndarray, codes: np.ndarray, code: int, other: int) -> float:
    first, second = (logits[codes == member, code] - logits[codes == member, other] for member in (code, other))
    return float((first.mean() - second.mean()) / (first.std() + second.std() + 1e-12))


def _simulate_test(
    logits: np.ndarray, gram: np.ndarray, code: int, simulation_count: int, rng: np.random.Generator
) -> InGroupTest:
    """Compare with one Gaussian of the same mean and covariance, partitioned by the same rule into the same sizes."""
    member_count = int(np.count_nonzero(logits.argmax(axis=1) == code))
    fraction = min(1, MAX_MEMBERS / member_count, max(MAX_POINTS / len(logits), 3 * MIN_SUBTYPE_SIZE / member_count))
    logits = rng.permutation(logits)[: round(fraction * len(logits))]
    member_count = int(np.clip(np.count_nonzero(logits.argmax(axis=1) == code), 2, len(logits) - 1))

    centering = np.eye(len(gram)) - 1 / len(gram)
    eigenvalues, eigenvectors = np.linalg.eigh(centering @ gram @ centering)
    is_positive = eigenvalues > 1e-6 * eigenvalues[-1]
    whitening = eigenvectors[:, is_positive] / np.sqrt(eigenvalues[is_positive])
    mean, is_other = logits.mean(axis=0), np.arange(len(gram)) != code

    def compute_statistic(sample_logits: np.ndarray) -> float:
        margins = sample_logits[:, code] - sample_logits[:, is_other].max(axis=1)
        is_member = np.zeros(len(margins), bool)
        is_member[np.argsort(-margins)[:member_count]] = True
        points = (sample_logits - mean) @ whitening
        return compute_in_group_proportion(points[is_member], points[~is_member])

    observed = compute_statistic(logits)
    factor = np.linalg.qr(logits - mean, mode="r") / np.sqrt(len(logits) - 1)
    null_samples = (mean + rng.standard_normal((len(logits), len(factor))) @ factor for _ in range(simulation_count))
    null = np.array([compute_statistic(sample) for sample in null_samples])
    return InGroupTest(observed, float(null.mean()), (1 + np.count_nonzero(null >= observed)) / (1 + simulation_count))
