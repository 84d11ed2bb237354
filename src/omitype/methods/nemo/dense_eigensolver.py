"""The top eigenpairs of a dense normalized graph."""

import numpy as np

from omitype.runtime.blas import limit_blas_threads

# Up to this order, a full eigendecomposition is the fastest.
MAX_DIRECT_ORDER = 500
TOLERANCE = 2e-4
TYPICAL_PRODUCT_COUNT = 250
# The search for a skipped eigenvalue needs less precision, and would converge slowly in the bulk of the spectrum.
SKIP_TOLERANCE = 1e-2

type Eigenpairs = tuple[np.ndarray, np.ndarray]


def compute_dense_eigenpairs(graph: np.ndarray, n_eigenpairs: int, *, self_loops: bool = True) -> Eigenpairs:
    """Return the largest eigenvalues of Δ^-½ W Δ^-½ in descending order, and their eigenvectors."""
    excluded_diagonal = np.zeros_like(graph[0]) if self_loops else graph.diagonal().copy()
    scale = compute_inverse_sqrt(graph.sum(axis=1) - excluded_diagonal)[:, None]
    if len(graph) <= max(MAX_DIRECT_ORDER, 8 * n_eigenpairs):
        values, vectors = np.linalg.eigh(scale * (graph - np.diag(excluded_diagonal)) * scale.T)
        return values[: -n_eigenpairs - 1 : -1], vectors[:, : -n_eigenpairs - 1 : -1]
    with limit_blas_threads(TYPICAL_PRODUCT_COUNT * 2 * graph.size):
        return _run_lanczos(graph, scale[:, 0], excluded_diagonal, n_eigenpairs)


def compute_inverse_sqrt(degrees: np.ndarray) -> np.ndarray:
    """Return the diagonal of Δ^-½, which is finite for isolated nodes."""
    return 1 / np.sqrt(np.maximum(degrees, 1e-20))


def _run_lanczos(graph: np.ndarray, scale: np.ndarray, excluded_diagonal: np.ndarray, n_eigenpairs: int) -> Eigenpairs:
    """Lanczos can skip a repeated eigenvalue, so it is rerun on the deflated matrix until it finds no larger one."""
    from scipy.linalg import get_blas_funcs
    from scipy.sparse.linalg import LinearOperator, eigsh

    # The product is bound by memory bandwidth, and the symmetric routine reads half of the matrix.
    multiply_symmetric = get_blas_funcs("symv", (graph,))
    # Eigenvalues are shifted by 1, so that ARPACK's relative tolerance is an absolute one.
    values, vectors = np.empty(0, graph.dtype), np.empty((len(graph), 0), graph.dtype)

    def multiply_deflated(vector: np.ndarray) -> np.ndarray:
        product = scale * (multiply_symmetric(1, graph.T, scale * vector) - excluded_diagonal * scale * vector)
        return product + vector - vectors @ (values * (vector @ vectors))

    operator, rng = LinearOperator(graph.shape, multiply_deflated, dtype=graph.dtype), np.random.default_rng(0)
    values, vectors = eigsh(operator, n_eigenpairs, which="LA", tol=TOLERANCE, rng=rng)
    while eigsh(operator, 1, which="LA", tol=SKIP_TOLERANCE, rng=rng)[0][0] > values.min() + TOLERANCE:
        skipped_value, skipped_vector = eigsh(operator, 1, which="LA", tol=TOLERANCE, rng=rng)
        if skipped_value[0] <= values.min():
            break
        smallest = values.argmin()
        values[smallest], vectors[:, smallest] = skipped_value[0], skipped_vector[:, 0]
    order = np.argsort(-values, kind="stable")
    return values[order] - 1, vectors[:, order]
