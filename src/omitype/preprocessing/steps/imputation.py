"""Project each incomplete sample on the features that it has, and complete it from that projection."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from omitype.decomposition.svd import PrincipalComponents, draw_start_vectors, run_subspace_iteration
from omitype.numeric.random_matrix import compute_marchenko_pastur_bound
from omitype.preprocessing.column_blocks import sum_block_features
from omitype.preprocessing.fit_state import FitState
from omitype.preprocessing.standardization import Standardization
from omitype.preprocessing.step import SampleStatisticStep
from omitype.storage.serialization import register_record

# A sample that lacks at most this fraction of the features gets their means, which shrinks its scores by as much.
MAX_MEAN_FILLED_FRACTION = 0.02
MAX_RANK = 16
MAX_INITIAL_SAMPLES = 1_000
ITERATION_COUNT = 3
# Every feature is assumed to have this fraction of its variance as noise, so that none fixes a factor alone.
MIN_NOISE_FRACTION = 0.1
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


@register_record("imputation")
@dataclass(frozen=True, eq=False)
class LowRankImputation(SampleStatisticStep):
    """Replace missing values by their conditional means under a factor model, given the sample's observed values.

    Filling with the feature means would pull the samples that lack a block of features towards the center, and so
    split every subtype by its pattern of missing values. Conditional means alone would leave these samples with less
    noise than the others, which methods detect too. So a model that was fitted on incomplete data adds pseudorandom
    noise of each feature's variance, as in stochastic regression imputation. The sample's own values seed it.
    """

    means: np.ndarray
    loadings: np.ndarray  # factors × features, for factors of unit variance
    precisions: np.ndarray  # of each feature's noise
    noise_keys: np.ndarray | None = None  # a random integer for each feature; None adds no noise

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        has_missing = state.raw_quantiles.n_observed.min() < len(state.fit_indices)
        if not (state.preset.winsorize and has_missing):
            return None
        missing_fractions = state.blocks.compute_sum(_count_missing) / state.omic.shape[1]
        if missing_fractions.max() <= MAX_MEAN_FILLED_FRACTION:
            return None
        moments = state.compute_moments(all_samples=False)
        means, deviations = moments.mean[0], np.where(moments.sum_of_squares > 0, moments.standard_deviation, 1)[0]
        step = cls(*_initialize_model(state, means, deviations))
        for _ in range(ITERATION_COUNT):
            factors = step._infer_factors(state.blocks.compute_sum(partial(sum_block_features, parameters=step)))
            step = cls(*_regress_features(state, factors, means, deviations, slice(None)))
        keys = np.random.default_rng(state.settings.seed).integers(2**31, size=len(means), dtype=np.uint32)
        return replace(step, noise_keys=keys[state.omic.features.argsort().argsort()])

    @classmethod
    def from_components(cls, components: PrincipalComponents, standardization: Standardization) -> Self:
        """Derive the model from the principal components of complete data, for incomplete samples in `predict`."""
        mask, (sample_count, feature_count) = (
            standardization.feature_mask,
            (len(components.scores), len(components.basis)),
        )
        eigenvalues = np.square(components.scores).mean(axis=0)
        variances = np.square(standardization.standard_deviation[mask])
        noise_bound = variances.mean() * compute_marchenko_pastur_bound(sample_count, feature_count)
        rank = int(np.clip(np.count_nonzero(eigenvalues > noise_bound) + 2, 1, min(MAX_RANK, len(eigenvalues))))
        noise = max(variances.sum() - eigenvalues[:rank].sum(), 0) / max(feature_count - rank, 1)
        scaled_loadings = components.basis[:, :rank].T * np.sqrt(np.maximum(eigenvalues[:rank, None] - noise, 0))
        noise_variances = np.maximum(variances - np.square(scaled_loadings).sum(axis=0), MIN_NOISE_FRACTION * variances)
        scale, is_variable = standardization.scale[mask], variances > 0
        loadings, precisions = np.zeros((rank, len(mask)), np.float32), np.zeros(len(mask), np.float32)
        loadings[:, mask] = scaled_loadings / np.where(is_variable, scale, np.inf)
        precisions[mask] = np.square(scale) / np.where(is_variable, noise_variances, np.inf)
        return cls(standardization.center, loadings, precisions)

    def sum_over_features(self, values: np.ndarray) -> np.ndarray:
        """Return each sample's precision matrix of the factors, its weighted products, its seed and two counts."""
        step, is_missing = self.cast(values.dtype), ~np.isfinite(values)
        whitened = step.loadings * np.sqrt(step.precisions)
        products = np.where(is_missing, 0, values - step.means) @ (step.loadings * step.precisions).T
        matrices = _sum_observed_outer_products(is_missing, whitened.T).reshape(len(values), -1)
        counts = np.count_nonzero(is_missing, axis=1), np.full(len(values), values.shape[1])
        # The sum of the keys is exact, so the seed does not depend on how the features are divided into blocks.
        seeds = (
            np.zeros(len(values)) if self.noise_keys is None else (values > step.means) @ self.noise_keys.astype(float)
        )
        return np.column_stack([matrices, products, seeds, *counts])

    def compute_statistic(self, sums: np.ndarray) -> np.ndarray:
        """Return each sample's factors, and its seed in a last column. Both are 0 for a nearly complete sample."""
        statistics = np.zeros((len(sums), len(self.loadings) + 1))
        is_incomplete = sums[:, -2] > MAX_MEAN_FILLED_FRACTION * sums[:, -1]
        statistics[is_incomplete, :-1] = self._infer_factors(sums[is_incomplete])
        statistics[is_incomplete, -1] = sums[is_incomplete, -3] + 1
        return statistics

    def transform(self, values: np.ndarray, sample_context: np.ndarray) -> np.ndarray:
        step, factors, seeds = self.cast(values.dtype), sample_context[:, :-1], sample_context[:, -1]
        is_missing, estimates = ~np.isfinite(values), factors.astype(values.dtype) @ step.loadings + step.means
        if self.noise_keys is not None:
            # `np.nonzero` is slower on two dimensions.
            rows, columns = np.divmod(np.flatnonzero(is_missing & (seeds > 0)[:, None]), values.shape[1])
            noise = _hash_to_noise(seeds[rows].astype(np.uint64), self.noise_keys[columns])
            estimates[rows, columns] += noise / np.sqrt(step.precisions[columns])
        return np.where(is_missing, estimates, values)

    def describe(self) -> str:
        return f"missing values estimated from each sample's observed ones ({len(self.loadings)} factors)"

    def _infer_factors(self, sums: np.ndarray) -> np.ndarray:
        """Return the posterior means of the factors."""
        rank = len(self.loadings)
        matrices = sums[:, : rank**2].reshape(-1, rank, rank) + np.eye(rank)
        return np.linalg.solve(matrices, sums[:, rank**2 : -3, None])[..., 0]


def _initialize_model(state: FitState, means: np.ndarray, deviations: np.ndarray) -> list[np.ndarray]:
    """Take the factors from inner products over the features that each pair of samples shares."""
    rows = state.omic.samples[state.fit_indices].argsort()
    rows = rows[:: -(-len(rows) // MAX_INITIAL_SAMPLES)]

    def compute_inner_products(values: np.ndarray, columns: slice) -> np.ndarray:
        standardized = ((values[rows] - means[columns]) / deviations[columns]).astype(np.float32)
        is_observed = np.isfinite(standardized)
        standardized[~is_observed], indicators = 0, is_observed.astype(np.float32)
        return np.stack([standardized @ standardized.T, indicators @ indicators.T])

    products, overlaps = state.blocks.compute_sum(compute_inner_products)
    covariances = products / np.maximum(overlaps, 1)
    start_vectors = draw_start_vectors(np.arange(len(rows)), MAX_RANK, state.settings.seed)[:, : len(rows)]
    eigenvalues, eigenvectors = run_subspace_iteration(covariances.__matmul__, start_vectors, 6)
    signal_count = np.count_nonzero(eigenvalues > compute_marchenko_pastur_bound(len(means), len(rows)))
    rank = max(1, min(signal_count, MAX_RANK, len(rows) // 8, len(means) // 3))
    return _regress_features(state, eigenvectors[:, :rank], means, deviations, rows)


def _regress_features(
    state: FitState, factors: np.ndarray, means: np.ndarray, deviations: np.ndarray, rows: np.ndarray | slice
) -> list[np.ndarray]:
    """Return the means, loadings and precisions from each feature's regression on its observed samples."""
    whitened = np.linalg.qr(factors - factors.mean(axis=0))[0] * np.sqrt(len(factors))
    design = np.column_stack([np.ones(len(factors)), whitened]).astype(np.float32)

    def regress(values: np.ndarray, columns: slice) -> tuple[np.ndarray, ...]:
        standardized = ((values[rows] - means[columns]) / deviations[columns]).astype(np.float32)
        is_missing = ~np.isfinite(standardized)
        standardized[is_missing] = 0
        matrices = _sum_observed_outer_products(is_missing.T, design) + np.eye(design.shape[1])
        products = standardized.T @ design
        coefficients = np.linalg.solve(matrices, products[..., None])[..., 0]
        residual_sums = np.square(standardized).sum(axis=0) - np.vecdot(coefficients, products)
        noise = np.maximum(residual_sums / np.maximum(matrices[:, 0, 0] - design.shape[1], 1), MIN_NOISE_FRACTION)
        intercepts, *loadings = coefficients.T * deviations[columns]
        return means[columns] + intercepts, np.array(loadings, np.float32), 1 / (noise * deviations[columns] ** 2)

    return state.blocks.compute_by_feature(regress)


def _sum_observed_outer_products(is_missing: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For each row of `is_missing`, sum the outer products of the rows of `vectors` that it does not mark."""
    rank = vectors.shape[1]
    sums = np.tile((vectors.T @ vectors).astype(np.float64), (len(is_missing), 1, 1))
    rows, columns = np.flatnonzero(is_missing.any(axis=1)), np.flatnonzero(is_missing.any(axis=0))
    if len(rows) <= rank**2 // 2:  # a table of all outer products would be larger than the block
        for row in rows:
            sums[row] -= (missing := vectors[is_missing[row]]).T @ missing
        return sums
    outer_products = (vectors[columns, :, None] * vectors[columns, None, :]).reshape(len(columns), -1)
    sums[rows] -= (is_missing[rows][:, columns].astype(vectors.dtype) @ outer_products).reshape(-1, rank, rank)
    return sums


def _hash_to_noise(seeds: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return pseudorandom values of mean 0 and variance 1: the sum of the four 16-bit words of a hash."""
    hashes = seeds * _HASH_MULTIPLIER + keys
    for _ in range(2):
        hashes = (hashes ^ hashes >> np.uint64(31)) * _HASH_MULTIPLIER
    hashes ^= hashes >> np.uint64(31)
    words = hashes.view(np.uint16).reshape(-1, 4).T
    return (sum(words, start=np.float32(0)) / 2**16 - 2) * np.sqrt(3)  # NumPy reduces a short last axis slowly


def _count_missing(values: np.ndarray, _: slice) -> np.ndarray:
    return np.count_nonzero(~np.isfinite(values), axis=1)
