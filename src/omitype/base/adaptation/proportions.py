"""Estimate the subtype proportions of a cohort whose features were centered on its own means.

Centering subtracts the mixture of the subtype means in the cohort's proportions, so the positions of the clusters
identify those proportions.
"""

from typing import NamedTuple

import numpy as np

from omitype.base.discriminant import SubtypeDistribution, compute_softmax

# Another platform may weaken the subtypes' signal, which must not be mistaken for another mix.
AMPLITUDES = (1.0, 0.8, 0.6, 0.4)
MAX_ITERATIONS = 30
MAX_STARTS = 12
TOLERANCE = 1e-3
# For each sample. Overlapping subtypes give smaller gains, and their proportions are not identifiable.
MIN_LOG_LIKELIHOOD_GAIN = 0.45
# A single cluster at the origin could be any of the subtypes.
MAX_PROPORTION = 0.97


class Mixture(NamedTuple):
    """Subtype proportions, and the factor by which the cohort's subtype means are the model's."""

    proportions: np.ndarray
    amplitude: float


class _Likelihood(NamedTuple):
    """The likelihood of centered samples, given their Mahalanobis inner products with the subtype means."""

    projections: np.ndarray  # samples × subtypes
    gram: np.ndarray

    def compute_log_joint(self, mixture: Mixture) -> np.ndarray:
        proportions, amplitude = mixture
        offsets = self.gram @ proportions - (np.diag(self.gram) + proportions @ self.gram @ proportions) / 2
        return amplitude * self.projections + amplitude**2 * offsets + np.log(proportions + 1e-9)

    def compute_mean(self, mixture: Mixture) -> float:
        return np.logaddexp.reduce(self.compute_log_joint(mixture), axis=1).mean()

    def compute_unshifted_mean(self, mixture: Mixture) -> float:
        """Like `compute_mean`, with the priors refitted, so that a rare subtype's absence is no evidence of a shift."""
        log_joint = self.compute_log_joint(mixture)
        log_joint += np.log((compute_softmax(log_joint).mean(axis=0) + 1e-9) / (mixture.proportions + 1e-9))
        return np.logaddexp.reduce(log_joint, axis=1).mean()

    def run_em(self, mixture: Mixture) -> Mixture:
        for _ in range(MAX_ITERATIONS):
            proportions = compute_softmax(self.compute_log_joint(mixture)).mean(axis=0)
            change, mixture = np.abs(proportions - mixture.proportions).max(), Mixture(proportions, mixture.amplitude)
            if change < TOLERANCE:
                break
        return mixture

    def maximize(self, training_proportions: np.ndarray) -> Mixture:
        largest_subtypes = np.eye(len(self.gram))[np.argsort(-training_proportions)[:MAX_STARTS]]
        starts = [training_proportions, *(training_proportions + 2 * largest_subtypes) / 3]
        fits = (self.run_em(Mixture(start, amplitude)) for start in starts for amplitude in AMPLITUDES)
        return max(fits, key=self.compute_mean)

    def estimate_dispersion(self, mixture: Mixture) -> float:
        """Return the variance around the nearest subtype in the discriminant space, relative to the model's."""
        centers = mixture.amplitude * (self.gram - mixture.proportions @ self.gram)
        residuals = self.projections - centers[self.compute_log_joint(mixture).argmax(axis=1)]
        distances = np.vecdot(residuals @ np.linalg.pinv(self.gram, 1e-4, hermitian=True), residuals)
        return distances.mean() / max(len(self.gram) - 1, 1)


def estimate_mixture(values: np.ndarray, distribution: SubtypeDistribution) -> Mixture | None:
    """Return the maximum-likelihood mixture, if it fits clearly better than the training proportions."""
    weights, _, gram = distribution.build_discriminant()
    likelihood, training_proportions = _Likelihood(values @ weights, gram), distribution.proportions
    # Subtypes are tighter in the data that defined them, so the likelihood is corrected for overdispersion.
    dispersion = max(likelihood.estimate_dispersion(likelihood.maximize(training_proportions)), 1)
    likelihood = _Likelihood(likelihood.projections / dispersion, gram / dispersion)
    mixture = likelihood.maximize(training_proportions)
    baseline = max(likelihood.compute_unshifted_mean(Mixture(training_proportions, value)) for value in AMPLITUDES)
    bic_penalty = (len(gram) - 1) * np.log(len(values)) / (2 * len(values))
    is_better = likelihood.compute_mean(mixture) > baseline + bic_penalty + MIN_LOG_LIKELIHOOD_GAIN
    return mixture if is_better and mixture.proportions.max() < MAX_PROPORTION else None
