"""A mixture model in which the omics are independent given the cluster.

Independence makes a missing omic a missing term, and favors clusters on which the omics agree. Leading axes of the
arrays index a batch of mixtures. Responsibilities have the shape (..., n_clusters, n_samples).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.likelihoods import ClusterMoments, Discriminant, Likelihood
from omitype.methods.consensus.scores import MultiOmicScores

# Relative to the mean variance. Duplicates and discrete values can make a covariance matrix singular.
MIN_RELATIVE_VARIANCE = 1e-4
# Smaller log probabilities lead to subnormal numbers, which are slow.
MIN_LOG_PROBABILITY = -30


@dataclass(frozen=True, eq=False)
class Mixture:
    """The cluster sizes, and each omic's moments and likelihood."""

    sizes: np.ndarray
    moments: Sequence[ClusterMoments]
    likelihoods: Sequence[Likelihood]

    @classmethod
    def from_responsibilities(cls, scores: MultiOmicScores, responsibilities: np.ndarray) -> Self:
        """Run one M-step."""
        sample_weights = responsibilities.sum(axis=-2, keepdims=True)
        moments = [
            _compute_moments(values, is_observed, responsibilities, _compute_scatter(values, sample_weights))
            for values, is_observed in scores
        ]
        return cls(responsibilities.sum(axis=-1), moments, scores.likelihoods)

    @classmethod
    def from_labels(cls, scores: MultiOmicScores, labels: np.ndarray) -> Self:
        """Fit a mixture to known clusters."""
        return cls.from_responsibilities(scores, encode_one_hot(labels))

    @cached_property
    def discriminants(self) -> list[Discriminant]:
        """Each omic's log likelihoods, as linear functions of its scores."""
        pairs = zip(self.likelihoods, self.moments, strict=True)
        return [likelihood.compute_discriminant(moments) for likelihood, moments in pairs]

    @property
    def log_sizes(self) -> np.ndarray:
        """The log prior of each cluster, up to a constant."""
        return np.log(self.sizes + np.float32(1e-30))

    @property
    def centers(self) -> list[np.ndarray]:
        """Each omic's cluster means."""
        return [moments.centers.astype(np.float32) for moments in self.moments]

    def iter_log_likelihoods(self, scores: MultiOmicScores) -> Iterator[np.ndarray]:
        """Yield each omic's log likelihoods, up to a constant for each sample."""
        for (slopes, intercepts), (values, is_observed) in zip(self.discriminants, scores, strict=True):
            log_likelihoods = slopes.reshape(-1, slopes.shape[-1]) @ values[:, : slopes.shape[-1]].T
            log_likelihoods += intercepts.reshape(-1, 1) * is_observed
            yield log_likelihoods.reshape(*intercepts.shape, -1)

    def compute_logits(self, scores: MultiOmicScores) -> np.ndarray:
        """Return the log posterior of each cluster, up to a constant for each sample."""
        return sum(self.iter_log_likelihoods(scores), start=self.log_sizes[..., None])

    def predict(self, scores: MultiOmicScores) -> np.ndarray:
        """Return each sample's most probable cluster."""
        return self.compute_logits(scores).argmax(axis=-2)

    def compute_residuals(self, scores: MultiOmicScores, labels: np.ndarray) -> MultiOmicScores:
        """Subtract from each sample the center of its cluster."""
        pairs = zip(scores, self.centers, strict=True)
        residuals = [(values - centers[labels]) * is_observed[:, None] for (values, is_observed), centers in pairs]
        return replace(scores, values=residuals)

    def whiten(self, omic_values: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Transform each omic's values so that the within-cluster covariance is the identity."""
        inverse_roots = (np.linalg.inv(np.linalg.cholesky(moments.covariance)).T for moments in self.moments)
        return [values @ root.astype(np.float32) for values, root in zip(omic_values, inverse_roots, strict=True)]


def run_multiview_em(scores: MultiOmicScores, responsibilities: np.ndarray, n_iterations: int) -> Mixture:
    """Run EM, and finish with multi-view EM (Bickel and Scheffer 2004), which costs a softmax for each omic.

    There, each omic's M-step uses posteriors mostly from the other omics, which penalizes omic-specific clusters. A
    cohort of binary omics alone is one view, since a single lesion in either of them can define a subtype. Samples
    whose initial `responsibilities` are zero are excluded.
    """
    is_included = responsibilities.sum(axis=-2, keepdims=True)
    scatters = [_compute_scatter(values, is_included) for values in scores.values]
    discounts = np.float32(1 - CONFIG.same_view_weight) * (scores.is_observed.sum(axis=0) > 1)
    discounts *= any(likelihood.is_gaussian for likelihood in scores.likelihoods)
    mixture = Mixture.from_responsibilities(scores, responsibilities)
    for iteration in range(n_iterations):
        log_likelihoods = list(mixture.iter_log_likelihoods(scores))
        logits = sum(log_likelihoods, start=mixture.log_sizes[..., None])
        responsibilities = apply_softmax(logits, is_included)
        is_multiview = 3 * iteration >= 2 * n_iterations and discounts.any()
        moments = []
        for index, (values, is_observed) in enumerate(scores):
            view_responsibilities = responsibilities
            if is_multiview:
                view_responsibilities = apply_softmax(logits - discounts * log_likelihoods[index], is_included)
            moments.append(_compute_moments(values, is_observed, view_responsibilities, scatters[index]))
        mixture = Mixture(responsibilities.sum(axis=-1), moments, scores.likelihoods)
    return mixture


def apply_softmax(logits: np.ndarray, totals: np.ndarray | float = 1.0) -> np.ndarray:
    """Return weights along the second-last axis that sum to `totals`."""
    probabilities = logits - logits.max(axis=-2, keepdims=True)
    np.exp(np.maximum(probabilities, MIN_LOG_PROBABILITY, out=probabilities), out=probabilities)
    probabilities *= totals / probabilities.sum(axis=-2, keepdims=True)
    return probabilities


def encode_one_hot(labels: np.ndarray) -> np.ndarray:
    """Return indicators of shape (..., n_clusters, n_samples)."""
    return (labels[..., None, :] == np.arange(labels.max() + 1)[:, None]).astype(np.float32)


def relabel_consecutively(labels: np.ndarray) -> np.ndarray:
    """Return the same partition without unused labels."""
    return (np.bincount(labels) > 0).cumsum()[labels] - 1


def _compute_scatter(values: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
    return (values.T * sample_weights) @ values


def _compute_moments(
    values: np.ndarray, is_observed: np.ndarray, responsibilities: np.ndarray, total_scatter: np.ndarray
) -> ClusterMoments:
    rows = responsibilities.reshape(-1, len(values))
    sizes = (rows @ is_observed.astype(np.float32)).reshape(*responsibilities.shape[:-1], 1)
    centers = (rows @ values).reshape(*responsibilities.shape[:-1], -1).astype(np.float64) / np.maximum(sizes, 1e-6)
    within_scatter = total_scatter - (centers * sizes).mT @ centers
    degrees_of_freedom = np.maximum(sizes - 1, 0).sum(axis=-2, keepdims=True)
    # The scores have a total variance of 1. One pseudo-observation of it regularizes clusters of a few samples.
    prior = np.eye(values.shape[1]) / values.shape[1]
    covariance = (within_scatter + prior) / (degrees_of_freedom + 1) + MIN_RELATIVE_VARIANCE * prior
    return ClusterMoments(sizes, centers, covariance)
