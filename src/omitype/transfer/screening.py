"""Weight features by the evidence that their class means differ."""

import numpy as np
from scipy.special import chdtrc

# A feature with less than this fraction of the largest weight has no effect on a penalized fit.
MIN_RELATIVE_WEIGHT = 0.1


def compute_statistics(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the between-class sum of squares of each unit-variance feature, from its sums by class."""
    sums, sizes = sums[sizes > 0], sizes[sizes > 0]
    return np.maximum((sums**2 / sizes[:, None]).sum(axis=0) - sums.sum(axis=0) ** 2 / max(sizes.sum(), 1), 0)


def compute_weights(statistics: np.ndarray, class_count: int) -> np.ndarray:
    """Return weights near 1 for features whose class means clearly differ, and near 0 for the null ones.

    Ridge regression suits many informative features, and these weights adapt it to a few among many.
    """
    # Benjamini and Hochberg's adjustment. Importing scipy.stats for it would take a tenth of the command's time.
    order, q_values = np.argsort(statistics), np.empty(len(statistics))
    ratios = chdtrc(class_count - 1, statistics[order]) * len(order) / np.arange(len(order), 0, -1)
    q_values[order] = np.minimum.accumulate(ratios)
    return np.maximum((1 - q_values) ** 2, 1e-6)


def screen_features(statistics: np.ndarray, weights: np.ndarray, min_count: int, max_count: int) -> np.ndarray:
    """Return the sorted indices of the features that have a non-negligible weight, within these bounds."""
    count = np.clip(np.count_nonzero(weights >= MIN_RELATIVE_WEIGHT * weights.max()), min_count, max_count)
    return np.sort(np.argsort(-statistics, kind="stable")[:count])
