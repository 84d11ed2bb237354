"""The likelihood of one omic, given a cluster.

Each is an exponential family whose sufficient statistics are the omic's scores. The cluster means thus determine it,
and its logarithm is linear in the scores, up to a term that is the same for all clusters.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np


class ClusterMoments(NamedTuple):
    """The moments of one omic's scores. Leading axes index a batch of mixtures."""

    sizes: np.ndarray  # (..., n_clusters, 1)
    centers: np.ndarray  # (..., n_clusters, n_dimensions)
    covariance: np.ndarray  # (..., n_dimensions, n_dimensions), pooled over the clusters


class Discriminant(NamedTuple):
    """Each cluster's log likelihood as a linear function of the scores."""

    slopes: np.ndarray  # (..., n_clusters, n_dimensions)
    intercepts: np.ndarray  # (..., n_clusters)


@dataclass(frozen=True, eq=False)
class GaussianLikelihood:
    """Gaussian clusters with a common covariance, which absorbs gradients that run through all of them."""

    weight: float = 1.0
    is_gaussian: ClassVar[bool] = True

    def compute_discriminant(self, moments: ClusterMoments) -> Discriminant:
        """Return the linear discriminant functions, multiplied by `weight`."""
        slopes = self.weight * np.linalg.solve(moments.covariance, moments.centers.mT).mT
        return Discriminant(slopes.astype(np.float32), (-np.vecdot(slopes, moments.centers) / 2).astype(np.float32))


@dataclass(frozen=True, eq=False)
class BernoulliLikelihood:
    """Binary features that are independent within a cluster, with each sample's burden as a nuisance."""

    frequencies: np.ndarray  # (n_features,), by decreasing variance
    loadings: np.ndarray  # (n_dimensions, n_features): the calls are about frequencies + scores @ loadings
    burden_dispersion: float  # the variance of the burden, over that of a sum of independent features; at least 1
    weight: float = 1.0
    is_gaussian: ClassVar[bool] = False

    def compute_discriminant(self, moments: ClusterMoments) -> Discriminant:
        """Return the log likelihoods, multiplied by `weight`."""
        sizes = moments.sizes.astype(np.float32)
        sample_rates = np.clip(self.frequencies + moments.centers.astype(np.float32) @ self.loadings, 0, 1)

        # Give every cluster the cohort's background rate, as far as the burden is overdispersed.
        is_background = self.frequencies.cumsum() > self.frequencies.sum() / 2
        expected_calls = sizes[..., 0] * (self.frequencies @ is_background)
        relative_burdens = (sizes[..., 0] * (sample_rates @ is_background) + 1) / (expected_calls + 1)
        odds_ratios = relative_burdens[..., None] ** np.float32(1 - 1 / self.burden_dispersion)
        sample_rates /= sample_rates + odds_ratios * (1 - sample_rates)

        # A beta prior at the cohort's frequency, worth half a call, shrinks rare features most.
        prior_sizes = 0.5 / (self.frequencies * (1 - self.frequencies))
        rates = (sizes * sample_rates + prior_sizes * self.frequencies) / (sizes + prior_sizes)
        complements = (sizes * (1 - sample_rates) + prior_sizes * (1 - self.frequencies)) / (sizes + prior_sizes)
        coefficients = np.log(rates / complements)
        intercepts = np.log(complements).sum(axis=-1) + coefficients @ self.frequencies
        return Discriminant(self.weight * (coefficients @ self.loadings.T), self.weight * intercepts)


type Likelihood = GaussianLikelihood | BernoulliLikelihood
