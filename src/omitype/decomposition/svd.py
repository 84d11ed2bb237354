"""Principal components of centered Dask matrices: from the Gram matrix for few rows, by power iteration for many."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import scipy.linalg

from omitype.decomposition.sparse_low_rank import Block, SparseLowRank, compute_squared_norms
from omitype.numeric.random_matrix import compute_marchenko_pastur_bound
from omitype.runtime import blockwise, memory_budget
from omitype.runtime.blas import limit_blas_threads
from omitype.storage.serialization import register_record

OVERSAMPLING = 10
# Up to this order a symmetric matrix is formed in double precision and decomposed exactly.
MAX_EXACT_ORDER = 1_200
# Beyond this many multiplications, each block's products are in single precision, which is twice as fast.
MAX_DOUBLE_PRECISION_MULTIPLICATIONS = 5e9
# Up to this many columns the whole covariance matrix costs about as much as reading the data.
MAX_COVARIANCE_COLUMNS = 600
MAX_POWER_ITERATIONS = 6
N_GRAM_ITERATIONS = 5
# Power iteration stops when no component could gain this fraction of its variance.
VARIANCE_TOLERANCE = 0.05
# This many rows with the largest residuals are searched for directions that the basis lacks.
MAX_RESIDUAL_ROWS, MAX_SPARSE_RESIDUAL_ROWS = 1_000, 200
# A component may be signal if its variance is this multiple of the last one's. It is weak below this multiple of the
# Marchenko–Pastur bound.
MIN_SIGNAL_RATIO, MAX_WEAK_RATIO = 1.25, 2.0
# A sparse product costs time in proportion to the rank, so only this many components beyond the signal are kept.
SPARE_SPARSE_COMPONENTS = 8


@register_record("principal_components")
@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """The leading principal components of a centered matrix.

    Attributes
    ----------
    basis : ndarray of shape (n_features, rank)
        The orthonormal principal axes.
    scores : ndarray of shape (n_samples, rank)
    squared_norms : ndarray of shape (n_samples,)
        Each sample's squared norm over all features.
    """

    basis: np.ndarray
    scores: np.ndarray
    squared_norms: np.ndarray


class RowSource(NamedTuple):
    """A centered matrix whose blocks of whole rows are computed from raw blocks in each pass."""

    raw_blocks: da.Array
    prepare: Callable[[Any, np.ndarray | None], Block]  # takes a raw block and its rows of `covariates`
    covariates: np.ndarray | None = None
    column_count: int | None = None  # by default that of the raw blocks


def compute_gram_matrix(columns: da.Array, stage: str) -> np.ndarray:
    """Return the inner products of all pairs of rows, given blocks of whole columns."""
    row_count = len(columns)
    is_exact = row_count <= MAX_EXACT_ORDER
    dtype = np.dtype(np.float64 if is_exact else np.float32)
    if not is_exact and _fits_memory(columns):
        columns = columns.rechunk(-1, method="tasks")  # one threaded product is faster than a sum of large ones
    block_dtype = dtype if row_count * columns.size <= MAX_DOUBLE_PRECISION_MULTIPLICATIONS else np.dtype(np.float32)
    tasks = blockwise.map_blocks(partial(_compute_inner_products, dtype=block_dtype), columns, axis=1)
    block_bytes = max(blockwise.get_block_nbytes(columns), row_count**2 * dtype.itemsize // 2)
    # Large partial products are summed in batches, so that few are in memory at once.
    batch_size = len(tasks) if is_exact else memory_budget.get_thread_count(block_bytes)
    gram = np.zeros((row_count, row_count), dtype)
    for start in range(0, len(tasks), batch_size):
        partial_sum = blockwise.tree_reduce(add, tasks[start : start + batch_size])
        gram += blockwise.compute([partial_sum], stage, block_bytes=block_bytes, is_serial=len(tasks) == 1)[0]
    return gram


def decompose_columns(columns: da.Array, rank: int, start_vectors: np.ndarray, stage: str) -> PrincipalComponents:
    """Return the components of a matrix in blocks of whole columns. The Gram matrix is formed if that is faster."""
    row_count, column_count = columns.shape
    if column_count < min(row_count, MAX_EXACT_ORDER) and _fits_memory(columns):
        return _decompose_covariance(blockwise.compute([columns], stage)[0], rank)
    vector_count = (N_GRAM_ITERATIONS + 2) * start_vectors.shape[1]
    is_implicit = row_count * (column_count + 2 * vector_count) > 4 * vector_count * column_count
    if row_count > MAX_EXACT_ORDER and is_implicit and _fits_memory(columns):
        (columns,) = blockwise.persist([columns], stage)
        return decompose_gram_matrix(_ImplicitGramMatrix(columns, stage), columns, rank, start_vectors, stage)
    return decompose_gram_matrix(compute_gram_matrix(columns, stage), columns, rank, start_vectors, stage)


def decompose_gram_matrix(
    gram: np.ndarray | _ImplicitGramMatrix, columns: da.Array, rank: int, start_vectors: np.ndarray, stage: str
) -> PrincipalComponents:
    """Return the components of a matrix, given its Gram matrix and vectors from `draw_start_vectors`."""
    eigenvalues, eigenvectors = _compute_leading_eigenpairs(gram, min(rank, *columns.shape), start_vectors)
    is_nonzero = _find_nonzero_eigenvalues(eigenvalues)
    weights = eigenvectors[:, is_nonzero] / np.sqrt(np.maximum(eigenvalues[is_nonzero], np.finfo(np.float32).tiny))
    basis = _compute_loadings(columns, weights.astype(np.float32), stage)
    return _orient_components(basis, gram @ weights.astype(gram.dtype), gram.diagonal())


def compute_randomized_svd(
    source: RowSource, sample: da.Array | SparseLowRank, rank: int, start_vectors: np.ndarray, stage: str
) -> PrincipalComponents:
    """Return the components of a tall matrix.

    Parameters
    ----------
    source : RowSource
    sample : dask.array.Array or SparseLowRank
        Some of its rows, sparse or in blocks of whole columns. Their components initialize the iteration.
    rank : int
    start_vectors : ndarray
        From `draw_start_vectors`, over the rows of `sample`.
    stage : str
        The label for progress reports.

    References
    ----------
    Halko, Martinsson and Tropp (2011). Finding structure with randomness. SIAM Review 53(2).
    """
    rows, aligned = source.raw_blocks, [source.covariates]
    row_count, column_count = rows.shape[0], source.column_count or rows.shape[1]
    if column_count <= MAX_COVARIANCE_COLUMNS:
        scatter = blockwise.map_and_reduce(partial(_compute_scatter, source.prepare), add, rows, stage, aligned=aligned)
        basis = np.linalg.eigh(scatter)[1][:, : -rank - 1 : -1].astype(np.float32)
        project = partial(_project_rows, source.prepare, basis)
        return _orient_components(basis, *blockwise.map_and_concatenate(project, rows, stage, aligned=aligned))

    max_residual_count = MAX_RESIDUAL_ROWS
    if isinstance(sample, SparseLowRank):
        basis = _compute_sparse_initial_basis(sample, start_vectors)
        rank, max_residual_count = basis.shape[1] - OVERSAMPLING, MAX_SPARSE_RESIDUAL_ROWS
    else:
        basis = _compute_initial_basis(sample, start_vectors, stage)
    residual_count = min(max_residual_count, 2 * memory_budget.get_block_bytes() // basis[:, 0].nbytes)
    previous_eigenvalues = np.zeros(rank)
    for iteration in range(1, MAX_POWER_ITERATIONS + 1):
        scores, squared_norms, product, new_directions = _run_power_iteration(source, basis, residual_count, stage)
        eigenvalues, rotation = np.linalg.eigh((basis.T @ product).astype(np.float64))
        eigenvalues, rotation = eigenvalues[: -rank - 1 : -1], rotation[:, : -rank - 1 : -1].astype(np.float32)
        basis, product, scores = basis @ rotation, product @ rotation, scores @ rotation
        noise = max(squared_norms.sum(dtype=np.float64) - eigenvalues.sum(), 0) / (column_count - rank)
        # The squared residual of each eigenpair, less what noise alone gives to any direction.
        excess = ((product - basis * eigenvalues) ** 2).sum(axis=0) - noise * eigenvalues * column_count / row_count
        can_improve = (excess > VARIANCE_TOLERANCE * eigenvalues**2 + 1e-10 * eigenvalues[0] ** 2).any()
        # That correction hides the residuals of components near the noise, so these are judged by their growth.
        noise_bound = noise * compute_marchenko_pastur_bound(row_count, column_count)
        is_weak = (eigenvalues > MIN_SIGNAL_RATIO * eigenvalues[-1]) & (eigenvalues < MAX_WEAK_RATIO * noise_bound)
        can_improve |= eigenvalues[is_weak].sum() > (1 + VARIANCE_TOLERANCE) * previous_eigenvalues[is_weak].sum()
        previous_eigenvalues = eigenvalues
        if iteration == MAX_POWER_ITERATIONS or not (new_directions.size or can_improve):
            break
        # A shift by half the noise variance accelerates the components that barely exceed it.
        basis = _orthonormalize(np.hstack([product - np.float32(noise / 2) * basis, new_directions]))
    return _orient_components(basis, scores, squared_norms)


def draw_start_vectors(order: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """Return random vectors over the rows. They follow the rows as `order` sorts them, not as they are stored."""
    vectors = np.empty((len(order), rank + OVERSAMPLING), np.float32)
    vectors[order] = np.random.default_rng(seed).standard_normal(vectors.shape, np.float32)
    return vectors


def compute_exact_eigenpairs(matrix: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `rank` leading eigenvalues and eigenvectors of a symmetric matrix."""
    with limit_blas_threads(10 * len(matrix) ** 3):
        indices = max(len(matrix) - rank, 0), len(matrix) - 1
        eigenvalues, eigenvectors = scipy.linalg.eigh(matrix, subset_by_index=indices, check_finite=False)
    return eigenvalues[::-1], eigenvectors[:, ::-1]


def run_subspace_iteration(
    multiply: Callable[[np.ndarray], np.ndarray], vectors: np.ndarray, iteration_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenvalues and eigenvectors of the symmetric operator `multiply`, starting at `vectors`."""
    for _ in range(iteration_count):
        vectors = _orthonormalize(multiply(vectors))
    eigenvalues, rotation = np.linalg.eigh(vectors.T @ multiply(vectors))
    return eigenvalues[::-1], vectors @ rotation[:, ::-1]


@dataclass(frozen=True)
class _ImplicitGramMatrix:
    """XXᵀ as an operator, given blocks of whole columns of X."""

    columns: da.Array
    stage: str
    dtype = np.dtype(np.float32)

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        multiply = partial(_multiply_by_gram_matrix, vectors=vectors)
        return blockwise.map_and_reduce(multiply, add, self.columns, self.stage, axis=1)

    def diagonal(self) -> np.ndarray:
        return blockwise.map_and_reduce(compute_squared_norms, add, self.columns, self.stage, axis=1)


class _PowerIterationPartial(NamedTuple):
    """The contribution of some blocks of X to one iteration on a basis Q."""

    product: np.ndarray  # XᵀXQ, and the column sums of X in a last column
    largest_residuals: np.ndarray  # of the rows that are furthest from Q


def _run_power_iteration(
    source: RowSource, basis: np.ndarray, residual_count: int, stage: str
) -> tuple[np.ndarray, ...]:
    """Return the scores, the squared norms, XᵀXQ, and the directions that the largest residuals share."""
    rows = source.raw_blocks
    multiply = partial(_multiply_block, source.prepare, source.covariates, basis, residual_count / len(rows))
    tasks = blockwise.map_blocks(multiply, rows, axis=0)
    total = blockwise.tree_reduce(partial(_merge_partials, max_count=residual_count), [task[1] for task in tasks])
    *projections, (product, new_directions) = blockwise.compute(
        [*(task[0] for task in tasks), dask.delayed(_find_shared_directions)(total)],
        stage,
        block_bytes=blockwise.get_block_nbytes(rows),
    )
    scores, squared_norms = map(np.concatenate, zip(*projections, strict=True))
    # The columns were centered on a sample of the rows. The remainder of their mean is not a component.
    product, sums = product[:, :-1], product[:, -1]
    return scores, squared_norms, product - np.outer(sums / len(rows), sums @ basis), new_directions


def _multiply_block(
    prepare: Callable[..., Block],
    covariates: np.ndarray | None,
    basis: np.ndarray,
    residual_fraction: float,
    raw_block: Any,
    rows: slice,
) -> tuple[tuple[np.ndarray, np.ndarray], _PowerIterationPartial]:
    block = prepare(raw_block, None if covariates is None else covariates[rows])
    scores, squared_norms = block @ basis, compute_squared_norms(block)
    largest_residual_rows = np.argsort(np.vecdot(scores, scores) - squared_norms)[
        : int(np.ceil(residual_fraction * len(block)))
    ]
    weights = np.column_stack([scores, np.ones(len(block), scores.dtype)])
    residuals = np.asarray(block[largest_residual_rows]) - scores[largest_residual_rows] @ basis.T
    return (scores, squared_norms), _PowerIterationPartial((weights.T @ block).T, residuals)


def _merge_partials(
    left: _PowerIterationPartial, right: _PowerIterationPartial, max_count: int
) -> _PowerIterationPartial:
    residuals = np.concatenate([left.largest_residuals, right.largest_residuals])
    if len(residuals) > 1.25 * max_count:
        residuals = residuals[np.argsort(-np.vecdot(residuals, residuals))[:max_count]]
    return _PowerIterationPartial(left.product + right.product, residuals)


def _find_shared_directions(total: _PowerIterationPartial) -> tuple[np.ndarray, np.ndarray]:
    """Return the product, and the directions that the residuals share. A rare group adds too little variance."""
    residuals = total.largest_residuals
    residuals = residuals / np.maximum(np.sqrt(np.vecdot(residuals, residuals)), 1e-20)[:, None]
    row_count, column_count = residuals.shape
    start_vectors = draw_start_vectors(np.arange(row_count), OVERSAMPLING // 2, seed=0)
    eigenvalues, eigenvectors = run_subspace_iteration(
        lambda vectors: residuals @ (residuals.T @ vectors), start_vectors, 3
    )
    # The largest eigenvalue of noise (Marchenko–Pastur), with a margin.
    is_shared = eigenvalues > 1.5 * compute_marchenko_pastur_bound(column_count, row_count)
    is_shared[OVERSAMPLING:] = False
    return total.product, residuals.T @ eigenvectors[:, is_shared]


def _compute_sparse_initial_basis(sample: SparseLowRank, vectors: np.ndarray) -> np.ndarray:
    rank = vectors.shape[1] - OVERSAMPLING
    for _ in range(2):
        vectors = _orthonormalize(sample @ (vectors.T @ sample).T)
    loadings = vectors.T @ sample
    eigenvalues, rotation = np.linalg.eigh(loadings @ loadings.T)
    signal_count = np.count_nonzero(eigenvalues > MIN_SIGNAL_RATIO * eigenvalues[-rank])
    vector_count = min(signal_count + SPARE_SPARSE_COMPONENTS, rank) + OVERSAMPLING
    return _orthonormalize(loadings.T @ rotation[:, -vector_count:])


def _compute_initial_basis(columns: da.Array, vectors: np.ndarray, stage: str) -> np.ndarray:
    if _fits_memory(columns):
        (columns,) = blockwise.persist([columns], stage)
    for _ in range(2):
        vectors = _orthonormalize(_ImplicitGramMatrix(columns, stage) @ vectors)
    return _orthonormalize(_compute_loadings(columns, vectors, stage))


def _fits_memory(columns: da.Array) -> bool:
    return columns.nbytes <= memory_budget.get_block_memory_budget() // 2


def _orthonormalize(vectors: np.ndarray) -> np.ndarray:
    return scipy.linalg.qr(vectors, mode="economic", check_finite=False)[0]  # NumPy's converts to double precision


def _multiply_by_gram_matrix(block: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return block @ (block.T @ vectors)


def _compute_loadings(columns: da.Array, weights: np.ndarray, stage: str) -> np.ndarray:
    return blockwise.map_and_concatenate(lambda block: block.T @ weights, columns, stage, axis=1)


def _compute_leading_eigenpairs(
    matrix: np.ndarray | _ImplicitGramMatrix, rank: int, start_vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(matrix, np.ndarray) and len(matrix) <= MAX_EXACT_ORDER:
        return compute_exact_eigenpairs(matrix, rank)
    eigenvalues, eigenvectors = run_subspace_iteration(matrix.__matmul__, start_vectors, N_GRAM_ITERATIONS)
    return eigenvalues[:rank], eigenvectors[:, :rank]


def _decompose_covariance(values: np.ndarray, rank: int) -> PrincipalComponents:
    values = values.astype(np.float64)  # so that the order of rows and columns has no effect on the rounded result
    eigenvalues, eigenvectors = compute_exact_eigenpairs(values.T @ values, rank)
    basis = eigenvectors[:, _find_nonzero_eigenvalues(eigenvalues)]
    return _orient_components(basis.astype(np.float32), values @ basis, compute_squared_norms(values))


def _find_nonzero_eigenvalues(eigenvalues: np.ndarray) -> np.ndarray:
    """Mark the first, and the others within the matrix's numerical rank."""
    is_nonzero = eigenvalues > max(eigenvalues[0], np.finfo(np.float32).tiny) * 1e-7
    is_nonzero[0] = True
    return is_nonzero


def _orient_components(basis: np.ndarray, scores: np.ndarray, squared_norms: np.ndarray) -> PrincipalComponents:
    # A component's sign is arbitrary. Fixing it by the scores makes it independent of the input's order.
    signs = np.where(scores.max(axis=0) < -scores.min(axis=0), -1, 1).astype(np.float32)
    scores = scores.astype(np.float32, copy=False)
    basis *= signs
    scores *= signs
    return PrincipalComponents(basis, scores, squared_norms.astype(np.float32))


def _compute_inner_products(block: np.ndarray, _: slice, dtype: np.dtype) -> np.ndarray:
    block = block.astype(dtype, copy=False)
    return block @ block.T


def _compute_scatter(prepare: Callable[..., Block], raw_block: Any, covariates: np.ndarray | None) -> np.ndarray:
    block = np.asarray(prepare(raw_block, covariates))
    return (block.T @ block).astype(np.float64)


def _project_rows(
    prepare: Callable[..., Block], basis: np.ndarray, raw_block: Any, covariates: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    block = prepare(raw_block, covariates)
    return block @ basis, compute_squared_norms(block)
