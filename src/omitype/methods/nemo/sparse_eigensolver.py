"""The top eigenpairs of a sparse normalized graph, by Lanczos with deflation, which finds repeated eigenvalues."""

from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from omitype.methods.nemo.dense_eigensolver import (
    MAX_DIRECT_ORDER,
    Eigenpairs,
    compute_dense_eigenpairs,
    compute_inverse_sqrt,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The residual tolerance is relative to an eigenvalue's distance from the shift: tight near 1, and loose in the bulk.
TOLERANCE = 0.02
SPECTRAL_SHIFT = 1.005
# Two eigenvalues that are this close, and below the bulk threshold, are in the bulk of the spectrum.
MAX_BULK_SPACING = 0.02


def compute_sparse_eigenpairs(
    graph: csr_array, n_eigenpairs: int, bulk_threshold: float = -1, warm_start: Eigenpairs | None = None
) -> Eigenpairs:
    """Return the largest eigenvalues of Δ^-½ W Δ^-½ in descending order, and their eigenvectors.

    Fewer are returned if the spectrum is flat below `bulk_threshold`, where convergence is slow. `warm_start` is an
    earlier result for fewer eigenpairs.
    """
    from scipy.sparse.csgraph import connected_components

    # Each connected component has its own eigenvalue 1.
    n_components, component_labels = connected_components(graph, connection="strong")
    components = [np.flatnonzero(component_labels == component) for component in range(n_components)]
    components = sorted(components, key=len, reverse=True)[:n_eigenpairs]
    eigenpairs = []
    for rows in components:
        subgraph = graph if n_components == 1 else graph[rows][:, rows]
        max_eigenpairs = min(n_eigenpairs - len(components) + 1, len(rows))
        values, vectors = _solve_component(
            subgraph, max_eigenpairs, bulk_threshold, _restrict_eigenpairs(warm_start, rows), n_components == 1
        )
        eigenpairs += [(value, rows, vector) for value, vector in zip(values, vectors.T, strict=True)]
    eigenpairs = sorted(eigenpairs, key=lambda eigenpair: -eigenpair[0])[:n_eigenpairs]
    vectors = np.zeros((graph.shape[0], len(eigenpairs)), np.float32)
    for column, (_, rows, vector) in enumerate(eigenpairs):
        vectors[rows, column] = vector
    return np.array([value for value, *_ in eigenpairs]), vectors


def _restrict_eigenpairs(eigenpairs: Eigenpairs | None, rows: np.ndarray) -> Eigenpairs | None:
    """Return the eigenpairs of the component that consists of `rows`, if it has any."""
    if eigenpairs is None:
        return None
    values, vectors = eigenpairs[0], eigenpairs[1][rows]
    in_component = vectors.any(axis=0)
    return (values[in_component], vectors[:, in_component]) if in_component.any() else None


def _solve_component(
    graph: csr_array, n_eigenpairs: int, bulk_threshold: float, warm_start: Eigenpairs | None, is_whole_graph: bool
) -> Eigenpairs:
    from scipy.sparse.linalg import LinearOperator, eigsh

    n_nodes = graph.shape[0]
    if n_nodes <= max(MAX_DIRECT_ORDER, 4 * n_eigenpairs):
        return compute_dense_eigenpairs(graph.toarray(), n_eigenpairs)
    degrees = graph.sum(axis=1)
    scale, rng = compute_inverse_sqrt(degrees), np.random.default_rng(0)
    values, vectors = np.ones(1, graph.dtype), np.sqrt(degrees / degrees.sum())[None]
    if warm_start:
        values, vectors = warm_start[0].astype(graph.dtype), np.ascontiguousarray(warm_start[1].T)

    def multiply_deflated(vector: np.ndarray) -> np.ndarray:
        # Deflation moves the converged eigenvalues to 0, so that any that was skipped becomes the largest.
        return scale * (graph @ (scale * vector)) - (values * (vectors @ vector)) @ vectors - SPECTRAL_SHIFT * vector

    operator = LinearOperator((n_nodes, n_nodes), multiply_deflated, dtype=graph.dtype)
    max_batch_size = n_eigenpairs if bulk_threshold < 0 else 2 * (values > bulk_threshold).sum()
    batch_size = min(n_eigenpairs - len(values), max_batch_size)
    # Skipping an eigenvalue that is barely above the last one does not affect the choice of the eigengap.
    skip_tolerance = TOLERANCE if bulk_threshold < 0 else 5 * TOLERANCE
    while batch_size > 0:
        start_vector = rng.standard_normal(n_nodes).astype(graph.dtype)
        with threadpool_limits(1):  # NumPy's and SciPy's BLAS thread pools would contend
            new_values, new_vectors = eigsh(
                operator, batch_size, which="LA", v0=start_vector, tol=TOLERANCE, ncv=2 * batch_size + 20
            )
        new_values += SPECTRAL_SHIFT
        largest = new_values.max()
        is_complete = len(values) >= n_eigenpairs and (
            largest <= values[n_eigenpairs - 1] + skip_tolerance * (SPECTRAL_SHIFT - largest)
        )
        order = np.argsort(-np.append(values, new_values), kind="stable")
        values, vectors = np.append(values, new_values)[order], np.vstack([vectors, new_vectors.T])[order]
        is_in_bulk = batch_size > 1 and largest < min(bulk_threshold, np.sort(new_values)[-2] + MAX_BULK_SPACING)
        # If no nontrivial eigenvalue is above the threshold, the search continues for weak structure below it.
        if is_complete or (is_in_bulk and (values[1] > bulk_threshold or not is_whole_graph)):
            break
        n_remaining = n_eigenpairs - len(values)
        max_batch_size = 2 if new_values.min() < bulk_threshold else 3 * batch_size
        batch_size = 1 if n_remaining <= 0 else min(n_remaining, max_batch_size)
    return values[:n_eigenpairs], vectors[:n_eigenpairs].T
