"""Find the direction of a cluster that is too rare to create a principal component."""

import numpy as np

from omitype.base.partition import OmicView
from omitype.decomposition import svd
from omitype.methods.consensus.config import CONFIG

MAX_CANDIDATE_VALUES = 10_000_000


def find_rare_axes(view: OmicView) -> np.ndarray:
    """Return unit vectors, of shape (n_features, n_axes), on which some samples with large residuals are extreme."""
    n_candidates = min(CONFIG.n_residual_samples, MAX_CANDIDATE_VALUES // view.n_features)
    variances, basis = view.scores.var(axis=0), view.components.basis
    # In a smaller cohort, a cluster of `min_rare_size` samples does create a component.
    if (
        len(view.scores) <= CONFIG.search_size
        or n_candidates < 2 * CONFIG.min_rare_size
        or len(variances) == len(basis)
    ):
        return basis[:, :0]
    is_strong = variances > 2 * variances.min()
    residual_norms = view.squared_norms - np.square(view.scores[:, is_strong]).sum(axis=1)
    rows = np.sort(view.order[np.argpartition(residual_norms, -n_candidates)[-n_candidates:]])
    residuals = view.prepared.select(rows).to_array()
    residuals -= residuals @ basis[:, is_strong] @ basis[:, is_strong].T
    # Equal norms keep a single outlier from creating an axis.
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + np.float32(1e-20)

    gram_matrix = residuals @ residuals.T
    start_vectors = svd.draw_start_vectors(np.arange(n_candidates), CONFIG.max_rare_axes, seed=0)
    weights = svd.run_subspace_iteration(gram_matrix.__matmul__, start_vectors, 8)[1][:, : CONFIG.max_rare_axes]
    # Each candidate is left out of its own projection, which would otherwise be inflated in many dimensions.
    projections = np.abs(gram_matrix @ weights - gram_matrix.diagonal()[:, None] * weights)
    n_extreme = np.count_nonzero(projections > CONFIG.rare_z_score * 1.48 * np.median(projections, axis=0), axis=0)
    axes = residuals.T @ weights[:, n_extreme >= CONFIG.min_rare_size].astype(np.float32)
    return axes / np.linalg.norm(axes, axis=0)
