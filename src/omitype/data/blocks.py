"""Read one block of rows from a source. A task carries its own slice of the source and nothing more."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omitype.storage.sources import ArraySource


@dataclass(frozen=True, eq=False)
class BlockSelection:
    """Converts a slice of a source into a block of floats, with NaN for missing values."""

    transposed: bool
    rows: np.ndarray | None  # within the slice; None selects all
    dtype: np.dtype
    keep_sparse: bool

    def extract_block(self, piece: Any, columns: np.ndarray | None) -> Any:
        """Return the selected rows and `columns` of a slice, as a CSR array if `keep_sparse` is set."""
        if isinstance(piece, np.ma.MaskedArray):
            piece = np.ma.filled(piece.astype(self.dtype), np.nan)
        is_sparse = is_sparse_array(piece)
        block: Any = piece if is_sparse else np.asarray(piece)
        block = block.T if self.transposed else block
        block = convert_to_csr(block) if is_sparse else block
        if self.rows is not None:
            block = block[self.rows]
        if columns is not None:
            block = block[:, columns] if is_sparse else block.take(columns, axis=1)
        block = block.astype(self.dtype, copy=False)
        return block.toarray() if is_sparse and not self.keep_sparse else block

    def read_block(self, source: ArraySource, key: tuple[slice, slice], columns: np.ndarray | None) -> Any:
        """Read a slice of a source and extract the block from it."""
        if self.rows is not None and not self.transposed and hasattr(source, "read_rows"):
            return replace(self, rows=None).extract_block(source.read_rows(key[0].start + self.rows), columns)
        return self.extract_block(source[key], columns)


@dataclass(frozen=True, eq=False)
class CompressedSlice:
    """Views of the buffers of a CSR or CSC array. Slicing the array itself would copy them."""

    format: str
    buffers: tuple[np.ndarray, np.ndarray, np.ndarray]
    shape: tuple[int, int]

    @classmethod
    def from_array(cls, array: Any, start: int, stop: int) -> CompressedSlice:
        """Take a range of the compressed axis."""
        offsets = array.indptr[start : stop + 1]
        stored = slice(offsets[0], offsets[-1])
        shape = (stop - start, array.shape[1]) if array.format == "csr" else (array.shape[0], stop - start)
        return cls(array.format, (array.data[stored], array.indices[stored], offsets - offsets[0]), shape)

    def to_array(self) -> Any:
        """Return the slice as a SciPy array."""
        from scipy import sparse

        return {"csr": sparse.csr_array, "csc": sparse.csc_array}[self.format](self.buffers, self.shape)


def is_sparse_array(array: Any) -> bool:
    """Return whether `array` is a sparse array of SciPy or of PyData Sparse, without importing either."""
    return hasattr(array, "nnz") and hasattr(array, "asformat")


def convert_to_csr(array: Any) -> Any:
    """Return any sparse array as a SciPy CSR array in canonical format."""
    from scipy.sparse import csr_array

    csr = csr_array(array.to_scipy_sparse() if hasattr(array, "to_scipy_sparse") else array)
    if not csr.has_canonical_format:  # a non-linear transform needs each value stored once
        csr = csr.copy()
        csr.sum_duplicates()
    return csr


def convert_to_dense(array: Any) -> np.ndarray:
    """Return any array as a NumPy array."""
    return convert_to_csr(array).toarray() if is_sparse_array(array) else np.asarray(array)
