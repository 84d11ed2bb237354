"""Complete a partition of the fit sample: give it a classifier, and every sample a label and a confidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from omitype.base.embedding import Scores
from omitype.base.knn_classifier import MultiOmicKNNClassifier
from omitype.base.partition import Classifier, OmicView, Partition
from omitype.runtime import blockwise

BATCH_SIZE = 8_192


def predict_proba_blockwise(classifier: Classifier, scores: Scores, samples: np.ndarray) -> np.ndarray:
    """Return the classifier's probabilities for the samples at these indices, from scores that are in memory."""

    def predict_batch(batch: np.ndarray) -> np.ndarray:
        aligned = {}
        for name, (sample_indices, values) in scores.items():
            rows = np.minimum(np.searchsorted(sample_indices, batch), len(sample_indices) - 1)
            aligned[name] = np.where((sample_indices[rows] == batch)[:, None], values[rows], np.float32("nan"))
        return classifier.predict_proba(aligned)

    batches = [samples[start : start + BATCH_SIZE] for start in range(0, len(samples), BATCH_SIZE)]
    return np.concatenate(blockwise.map_on_threads(predict_batch, batches))


def propagate_labels(partition: Partition, views: Sequence[OmicView], seed: int) -> Partition:
    """Return the partition with a classifier, and with a label and a confidence for every sample."""
    labels = partition.labels.astype(np.int32)
    confidence = np.full(len(labels), np.nan) if partition.confidence is None else partition.confidence.astype(float)
    confidence[labels < 0] = np.nan
    while True:
        classifier = partition.classifier or MultiOmicKNNClassifier.fit(
            views, labels, partition.n_neighbors, partition.omic_weights, seed
        )
        if len(pending := np.flatnonzero(np.isnan(confidence))):
            scores = {view.name: (view.sample_indices, view.project(partition.bases.get(view.name))) for view in views}
            probabilities = predict_proba_blockwise(classifier, scores, pending)
            is_classified = probabilities.any(axis=1)
            pending, probabilities = pending[is_classified], probabilities[is_classified]
            labels[pending] = np.where(labels[pending] < 0, probabilities.argmax(axis=1), labels[pending])
            confidence[pending] = probabilities[np.arange(len(pending)), labels[pending]]
        # An omic that no labelled sample has gets its reference samples once these are labelled by their other omics.
        if not isinstance(classifier, MultiOmicKNNClassifier) or len(classifier.omics) == len(views):
            return replace(partition, labels=labels, confidence=np.clip(confidence, 0, 1), classifier=classifier)
