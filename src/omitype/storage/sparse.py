"""Sparse matrices in storage, of which any process can read a slice."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from omitype.storage import paths
from omitype.storage.mapping import get_prefetch_offsets, map_files
from omitype.storage.paths import AnyPath
from omitype.storage.sources import ArraySource, DamagedDataError, find_tile_overlaps, get_spans
from omitype.storage.zarr_array import write_raw_chunk

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type SparseFormat = Literal["csr", "csc"]

MEMBER_NAMES = ("data", "indices", "indptr")
INDEX_DTYPE = np.dtype("<i4")


class SparseSource(ABC):
    """A CSR or CSC `ArraySource`. Its major axis is the compressed one: the rows of CSR, and the columns of CSC."""

    is_sparse: ClassVar[bool] = True
    path: AnyPath
    shape: tuple[int, int]
    format: SparseFormat

    @property
    @abstractmethod
    def dtype(self) -> np.dtype:
        """The type of the stored values."""

    @property
    @abstractmethod
    def nnz(self) -> int:
        """The number of stored values."""

    @abstractmethod
    def read_major(self, span: range) -> csr_array:
        """Read a range of the major axis as the rows of a CSR array. Only its `indptr` has been validated."""

    @abstractmethod
    def split_major(self, block_bytes: int) -> list[int]:
        """Return boundaries along the major axis between which about `block_bytes` are stored."""

    @property
    def entry_nbytes(self) -> int:
        """The size of one stored value with its index."""
        return self.dtype.itemsize + INDEX_DTYPE.itemsize

    @property
    def chunks(self) -> tuple[int, int]:
        """The shape of the smallest slice that can be read alone."""
        return (1, self.shape[1]) if self.format == "csr" else (self.shape[0], 1)

    @property
    def T(self) -> Self:
        """The transpose, which shares the stored values."""
        record: Any = self
        return replace(record, shape=self.shape[::-1], format="csc" if self.format == "csr" else "csr")

    def __getitem__(self, key: tuple[slice, slice]) -> Any:
        if self.format == "csc":
            return self.T[key[::-1]].T
        rows, columns = get_spans(key, self.shape)
        block = self._canonicalize(self.read_major(rows))
        return block if len(columns) == self.shape[1] else block[:, key[1]]

    def read_rows(self, indices: np.ndarray) -> csr_array:
        """Read rows of a CSR matrix by ascending `indices`, which span at most one block."""
        return self._canonicalize(self.read_major(range(indices[0], indices[-1] + 1))[indices - indices[0]])

    def _get_minor_length(self) -> int:
        return self.shape[1 if self.format == "csr" else 0]

    def _build_csr(self, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> csr_array:
        """Wrap the members without a copy. `indptr` starts at the position of `data[0]`."""
        from scipy.sparse import csr_array

        indptr = indptr.astype(np.int64) - int(indptr[0])
        if (np.diff(indptr) < 0).any() or not indptr[-1] == len(data) == len(indices):
            raise DamagedDataError.from_cause(self.path, "its indptr does not match its values")
        if indices.itemsize > INDEX_DTYPE.itemsize:  # narrowing must not wrap an invalid index into the range
            indices = np.where(indices < self._get_minor_length(), indices.clip(min=-1), -1)
        # SciPy has no kernels for float16, nor for the other byte order.
        data = data.astype(np.float32 if data.dtype.char == "e" else data.dtype.newbyteorder("="), copy=False)
        members = data, indices.astype(np.int32, copy=False), indptr.astype(np.int32)
        return csr_array(members, shape=(len(indptr) - 1, self._get_minor_length()))

    def _canonicalize(self, block: csr_array) -> csr_array:
        """Sort the indices, sum duplicates, and check the bounds, which SciPy's kernels never do."""
        block.data, block.indices = (np.require(member, requirements="W") for member in (block.data, block.indices))
        block.sum_duplicates()
        starts, stops = block.indptr[:-1], block.indptr[1:]
        first_indices, last_indices = block.indices[starts[starts < stops]], block.indices[stops[starts < stops] - 1]
        if (first_indices < 0).any() or (last_indices >= block.shape[1]).any():
            raise DamagedDataError.from_cause(self.path, "an index exceeds its shape")
        return block


@dataclass(frozen=True)
class CompressedMatrix(SparseSource):
    """A matrix stored as SciPy's three vectors, as in AnnData and 10x Genomics files."""

    path: AnyPath
    data: ArraySource
    indices: ArraySource
    indptr: ArraySource
    shape: tuple[int, int]
    format: SparseFormat

    def __post_init__(self) -> None:
        major_length = self.shape[0 if self.format == "csr" else 1]
        has_integer_indices = self.indices.dtype.kind in "iu" and self.indptr.dtype.kind in "iu"
        if self.indptr.shape != (major_length + 1,) or self.data.shape != self.indices.shape or not has_integer_indices:
            raise DamagedDataError.from_cause(self.path, "its data, indices and indptr do not match its shape")

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def nnz(self) -> int:
        return self.data.shape[0]

    def read_major(self, span: range) -> csr_array:
        indptr = self.indptr[span.start : span.start + len(span) + 1]
        entries = slice(int(indptr[0]), int(indptr[-1]))
        return self._build_csr(self.data[entries], self.indices[entries], indptr)

    def split_major(self, block_bytes: int) -> list[int]:
        return split_by_size(self.indptr[:].astype(np.int64) * self.entry_nbytes, block_bytes)


@dataclass(frozen=True)
class BandedMatrix(SparseSource):
    """A matrix stored as bands of its major axis: the uncompressed Zarr chunks `<band>/<member>/c/0`."""

    path: AnyPath
    band_lengths: Sequence[int]
    entry_counts: Sequence[int]
    value_dtype: np.dtype
    shape: tuple[int, int]
    format: SparseFormat = "csr"

    @staticmethod
    def write_band(directory: AnyPath, block: Any, dtype: np.dtype) -> int:
        """Write a sparse array as one band, and return its number of stored values."""
        block = block.tocsr()
        if not block.has_canonical_format:
            block = block.copy()
            block.sum_duplicates()
        for name, member_dtype in zip(MEMBER_NAMES, (dtype, INDEX_DTYPE, INDEX_DTYPE), strict=True):
            if len(member := getattr(block, name).astype(member_dtype, copy=False)):
                write_raw_chunk(directory / name / "c/0", member.shape, member)
        return block.nnz

    def write_zarr_metadata(self, directory: Path) -> None:
        """Describe each band as a Zarr group in AnnData's encoding. Zarr's own calls take milliseconds a node."""

        def write_node(name: str, node_type: str, **metadata: Any) -> None:
            document = {"zarr_format": 3, "node_type": node_type} | metadata
            paths.write_file(directory / name / "zarr.json", json.dumps(document).encode())

        write_node("", "group")
        for band, band_length in enumerate(self.band_lengths):
            shape = [int(band_length), self._get_minor_length()]
            attributes = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape}
            write_node(str(band), "group", attributes=attributes)
            for name, length, dtype in self._describe_members(band):
                write_node(
                    f"{band}/{name}",
                    "array",
                    shape=[length],
                    data_type=dtype.name,
                    chunk_grid={"name": "regular", "configuration": {"chunk_shape": [max(length, 1)]}},
                    chunk_key_encoding={"name": "default"},
                    fill_value=0,
                    codecs=[{"name": "bytes", "configuration": {"endian": "little"}}],
                )

    @property
    def dtype(self) -> np.dtype:
        return self.value_dtype

    @property
    def nnz(self) -> int:
        return sum(self.entry_counts)

    def read_major(self, span: range) -> csr_array:
        from scipy import sparse

        blocks = [self._read_band(band, rows) for band, rows, _ in find_tile_overlaps(span, self.split_major(0))]
        if not blocks:
            return sparse.csr_array((0, self._get_minor_length()), dtype=self.dtype)
        return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")

    def split_major(self, block_bytes: int) -> list[int]:
        return [0, *accumulate(self.band_lengths)]

    def _describe_members(self, band: int) -> Iterable[tuple[str, int, np.dtype]]:
        lengths = self.entry_counts[band], self.entry_counts[band], int(self.band_lengths[band]) + 1
        return zip(MEMBER_NAMES, lengths, (self.dtype.newbyteorder("<"), INDEX_DTYPE, INDEX_DTYPE), strict=True)

    def _read_band(self, band: int, rows: slice) -> csr_array:
        def get_paths(bands: Iterable[int]) -> list[AnyPath]:
            existing_bands = (index for index in bands if 0 <= index < len(self.band_lengths))
            return [self.path / f"{index}/{name}/c/0" for index in existing_bands for name in MEMBER_NAMES]

        contents = map_files(get_paths([band]), get_paths(band + offset for offset in get_prefetch_offsets(self.path)))
        members = []
        for (name, length, dtype), content in zip(self._describe_members(band), contents, strict=True):
            content = np.empty(0, np.uint8) if content is None else content
            if len(content) != length * dtype.itemsize:
                raise DamagedDataError.from_cause(self.path, f"{band}/{name} is missing or has the wrong size")
            members.append(content.view(dtype))
        data, indices, indptr = members
        entries = slice(indptr[rows.start], indptr[rows.stop])
        return self._build_csr(data[entries], indices[entries], indptr[rows.start : rows.stop + 1])


def split_by_size(offsets: np.ndarray, max_size: int) -> list[int]:
    """Return boundaries that split items with these cumulative sizes into runs of about `max_size`."""
    boundaries = np.searchsorted(offsets, np.arange(max_size, offsets[-1], max_size))
    return np.unique([0, *boundaries, len(offsets) - 1]).tolist()
