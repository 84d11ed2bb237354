"""Calibrate a classifier's probabilities against the labels that refits give."""

import numpy as np

from omitype.methods.consensus.mixture import encode_one_hot
from omitype.methods.consensus.tree_classifier import Calibration
from omitype.numeric.metrics import compute_contingency_table

N_EXPONENTS = 10


def fit_calibration(
    probabilities: np.ndarray, labels: np.ndarray, refit_labels: np.ndarray, max_exponent: float
) -> Calibration | None:
    """Fit the transitions, then the exponent with the least squared error. Return None if they change nothing.

    Parameters
    ----------
    probabilities : ndarray of shape (n_subtypes, n_samples)
    labels : ndarray of shape (n_samples,)
    refit_labels : ndarray of shape (n_refits, n_samples)
        Partitions with at most n_subtypes clusters, in any numbering.
    max_exponent : float
    """
    n_subtypes, samples = len(probabilities), np.arange(len(labels))
    matched_labels = np.stack([match_labels(partition, labels, n_subtypes) for partition in refit_labels])
    if (matched_labels == labels).all():
        return None
    frequencies = np.zeros_like(probabilities)
    frequencies[: matched_labels.max() + 1] = encode_one_hot(matched_labels).mean(axis=0)

    # The more confident half of a subtype changes label only when the subtype as a whole does.
    transitions, confidence = np.eye(n_subtypes, dtype=np.float32), probabilities[labels, samples]
    for subtype in np.unique(labels):
        is_core = (labels == subtype) & (confidence >= np.median(confidence[labels == subtype]))
        transitions[subtype] = frequencies[:, is_core].mean(axis=1)

    def compute_error(calibration: Calibration) -> float:
        calibrated = calibration.apply(probabilities, np.ones(len(labels), bool))
        return float(np.square(calibrated[labels, samples] - frequencies[labels, samples]).mean())

    exponents = np.unique(np.geomspace(1, max_exponent, N_EXPONENTS)).tolist()
    return min((Calibration(exponent, transitions) for exponent in exponents), key=compute_error)


def match_labels(labels: np.ndarray, reference: np.ndarray, n_clusters: int) -> np.ndarray:
    """Renumber `labels` one to one, pairing the clusters of largest overlap with `reference` first."""
    overlaps = np.zeros((n_clusters, n_clusters))
    table = compute_contingency_table(labels, reference)
    overlaps[: table.shape[0], : table.shape[1]] = table
    matches = np.zeros(n_clusters, np.intp)
    for _ in range(n_clusters):
        cluster, match = divmod(int(overlaps.argmax()), n_clusters)
        matches[cluster] = match
        overlaps[cluster] = overlaps[:, match] = -1
    return matches[labels]
