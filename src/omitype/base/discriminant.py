"""A Gaussian model of each subtype. Its marginals give a linear discriminant for any subset of the features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from omitype.decomposition.svd import PrincipalComponents
from omitype.storage.serialization import register_record

MAX_FACTORS = 24
MIN_SAMPLES_PER_FACTOR = 5
MIN_FEATURES_PER_FACTOR = 3
# Lower bounds, relative to a feature's variance within subtypes and in total. They regularize the discriminant.
MIN_NOISE_FRACTION = 0.1
MIN_WITHIN_FRACTION = 0.02
NOMINAL_SAMPLE_COUNT = 200


class LinearDiscriminant(NamedTuple):
    """The log-likelihood of each subtype, up to a constant of the sample: ``values @ weights + intercepts``."""

    weights: np.ndarray  # features × subtypes
    intercepts: np.ndarray
    gram: np.ndarray  # subtypes × subtypes: the Mahalanobis inner products of the means


@register_record("subtype_distribution")
@dataclass(frozen=True, eq=False)
class SubtypeDistribution:
    """One omic's preprocessed values as Gaussians with a mean for each subtype and one factor-analytic covariance.

    Attributes
    ----------
    parameters : ndarray of shape (n_subtypes + n_factors + 1, n_features)
        The rows of `means`, `loadings` and `noise_variances`. One array is faster to store than three.
    sizes : tuple of float
        The number of training samples of each subtype that have the omic.
    min_relative_norm : float or None
        The first percentile of the training samples' squared norms, relative to their mean, if it is known.
    """

    parameters: np.ndarray
    sizes: tuple[float, ...]
    min_relative_norm: float | None = None

    @classmethod
    def from_moments(
        cls, means: np.ndarray, sizes: np.ndarray, variances: np.ndarray, axes: np.ndarray, covariance: np.ndarray
    ) -> Self:
        """Build the model from total feature `variances`, and the within-subtype `covariance` along `axes`.

        `means` is subtypes × features, and `axes` is features × components, with orthonormal columns.
        """
        variances = np.maximum(variances, 1e-6 * max(variances.max(), 1e-6))
        within = np.maximum(variances - (sizes / sizes.sum()) @ means**2, MIN_WITHIN_FRACTION * variances)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        eigenvalues, eigenvectors = eigenvalues[::-1].clip(0), eigenvectors[:, ::-1]
        factor_count = min(
            MAX_FACTORS,
            len(eigenvalues) - 1,
            int(sizes.sum()) // MIN_SAMPLES_PER_FACTOR,
            len(variances) // MIN_FEATURES_PER_FACTOR,
        )
        # The first omitted eigenvalue estimates the share of noise in each retained one.
        rotation = eigenvectors[:, :factor_count] * np.sqrt(eigenvalues[:factor_count] - eigenvalues[factor_count])
        loadings = rotation.T.astype(axes.dtype) @ axes.T
        noise_variances = np.maximum(within - np.vecdot(loadings.T, loadings.T), MIN_NOISE_FRACTION * within)
        return cls(np.vstack([means, loadings, noise_variances], dtype=np.float32), tuple(sizes.tolist()))

    @classmethod
    def from_components(
        cls,
        components: PrincipalComponents,
        variances: np.ndarray,
        codes: np.ndarray,
        subtype_count: int,
        means: np.ndarray | None = None,
    ) -> Self:
        """Build the model with no pass over the data. `means` default to those in the principal subspace."""
        sizes, centers = compute_class_means(components.scores, codes, subtype_count)
        residuals, norms = components.scores - centers[codes], components.squared_norms
        means = centers @ components.basis.T if means is None else means
        model = cls.from_moments(means, sizes, variances, components.basis, residuals.T @ residuals / len(codes))
        return replace(model, min_relative_norm=float(np.quantile(norms, 0.01) / (norms.mean() or 1)))

    @classmethod
    def from_centers(cls, centers: np.ndarray, axes: np.ndarray, variances: np.ndarray) -> Self:
        """Reconstruct the model from subtype centers on principal axes, which is all that model format 1 holds."""
        from scipy.optimize import nnls

        # The data were centered, so the proportions are the weights that average the centers to 0.
        is_observed, radius = centers.any(axis=1) | ~centers.any(), np.abs(centers).max() or 1
        system = np.vstack([centers.T / radius, is_observed])
        proportions = is_observed * nnls(system, np.eye(len(system))[-1])[0].clip(1e-3)
        proportions /= proportions.sum()
        # Each feature's variance is a weighted sum of the eigenvalues, plus a remainder.
        remainders = np.maximum(1 - np.vecdot(axes, axes), 0)
        eigenvalues = nnls(np.column_stack([axes**2, remainders]), variances)[0][:-1]
        covariance = np.diag(eigenvalues) - centers.T * proportions @ centers
        return cls.from_moments(centers @ axes.T, NOMINAL_SAMPLE_COUNT * proportions, variances, axes, covariance)

    @property
    def means(self) -> np.ndarray:
        """Subtypes × features. The row of a subtype that lacks the omic is 0."""
        return self.parameters[: len(self.sizes)]

    @property
    def loadings(self) -> np.ndarray:
        """Factors × features."""
        return self.parameters[len(self.sizes) : -1]

    @property
    def noise_variances(self) -> np.ndarray:
        """The variance of each feature that the subtype and the factors do not explain."""
        return self.parameters[-1]

    @property
    def proportions(self) -> np.ndarray:
        """The fraction of the training samples in each subtype."""
        return np.divide(self.sizes, sum(self.sizes))

    @property
    def within_variances(self) -> np.ndarray:
        """The variance of each feature within a subtype."""
        return (self.loadings**2).sum(axis=0) + self.noise_variances

    def compute_variances(self, proportions: np.ndarray | None = None) -> np.ndarray:
        """Return the variance of each feature in a cohort of these proportions, or of the training cohort's."""
        proportions = self.proportions if proportions is None else proportions
        return proportions @ (self.means - proportions @ self.means) ** 2 + self.within_variances

    def select_features(self, indices: np.ndarray) -> Self:
        """Return the marginal distribution of these features."""
        return replace(self, parameters=self.parameters[:, indices])

    def scale_noise(self, factor: float) -> Self:
        """Return the distribution with its noise variances multiplied by `factor`."""
        return replace(self, parameters=np.vstack([self.parameters[:-1], factor * self.parameters[-1]]))

    def build_discriminant(self) -> LinearDiscriminant:
        """Return the linear discriminant, without priors."""
        weights = solve_factor_covariance(self.loadings, self.noise_variances, self.means).T
        gram = self.means @ weights
        return LinearDiscriminant(weights.astype(np.float32), -np.diag(gram) / 2, gram)

    def restrict_basis(self, basis: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Return the basis of the features `indices` whose scores are the best linear estimate of those of `basis`."""
        if len(indices) == len(basis):
            return basis[indices]
        loadings = np.vstack([self.means * np.sqrt(self.proportions)[:, None], self.loadings])
        absent_projection = loadings @ basis - loadings[:, indices] @ basis[indices]
        regression = solve_factor_covariance(loadings[:, indices], self.noise_variances[indices], loadings[:, indices])
        return (basis[indices] + regression.T @ absent_projection).astype(basis.dtype)

    def simulate_scores(self, basis: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the projections onto `basis` of samples of the subtypes `codes`."""
        factor_scores = (self.loadings @ basis).astype(np.float64)
        covariance = factor_scores.T @ factor_scores + basis.T * self.noise_variances @ basis
        noise = rng.multivariate_normal(np.zeros(len(covariance)), covariance, len(codes), check_valid="ignore")
        return ((self.means @ basis)[codes] + noise).astype(np.float32)

    def compute_residuals(self, values: np.ndarray) -> np.ndarray:
        """Return what no combination of subtypes and factors explains, in units of the noise's standard deviation."""
        loadings = np.vstack([self.means, self.loadings])
        return solve_factor_covariance(loadings, self.noise_variances, values) * np.sqrt(self.noise_variances)


@register_record("linear_classifier")
@dataclass(frozen=True, eq=False)
class LinearClassifier:
    """A softmax over the sum of the scores and intercepts of the omics that a sample has."""

    intercepts: Mapping[str, tuple[float, ...]]

    def predict_proba(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return samples × subtypes. A sample's scores are NaN in each omic that it lacks."""
        logits = [scores[name] + np.array(intercepts, np.float32) for name, intercepts in self.intercepts.items()]
        return compute_softmax(np.nansum(logits, axis=0))


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Normalize the exponentials of each row."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def solve_factor_covariance(loadings: np.ndarray, noise_variances: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply row `vectors` by the inverse of ``loadings.T @ loadings + diag(noise_variances)`` (Woodbury)."""
    weighted = loadings / noise_variances.astype(np.float64)
    capacitance = np.eye(len(loadings)) + weighted @ loadings.T
    return vectors / noise_variances - np.linalg.solve(capacitance, weighted @ vectors.T).T @ weighted


def compute_class_means(values: np.ndarray, codes: np.ndarray, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the size and the mean row of each class. An empty class has the mean 0, and the code -1 is ignored."""
    indicators = codes == np.arange(class_count)[:, None]
    sizes = indicators.sum(axis=1)
    return sizes, indicators.astype(values.dtype) @ values / np.maximum(sizes, 1)[:, None].astype(values.dtype)
