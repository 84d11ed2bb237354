"""Classify samples by a vote of mixtures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from omitype.methods.consensus.mixture import Mixture, apply_softmax
from omitype.methods.consensus.scores import scale_by_sqrt_norm
from omitype.storage.serialization import register_record

# The number of logits computed at once, which keeps them in the processor's cache.
MAX_CHUNK_VALUES = 250_000


@register_record("linear_discriminant_batch")
@dataclass(frozen=True, eq=False)
class LinearDiscriminantBatch:
    """Mixtures of one cluster count, as linear functions of each omic's scores."""

    slopes: Mapping[str, np.ndarray]  # (n_mixtures, n_clusters, n_leading_scores)
    intercepts: Mapping[str, np.ndarray]  # (n_mixtures, n_clusters)
    log_sizes: np.ndarray
    votes: np.ndarray  # (n_mixtures, n_clusters, n_classes): how each cluster divides its vote

    @classmethod
    def from_mixture(cls, mixture: Mixture, linear_maps: Mapping[str, np.ndarray], votes: np.ndarray) -> Self:
        """Convert a mixture whose axes are the leading columns of each omic's `scores @ linear_maps[omic]`."""
        shape, slopes, intercepts = votes.shape[:2], {}, {}
        for (name, linear_map), discriminant in zip(linear_maps.items(), mixture.discriminants, strict=True):
            linear_map = linear_map[:, : discriminant.slopes.shape[-1]]
            n_used_scores = np.flatnonzero(linear_map.any(axis=1)).max(initial=0) + 1
            slopes[name] = (discriminant.slopes @ linear_map[:n_used_scores].T).reshape(*shape, -1)
            intercepts[name] = discriminant.intercepts.reshape(shape)
        return cls(slopes, intercepts, mixture.log_sizes.reshape(shape), votes.astype(np.float32))

    def compute_logits(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return an array of shape (n_mixtures, n_clusters, n_samples). A sample's scores are NaN in a missing omic."""
        logits = self.log_sizes.reshape(-1, 1)
        for name, slopes in self.slopes.items():
            log_likelihoods = slopes.reshape(len(logits), -1) @ scores[name][:, : slopes.shape[-1]].T
            log_likelihoods += self.intercepts[name].reshape(-1, 1)
            if (is_missing := np.isnan(scores[name][:, 0])).any():
                np.copyto(log_likelihoods, 0, where=is_missing)
            logits = np.add(log_likelihoods, logits, out=log_likelihoods)
        return logits.reshape(*self.log_sizes.shape, -1)

    def sum_probabilities(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the sum of the mixtures' votes, of shape (n_classes, n_samples)."""
        probabilities = apply_softmax(self.compute_logits(scores)).reshape(self.log_sizes.size, -1)
        return self.votes.reshape(len(probabilities), -1).T @ probabilities


@register_record("mixture_ensemble_classifier")
@dataclass(frozen=True, eq=False)
class MixtureEnsembleClassifier:
    """The mean vote of batches of mixtures."""

    batches: Sequence[LinearDiscriminantBatch]
    scaled_omics: tuple[str, ...] = ()  # the omics that `batches` see through `scale_by_sqrt_norm`
    # Votes first: its class 0 is divided by `batches`, and its other classes follow theirs.
    rare: LinearDiscriminantBatch | None = None

    def predict_proba(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return probabilities of shape (n_samples, n_classes)."""
        n_samples = len(next(iter(scores.values())))
        chunk_size = max(256, MAX_CHUNK_VALUES // self.batches[-1].log_sizes.size)
        starts = range(0, n_samples, chunk_size)
        chunks = ({name: values[start : start + chunk_size] for name, values in scores.items()} for start in starts)
        return np.hstack([self._predict_chunk(chunk) for chunk in chunks]).T

    def _predict_chunk(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        scaled_scores = scale_scores(scores, self.scaled_omics)
        probabilities = self.batches[0].sum_probabilities(scaled_scores)
        for batch in self.batches[1:]:
            probabilities += batch.sum_probabilities(scaled_scores)
        probabilities /= probabilities.sum(axis=0)
        if self.rare is None:
            return probabilities
        rare_probabilities = self.rare.sum_probabilities(scores)
        return np.vstack([rare_probabilities[:1] * probabilities, rare_probabilities[1:]])


def scale_scores(scores: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, np.ndarray]:
    """Apply `scale_by_sqrt_norm` to the omics in `names`."""
    return {**scores, **{name: scale_by_sqrt_norm(scores[name]) for name in names}}
