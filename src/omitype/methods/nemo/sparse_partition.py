"""Select the number of clusters and the labels on a sparse graph, which may be disconnected or oversegmented."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from omitype.base import validation
from omitype.base.partition import Partition
from omitype.methods.nemo import eigengap
from omitype.methods.nemo.embedding import OmicEmbedding
from omitype.methods.nemo.settings import Settings
from omitype.methods.nemo.sparse_eigensolver import compute_sparse_eigenpairs
from omitype.numeric.metrics import compute_contingency_table
from omitype.numeric.separation import compute_ashman_d

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_SEARCH_CLUSTERS = 100
# Below this eigenvalue is the bulk of the spectrum: about half of a cluster's edges leave it.
BULK_THRESHOLD = 0.55
# A jump is a cluster count after which the Laplacian's eigenvalue grows by this factor.
MIN_EIGENVALUE_RATIO = 5
# Segments of one unimodal cluster have an Ashman's D of 2.7 to 3.5.
MIN_SEPARATION = 4.0
MIN_SEPARATION_SAMPLES = 10


def partition_graph(graph: csr_array, embeddings: Sequence[OmicEmbedding], settings: Settings) -> Partition:
    """Return the spectral partition of `graph`, with the alternatives of the next largest eigengaps."""
    from scipy.sparse.csgraph import connected_components

    n_components, component_labels = connected_components(graph, connection="strong")

    def compute_labels(n_clusters: int) -> np.ndarray:
        if n_clusters <= n_components:
            return merge_nearest_components(component_labels, embeddings, n_clusters)
        return eigengap.assign_labels(vectors[:, :n_clusters], settings)

    if n_clusters := settings.n_clusters:
        vectors = compute_sparse_eigenpairs(graph, n_clusters)[1] if n_clusters > n_components else np.empty((0, 0))
        return eigengap.build_partition(graph, {n_clusters: compute_labels(n_clusters)}, {})

    # A larger cohort can hold more subtypes, so the search range grows until it reaches the bulk.
    max_search_limit = min(math.isqrt(graph.shape[0]) // 2, MAX_SEARCH_CLUSTERS)
    search_limit = min(max(eigengap.MAX_CLUSTERS, n_components), validation.MAX_CLUSTERS)
    eigenpairs = None
    while True:
        values, vectors = eigenpairs = compute_sparse_eigenpairs(graph, search_limit + 1, BULK_THRESHOLD, eigenpairs)
        n_above_bulk = int((values > BULK_THRESHOLD).sum())
        eigengaps = eigengap.compute_eigengaps(values[: max(eigengap.MAX_CLUSTERS, n_above_bulk) + 1])
        best_count, *alternative_counts = eigengap.rank_cluster_counts(eigengaps)
        labelings = {best_count: compute_labels(best_count)}
        # Along a gradient, or in few dimensions, the largest eigengap oversegments the clusters.
        jumps = [k for k in eigengaps if 1 - values[k] > MIN_EIGENVALUE_RATIO * (1 - values[k - 1]) + 1e-5]
        if jumps and jumps[-1] < best_count:
            coarse_labels = compute_labels(jumps[-1])
            if _is_oversegmented(labelings[best_count], coarse_labels, embeddings):
                labelings = {jumps[-1]: coarse_labels} | labelings
                break
        # A jump after a few clusters may be the top level of a hierarchy, but one after many ends the search.
        is_final_jump = best_count in jumps and best_count > eigengap.MAX_CLUSTERS
        if search_limit >= max_search_limit or values[-1] < BULK_THRESHOLD or is_final_jump:
            break
        search_limit = min(3 * search_limit, max_search_limit)
    labelings |= {
        k: compute_labels(k) for k in alternative_counts if k not in labelings and values[k - 1] > BULK_THRESHOLD
    }
    return eigengap.build_partition(graph, labelings, eigengaps)


def merge_nearest_components(
    component_labels: np.ndarray, embeddings: Sequence[OmicEmbedding], n_clusters: int
) -> np.ndarray:
    """Merge connected components by the distance of their centroids, which the graph does not encode."""
    n_components = component_labels.max() + 1
    if n_components == n_clusters:
        return component_labels
    from scipy.cluster.hierarchy import cut_tree, linkage

    centroids = []
    for _, node_indices, points in embeddings:
        sums = np.zeros((n_components, points.shape[1]))
        np.add.at(sums, component_labels[node_indices], points)
        sizes = np.maximum(np.bincount(component_labels[node_indices], minlength=n_components), 1)
        centroids.append(sums / sizes[:, None] / (np.linalg.norm(points.std(axis=0)) or 1))
    return cut_tree(linkage(np.hstack(centroids), "average"), n_clusters)[component_labels, 0]


def _is_oversegmented(fine_labels: np.ndarray, coarse_labels: np.ndarray, embeddings: Sequence[OmicEmbedding]) -> bool:
    """Return whether the fine clusters within each coarse cluster are connected, with no separation in any omic."""
    from scipy.sparse.csgraph import connected_components

    parents = compute_contingency_table(fine_labels, coarse_labels).argmax(axis=1)
    clusters = range(len(parents))
    points = [[omic.points[fine_labels[omic.sample_indices] == label] for omic in embeddings] for label in clusters]
    is_adjacent = np.zeros((len(clusters),) * 2, bool)
    for first, second in combinations(clusters, 2):
        if parents[first] == parents[second]:
            is_adjacent[first, second] = not any(map(_is_separated, points[first], points[second], strict=True))
    return connected_components(is_adjacent, directed=False)[0] == len(set(parents))


def _is_separated(first_points: np.ndarray, second_points: np.ndarray) -> bool:
    sizes = len(first_points), len(second_points)
    if min(sizes) < MIN_SEPARATION_SAMPLES:
        return False
    return bool(compute_ashman_d(np.vstack([first_points, second_points]), np.repeat([0, 1], sizes)) > MIN_SEPARATION)
