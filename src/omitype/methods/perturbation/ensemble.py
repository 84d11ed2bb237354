"""Average the omics' connectivity, partition it by several algorithms, and rank the partitions by agreement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from omitype.methods.perturbation.omic_clustering import OmicClustering
from omitype.methods.perturbation.stability import compute_count_weights, has_small_cluster
from omitype.numeric.metrics import compute_adjusted_rand_index
from omitype.numeric.pairwise import average_over_shared_omics
from omitype.numeric.pam import run_pam
from omitype.numeric.tree_cut import compute_linkage, cut_tree, cut_tree_dynamically


class Candidate(NamedTuple):
    """A partition of the mean connectivity, and its mean adjusted Rand index with the single omics."""

    method: str
    n_clusters: int
    agreement: float
    labels: np.ndarray


def average_connectivity(clusterings: Sequence[OmicClustering], sample_indices: np.ndarray) -> np.ndarray:
    """Return each pair's mean connectivity over the omics that have both samples."""
    omics = ((np.searchsorted(sample_indices, omic.sample_indices), omic.connectivity) for omic in clusterings)
    connectivity, is_undefined = average_over_shared_omics(omics, len(sample_indices))
    if len(rows := np.flatnonzero(is_undefined.any(axis=1))):
        # A pair that shares no omic is imputed from each sample's connectivity with the other's neighbors.
        sums, weights = connectivity[rows] @ connectivity[rows].T, connectivity[rows] @ ~is_undefined[rows].T
        pairs = np.ix_(rows, rows)
        connectivity[pairs] += is_undefined[pairs] * 2 * sums / np.maximum(weights + weights.T, 1e-6)
    return np.minimum(connectivity, 1, out=connectivity)


def rank_candidates(
    connectivity: np.ndarray,
    cluster_counts: Sequence[int],
    clusterings: Sequence[OmicClustering],
    sample_indices: np.ndarray,
) -> list[Candidate]:
    """Return the partitions by average linkage, PAM and the dynamic tree cut, best first."""
    distances = 1 - connectivity
    tree = compute_linkage(distances, "average")
    labelings = [("hierarchical", labels) for labels in cut_tree(tree, cluster_counts)]
    labelings += [("pam", labels) for labels in run_pam(distances, cluster_counts)]
    labels = cut_tree_dynamically(tree, distances, min_cluster_size=int(np.clip(len(distances) // 10, 3, 20)))
    if labels.max() + 1 in cluster_counts:
        cluster_distances = np.array([distances[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
        labelings.append(("dynamic tree cut", np.where(labels < 0, cluster_distances.argmin(axis=0), labels)))

    partitions = np.array([labels for _, labels in labelings])
    omic_agreements = [
        _compute_agreement(partitions[:, np.searchsorted(sample_indices, omic.sample_indices)], omic)
        for omic in clusterings
    ]
    agreements = np.average(omic_agreements, axis=0, weights=[len(omic.sample_indices) for omic in clusterings])
    candidates = [
        Candidate(method, int(labels.max()) + 1, float(agreement), labels)
        for (method, labels), agreement in zip(labelings, agreements, strict=True)
    ]
    return sorted(candidates, key=_get_rank_key)


def _get_rank_key(candidate: Candidate) -> tuple[bool, float, int]:
    return has_small_cluster(candidate.labels), -round(candidate.agreement, 3), candidate.n_clusters


def _compute_agreement(partitions: np.ndarray, clustering: OmicClustering) -> np.ndarray:
    """Return each partition's adjusted Rand index with one omic, as a weighted mean over its cluster counts."""
    terms = [
        weight * compute_adjusted_rand_index(partitions, clustering.results[k].labels)
        for k, weight in compute_count_weights(clustering.results).items()
    ]
    return np.sum(terms, axis=0)
