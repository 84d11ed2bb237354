"""The second stage: split a cluster in two wherever an omic separates it more than a Gaussian null model does."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from omitype.methods.perturbation.denoising import DenoisedScores
from omitype.numeric.kmeans import run_kmeans
from omitype.numeric.separation import compute_ashman_d

MIN_SPLIT_SIZE = 4
# The minimum Ashman's D of a split. It exceeds that of the halves of a uniform distribution.
MIN_SEPARATION = 3.75
N_NULL_SAMPLES = 20
# The minimum z-score of a split's log separation among those of the null samples.
MIN_SPLIT_Z_SCORE = 4.5
N_INIT = 5


class _Split(NamedTuple):
    separation: float
    label: int
    minority_mask: np.ndarray


def find_significant_split(
    points: np.ndarray, min_deviation: float, rng: np.random.Generator
) -> tuple[float, np.ndarray] | None:
    """Return the separation and labels of the 2-means split, or None if a Gaussian of equal covariance matches it.

    No cluster counts as more compact than `min_deviation`, so a gap that a perturbation would close is no split.
    """
    if len(points) < 2 * MIN_SPLIT_SIZE:
        return None
    labels = run_kmeans(points, 2, rng, 2 * N_INIT)
    if np.bincount(labels, minlength=2).min() < MIN_SPLIT_SIZE:
        return None
    separation = float(compute_ashman_d(points, labels, min_deviation))
    if separation < MIN_SEPARATION:
        return None
    singular_values = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[: len(points) - 1]
    gaussian = rng.standard_normal((N_NULL_SAMPLES, len(points), len(singular_values)), np.float32)
    null_samples = np.linalg.qr(gaussian - gaussian.mean(axis=1, keepdims=True))[0] * singular_values
    null_statistics = np.log(compute_ashman_d(null_samples, run_kmeans(null_samples, 2, rng, N_INIT), min_deviation))
    threshold = null_statistics.mean() + MIN_SPLIT_Z_SCORE * null_statistics.std(ddof=1)
    return (separation, labels) if np.log(separation) > threshold else None


def split_clusters(
    labels: np.ndarray, omics: Sequence[DenoisedScores], max_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """Apply the best separated split of any cluster and omic repeatedly, up to `max_clusters`. -1 is preserved."""
    cohort_labels, labeled_indices = labels.copy(), np.flatnonzero(labels >= 0)
    labels, initial_count = labels[labeled_indices], labels.max() + 1
    omics = [replace(omic, sample_indices=np.searchsorted(labeled_indices, omic.sample_indices)) for omic in omics]
    # One discrete feature, such as the loss of a chromosome arm, would split every cluster.
    tested_omics = [omic for omic in omics if not omic.is_coarse] or omics

    def find_splits(label: int) -> list[_Split]:
        splits = []
        for omic in tested_omics:
            in_cluster = labels[omic.sample_indices] == label
            if result := find_significant_split(omic.points[in_cluster], omic.min_deviation, rng):
                separation, split_labels = result
                minority_mask = _extend_split(split_labels, omic.sample_indices[in_cluster], labels == label, omics)
                splits.append(_Split(separation, label, minority_mask))
        return splits

    splits = [split for label in range(initial_count) for split in find_splits(label)]
    while splits and (new_label := labels.max() + 1) < max_clusters:
        _, label, minority_mask = max(splits, key=lambda split: split.separation)
        labels[minority_mask] = new_label
        splits = [split for split in splits if split.label != label] + find_splits(label) + find_splits(new_label)
    labels = _merge_unseparated_clusters(reassign_to_nearest_centroid(labels, omics), initial_count, tested_omics)
    if labels.max() >= initial_count:
        cohort_labels[labeled_indices] = reassign_to_nearest_centroid(labels, omics)
    return cohort_labels


def count_unseparated_clusters(labels: np.ndarray, omics: Sequence[DenoisedScores]) -> int:
    """Count the clusters that no omic separates from some other cluster."""
    pairs = combinations(range(labels.max() + 1), 2)
    unseparated_pairs = [pair for pair in pairs if _compute_max_separation(labels, *pair, omics) < MIN_SEPARATION]
    return len({label for pair in unseparated_pairs for label in pair})


def _merge_unseparated_clusters(labels: np.ndarray, initial_count: int, omics: Sequence[DenoisedScores]) -> np.ndarray:
    """Merge each new cluster into one that it is not separated from. The first stage may have cut through a group."""
    for label in range(labels.max(), initial_count - 1, -1):
        separation, nearest_label = min(
            (_compute_max_separation(labels, label, other_label, omics), other_label) for other_label in range(label)
        )
        if separation < MIN_SEPARATION:
            labels[labels == label] = nearest_label
            labels[labels > label] -= 1
    return labels


def reassign_to_nearest_centroid(labels: np.ndarray, omics: Sequence[DenoisedScores]) -> np.ndarray:
    """Assign each sample to the nearest centroid over its omics, unless that empties a cluster."""
    n_clusters = labels.max() + 1
    costs = np.zeros((len(labels), n_clusters))
    for omic in omics:
        omic_labels, points = labels[omic.sample_indices], omic.points.astype(np.float64)
        memberships = np.eye(n_clusters)[omic_labels]
        sizes = memberships.sum(axis=0)
        centroids = memberships.T @ points / np.maximum(sizes, 1)[:, None]
        variance = max(((points - centroids[omic_labels]) ** 2).mean(), omic.min_deviation**2, 1e-100)
        distances = np.vecdot(centroids, centroids) - 2 * points @ centroids.T
        # An omic adds no cost for a cluster that has none of its samples.
        costs[omic.sample_indices] += (distances - np.vecdot(distances, memberships)[:, None]) * (sizes > 0) / variance
    new_labels = np.where(costs.min(axis=1) < 0, costs.argmin(axis=1), labels)
    return new_labels if len(np.unique(new_labels)) == n_clusters else labels


def _compute_max_separation(
    labels: np.ndarray, first_label: int, second_label: int, omics: Sequence[DenoisedScores]
) -> float:
    """Return the largest Ashman's D of two clusters in any omic, or infinity if no omic has enough of both."""
    separations = []
    for omic in omics:
        in_first, in_second = (labels[omic.sample_indices] == label for label in (first_label, second_label))
        if min(in_first.sum(), in_second.sum()) >= MIN_SPLIT_SIZE:
            in_either = in_first | in_second
            separations.append(float(compute_ashman_d(omic.points[in_either], in_first[in_either], omic.min_deviation)))
    return max(separations, default=np.inf)


def _extend_split(
    split_labels: np.ndarray, split_indices: np.ndarray, cluster_mask: np.ndarray, omics: Sequence[DenoisedScores]
) -> np.ndarray:
    """Return the mask of a split's minority. Samples that lack its omic are classified by LDA on their other omics."""
    labels = np.full(len(cluster_mask), -1)
    labels[split_indices] = split_labels if split_labels.mean() <= 0.5 else 1 - split_labels
    log_odds = np.full(len(cluster_mask), -abs(np.log(split_labels.mean() / (1 - split_labels.mean()))))
    for omic in omics:
        majority, minority = (omic.points[labels[omic.sample_indices] == label].astype(np.float64) for label in (0, 1))
        if min(len(majority), len(minority)) >= MIN_SPLIT_SIZE:
            direction = minority.mean(axis=0) - majority.mean(axis=0)
            residuals = [(points - points.mean(axis=0)) @ direction for points in (majority, minority)]
            variance = max(np.concatenate(residuals).var(), 1e-100)
            midpoint = majority.mean(axis=0) + direction / 2
            log_odds[omic.sample_indices] += (omic.points - midpoint) @ direction * (direction @ direction) / variance
    return cluster_mask & np.where(labels < 0, log_odds > 0, labels == 1)
