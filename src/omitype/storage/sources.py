"""Dense matrices in files, of which any process can read a slice."""

import io
import math
import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from typing import IO, Any, Protocol, Self

import dask
import dask.array as da
import numpy as np

from omitype.exceptions import InputError
from omitype.runtime import blockwise
from omitype.storage import workspace
from omitype.storage.mapping import map_files
from omitype.storage.paths import AnyPath

# Reading past this many unselected bytes is faster than another system call.
MAX_SKIPPED_BYTES = 16_384
READ_BUFFER_BYTES = 2**20
MAX_NPY_HEADER_BYTES = 4_096

type TileIndex = tuple[int, ...]


class ArraySource(Protocol):
    """A 2-D array that returns a NumPy or SciPy sparse array for a pair of slices.

    A source in storage has a `path`, and pickles without its values. If it can only be decoded in whole chunks,
    `chunks` is their shape.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, key: Any, /) -> Any: ...


class DamagedDataError(InputError):
    """Stored values are missing, truncated or corrupt."""

    @classmethod
    def from_cause(cls, path: object, cause: object) -> Self:
        """Build the error for the array at `path`."""
        return cls(f"{path}: values are missing or damaged ({cause}). Copy or write it again.", path=str(path))


class NpyFile:
    """A `.npy` file. It is read and not mapped, since a mapped file that is truncated kills the process."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        header = np.load(self.path, mmap_mode="r")
        self.shape: tuple[int, ...] = header.shape
        self.dtype: np.dtype = header.dtype
        self._offset, self._is_fortran = header.offset, not header.flags.c_contiguous

    def __getitem__(self, key: tuple[slice, slice]) -> np.ndarray:
        if self._is_fortran:
            return read_contiguous_array(self.path, self._offset, self.shape[::-1], self.dtype, key[::-1]).T
        return read_contiguous_array(self.path, self._offset, self.shape, self.dtype, key)


@dataclass(frozen=True)
class TiledArray:
    """A matrix stored as a grid of files `<row>.<column>.npy`, with the given heights and widths."""

    directory: AnyPath
    heights: Sequence[int]
    widths: Sequence[int]
    dtype: np.dtype

    @classmethod
    def spill(cls, array: da.Array, stage: str, directory: AnyPath | None = None) -> Self:
        """Write each block of a Dask array to `directory`, by default in scratch space."""
        heights, widths = array.chunks
        tiles = cls(directory or workspace.create_block_directory(), heights, widths, array.dtype)
        blocks = np.ndenumerate(array.to_delayed())
        writes = [dask.delayed(partial(_write_npy, tiles.get_tile_path(*index)))(block) for index, block in blocks]
        blockwise.compute(writes, stage, block_bytes=blockwise.get_block_nbytes(array))
        return tiles

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.heights), sum(self.widths)

    def get_tile_path(self, row: int, column: int) -> Any:
        """Return the path of one tile, which is of the same type as `directory`."""
        return self.directory / f"{row}.{column}.npy"

    def write_tile(self, row: int, column: int, block: np.ndarray) -> None:
        """Write one tile."""
        _write_npy(self.get_tile_path(row, column), block)

    def __getitem__(self, key: tuple[slice, slice]) -> np.ndarray:
        edges = [[0, *accumulate(sizes)] for sizes in (self.heights, self.widths)]
        # Readers modify slices of their own tiles, so the result is never a read-only view.
        values = assemble_tiles(get_spans(key, self.shape), edges, self.dtype, self._read_tiles)
        return np.require(values, requirements="W")

    def _read_tiles(self, indices: list[TileIndex]) -> Iterable[np.ndarray]:
        for content in map_files(self.get_tile_path(*index) for index in indices):
            try:
                if content is None:
                    raise ValueError("a scratch file was removed")
                header = io.BytesIO(content[:MAX_NPY_HEADER_BYTES].tobytes())
                np.lib.format.read_magic(header)
                shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
                yield content[header.tell() :].view(dtype).reshape(shape, order="F" if is_fortran else "C")
            except ValueError as error:
                raise DamagedDataError.from_cause(self.directory, error) from None


def get_spans(key: slice | tuple[slice, ...], shape: Sequence[int]) -> list[range]:
    """Return the indices that `key` selects along each axis. Slices must have a step of 1."""
    slices = key if isinstance(key, tuple) else (key, *[slice(None)] * (len(shape) - 1))
    return [range(size)[axis_slice] for axis_slice, size in zip(slices, shape, strict=True)]


def get_regular_edges(shape: Sequence[int], tile_shape: Sequence[int]) -> list[range]:
    """Return the boundaries of equal tiles along each axis."""
    return [range(0, size + step, step) for size, step in zip(shape, tile_shape, strict=True)]


def find_tile_overlaps(span: range, edges: Sequence[int]) -> list[tuple[int, slice, slice]]:
    """Return each tile between `edges` that `span` intersects, and the overlap as slices of the tile and the span."""
    overlaps = []
    for index in range(bisect_right(edges, span.start) - 1, bisect_left(edges, span.stop)):
        offset = edges[index]
        start, stop = max(offset, span.start), min(edges[index + 1], span.stop)
        if start < stop:
            overlaps.append((index, slice(start - offset, stop - offset), slice(start - span.start, stop - span.start)))
    return overlaps


def iter_tile_overlaps(spans: Sequence[range], edges: Sequence[Sequence[int]]) -> Iterable[tuple[Any, ...]]:
    """Like `find_tile_overlaps` for all axes: yield the tile's index, its slices, and the slices of the result."""
    for axes in product(*map(find_tile_overlaps, spans, edges, strict=True)):
        yield tuple(zip(*axes, strict=True))


def assemble_tiles(
    spans: Sequence[range],
    edges: Sequence[Sequence[int]],
    dtype: np.dtype,
    read_tiles: Callable[[list[TileIndex]], Iterable[np.ndarray]],
) -> np.ndarray:
    """Return a slice of a tiled array. A contiguous slice of one tile is a view of that tile."""
    overlaps = list(iter_tile_overlaps(spans, edges))
    values = np.empty([len(span) for span in spans], dtype)
    for (_, source, target), tile in zip(overlaps, read_tiles([index for index, *_ in overlaps]), strict=True):
        if len(overlaps) == 1 and tile[source].flags.c_contiguous and tile.dtype == dtype:
            return tile[source]
        values[target] = tile[source]
    return values


def read_contiguous_array(path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype, key: Any) -> np.ndarray:
    """Read a slice of a 1-D or 2-D array that is stored in row-major order from byte `offset` of a file."""
    spans = get_spans(key, shape)
    values = np.empty([len(span) for span in spans], dtype)
    rows, row_bytes = spans[0], math.prod(shape[1:]) * dtype.itemsize
    offset += rows.start * row_bytes
    if not values.size:
        return values
    with path.open("rb", buffering=0) as file:
        if values.shape[1:] == shape[1:]:
            read_into(file, offset, values)
        elif row_bytes - values[0].nbytes > MAX_SKIPPED_BYTES:
            for index, row in enumerate(values):
                read_into(file, offset + index * row_bytes + spans[1].start * dtype.itemsize, row)
        else:
            buffer = np.empty((max(1, READ_BUFFER_BYTES // row_bytes), shape[1]), dtype)
            for start in range(0, len(rows), len(buffer)):
                whole_rows = buffer[: len(rows) - start]
                read_into(file, offset + start * row_bytes, whole_rows)
                values[start : start + len(buffer)] = whole_rows[:, spans[1].start : spans[1].stop]
    return values


def read_into(file: IO[bytes], offset: int, target: np.ndarray) -> None:
    """Fill a contiguous array from byte `offset` of a file."""
    remaining = target.reshape(-1).view(np.uint8).data
    while remaining:
        if not (byte_count := os.preadv(file.fileno(), [remaining], offset)):
            raise DamagedDataError.from_cause(file.name, "the file is truncated")
        remaining, offset = remaining[byte_count:], offset + byte_count


def _write_npy(path: AnyPath, block: np.ndarray) -> None:
    if isinstance(path, Path):
        np.save(path, block)
    else:
        np.save(buffer := io.BytesIO(), block)
        path.write_bytes(buffer.getbuffer())
