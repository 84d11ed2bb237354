"""NEMO on a sparse graph: a few neighbors of each sample in the leading components. No matrix is n × n."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from omitype.base.partition import OmicView, Partition
from omitype.methods.nemo import eigengap
from omitype.methods.nemo.affinity import compute_sparse_similarity
from omitype.methods.nemo.anchor_edges import build_anchor_edges
from omitype.methods.nemo.embedding import OmicEmbedding, embed_samples
from omitype.methods.nemo.neighbor_graph import MAX_EXACT_SEARCH_SIZE, build_neighbor_graph
from omitype.methods.nemo.settings import Settings
from omitype.methods.nemo.sparse_partition import merge_nearest_components, partition_graph
from omitype.numeric.duplicates import find_duplicate_samples
from omitype.storage.serialization import register_record

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DEFAULT_NEIGHBORS = 30


@register_record("nemo_sparse_graph")
@dataclass(frozen=True, eq=False)
class SparseGraph:
    """A CSR matrix over some of the samples, in a form that can be checkpointed."""

    weights: np.ndarray
    column_indices: np.ndarray
    row_offsets: np.ndarray
    sample_indices: np.ndarray  # of the nodes

    def to_matrix(self, row_indices: np.ndarray, size: int) -> csr_array:
        """Return a square matrix of order `size`, in which sample i is row and column `row_indices[i]`."""
        from scipy.sparse import csr_array

        node_rows = row_indices[self.sample_indices]
        coordinates = node_rows.repeat(np.diff(self.row_offsets)), node_rows[self.column_indices]
        return csr_array((self.weights, coordinates), (size, size))


def fit_partition(views: Sequence[OmicView], n_samples: int, settings: Settings) -> Partition:
    """Return the partition of the integrated graph, which is its `affinity`."""
    # Duplicates would be one another's only neighbors, so one of each enters the graph.
    representatives = find_duplicate_samples([(view.sample_indices, view.scores) for view in views], n_samples)
    nodes, sample_nodes = np.unique(representatives, return_inverse=True)
    embeddings = []
    for view in views:
        _, rows, node_indices = np.intersect1d(view.sample_indices, nodes, assume_unique=True, return_indices=True)
        points = embed_samples(view, rows, settings.metrics[view.name])
        embeddings.append(OmicEmbedding(view.name, node_indices, points))
    graph = _build_graph([omic for omic in embeddings if len(omic.sample_indices) > 1], len(nodes), settings)
    if len(nodes) <= min(eigengap.MAX_CLUSTERS, n_samples // 2):  # the cohort is duplicates of a few samples
        n_clusters = min(settings.n_clusters or len(nodes), len(nodes))
        labels = merge_nearest_components(np.arange(len(nodes)), embeddings, n_clusters)
        partition = Partition(labels, np.ones(len(nodes)))
    else:
        partition = partition_graph(graph, embeddings, settings)
    assert partition.confidence is not None
    return replace(
        partition,
        labels=partition.labels[sample_nodes],
        confidence=partition.confidence[sample_nodes],
        alternatives={n_clusters: labels[sample_nodes] for n_clusters, labels in partition.alternatives.items()},
        affinity=SparseGraph(graph.data, graph.indices, graph.indptr, nodes),
    )


def estimate_memory(n_samples: int, settings: Settings) -> float:
    """Return the peak size in bytes of the neighbor search, the graph and its eigenvectors."""
    n_edges = n_samples * sum(n_neighbors or DEFAULT_NEIGHBORS for n_neighbors in settings.n_neighbors.values())
    search_bytes = 200e6 if n_samples > MAX_EXACT_SEARCH_SIZE else 50e6
    return search_bytes + 50 * n_edges + 40 * n_samples * (settings.n_clusters or eigengap.MAX_CLUSTERS)


def _build_graph(embeddings: Sequence[OmicEmbedding], n_nodes: int, settings: Settings) -> csr_array:
    """Average the omics' similarities over the omics that each pair shares, and add the anchor edges."""
    from scipy.sparse import csr_array

    graph = csr_array((n_nodes, n_nodes), dtype=np.float32)
    is_measured = np.zeros((n_nodes, len(embeddings)), bool)
    for omic_index, (name, node_indices, points) in enumerate(embeddings):
        n_neighbors = settings.n_neighbors[name] or min(DEFAULT_NEIGHBORS, math.ceil(len(points) / 6))
        neighbors = build_neighbor_graph(points, min(n_neighbors, len(points) - 1), settings.seed, name)
        similarity = compute_sparse_similarity(*neighbors, settings.kernel)
        row_offsets = similarity.indptr[np.searchsorted(node_indices, np.arange(n_nodes + 1))]
        columns = node_indices.astype(np.int32)[similarity.indices]
        graph += csr_array((similarity.data, columns, row_offsets), graph.shape)
        is_measured[node_indices, omic_index] = True
    if is_measured.all():
        graph.data /= len(embeddings)  # dividing the sparse array would promote it to float64
        return graph
    omic_bits = np.packbits(is_measured, axis=1)
    n_shared = np.bitwise_count(omic_bits.repeat(np.diff(graph.indptr), axis=0) & omic_bits[graph.indices])
    graph.data /= n_shared.sum(axis=1, dtype=np.uint16)
    return graph + build_anchor_edges(embeddings, is_measured, np.random.default_rng(settings.seed))
