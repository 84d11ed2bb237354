"""Select the number of clusters by the modified eigengap, and convert eigenvectors into a partition."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from omitype.base.partition import Partition
from omitype.methods.nemo.discretization import discretize_eigenvectors, normalize_rows
from omitype.methods.nemo.settings import Settings
from omitype.numeric.kmeans import run_kmeans

MAX_CLUSTERS = 15
N_ALTERNATIVES = 2


def compute_eigengaps(eigenvalues: np.ndarray) -> dict[int, float]:
    """Return the modified eigengap of each cluster count from 2, given the normalized graph's top eigenvalues."""
    return {k: float(k * (eigenvalues[k - 1] - eigenvalues[k])) for k in range(2, len(eigenvalues))}


def rank_cluster_counts(eigengaps: Mapping[int, float]) -> list[int]:
    """Return the cluster counts with the largest eigengaps, best first. Ties go to the smaller count."""
    return sorted(eigengaps, key=lambda k: -round(eigengaps[k], 6))[: 1 + N_ALTERNATIVES]


def assign_labels(eigenvectors: np.ndarray, settings: Settings) -> np.ndarray:
    """Return the labels of as many clusters as there are eigenvectors."""
    if settings.kernel == "paper":
        return run_kmeans(normalize_rows(eigenvectors), eigenvectors.shape[1], np.random.default_rng(settings.seed))
    return discretize_eigenvectors(eigenvectors)


def build_partition(graph: Any, labelings: Mapping[int, np.ndarray], eigengaps: Mapping[int, float]) -> Partition:
    """Return the first labeling. Confidence is the fraction of a sample's similarity that lies in its own cluster."""
    (_, labels), *alternatives = labelings.items()
    cluster_similarity = graph @ np.eye(labels.max() + 1, dtype=graph.dtype)[labels]
    within = cluster_similarity[np.arange(len(labels)), labels] - graph.diagonal()
    total = cluster_similarity.sum(axis=1) - graph.diagonal()
    confidence = np.divide(within, total, out=np.zeros_like(within), where=total > 0)
    return Partition(
        labels, confidence, criterion="modified eigengap", count_evidence=eigengaps, alternatives=dict(alternatives)
    )
