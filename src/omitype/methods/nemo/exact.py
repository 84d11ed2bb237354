"""NEMO as published: all features and all pairs of samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from omitype.base.partition import OmicView, Partition
from omitype.decomposition.svd import MAX_EXACT_ORDER
from omitype.methods.nemo import eigengap, embedding
from omitype.methods.nemo.affinity import compute_dense_similarity
from omitype.methods.nemo.dense_eigensolver import compute_dense_eigenpairs
from omitype.methods.nemo.settings import Settings
from omitype.numeric.neighbors import iter_distance_batches
from omitype.numeric.pairwise import average_over_shared_omics

# By default a sample's neighborhood is the omic's size divided by this.
NEIGHBORHOOD_DIVISOR = 6
# On the sparse path, each omic's own labels come from a subsample of this size.
OMIC_SUBSAMPLE_SIZE = 1_000


def fit_partition(views: Sequence[OmicView], n_samples: int, settings: Settings) -> Partition:
    """Return the partition of the integrated graph, which is its `affinity`."""
    omic_labels = {}

    def compute_omic_similarity(view: OmicView) -> np.ndarray:
        squared_distances = embedding.compute_squared_distances(view, settings.metrics[view.name])
        return _compute_similarity(squared_distances, settings.n_neighbors[view.name], settings)

    def iter_similarities() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for view in views:
            similarity = compute_omic_similarity(view)
            omic_labels[view.name] = _cluster_omic(similarity, view.sample_indices, n_samples, settings)
            yield view.sample_indices, similarity

    if len(views) == 1:
        graph = compute_omic_similarity(views[0])
    else:
        dtype = np.float64 if n_samples <= MAX_EXACT_ORDER else np.float32
        graph, is_undefined = average_over_shared_omics(iter_similarities(), n_samples, dtype)
        if n_undefined := is_undefined.sum():  # pairs that share no omic get the mean of the other pairs
            n_defined = graph.size - n_samples - n_undefined
            graph[is_undefined] = (graph.sum(dtype=np.float64) - graph.trace()) / n_defined
    return replace(_partition_graph(graph, settings), omic_labels=omic_labels, affinity=graph)


def cluster_omic_subsample(view: OmicView, n_samples: int, settings: Settings) -> np.ndarray:
    """Cluster a random subsample of one omic. The other samples get -1."""
    rows = np.sort(np.random.default_rng(settings.seed).permutation(len(view.sample_indices))[:OMIC_SUBSAMPLE_SIZE])
    points = embedding.embed_samples(view, rows, settings.metrics[view.name])
    squared_distances = np.concatenate([batch for _, batch in iter_distance_batches(points, points)])
    similarity = _compute_similarity(squared_distances, None, settings)
    return _cluster_omic(similarity, view.sample_indices[rows], n_samples, settings)


def estimate_memory(n_samples: int, n_omics: int) -> float:
    """Return the peak size in bytes of the n × n matrices."""
    return 4 * n_samples**2 * (3 if n_omics == 1 else 5)


def _compute_similarity(squared_distances: np.ndarray, n_neighbors: int | None, settings: Settings) -> np.ndarray:
    n_samples = len(squared_distances)
    divisor = settings.n_clusters if settings.kernel == "paper" and settings.n_clusters else NEIGHBORHOOD_DIVISOR
    n_neighbors = min(n_neighbors or max(round(n_samples / divisor), 2), n_samples - 1)
    return compute_dense_similarity(squared_distances, n_neighbors, settings.kernel)


def _partition_graph(graph: np.ndarray, settings: Settings) -> Partition:
    eigengaps = _compute_graph_eigengaps(graph)
    cluster_counts = [settings.n_clusters] if settings.n_clusters else eigengap.rank_cluster_counts(eigengaps)
    _, eigenvectors = compute_dense_eigenpairs(graph, max(cluster_counts))
    labelings = {k: eigengap.assign_labels(eigenvectors[:, :k], settings) for k in cluster_counts}
    return eigengap.build_partition(graph, labelings, eigengaps)


def _cluster_omic(similarity: np.ndarray, sample_indices: np.ndarray, n_samples: int, settings: Settings) -> np.ndarray:
    n_clusters = eigengap.rank_cluster_counts(_compute_graph_eigengaps(similarity))[0]
    _, eigenvectors = compute_dense_eigenpairs(similarity, n_clusters)
    labels = np.full(n_samples, -1)
    labels[sample_indices] = eigengap.assign_labels(eigenvectors, settings)
    return labels


def _compute_graph_eigengaps(graph: np.ndarray) -> dict[int, float]:
    # As in the R package, self-loops are excluded from the eigengaps and included in the labeling.
    return eigengap.compute_eigengaps(compute_dense_eigenpairs(graph, eigengap.MAX_CLUSTERS + 1, self_loops=False)[0])
