"""A centered sparse matrix that is never formed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

type Block = np.ndarray | SparseLowRank


@dataclass(frozen=True, eq=False)
class SparseLowRank:
    """The float32 matrix (`sparse` + `left` @ `right`) × `column_scales`. Operations cost time linear in its non-zeros.

    Attributes
    ----------
    sparse : scipy.sparse.csr_array of shape (n_rows, n_columns)
    left : ndarray of shape (n_rows, n_terms)
        Its first column is 1, so the first row of `right` is an offset for each column.
    right : ndarray of shape (n_terms, n_columns)
    column_scales : ndarray of shape (n_columns,)
    """

    sparse: Any
    left: np.ndarray
    right: np.ndarray
    column_scales: np.ndarray

    __array_ufunc__ = None  # makes NumPy defer to `__rmatmul__`

    @classmethod
    def from_array(cls, array: Any) -> Self:
        """Wrap a dense or CSR array."""
        from scipy.sparse import csr_array

        row_count, column_count = array.shape
        left, right = np.ones((row_count, 1), np.float32), np.zeros((1, column_count), np.float32)
        return cls(csr_array(array, dtype=np.float32), left, right, np.ones(column_count, np.float32))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.sparse.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, sparse=self.sparse[rows], left=self.left[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray((self.sparse.toarray() + self.left @ self.right) * self.column_scales, dtype)

    def __matmul__(self, matrix: np.ndarray) -> np.ndarray:
        scaled = np.multiply(matrix, self.column_scales[:, None], dtype=np.float32, order="C")
        return self.sparse @ scaled + self.left @ (self.right @ scaled)

    def __rmatmul__(self, matrix: np.ndarray) -> np.ndarray:
        weights = np.ascontiguousarray(matrix.T, np.float32)
        return ((self.sparse.T @ weights).T + (weights.T @ self.left) @ self.right) * self.column_scales

    def replace_stored_values(self, values: np.ndarray) -> Self:
        """Return the matrix with other values at the stored entries of `sparse`."""
        return replace(self, sparse=self._create_sparse(values))

    def add_offsets(self, offsets: np.ndarray | float) -> Self:
        """Add a constant to each column, before `column_scales` apply."""
        return replace(self, right=np.vstack([self.right[0] + offsets, self.right[1:]], dtype=np.float32))

    def add_terms(self, left: np.ndarray, right: np.ndarray) -> Self:
        """Add `left` @ `right`, before `column_scales` apply."""
        left, right = np.hstack([self.left, left], dtype=np.float32), np.vstack([self.right, right], dtype=np.float32)
        return replace(self, left=left, right=right)

    def sum_squares_by_row(self) -> np.ndarray:
        """Return the squared norm of each row."""
        weights = np.square(self.column_scales)
        weighted_right = self.right * weights
        cross_terms = 2 * (self.sparse @ weighted_right.T) + self.left @ (weighted_right @ self.right.T)
        return np.maximum(self._square_sparse() @ weights + np.vecdot(self.left, cross_terms), 0)

    def sum_squares_by_column(self) -> np.ndarray:
        """Return the squared norm of each column."""
        cross_terms = 2 * (self.sparse.T @ self.left).T + (self.left.T @ self.left).astype(np.float64) @ self.right
        sums = self._square_sparse().T @ self.left[:, 0] + (cross_terms * self.right).sum(axis=0)
        return np.maximum(sums, 0) * np.square(self.column_scales)

    def _square_sparse(self) -> Any:
        return self._create_sparse(np.square(self.sparse.data))

    def _create_sparse(self, values: np.ndarray) -> Any:
        return type(self.sparse)((values, self.sparse.indices, self.sparse.indptr), self.shape)


def compute_squared_norms(block: Block) -> np.ndarray:
    """Return the squared norm of each row of a block."""
    return np.vecdot(block, block) if isinstance(block, np.ndarray) else block.sum_squares_by_row()
