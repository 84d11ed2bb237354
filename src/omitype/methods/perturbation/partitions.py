"""Assemble a `Partition` from candidate labelings of the sampled set."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from omitype.base.partition import Partition
from omitype.methods.perturbation.omic_clustering import OmicClustering

N_ALTERNATIVES = 2


def select_best_partition(candidates: Iterable[tuple[int, float, np.ndarray]], criterion: str) -> Partition:
    """Return the first of the ranked (cluster count, score, labels), with the best of each other count as evidence."""
    best_by_count: dict[int, tuple[float, np.ndarray]] = {}
    for n_clusters, score, labels in candidates:
        best_by_count.setdefault(n_clusters, (score, labels))
    best_count, *other_counts = best_by_count
    return Partition(
        best_by_count[best_count][1],
        criterion=criterion,
        count_evidence={n_clusters: score for n_clusters, (score, _) in best_by_count.items()},
        alternatives={n_clusters: best_by_count[n_clusters][1] for n_clusters in other_counts[:N_ALTERNATIVES]},
    )


def select_most_stable_partition(clustering: OmicClustering, n_samples: int) -> Partition:
    """Return one omic's most stable partition, with those of the other cluster counts as evidence."""
    results = clustering.results
    cluster_counts = sorted(results, key=lambda k: (k != clustering.n_clusters, -results[k].stability))
    candidates = [
        (k, results[k].stability, expand_labels(results[k].labels, clustering.sample_indices, n_samples))
        for k in cluster_counts
    ]
    return select_best_partition(candidates, "stability under perturbation")


def expand_labels(labels: np.ndarray, sample_indices: np.ndarray, n_samples: int) -> np.ndarray:
    """Return consecutive labels at `sample_indices`, and -1 for the other samples of the cohort."""
    expanded = np.full(n_samples, -1, np.int32)
    expanded[sample_indices] = np.unique(labels, return_inverse=True)[1]
    return expanded


def transpose_records(records: Sequence[Mapping[str, object]]) -> dict[str, list]:
    """Convert a table from rows to columns."""
    return {column: [record[column] for record in records] for column in records[0]}
