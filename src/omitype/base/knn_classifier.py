"""Classify samples by a vote of their nearest labeled neighbors in each omic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from omitype.base.knn_shortcut import CoreRegions
from omitype.base.partition import OmicView
from omitype.numeric.discriminant import fit_discriminant_axes
from omitype.numeric.neighbors import find_nearest_neighbors, iter_distance_batches
from omitype.numeric.sampling import sample_stratified
from omitype.storage.serialization import register_record

N_FOLDS = 5
MIN_NEIGHBORS = 5
MAX_NEIGHBORS = 50
# A larger reference set costs time and changes few predictions.
MAX_REFERENCE_SAMPLES = 3_000
# Core regions are calibrated on at least this many samples, which bounds their error rate.
MIN_CALIBRATION_SAMPLES = 1_000
# The z-score by which discriminant axes must reduce the cross-validated errors to replace the components.
MIN_IMPROVEMENT_Z_SCORE = 3
# The weight of an omic that only labels the samples for which the other omics give no majority.
FALLBACK_WEIGHT = 1e-6


@register_record("knn_reference_set")
@dataclass(frozen=True, eq=False)
class KNNReferenceSet:
    """The labeled samples of one omic."""

    scores: np.ndarray  # on `axes`, if there are any
    labels: np.ndarray
    n_neighbors: int
    weight: float
    axes: np.ndarray | None = None  # components × discriminant axes
    core_regions: CoreRegions | None = None

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, n_neighbors: int | None, weight: float) -> Self:
        """Select the metric and, unless it is given, `n_neighbors`. The samples must be in random order."""
        selected_neighbors, axes = _select_hyperparameters(scores, labels)
        n_neighbors = min(n_neighbors or selected_neighbors, len(labels))
        scores, core_regions = scores if axes is None else scores @ axes, None
        if len(labels) >= MIN_CALIBRATION_SAMPLES and n_neighbors < len(labels):
            neighbors = find_nearest_neighbors(scores, scores, n_neighbors + 1)[0]  # each is its own neighbor
            core_regions = CoreRegions.fit(scores, labels, (labels[neighbors] == labels[:, None]).all(axis=1))
        return cls(scores, labels, n_neighbors, weight, axes, core_regions)

    def predict_proba(self, scores: np.ndarray, n_labels: int) -> np.ndarray:
        """Return each label's fraction of the nearest neighbors, including all that tie with the farthest."""
        points = scores if self.axes is None else scores @ self.axes
        if self.core_regions is None:
            return self._count_votes(points, n_labels)
        core_labels = self.core_regions.predict(points)
        probabilities = np.eye(n_labels, dtype=np.float32).take(core_labels, axis=0)
        if len(rows := np.flatnonzero(core_labels < 0)):
            probabilities[rows] = self._count_votes(points[rows], n_labels)
        return probabilities

    def _count_votes(self, points: np.ndarray, n_labels: int) -> np.ndarray:
        one_hot_labels = np.eye(n_labels, dtype=np.float32)[self.labels]
        votes = np.empty((len(points), n_labels), np.float32)
        for rows, distances in iter_distance_batches(points, self.scores):
            radii = np.partition(distances, self.n_neighbors - 1, axis=1)[:, self.n_neighbors - 1, None]
            votes[rows] = np.less_equal(distances, radii, out=distances) @ one_hot_labels
        return votes / votes.sum(axis=1, keepdims=True)


@register_record("knn_classifier")
@dataclass(frozen=True, eq=False)
class MultiOmicKNNClassifier:
    """The weighted mean of the vote fractions over the omics that a sample has."""

    omics: Mapping[str, KNNReferenceSet]
    n_labels: int

    @classmethod
    def fit(
        cls,
        views: Sequence[OmicView],
        labels: np.ndarray,
        n_neighbors: int | None,
        weights: Mapping[str, float],
        seed: int,
    ) -> Self:
        """Draw each omic's reference set from the samples whose label is not -1."""
        omics, rng = {}, np.random.default_rng(seed)
        for view in views:
            omic_labels = labels[view.sample_indices].astype(np.int32)
            # A rare label keeps enough reference samples to win a vote.
            rows = rng.permutation(sample_stratified(omic_labels, MAX_REFERENCE_SAMPLES, 2 * MAX_NEIGHBORS, rng))
            if len(rows):
                weight = max(float(weights.get(view.name, 1)), FALLBACK_WEIGHT)
                omics[view.name] = KNNReferenceSet.fit(view.scores[rows], omic_labels[rows], n_neighbors, weight)
        return cls(omics, int(labels.max()) + 1)

    def predict_proba(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return samples × labels. A sample's scores are NaN in each omic that it lacks."""
        n_samples = len(next(iter(scores.values())))
        votes, total_weights = np.zeros((n_samples, self.n_labels), np.float32), np.zeros((n_samples, 1), np.float32)
        for name in sorted(self.omics, key=lambda name: self.omics[name].weight <= FALLBACK_WEIGHT):
            if name in scores:
                reference, mask = self.omics[name], ~np.isnan(scores[name][:, 0])
                if reference.weight <= FALLBACK_WEIGHT:
                    mask &= (votes <= 0.5 * total_weights + len(self.omics) * FALLBACK_WEIGHT).all(axis=1)
                rows = slice(None) if mask.all() else mask
                votes[rows] += reference.weight * reference.predict_proba(scores[name][rows], self.n_labels)
                total_weights[rows] += reference.weight
        return np.divide(votes, np.maximum(total_weights, np.finfo(np.float32).tiny), out=votes)


def _select_hyperparameters(scores: np.ndarray, labels: np.ndarray) -> tuple[int, np.ndarray | None]:
    """Return the best number of neighbors, and the discriminant axes if they are significantly more accurate.

    They are if the components are dominated by variation that is unrelated to the labels.
    """
    max_neighbors = max(1, min(MAX_NEIGHBORS, len(labels) // N_FOLDS))
    if max_neighbors <= MIN_NEIGHBORS or labels.min() == labels.max():
        return max_neighbors, None
    n_neighbors, n_errors = _cross_validate(scores, labels, max_neighbors, discriminant=False)
    if n_errors > MIN_IMPROVEMENT_Z_SCORE**2:
        discriminant_neighbors, discriminant_errors = _cross_validate(scores, labels, max_neighbors, discriminant=True)
        if n_errors - discriminant_errors > MIN_IMPROVEMENT_Z_SCORE * np.sqrt(n_errors + discriminant_errors):
            return discriminant_neighbors, fit_discriminant_axes(scores, labels)
    return n_neighbors, None


def _cross_validate(
    scores: np.ndarray, labels: np.ndarray, max_neighbors: int, *, discriminant: bool
) -> tuple[int, int]:
    """Return the number of neighbors with the fewest cross-validated errors, and the number of those errors."""
    folds, n_errors = np.arange(len(labels)) % N_FOLDS, np.zeros(max_neighbors, int)
    one_hot = np.eye(labels.max() + 1, dtype=np.int8)
    for fold in range(N_FOLDS):
        is_test = folds == fold
        points = scores @ fit_discriminant_axes(scores[~is_test], labels[~is_test]) if discriminant else scores
        neighbors = find_nearest_neighbors(points[is_test], points[~is_test], max_neighbors)[0]
        predictions = one_hot[labels[~is_test][neighbors]].cumsum(axis=1, dtype=np.int8).argmax(axis=2)
        n_errors += (predictions != labels[is_test, None]).sum(axis=0)
    best_counts = MIN_NEIGHBORS + np.flatnonzero(n_errors[MIN_NEIGHBORS - 1 :] == n_errors[MIN_NEIGHBORS - 1 :].min())
    # More neighbors give finer probabilities, but the rarest label must be able to fill a neighborhood.
    max_count = np.unique(labels, return_counts=True)[1].min() // 2
    n_neighbors = int(best_counts[best_counts <= max_count].max(initial=best_counts[0]))
    return n_neighbors, int(n_errors[n_neighbors - 1])
