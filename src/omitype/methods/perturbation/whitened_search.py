"""Find separated clusters that continuous factors of larger variance mask.

k-means cuts along the directions of largest variance, whether or not they are multimodal. After whitening, all
directions have equal variance, and a cut between modes explains more of it than a cut through a Gaussian factor.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from omitype.methods.perturbation.denoising import DenoisedScores
from omitype.methods.perturbation.partitions import expand_labels
from omitype.methods.perturbation.splitting import (
    MIN_SEPARATION,
    count_unseparated_clusters,
    find_significant_split,
    reassign_to_nearest_centroid,
    split_clusters,
)
from omitype.methods.perturbation.stability import has_small_cluster
from omitype.numeric.discriminant import fit_discriminant_axes
from omitype.numeric.kmeans import run_kmeans
from omitype.numeric.metrics import compute_adjusted_rand_index
from omitype.numeric.separation import compute_pairwise_separations

# With fewer samples for each component, k-means separates clusters by chance.
MIN_SAMPLES_PER_COMPONENT = 20
# Clusters that agree more than this with the first stage's partition were not masked.
MAX_AGREEMENT = 0.1
# A partition with a larger cluster describes outlier groups, which whitening separates in most real cohorts.
MAX_CLUSTER_FRACTION = 2 / 3
N_REWEIGHTINGS = 3
N_INIT = 3


def find_masked_clusters(
    labels: np.ndarray, omics: Sequence[DenoisedScores], cluster_counts: range, rng: np.random.Generator
) -> tuple[str, np.ndarray] | None:
    """Return the name of the omic with the most separated clusters that are unrelated to `labels`, and their labels.

    Every omic must have such clusters. Those of one omic alone are more likely its batches.
    """
    candidates = []
    for omic in omics:
        omic_labels = _cluster_whitened_points(omic, labels[omic.sample_indices], rng)
        if omic_labels is None or omic_labels.max() + 1 not in cluster_counts:
            return None
        candidates.append((omic.name, expand_labels(omic_labels, omic.sample_indices, len(labels))))
    return max(candidates, key=lambda candidate: candidate[1].max())


def _cluster_whitened_points(
    omic: DenoisedScores, initial_labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Over-cluster, merge and split. Return None unless the clusters are separated and were masked."""
    points = omic.whitened_points[:, : len(omic.points) // MIN_SAMPLES_PER_COMPONENT]
    if points.shape[1] < 2:
        return None
    labels = _overcluster_points(points, rng)
    # Merging by the separation alone is fast, and rejects most omics before any null sample is drawn.
    for is_significant in (lambda _: True, lambda pair: find_significant_split(pair, 0, rng) is not None):
        labels = _merge_clusters(points, labels, is_significant)
        has_dominant_cluster = np.bincount(labels).max() > MAX_CLUSTER_FRACTION * len(labels)
        if has_dominant_cluster or compute_adjusted_rand_index(labels, initial_labels) > MAX_AGREEMENT:
            return None
    omics = [replace(omic, sample_indices=np.arange(len(points)), points=points, min_deviation=0)]
    labels = split_clusters(reassign_to_nearest_centroid(labels, omics), omics, len(points), rng)
    return None if has_small_cluster(labels) or count_unseparated_clusters(labels, omics) else labels


def _overcluster_points(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_clusters = points.shape[1] + 1  # the number of equidistant centroids that the components can hold
    labels = run_kmeans(points, n_clusters, rng, N_INIT)
    for _ in range(N_REWEIGHTINGS):
        # Whitening within the clusters stretches the multimodal directions further.
        points = points @ fit_discriminant_axes(points, labels)
        labels = run_kmeans(points, n_clusters, rng, N_INIT)
    return np.unique(labels, return_inverse=True)[1]


def _merge_clusters(points: np.ndarray, labels: np.ndarray, is_significant: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Merge pairs, least separated first, until each cluster is significantly separated from its nearest."""
    significant_pairs: set[bytes] = set()
    while labels.any():
        separations = compute_pairwise_separations(points, labels)
        for label in separations.min(axis=1).argsort():
            first, second = sorted((label, separations[label].argmin()))
            mask = (labels == first) | (labels == second)
            if mask.tobytes() in significant_pairs:
                continue
            if separations[first, second] < MIN_SEPARATION or not is_significant(points[mask]):
                labels = np.where(labels == second, first, labels - (labels > second))
                break
            significant_pairs.add(mask.tobytes())
        else:
            break
    return labels
