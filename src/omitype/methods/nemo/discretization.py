"""Discretize a spectral embedding into labels, by the rotation of Yu and Shi (2003)."""

import numpy as np

MAX_ITERATIONS = 20
N_INIT = 10
# The rotation is fitted on about this many rows.
MAX_FIT_ROWS = 5_000


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each nonzero row to unit norm."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def discretize_eigenvectors(eigenvectors: np.ndarray) -> np.ndarray:
    """Return one label for each row, from the best of several initializations. No cluster is empty."""
    embedding = normalize_rows(eigenvectors)
    norms = np.linalg.norm(eigenvectors, axis=1)
    if len(norms) > MAX_FIT_ROWS:
        # Importance sampling by squared norm includes the rare clusters, whose rows have the largest norms.
        probabilities = np.minimum(MAX_FIT_ROWS * norms**2 / (norms**2).sum(), 1)
        is_sampled = np.random.default_rng(0).random(len(norms)) < probabilities
        weights = 1 / probabilities[is_sampled]
    else:
        is_sampled = norms > 0
        weights = np.ones(is_sampled.sum())
    rows = embedding[is_sampled]
    # The initial rows are quantiles of the norm, so that the labels do not depend on the order of the samples.
    initial_rows = norms[is_sampled].argsort(kind="stable")[np.linspace(0, len(rows) - 1, N_INIT).astype(int)]
    _, rotation = max((_fit_rotation(rows, weights, row) for row in initial_rows), key=lambda result: result[0])
    cosines = embedding @ rotation
    labels = cosines.argmax(axis=1)
    for empty_label in np.setdiff1d(np.arange(eigenvectors.shape[1]), labels):
        is_movable = np.bincount(labels)[labels] > 1
        labels[np.where(is_movable, cosines[:, empty_label], -np.inf).argmax()] = empty_label
    return labels


def _fit_rotation(rows: np.ndarray, weights: np.ndarray, initial_row: int) -> tuple[float, np.ndarray]:
    """Return the objective and the rotation that aligns `rows` with the coordinate axes."""
    n_clusters = rows.shape[1]
    axes, overlaps = [rows[initial_row]], np.zeros(len(rows))
    while len(axes) < n_clusters:
        overlaps += np.abs(rows @ axes[-1])
        axes.append(rows[overlaps.argmin()])
    rotation, objective = np.array(axes).T, 0.0
    weighted_rows, columns = rows * weights[:, None].astype(rows.dtype), rows.T.copy()
    for _ in range(MAX_ITERATIONS):
        cosines = rotation.T @ columns
        memberships = np.equal(cosines, cosines.max(axis=0), out=cosines)  # many times faster than `argmax`
        memberships /= memberships.sum(axis=0)
        left, singular_values, right = np.linalg.svd(memberships @ weighted_rows)
        rotation, previous_objective, objective = right.T @ left.T, objective, float(singular_values.sum())
        if abs(objective - previous_objective) <= 1e-7 * objective:
            break
    return objective, rotation
