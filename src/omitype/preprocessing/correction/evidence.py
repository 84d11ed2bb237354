"""Decide whether a factor made some of the subtypes, and whether its effect can be told from biology."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from omitype.numeric.metrics import compute_contingency_table
from omitype.preprocessing.correction.effect_shape import describe_technical_shape, find_sex_linked_features
from omitype.preprocessing.correction.estimation import Correction
from omitype.preprocessing.correction.factors import Factor, FactorKind
from omitype.preprocessing.correction.shared_clusters import (
    SharedClusters,
    compute_group_means,
    compute_group_sums,
    find_shared_clusters,
    solve_additive_model,
)
from omitype.preprocessing.preprocessed_omic import PreprocessedOmic

# A factor separates two subtypes if their distributions over its levels have this total variation distance.
MIN_TOTAL_VARIATION = 0.6
MAX_P_VALUE = 1e-4
# Two subtypes differ in an omic if their means are this many standard deviations apart.
MIN_SEPARATION = 2.0
# The factor made them if the correction leaves less than this fraction of that distance.
MAX_REMAINING_DISTANCE = 0.5
# If this fraction of each level has counterparts of the largest level in its subtypes, those show its effect. A pair
# that keeps this fraction of its distance without that effect is not due to it.
MIN_OVERLAP, MIN_UNEXPLAINED_DISTANCE = 0.25, 0.75
# Two shared clusters are separate groups if their means are this many standard deviations apart.
MIN_CLUSTER_DISTANCE = 4.0
MIN_CELL_SIZE = 3


class FactorEvidence(NamedTuple):
    """The evidence on a factor that made some of the subtypes."""

    correction: Correction
    corrected_scores: np.ndarray
    justification: str | None  # a clause; None if the effect cannot be told from biology


def assess_factor(
    omic: PreprocessedOmic, factor: Factor, scores: np.ndarray, labels: np.ndarray
) -> FactorEvidence | None:
    """Return the evidence on a categorical factor, or None if removing it would merge no subtypes.

    `scores` and `labels` are by row of `omic`.
    """
    rows = omic.samples.argsort()
    rows = rows[factor.codes[rows] >= 0]
    codes, known_labels = factor.codes[rows], labels[rows]
    points = scores[rows].astype(np.float64)
    pairs = _find_separated_pairs(compute_contingency_table(codes, known_labels))
    if not (pairs := [pair for pair in pairs if _compute_separation(points, known_labels, pair) >= MIN_SEPARATION]):
        return None
    if factor.kind is FactorKind.SEX and (masks := find_sex_linked_features(omic, labels, pairs)):
        features = omic.features[np.any(list(masks.values()), axis=0)]
        clusters = np.where(factor.codes < 0, -1, _merge_labels(list(masks), labels.max() + 1)[labels])
        clause = f"did so in only {len(features):,} features, which alone were corrected"
        return FactorEvidence(Correction(factor, clusters, features), scores, clause)
    if _is_ruled_out_within_subtypes(points, codes, known_labels, pairs):
        return None
    shared = find_shared_clusters(points, codes)
    corrected = points - _estimate_shifts(points, codes, shared.labels)[codes]
    before, after = (_compute_centroid_distances(values, known_labels) for values in (points, corrected))
    if not (merged_pairs := [pair for pair in pairs if after[pair] < MAX_REMAINING_DISTANCE * before[pair]]):
        return None

    is_corrected = np.ones(codes.max() + 1, bool)
    if (justification := describe_technical_shape(omic, factor)) is None:
        is_corrected = _find_linked_levels(shared, codes) | _find_parallel_levels(
            merged_pairs, after, codes, known_labels
        )
        is_involved = (
            compute_contingency_table(codes, known_labels)[:, np.unique(merged_pairs)].sum(axis=1) >= MIN_CELL_SIZE
        )
        if np.count_nonzero(is_corrected & is_involved) >= 2:
            justification = "the same groups of samples recur across its levels"
    clusters, corrected_scores = np.full(len(labels), -1), scores.copy()
    clusters[rows] = np.where(is_corrected[codes], shared.labels, -1)
    corrected_scores[rows[is_corrected[codes]]] = corrected[is_corrected[codes]]
    return FactorEvidence(Correction(factor, clusters), corrected_scores, justification)


def _find_separated_pairs(table: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs of subtypes that the factor nearly tells apart."""
    pairs, sizes = [], table.sum(axis=0)
    distributions = table / np.maximum(sizes, 1)
    for first, second in combinations(np.flatnonzero(sizes >= MIN_CELL_SIZE).tolist(), 2):
        if np.abs(distributions[:, first] - distributions[:, second]).sum() / 2 >= MIN_TOTAL_VARIATION:
            counts = table[:, [first, second]]
            counts = counts[counts.any(axis=1)]
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            if chdtrc(len(counts) - 1, ((counts - expected) ** 2 / expected).sum()) < MAX_P_VALUE:
                pairs.append((first, second))
    return pairs


def _compute_separation(points: np.ndarray, labels: np.ndarray, pair: tuple[int, int]) -> float:
    """Return the distance between two subtypes' means, in standard deviations along the line through them."""
    first, second = (points[labels == label] for label in pair)
    difference = first.mean(axis=0) - second.mean(axis=0)
    sampling_variance = first.var(axis=0).sum() / len(first) + second.var(axis=0).sum() / len(second)
    variance = ((first @ difference).var() + (second @ difference).var()) / 2
    return float((difference @ difference - sampling_variance) / np.sqrt(variance + 1e-30))


def _is_ruled_out_within_subtypes(
    points: np.ndarray, codes: np.ndarray, labels: np.ndarray, pairs: list[tuple[int, int]]
) -> bool:
    """Return whether the subtypes themselves show each level's effect, and it explains no pair. This saves a fit."""
    table = compute_contingency_table(codes, labels)
    sizes = table.sum(axis=1)
    if (np.minimum(table, table[sizes.argmax()]).sum(axis=1) < MIN_OVERLAP * sizes).any():
        return False
    corrected = points - _estimate_shifts(points, codes, labels)[codes]
    before, after = (_compute_centroid_distances(values, labels) for values in (points, corrected))
    return all(after[pair] > MIN_UNEXPLAINED_DISTANCE * before[pair] for pair in pairs)


def _estimate_shifts(points: np.ndarray, codes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    table, centered = compute_contingency_table(codes, clusters), points - points.mean(axis=0)
    level_sums, cluster_sums = (
        compute_group_sums(centered, codes, len(table)),
        compute_group_sums(centered, clusters, table.shape[1]),
    )
    return solve_additive_model(table, level_sums, cluster_sums)[1]


def _compute_centroid_distances(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    centroids = compute_group_means(points, labels, labels.max() + 1)
    return np.linalg.norm(centroids[:, None] - centroids, axis=2)


def _find_shared_cells(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, as levels × labels, where a level has samples of a label that another level has too."""
    table = compute_contingency_table(codes, labels)
    is_present = table >= np.maximum(MIN_CELL_SIZE, 0.02 * table.sum(axis=1, keepdims=True))
    return is_present & (is_present.sum(axis=0) >= 2)


def _find_linked_levels(shared: SharedClusters, codes: np.ndarray) -> np.ndarray:
    """Return which levels share two separate clusters with others. One shift could align any single cluster."""
    sizes = np.bincount(shared.labels)
    # Adjacent clusters are merged, so that the slices of one gradient count as one.
    adjacent_pairs = [
        pair
        for pair in combinations(np.flatnonzero(sizes >= MIN_CELL_SIZE).tolist(), 2)
        if _compute_separation(shared.points, shared.labels, pair) < MIN_CLUSTER_DISTANCE
    ]
    is_linked = _find_shared_cells(codes, _merge_labels(adjacent_pairs, len(sizes))[shared.labels]).sum(axis=1) >= 2
    # A level that is too small to hold two clusters follows the majority.
    sizes = np.bincount(codes)
    return is_linked | ((sizes < 4 * MIN_CELL_SIZE) & (sizes[is_linked].sum() > len(codes) / 2))


def _find_parallel_levels(
    merged_pairs: list[tuple[int, int]], distances: np.ndarray, codes: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return which levels share two subtypes with others, once the copies that the factor made are merged."""
    is_merged = np.eye(len(distances), dtype=bool)
    is_merged[tuple(np.array(merged_pairs).T)] = True
    # The nearest subtype that the correction does not bring closer, which lies in the same levels.
    radii = np.where(is_merged | is_merged.T, np.inf, distances).min(axis=1)
    copies = [
        pair for pair in merged_pairs if distances[pair] < MAX_REMAINING_DISTANCE * radii[list(pair)].min() < np.inf
    ]
    groups = _merge_labels(copies, len(distances))
    return _find_shared_cells(codes, groups[labels]).sum(axis=1) >= 2


def _merge_labels(pairs: list[tuple[int, int]], label_count: int) -> np.ndarray:
    """Return a new label for each label, which is the same within each pair."""
    groups = np.arange(label_count)
    for first, second in pairs:
        groups[groups == groups[second]] = groups[first]
    return groups
