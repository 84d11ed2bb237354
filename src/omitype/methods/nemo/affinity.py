"""NEMO's relative similarity: a locally scaled kernel, restricted to each sample's nearest neighbors."""

from typing import TYPE_CHECKING

import numpy as np

from omitype.methods.nemo.settings import Kernel
from omitype.numeric.neighbors import BATCH_ELEMENT_COUNT
from omitype.runtime import blockwise

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Log similarities that differ by less than this are tied, up to rounding error.
TIE_TOLERANCE = 1e-6


def compute_log_similarity(
    squared_distances: np.ndarray, row_scales: np.ndarray, column_scales: np.ndarray, kernel: Kernel
) -> np.ndarray:
    """Return the log kernel, up to a constant. A sample's scale is its mean squared distance to its neighbors."""
    bandwidths = squared_distances + row_scales
    bandwidths += column_scales
    exponents = squared_distances / bandwidths
    log_normalizers = np.log(bandwidths, out=bandwidths)
    if kernel == "released":
        exponents *= exponents
        exponents *= -18
    else:
        exponents *= -1.5
        log_normalizers *= 0.5
    exponents -= log_normalizers
    return exponents


def compute_dense_similarity(squared_distances: np.ndarray, n_neighbors: int, kernel: Kernel) -> np.ndarray:
    """Overwrite `squared_distances` with P + Pᵀ, where each row of P sums to 1 over `n_neighbors` samples."""
    matrix, n_samples = squared_distances, len(squared_distances)
    batch_size = max(8, BATCH_ELEMENT_COUNT // n_samples)
    batches = [slice(start, min(start + batch_size, n_samples)) for start in range(0, n_samples, batch_size)]
    scales, radii = np.empty((2, n_samples), matrix.dtype)
    np.fill_diagonal(matrix, 0)

    def compute_scales(rows: slice) -> None:
        partitioned = np.partition(np.maximum(matrix[rows], 0, out=matrix[rows]), n_neighbors, axis=1)
        scales[rows] = partitioned[:, : n_neighbors + 1].sum(axis=1) / n_neighbors
        radii[rows] = partitioned[:, n_neighbors]

    def compute_weights(rows: slice) -> None:
        log_similarity = compute_log_similarity(matrix[rows], scales[rows, None], scales, kernel)
        if kernel == "released":  # neighbors are ranked by similarity, and include the sample itself
            rank = n_samples - n_neighbors
            is_neighbor = log_similarity >= np.partition(log_similarity, rank, axis=1)[:, rank, None] - TIE_TOLERANCE
        else:
            is_neighbor = matrix[rows] <= radii[rows, None] * (1 + TIE_TOLERANCE)
            np.fill_diagonal(is_neighbor[:, rows], False)
        weights = np.exp(log_similarity, out=log_similarity)
        weights *= is_neighbor
        np.divide(weights, weights.sum(axis=1, keepdims=True), out=matrix[rows])

    def add_transpose(rows: slice) -> None:
        matrix[rows, rows.start :] += matrix[rows.start :, rows].T.copy()
        matrix[rows.stop :, rows] = matrix[rows, rows.stop :].T

    blockwise.map_on_threads(compute_scales, batches)
    scales = _clip_scales(scales)
    blockwise.map_on_threads(compute_weights, batches)
    blockwise.map_on_threads(add_transpose, batches)
    return matrix


def compute_sparse_similarity(neighbor_indices: np.ndarray, squared_distances: np.ndarray, kernel: Kernel) -> csr_array:
    """Return P + Pᵀ from each sample's nearest neighbors and their squared distances."""
    from scipy.sparse import csr_array

    n_samples, n_neighbors = neighbor_indices.shape
    scales = _clip_scales(squared_distances.mean(axis=1))
    weights = np.exp(compute_log_similarity(squared_distances, scales[:, None], scales[neighbor_indices], kernel))
    weights /= weights.sum(axis=1, keepdims=True)
    row_offsets = np.arange(0, n_samples * n_neighbors + 1, n_neighbors, dtype=np.int32)
    transitions = csr_array((weights.ravel(), neighbor_indices.ravel(), row_offsets), (n_samples, n_samples))
    return transitions + transitions.T


def _clip_scales(scales: np.ndarray) -> np.ndarray:
    """Keep the scale positive for a sample whose neighbors are all its duplicates."""
    return np.maximum(scales, 1e-6 * scales.mean() or 1)
