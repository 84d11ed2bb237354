"""Stratified random sampling."""

import numpy as np


def sample_stratified(labels: np.ndarray, size: int, min_per_label: int, rng: np.random.Generator) -> np.ndarray:
    """Return the sorted indices of about `size` random points, in proportion to the labels' frequencies.

    Each label gets at least `min_per_label` points, or all that it has. Points with a negative label are never drawn.
    """
    indices = np.flatnonzero(labels >= 0)
    if len(indices) <= size:
        return indices
    indices = rng.permutation(indices)
    indices = indices[labels[indices].argsort(kind="stable")]
    label_counts = np.bincount(labels[indices])
    quotas = np.maximum(label_counts * size // len(indices), min_per_label)
    ranks = np.arange(len(indices)) - np.repeat(label_counts.cumsum() - label_counts, label_counts)
    return np.sort(indices[ranks < np.repeat(quotas, label_counts)])
