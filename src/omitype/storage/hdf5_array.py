"""Read slices of an HDF5 dataset. h5py holds a global lock, so it only locates the bytes where it can."""

import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from omitype.exceptions import InputError
from omitype.storage.sources import (
    DamagedDataError,
    TileIndex,
    assemble_tiles,
    find_tile_overlaps,
    get_regular_edges,
    get_spans,
    read_contiguous_array,
    read_into,
)

DEFLATE_FILTER = 1
SHUFFLE_FILTER = 2


class _ContiguousLayout(NamedTuple):
    offset: int


class _ChunkedLayout(NamedTuple):
    offsets: np.ndarray  # by chunk, like `sizes`
    sizes: np.ndarray
    filters: tuple[int, ...]


@dataclass(frozen=True)
class Hdf5Array:
    """A 1-D or 2-D dataset. Plain and gzip-compressed ones are read by all threads at once."""

    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...] | None

    @classmethod
    def open(cls, path: Path, key: str) -> Self:
        """Read the metadata of the dataset `key`."""
        with _open_dataset(path, key) as dataset:
            return cls(path.absolute(), key, dataset.shape, dataset.dtype, dataset.chunks)

    def __getitem__(self, key: Any) -> np.ndarray:
        status = self.path.stat()
        match _read_layout(self, (status.st_ino, status.st_size, status.st_mtime_ns)):
            case _ContiguousLayout(offset):
                return read_contiguous_array(self.path, offset, self.shape, self.dtype, key)
            case _ChunkedLayout() as layout if self.chunks:
                spans, edges = get_spans(key, self.shape), get_regular_edges(self.shape, self.chunks)
                if len(spans) == 1 and not layout.filters:
                    return self._read_plain_vector(layout, spans[0], edges[0])
                values = assemble_tiles(spans, edges, self.dtype, partial(self._decode_chunks, layout))
                return np.require(values, requirements="W")
        with _open_dataset(self.path, self.key) as dataset:
            return dataset[key]

    def _read_plain_vector(self, layout: _ChunkedLayout, span: range, edges: range) -> np.ndarray:
        """Read each run of adjacent chunks with one system call."""
        values = np.empty(len(span), self.dtype)
        run_starts: dict[int, int] = {}  # the file offset, by index in `values`
        expected_offset = None
        for index, source, target in find_tile_overlaps(span, edges):
            offset = int(layout.offsets[index])
            if offset != expected_offset:
                run_starts[target.start] = offset + source.start * self.dtype.itemsize
            expected_offset = offset + int(layout.sizes[index])
        with self.path.open("rb", buffering=0) as file:
            for offset, run in zip(run_starts.values(), np.split(values, list(run_starts))[1:], strict=True):
                read_into(file, offset, run)
        return values

    def _decode_chunks(self, layout: _ChunkedLayout, indices: list[TileIndex]) -> Iterable[np.ndarray]:
        assert self.chunks is not None
        chunk_bytes = math.prod(self.chunks) * self.dtype.itemsize
        with self.path.open("rb", buffering=0) as file:
            for index in indices:
                content = np.empty(layout.sizes[index], np.uint8)
                read_into(file, int(layout.offsets[index]), content)
                try:
                    for filter_id in reversed(layout.filters):
                        if filter_id == DEFLATE_FILTER:
                            content = np.frombuffer(zlib.decompress(content.data, bufsize=chunk_bytes), np.uint8)
                        else:
                            content = content.reshape(self.dtype.itemsize, -1).T.ravel()
                    yield content.view(self.dtype).reshape(self.chunks)
                except (zlib.error, ValueError) as error:
                    raise DamagedDataError.from_cause(self.path, error) from None


@contextmanager
def _open_dataset(path: Path, key: str) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file[key]
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise DamagedDataError.from_cause(path, error) from None


@lru_cache(maxsize=64)
def _read_layout(array: Hdf5Array, file_version: object) -> _ContiguousLayout | _ChunkedLayout | None:
    """Locate the values in the file. None means a filter, link or unwritten chunk that only h5py can read."""
    with _open_dataset(array.path, array.key) as dataset:
        if (dataset.shape, dataset.dtype, dataset.chunks) != (array.shape, array.dtype, array.chunks):
            raise DamagedDataError.from_cause(array.path, "it changed after it was opened")
        if Path(dataset.file.filename) != array.path or not dataset.id.get_storage_size():
            return None
        if dataset.chunks is None:
            return None if (offset := dataset.id.get_offset()) is None else _ContiguousLayout(offset)
        properties = dataset.id.get_create_plist()
        filters = tuple(properties.get_filter(index)[0] for index in range(properties.get_nfilters()))
        chunks: list[Any] = []
        dataset.id.chunk_iter(chunks.append)
        grid_shape = [math.ceil(size / step) for size, step in zip(dataset.shape, dataset.chunks, strict=True)]
    if (
        {*filters} - {DEFLATE_FILTER, SHUFFLE_FILTER}
        or len(chunks) != math.prod(grid_shape)
        or any(chunk.filter_mask for chunk in chunks)
    ):
        return None
    offsets, sizes = np.array([(chunk.byte_offset, chunk.size) for chunk in sorted(chunks)]).T
    return _ChunkedLayout(offsets.reshape(grid_shape), sizes.reshape(grid_shape), filters)
