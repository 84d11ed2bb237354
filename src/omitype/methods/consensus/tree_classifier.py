"""Classify samples into one cut of the subtype tree, with calibrated probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from omitype.methods.consensus.ensemble_classifier import (
    LinearDiscriminantBatch,
    MixtureEnsembleClassifier,
    scale_scores,
)
from omitype.methods.consensus.hierarchy import Hierarchy
from omitype.methods.consensus.mixture import apply_softmax, encode_one_hot
from omitype.storage.serialization import register_record

# A runner-up's probability is at most this fraction of the assigned subtype's, so that rounding cannot swap them.
MAX_RUNNER_UP_RATIO = 0.999


@register_record("confidence_calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """Maps a classifier's probabilities to those of the subtypes in a refit."""

    exponent: float  # the inverse temperature
    transitions: np.ndarray  # (n_subtypes, n_subtypes): where refits put the typical samples of each row's subtype

    def apply(self, probabilities: np.ndarray, is_informed: np.ndarray) -> np.ndarray:
        """Calibrate an array of shape (n_subtypes, n_samples). Only samples that have a signal omic are sharpened."""
        if self.exponent != 1:
            exponents = np.where(is_informed, np.float32(self.exponent), np.float32(1))
            probabilities = apply_softmax(exponents * np.log(probabilities + np.float32(1e-30)))
        return self.transitions.T @ probabilities


@register_record("subtype_tree_classifier")
@dataclass(frozen=True, eq=False)
class SubtypeTreeClassifier:
    """Assigns a sample within the best-supported cut, then follows the tree up or down, so that all cuts are nested."""

    base: MixtureEnsembleClassifier
    base_classes: np.ndarray  # the class of `base` for each cluster of the best-supported cut, in tree order
    parents: tuple[int, ...]  # as in `Hierarchy`, down to the finer of that cut and the one with `n_clusters`
    splits: Sequence[LinearDiscriminantBatch]  # one for each cluster beyond those of `base_classes`
    scaled_omics: tuple[str, ...]  # the omics that `splits` see through `scale_by_sqrt_norm`
    n_clusters: int
    calibration: Calibration | None  # None where the refits reproduce the labels
    config: Mapping[str, Any]  # the tuning values of the fit

    def predict_proba(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return probabilities of shape (n_samples, n_clusters)."""
        probabilities = self.base.predict_proba(scores).T
        if (
            self.calibration is None
            and len(probabilities) == len(self.parents) == len(self.base_classes) == self.n_clusters
        ):
            return probabilities[self.base_classes].T
        probabilities, labels = self.route_samples(probabilities, scores)
        return self.calibrate(probabilities, labels, self.find_informed_samples(scores)).T

    def route_samples(
        self, base_probabilities: np.ndarray, scores: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return uncalibrated probabilities of shape (n_clusters, n_samples), and the labels."""
        probabilities = np.zeros((len(self.parents), base_probabilities.shape[1]), np.float32)
        probabilities[: len(self.base_classes)] = base_probabilities[self.base_classes]
        labels = probabilities.argmax(axis=0)
        scaled_scores = scale_scores(scores, self.scaled_omics) if self.splits else scores
        for cluster, split in enumerate(self.splits, len(self.base_classes)):
            logits, parent = split.compute_logits(scaled_scores)[0], self.parents[cluster]
            probabilities[[parent, cluster]] = probabilities[parent] * apply_softmax(logits)
            labels[(labels == parent) & (logits[1] > logits[0])] = cluster
        if self.n_clusters == len(self.parents):
            return probabilities, labels
        ancestors = Hierarchy(labels, self.parents).get_ancestors(self.n_clusters)
        return encode_one_hot(ancestors) @ probabilities, ancestors[labels]

    def calibrate(self, probabilities: np.ndarray, labels: np.ndarray, is_informed: np.ndarray) -> np.ndarray:
        """Apply the calibration, and keep each sample's label as its most probable subtype."""
        if self.calibration:
            probabilities = self.calibration.apply(probabilities, is_informed)
        assigned = np.take_along_axis(probabilities, labels[None], axis=0) + np.float32(1e-30)
        probabilities = np.minimum(probabilities, np.float32(MAX_RUNNER_UP_RATIO) * assigned)
        np.put_along_axis(probabilities, labels[None], assigned, axis=0)
        return probabilities / probabilities.sum(axis=0)

    def find_informed_samples(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Mark the samples that have at least one of the omics that the classifier uses."""
        return np.any([~np.isnan(scores[name][:, 0]) for name in self.base.batches[0].slopes], axis=0)
