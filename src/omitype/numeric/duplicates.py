"""Detect samples that are equal up to rounding error."""

from collections.abc import Iterable

import numpy as np

# Scores are compared after quantization to this fraction of their largest magnitude.
RELATIVE_TOLERANCE = 1e-4
MAX_COMPARED_COMPONENTS = 8


def find_duplicate_samples(omics: Iterable[tuple[np.ndarray, np.ndarray]], n_samples: int) -> np.ndarray:
    """Return, for each sample, the index of the first sample that has the same omics and equal scores in each.

    Each omic is the indices of its samples and their principal component scores.
    """
    rng = np.random.default_rng(0)
    hashes = np.zeros(n_samples, np.int64)
    for sample_indices, scores in omics:
        leading_scores = scores[:, :MAX_COMPARED_COMPONENTS]
        step = RELATIVE_TOLERANCE * np.abs(leading_scores).max(initial=0) or 1
        quantized = np.rint(leading_scores / step).astype(np.int64)
        # A random linear hash modulo 2**64. The offset distinguishes zero scores from a missing omic.
        hashes[sample_indices] += quantized @ rng.integers(2**62, size=quantized.shape[1]) + rng.integers(2**62)
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return first_indices[inverse]
