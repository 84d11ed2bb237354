"""Find the modes: over-cluster the cohort into cells, then merge the neighbors that no density gap separates."""

from typing import NamedTuple

import numpy as np

from omitype.methods.consensus.bimodality import find_density_gap
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.mixture import Mixture, apply_softmax, encode_one_hot, relabel_consecutively
from omitype.methods.consensus.scores import MultiOmicScores
from omitype.numeric.kmeans import run_kmeans
from omitype.numeric.neighbors import find_nearest_neighbors
from omitype.numeric.sampling import sample_stratified


class Modes(NamedTuple):
    """Clusters that density gaps separate."""

    labels: np.ndarray
    gap_llrs: np.ndarray  # the evidence for each cluster's weakest gap; 0 if there is one cluster


def find_modes(signal: MultiOmicScores, rng: np.random.Generator) -> Modes:
    """Over-cluster and merge until no mode is added.

    Each round whitens by the last round's within-cluster covariance, in which gradients count for less than gaps.
    """
    labels = np.zeros(len(signal), np.intp)
    for round_index in range(CONFIG.max_rounds):
        previous_max_label = labels.max()
        labels = _merge_unimodal_pairs(
            signal, *_overcluster_points(signal, labels, rng, is_first_round=not round_index)
        ).labels
        responsibilities = apply_softmax(Mixture.from_labels(signal, labels).compute_logits(signal))
        mixture = Mixture.from_responsibilities(signal, responsibilities)
        labels = relabel_consecutively(mixture.predict(signal))
        if round_index and labels.max() <= previous_max_label:
            break
    return _merge_unimodal_pairs(signal, labels, mixture)


def _overcluster_points(
    signal: MultiOmicScores, labels: np.ndarray, rng: np.random.Generator, *, is_first_round: bool
) -> tuple[np.ndarray, Mixture]:
    """Divide each cluster into cells by k-means. Return every sample's cell, and the mixture of the cells."""
    rows = sample_stratified(labels, CONFIG.search_size, CONFIG.min_stratum_size, rng)
    mixture = Mixture.from_labels(signal[rows], labels[rows])
    residuals = mixture.compute_residuals(signal, labels).values
    whitened_residuals = np.hstack(mixture.whiten(residuals))
    strata = []
    if len(rows) < len(signal):
        residual_rows = np.argpartition(np.abs(whitened_residuals).max(axis=1), -CONFIG.n_residual_samples)
        residual_rows = residual_rows[-CONFIG.n_residual_samples :]
        rows = np.setdiff1d(rows, residual_rows)
        strata.append((residual_rows, np.hstack(mixture.whiten(signal[residual_rows].values)), CONFIG.n_residual_cells))
    min_cells = min(len(rows) / CONFIG.min_cluster_size, CONFIG.min_cells)
    cells_per_sample = np.clip(len(rows) / CONFIG.samples_per_parameter, min_cells, CONFIG.max_cells) / len(rows)
    if labels.any():
        points = whitened_residuals
    elif is_first_round:
        # Before any cluster is known, whitening would shrink the directions that separate the clusters.
        points = np.hstack(residuals)
    else:
        pairs = zip(mixture.whiten(residuals), signal.is_observed, strict=True)
        points = np.hstack([_whiten_locally(values, is_observed, rng) for values, is_observed in pairs])
    for label in np.unique(labels[rows]):
        members = rows[labels[rows] == label]
        n_cells = max(round(cells_per_sample * len(members)), 1 + (len(members) >= 2 * CONFIG.min_cluster_size))
        strata.append((members, points[members], n_cells))
    cells, offset = [], 0
    for _, stratum_points, n_cells in strata:
        cells.append(offset + run_kmeans(stratum_points, n_cells, rng, n_init=1, converge=False))
        offset += n_cells
    rows = np.concatenate([members for members, _, _ in strata])
    mixture = Mixture.from_labels(signal[rows], relabel_consecutively(np.concatenate(cells)))
    return relabel_consecutively(mixture.predict(signal)), mixture


def _whiten_locally(values: np.ndarray, is_observed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whiten by the differences between nearest neighbors, which mostly share a cluster (Art et al. 1982).

    This stretches the directions of gaps that longer gradients hide.
    """
    rows = rng.permutation(np.flatnonzero(is_observed))[: CONFIG.ensemble_size // 2]
    if len(rows) <= CONFIG.n_compared_neighbors:
        return values
    for _ in range(CONFIG.max_rounds):
        points = values[rows]
        neighbors = find_nearest_neighbors(points, points, CONFIG.n_compared_neighbors + 1)[0]
        differences = (points[neighbors] - points[:, None]).reshape(-1, points.shape[1])
        variances, axes = np.linalg.eigh(differences.T @ differences)
        values = values @ (axes / np.sqrt(variances / (variances.mean() or 1) + np.float32(1e-2)))
    return values


def _merge_unimodal_pairs(signal: MultiOmicScores, cells: np.ndarray, mixture: Mixture) -> Modes:
    """Merge the closest pair without a gap, until every cluster has a gap to each of its nearest neighbors."""
    members = np.split(np.argsort(cells.astype(np.int16), kind="stable"), np.bincount(cells).cumsum()[:-1])
    sizes = np.stack([np.bincount(cells, is_observed) for is_observed in signal.is_observed])
    sums = mixture.whiten([encode_one_hot(cells) @ values for values in signal.values])

    def compute_distances(cluster: int) -> np.ndarray:
        """Average the squared distances over the omics, weighted by how many samples of both clusters have each."""
        weights = sizes * sizes[:, cluster, None] / np.maximum(sizes + sizes[:, cluster, None], 1)
        weights[:, cluster] = 0
        omic_centers = (total / np.maximum(size, 1)[:, None] for total, size in zip(sums, sizes, strict=True))
        squares = np.stack([np.square(centers - centers[cluster]).sum(axis=1) for centers in omic_centers])
        return np.where(weights.any(axis=0), (weights * squares).sum(axis=0) / (weights.sum(axis=0) + 1e-9), np.inf)

    distances = np.stack([compute_distances(cluster) for cluster in range(len(members))])
    llrs = np.full(distances.shape, np.inf)
    while True:
        radii = np.sort(distances, axis=1)[:, min(CONFIG.n_compared_neighbors, len(distances)) - 1, None]
        is_neighbor = distances <= radii
        untested = np.where((is_neighbor | is_neighbor.T) & np.isinf(llrs), distances, np.inf)
        target, source = divmod(int(untested.argmin()), len(distances))
        if np.isinf(untested[target, source]):
            break
        gap = find_density_gap(signal, members[target], members[source], mixture.moments)
        llr = llrs[target, source] = llrs[source, target] = gap.llr if gap else 0.0
        if llr < CONFIG.min_gap_llr:
            members[target], members[source] = np.concatenate([members[target], members[source]]), members[source][:0]
            for totals in (sizes.T, *sums):
                totals[target] += totals[source]
                totals[source] = 0
            distances[target] = distances[:, target] = compute_distances(target)
            distances[source] = distances[:, source] = llrs[target] = llrs[:, target] = llrs[:, source] = np.inf
    labels, clusters = np.empty_like(cells), [cluster for cluster, rows in enumerate(members) if len(rows)]
    for label, cluster in enumerate(clusters):
        labels[members[cluster]] = label
    return Modes(labels, np.nan_to_num(llrs[clusters].min(axis=1), posinf=0))
