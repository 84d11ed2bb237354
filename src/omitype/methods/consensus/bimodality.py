"""A test for a density gap between two clusters: an interval between them that is emptier than both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.likelihoods import ClusterMoments
from omitype.methods.consensus.scores import MultiOmicScores

# As a fraction of the distance between the clusters.
MIN_PEAK_HALF_WIDTH = 0.02
# Candidate gaps are the intervals between any two of these equally spaced edges.
N_GAP_EDGES = 9
_LOWER_EDGES, _UPPER_EDGES = np.triu_indices(N_GAP_EDGES, 1)
# The number of samples at which local densities are estimated.
N_DENSITY_POINTS = 40


@dataclass(frozen=True, eq=False)
class DensityGap:
    """The emptiest interval on the discriminant axis between two clusters."""

    llr: float  # the log likelihood ratio of a gap against none
    bounds: np.ndarray
    rows: np.ndarray
    positions: np.ndarray  # of `rows` on the axis, with the clusters at about 0 and 1
    is_second: np.ndarray  # whether each of `rows` is in the second cluster
    best_omic: int  # the omic that contributes most to the axis


def find_density_gap(
    signal: MultiOmicScores, first_rows: np.ndarray, second_rows: np.ndarray, prior_moments: Sequence[ClusterMoments]
) -> DensityGap | None:
    """Return the best candidate for a gap, or None if there is none. `prior_moments` regularize the covariance."""
    smaller_size = min(len(first_rows), len(second_rows))
    if smaller_size < CONFIG.min_cluster_size:
        return None
    stride = max(1, smaller_size // CONFIG.ensemble_size)
    rows = np.concatenate([first_rows[::stride], second_rows[::stride]])
    is_second = np.arange(len(rows)) >= len(first_rows[::stride])
    positions, precisions = np.zeros((2, len(rows)))
    omic_precisions = np.zeros(len(signal.values))
    for index, ((values, is_observed), moments) in enumerate(zip(signal, prior_moments, strict=True)):
        is_observed = is_observed[rows]
        points, targets = values.take(rows[is_observed], axis=0), is_second[is_observed]
        if (omic_positions := _project_leave_one_out(points, targets, moments.covariance)) is not None:
            precision = signal.likelihoods[index].weight / (np.mean((omic_positions - targets) ** 2) + 1e-6)
            positions[is_observed] += precision * omic_positions
            precisions[is_observed] += precision
            omic_precisions[index] = precision * len(points)
    # Samples that lack the discriminating omics would fill any gap.
    is_precise = precisions > min(_get_median(precisions[is_second]), _get_median(precisions[~is_second])) / 2
    rows, is_second, positions = rows[is_precise], is_second[is_precise], positions[is_precise] / precisions[is_precise]
    if min(is_second.sum(), (~is_second).sum()) < CONFIG.min_cluster_size:
        return None
    llr, bounds = _find_min_density_interval(positions, is_second)
    return DensityGap(llr, bounds, rows, positions, is_second, int(omic_precisions.argmax()))


def is_projection_artifact(gap: DensityGap, signal: MultiOmicScores) -> bool:
    """Return whether the clusters are connected without a drop in density before they are projected.

    A linear projection compresses the ends of a curve, which leaves an apparent gap between them.
    """
    is_observed = signal.is_observed[gap.best_omic, gap.rows]
    points, is_second = signal.values[gap.best_omic][gap.rows[is_observed]], gap.is_second[is_observed]
    clusters = np.flatnonzero(~is_second), np.flatnonzero(is_second)
    if not all(map(len, clusters)):
        return False
    origin = points[~is_second].mean(axis=0)
    chord = points[is_second].mean(axis=0) - origin
    radius = CONFIG.neighborhood_radius * np.linalg.norm(chord)

    def count_neighbors(query_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
        queries = points[query_rows[:: -(-len(query_rows) // N_DENSITY_POINTS)]]
        return np.count_nonzero(np.linalg.norm(queries[:, None] - points[rows], axis=-1) <= radius, axis=1)

    typical_counts = np.array([_get_median(count_neighbors(rows, rows)) for rows in clusters])
    # In many dimensions such neighborhoods are empty, and no curve is resolved.
    if (typical_counts < np.maximum(CONFIG.min_neighbor_fraction * np.bincount(is_second), 2)).any():
        return False
    positions = gap.positions[is_observed]
    offsets = np.abs(positions - gap.bounds.mean())
    gap_rows = np.argsort(offsets)[: max(np.count_nonzero(offsets < np.ptp(gap.bounds) / 2), CONFIG.min_cluster_size)]
    # On a curve, a sample in the gap has half of its neighborhood in each cluster.
    gap_count = 2 * np.minimum(*(count_neighbors(gap_rows, rows) for rows in clusters)).mean()
    residuals = points[gap_rows] - origin - np.outer(positions[gap_rows], chord)
    squared_displacement = np.square(residuals.mean(axis=0)).sum() - 2 * residuals.var(axis=0).sum() / len(residuals)
    is_curved = squared_displacement > CONFIG.min_curve_displacement**2 * (chord @ chord)
    return bool(gap_count >= CONFIG.connected_density_ratios[int(is_curved)] * typical_counts.min())


def convert_llr_to_p_value(llr: float) -> float:
    """Return the p-value of a gap, corrected for the search."""
    return float(np.clip(CONFIG.n_effective_gap_tests * np.exp(-llr), np.finfo(float).tiny, 1))


def _project_leave_one_out(points: np.ndarray, is_second: np.ndarray, covariance: np.ndarray) -> np.ndarray | None:
    """Project on the discriminant axis, with the clusters at 0 and 1, or return None if no axis separates them.

    The axis is a ridge regression that leaves the point out, since in many dimensions overfitting creates a gap.
    """
    n_points, n_dimensions = points.shape
    if not 2 <= is_second.sum() <= n_points - 2:
        return None
    points = points - np.full(n_points, 1 / n_points, np.float32) @ points
    targets = (is_second - is_second.mean()).astype(np.float32)
    influences = points @ np.linalg.inv(points.T @ points + n_dimensions * covariance).astype(np.float32)
    leverages = np.einsum("nd,nd->n", influences, points) + 1 / n_points
    predictions = (influences @ (targets @ points) - leverages * targets) / np.maximum(1 - leverages, 1e-6)
    first_mean, second_mean = predictions[~is_second].mean(), predictions[is_second].mean()
    return (predictions - first_mean) / (second_mean - first_mean) if second_mean > first_mean else None


def _find_min_density_interval(positions: np.ndarray, is_second: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the log likelihood ratio and the bounds of the interval whose count is lowest against both peaks'."""
    pooled_deviation = 1.48 * _get_median(np.abs(positions - is_second))
    peaks = np.array([_find_peak(np.sort(positions[mask]), pooled_deviation) for mask in (~is_second, is_second)])
    if peaks[0, 1] >= peaks[1, 0]:
        return 0.0, peaks[0]
    positions, edges = np.sort(positions), np.linspace(peaks[0, 1], peaks[1, 0], N_GAP_EDGES)
    cumulative_counts = np.searchsorted(positions, edges)
    peak_counts, peak_widths = np.diff(np.searchsorted(positions, peaks)) + 1e-9, np.diff(peaks)
    gap_counts = cumulative_counts[_UPPER_EDGES] - cumulative_counts[_LOWER_EDGES] + 1e-9
    gap_widths = edges[_UPPER_EDGES] - edges[_LOWER_EDGES]
    peak_densities, gap_densities = peak_counts / peak_widths, gap_counts / gap_widths
    null_densities = (peak_counts + gap_counts) / (peak_widths + gap_widths)
    llrs = peak_counts * np.log(peak_densities / null_densities) + gap_counts * np.log(gap_densities / null_densities)
    llrs = (llrs * (gap_densities < CONFIG.max_density_ratio * peak_densities)).min(axis=0)
    best = llrs.argmax()
    return float(llrs[best]), edges[[_LOWER_EDGES[best], _UPPER_EDGES[best]]]


def _find_peak(sorted_positions: np.ndarray, pooled_deviation: float) -> tuple[float, float]:
    n_points, tail_size = len(sorted_positions), int(0.16 * len(sorted_positions))
    deviation = (sorted_positions[-1 - tail_size] - sorted_positions[tail_size]) / 2
    variance = (n_points * deviation**2 + CONFIG.peak_prior_size * pooled_deviation**2) / (
        n_points + CONFIG.peak_prior_size
    )
    half_width = max(CONFIG.peak_half_width * np.sqrt(variance), MIN_PEAK_HALF_WIDTH)
    return sorted_positions[n_points // 2] - half_width, sorted_positions[n_points // 2] + half_width


def _get_median(values: np.ndarray) -> float:
    """Return the upper median. `np.median` spends longer on its checks than on a few hundred values."""
    return np.partition(values, len(values) // 2)[len(values) // 2]
