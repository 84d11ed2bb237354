"""Read slices of a local or remote Zarr array, and account for its absent and damaged chunks."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from omitype.exceptions import InputError
from omitype.runtime import memory_budget
from omitype.storage import paths
from omitype.storage.mapping import get_prefetch_offsets, map_files
from omitype.storage.paths import AnyPath, RemotePath
from omitype.storage.sources import (
    DamagedDataError,
    TileIndex,
    assemble_tiles,
    get_regular_edges,
    get_spans,
    iter_tile_overlaps,
    read_into,
)

# The stored chunks, and the values of each, from which the frequency of the fill value is estimated.
SAMPLED_CHUNK_COUNT = 8
MAX_SAMPLED_LENGTH = 512
# Linux maps this many bytes around each page fault.
MIN_UNMAPPED_GAP_BYTES = 65_536

_CHUNK_KEY = re.compile(r"(?:c[./])?(\d+(?:[./]\d+)*)")


@dataclass(frozen=True, eq=False)
class ZarrArray:
    """A Zarr array. Uncompressed chunks are memory-mapped, which is many times faster than Zarr's own indexing."""

    path: AnyPath
    metadata: Any = field(repr=False)
    shape: tuple[int, ...]
    dtype: np.dtype
    file_shape: tuple[int, ...]  # of the chunk or shard in one file
    decoded_shape: tuple[int, ...]  # of the smallest part that can be decoded
    raw_dtype: np.dtype | None  # set if the files hold plain values in row-major order
    is_absent: np.ndarray | None = None  # by file, if any was absent when the array was opened
    absent_value: Any = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_array(cls, path: AnyPath, array: Any) -> Self:
        """Wrap an open `zarr.Array`, each of whose chunks must have a file."""
        file_shape = array.shards or array.chunks
        return cls(path, array.metadata, array.shape, array.dtype, file_shape, array.chunks, _get_raw_dtype(array))

    @property
    def chunks(self) -> tuple[int, ...]:
        """Any slice of a local uncompressed file can be read alone, so blocks follow its rows only to save a copy."""
        if self.raw_dtype is None or isinstance(self.path, RemotePath):
            return self.decoded_shape
        band_bytes = self.file_shape[0] * math.prod(self.shape[1:]) * self.dtype.itemsize
        return self.file_shape[0] if band_bytes <= memory_budget.get_block_bytes() else 1, *[1] * (len(self.shape) - 1)

    @property
    def grid_shape(self) -> tuple[int, ...]:
        """The number of files along each axis."""
        return tuple(math.ceil(size / step) for size, step in zip(self.shape, self.file_shape, strict=True))

    def find_absent_chunks(self) -> np.ndarray:
        """Return a mask of the chunks or shards that have no file."""
        is_absent = np.ones(self.grid_shape, bool)
        for match in filter(None, map(_CHUNK_KEY.fullmatch, paths.list_files(self.path))):
            index = tuple(map(int, re.split(r"[./]", match[1])))
            if len(index) == is_absent.ndim and all(map(int.__lt__, index, is_absent.shape, strict=True)):
                is_absent[index] = False
        return is_absent

    def __getitem__(self, key: Any) -> np.ndarray:
        spans, edges = get_spans(key, self.shape), get_regular_edges(self.shape, self.file_shape)
        if self._is_narrow_local_slice(spans):
            return self._read_narrow_slice(spans, edges)
        if self.raw_dtype is not None:
            return assemble_tiles(spans, edges, self.dtype, self._map_chunks)
        overlaps = list(iter_tile_overlaps(spans, edges))
        values = self._decode_chunk(key, [index for index, *_ in overlaps]).astype(self.dtype, copy=False)
        for index, _, target in overlaps:
            if self._was_absent(index):
                values[target] = self.absent_value
        return values

    def _is_narrow_local_slice(self, spans: list[range]) -> bool:
        """Return whether a slice skips so much of each row that its page faults would cost more than system calls."""
        skipped_bytes = (self.file_shape[-1] - len(spans[-1])) * self.dtype.itemsize
        is_plain = self.raw_dtype is not None and self.raw_dtype == self.dtype and not isinstance(self.path, RemotePath)
        return is_plain and len(spans) == 2 and skipped_bytes > MIN_UNMAPPED_GAP_BYTES

    def _read_narrow_slice(self, spans: list[range], edges: list[range]) -> np.ndarray:
        assert isinstance(self.path, Path)
        values = np.empty([len(span) for span in spans], self.dtype)
        for index, source, target in iter_tile_overlaps(spans, edges):
            if self._was_absent(index):
                values[target] = self.absent_value
                continue
            path = self.path / self.metadata.encode_chunk_key(index)
            try:
                file = path.open("rb", buffering=0)
            except FileNotFoundError:
                raise DamagedDataError.from_cause(self.path, f"chunk {index} is missing") from None
            with file:
                self._check_chunk_size(index, os.fstat(file.fileno()).st_size)
                for row, row_values in enumerate(values[target], source[0].start):
                    read_into(file, (row * self.file_shape[1] + source[1].start) * values.itemsize, row_values)
        return values

    def _check_chunk_size(self, index: TileIndex, size: int) -> None:
        assert self.raw_dtype is not None
        if size != (expected_size := math.prod(self.file_shape) * self.raw_dtype.itemsize):
            cause = f"chunk {index} has {size:,} bytes instead of {expected_size:,}"
            raise DamagedDataError.from_cause(self.path, cause)

    def _was_absent(self, index: TileIndex) -> bool:
        return self.is_absent is not None and self.is_absent[index]

    def _map_files(self, indices: list[TileIndex]) -> Iterable[np.ndarray | None]:
        """Yield the bytes of each file, or None if it is known to be absent."""

        def get_path(index: TileIndex) -> AnyPath:
            return self.path / self.metadata.encode_chunk_key(index)

        prefetch_indices = self._find_prefetch_chunks(indices)
        contents = map_files(
            [get_path(i) for i in indices if not self._was_absent(i)], list(map(get_path, prefetch_indices))
        )
        for index in indices:
            if self._was_absent(index):
                yield None
            elif (content := next(contents)) is None:
                raise DamagedDataError.from_cause(self.path, f"chunk {index} is missing")
            else:
                yield content

    def _find_prefetch_chunks(self, indices: list[TileIndex]) -> list[TileIndex]:
        """Return the chunks of the neighboring blocks, along the axes that the block `indices` does not span."""
        if not (indices and (offsets := get_prefetch_offsets(self.path))):
            return []
        extents = np.ptp(indices, axis=0) + 1
        shifted = np.concatenate([np.add(indices, offset * step) for offset in offsets for step in np.diag(extents)])
        in_grid = shifted[((shifted >= 0) & (shifted < self.grid_shape)).all(axis=1)]
        return [index for index in map(tuple, in_grid.tolist()) if not self._was_absent(index)]

    def _map_chunks(self, indices: list[TileIndex]) -> Iterable[np.ndarray]:
        assert self.raw_dtype is not None
        for index, content in zip(indices, self._map_files(indices), strict=True):
            if content is None:
                yield np.broadcast_to(np.array(self.absent_value, self.dtype), self.file_shape)
            else:
                self._check_chunk_size(index, len(content))
                yield content.view(self.raw_dtype).reshape(self.file_shape)

    def _decode_chunk(self, key: Any, indices: list[TileIndex]) -> np.ndarray:
        import zarr
        from zarr.buffer.cpu import Buffer

        from omitype.storage.zarr_store import open_store

        if self.file_shape != self.decoded_shape:  # Zarr reads only the required ranges of a shard
            store = open_store(self.path)
        else:
            contents = zip(map(self.metadata.encode_chunk_key, indices), self._map_files(indices), strict=True)
            buffers: Any = {name: Buffer(content) for name, content in contents if content is not None}
            store = zarr.storage.MemoryStore(buffers, read_only=True)
        try:
            return np.asarray(zarr.Array(zarr.AsyncArray(self.metadata, zarr.storage.StorePath(store)))[key])
        except InputError, ConnectionError, MemoryError:
            raise
        except Exception as error:  # each codec has exceptions of its own
            raise DamagedDataError.from_cause(self.path, f"a chunk cannot be decoded: {error}") from None


def open_matrix(path: AnyPath, *, complete: bool = False) -> ZarrArray:
    """Open a Zarr array. In a `complete` one, an absent chunk is an error."""
    import zarr

    from omitype.storage.zarr_store import open_store

    path = path.absolute()
    try:
        array = ZarrArray.from_array(path, zarr.open_array(open_store(path), mode="r"))
    except InputError, ConnectionError:
        raise
    except (ValueError, KeyError, TypeError, OSError, NotImplementedError) as error:
        message = f"{path}: it is not a readable Zarr array ({error}). Write it again."
        raise InputError(message, path=str(path)) from None
    is_numeric_matrix = len(array.shape) == 2 and array.dtype.kind in "biuf"
    return resolve_absent_chunks(array) if is_numeric_matrix and not complete else array


def resolve_absent_chunks(array: ZarrArray) -> ZarrArray:
    """Decide what the absent chunks of a matrix mean.

    Zarr omits a chunk that holds only the fill value, so an absent chunk may be data or a lost file. It is read as
    the fill value only if most stored values equal that. Otherwise it is missing, which cannot form a subtype.
    """
    is_absent = array.find_absent_chunks()
    if not (absent_count := np.count_nonzero(is_absent)):
        return array
    if absent_count == is_absent.size:
        raise DamagedDataError.from_cause(array.path, f"none of its {absent_count:,} chunks has a file")
    fill_value = array.metadata.fill_value or 0
    array = replace(array, is_absent=is_absent, absent_value=fill_value)
    stored_corners = np.argwhere(~is_absent) * array.file_shape
    sample_shape = np.minimum(array.file_shape, MAX_SAMPLED_LENGTH)
    fill_fractions = [
        np.mean(array[tuple(map(slice, corner, corner + sample_shape, strict=True))] == fill_value)
        for corner in stored_corners[:: math.ceil(len(stored_corners) / SAMPLED_CHUNK_COUNT)]
    ]
    statement = f"{absent_count:,} of {is_absent.size:,} Zarr chunks have no file"
    if np.mean(fill_fractions) > 0.5:
        return replace(array, notes=(f"{statement} and are read as {fill_value:g}, like most stored values.",))
    note = f"{statement} and are read as missing values. Check that the array was copied completely."
    return replace(array, dtype=np.result_type(array.dtype, np.float32), absent_value=np.nan, notes=(note,))


def write_raw_chunk(path: AnyPath, chunk_shape: tuple[int, ...], block: np.ndarray) -> None:
    """Write one uncompressed little-endian chunk, padded to `chunk_shape` as Zarr requires."""
    if block.shape != chunk_shape:
        block = np.pad(block, [(0, size - length) for size, length in zip(chunk_shape, block.shape, strict=True)])
    paths.write_file(path, np.ascontiguousarray(block, block.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data)


def _get_raw_dtype(array: Any) -> np.dtype | None:
    metadata = array.metadata.to_dict()
    if array.dtype.kind not in "biuf":
        return None
    if metadata["zarr_format"] == 2:
        return array.dtype if metadata["order"] == "C" and not (metadata["filters"] or metadata["compressor"]) else None
    codec, *other_codecs = metadata["codecs"]
    if other_codecs or codec["name"] != "bytes":
        return None
    return array.dtype.newbyteorder(">" if codec.get("configuration", {}).get("endian") == "big" else "<")
