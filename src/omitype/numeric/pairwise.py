"""Average pairwise matrices over omics that cover different samples."""

from collections.abc import Iterable

import numpy as np


def average_over_shared_omics(
    omics: Iterable[tuple[np.ndarray, np.ndarray]], n_samples: int, dtype: type = np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's mean over the omics that have both samples, and the mask of the pairs that share none.

    Each omic is the sorted indices of its samples and a square matrix over them. `omics` is consumed one at a time.
    """
    total: np.ndarray = np.zeros((n_samples, n_samples), dtype)
    indicators = []
    for sample_indices, matrix in omics:
        if len(sample_indices) == n_samples:
            total += matrix
        else:
            for sample_index, row in zip(sample_indices, matrix, strict=True):  # np.ix_ would copy the submatrix
                total[sample_index, sample_indices] += row
        indicators.append(np.bincount(sample_indices, minlength=n_samples))
    is_measured = np.array(indicators, np.float32).T
    n_shared = is_measured @ is_measured.T
    is_undefined = n_shared == 0
    total /= np.maximum(n_shared, 1, out=n_shared)
    return total, is_undefined
