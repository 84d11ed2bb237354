"""Binary omics, whose burden (the number of calls in a sample) is a nuisance variable."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from omitype.base.partition import OmicView
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.likelihoods import BernoulliLikelihood
from omitype.methods.consensus.scores import extend_basis
from omitype.runtime import blockwise


@dataclass(frozen=True, eq=False)
class BinaryCalls:
    """The calls of a binary omic, and the linear maps from its scores."""

    values: np.ndarray  # bool, (n_samples, n_tested_features)
    frequencies: np.ndarray  # (n_features,)
    scales: np.ndarray  # (n_features,): the preprocessed values are (calls - frequencies) * scales
    burden_coefficients: np.ndarray  # the burden is frequencies.sum() + scores @ burden_coefficients
    burden_removal: np.ndarray  # scores @ burden_removal are those of the calls less their expectation given the burden

    def compute_burdens(self, scores: np.ndarray) -> np.ndarray:
        """Return the number of calls in each sample."""
        return self.frequencies.sum() + scores @ self.burden_coefficients


def load_binary_calls(view: OmicView) -> tuple[np.ndarray, np.ndarray, BinaryCalls]:
    """Return the scores on an extended basis, that basis, and the calls.

    Beside the principal axes, the basis spans the burden and the most variable features. Samples of high burden would
    otherwise decide which features are resolved.
    """
    transform, basis = view.prepared.transform, view.components.basis
    frequencies = np.clip(transform.center[transform.feature_mask], 1e-6, 1 - 1e-6).astype(np.float32)
    scales = transform.scale[transform.feature_mask].astype(np.float32)
    columns = _select_variable_features(frequencies, CONFIG.n_tested_calls)
    axes = np.column_stack([1 / scales, np.arange(len(scales))[:, None] == columns[: basis.shape[1]]])
    basis = extend_basis(basis, axes)

    thresholds = (0.5 - frequencies[columns]) * scales[columns]
    read_calls = partial(_read_calls, columns=columns, thresholds=thresholds)
    values = blockwise.map_and_concatenate(read_calls, view.prepared.by_rows(), f"Reading {view.name}")
    scores = view.project(basis)

    burden_coefficients = basis.T @ (1 / scales)
    scores_per_call = basis.T @ (scales * frequencies) / frequencies.sum()
    burden_removal = np.eye(basis.shape[1], dtype=np.float32) - np.outer(burden_coefficients, scores_per_call)
    return scores, basis, BinaryCalls(values[view.order], frequencies, scales, burden_coefficients, burden_removal)


def build_bernoulli_likelihood(
    calls: BinaryCalls, basis: np.ndarray, scores: np.ndarray, score_scale: float, weight: float
) -> BernoulliLikelihood:
    """Return the likelihood of `scores / score_scale`."""
    columns = _select_variable_features(calls.frequencies, CONFIG.n_likelihood_calls)
    burden_loadings = np.outer(calls.burden_coefficients, calls.frequencies[columns] / calls.frequencies.sum())
    loadings = burden_loadings + calls.burden_removal @ basis[columns].T / calls.scales[columns]
    dispersion = calls.compute_burdens(scores).var() / (calls.frequencies @ (1 - calls.frequencies))
    return BernoulliLikelihood(calls.frequencies[columns], score_scale * loadings, max(float(dispersion), 1), weight)


def compute_pearson_coordinates(scores: np.ndarray, likelihood: BernoulliLikelihood) -> np.ndarray:
    """Return the principal coordinates of the Pearson residuals given the burden, as in correspondence analysis."""
    frequencies, burden_coefficients = likelihood.frequencies, likelihood.loadings.sum(axis=1)
    residual_loadings = likelihood.loadings - np.outer(burden_coefficients, frequencies / frequencies.sum())
    burdens = np.maximum(frequencies.sum() + scores @ burden_coefficients, 1)
    # The offset keeps the rarest features from dominating.
    residuals = scores @ np.linalg.qr((residual_loadings / np.sqrt(frequencies + frequencies.mean() / 2)).T, mode="r").T
    residuals /= np.sqrt(burdens)[:, None]
    return residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, ::-1]


def _select_variable_features(frequencies: np.ndarray, n_features: int) -> np.ndarray:
    return np.argsort(np.abs(frequencies - 0.5), kind="stable")[:n_features]


def _read_calls(block: np.ndarray, columns: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return block[:, columns] > thresholds
