"""`.npy` files and Zarr arrays, also as xarray writes them. They are read in place."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omitype.data import LazyMatrix
from omitype.exceptions import InputError
from omitype.identifiers.headers import FEATURE, SAMPLE, matches_header
from omitype.io.contents import Contents, RawMatrix
from omitype.io.errors import NotAnOmicError, make_file_error
from omitype.io.options import ReadOptions
from omitype.io.text.conversion import format_cells
from omitype.storage import workspace
from omitype.storage.paths import AnyPath
from omitype.storage.sources import ArraySource, NpyFile


@dataclass(frozen=True)
class _PackedArray:
    """An array whose values are encoded by the CF conventions: a fill value, a scale and an offset."""

    source: Any
    fill_value: float
    scale: float
    offset: float
    dtype: np.dtype = np.dtype(np.float32)  # noqa: RUF009

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def chunks(self) -> tuple[int, ...]:
        return self.source.chunks

    @property
    def path(self) -> AnyPath:
        return self.source.path

    def __getitem__(self, key: tuple[slice, slice]) -> np.ndarray:
        block = self.source[key]
        return np.where(block == self.fill_value, np.nan, block * self.scale + self.offset).astype(self.dtype)


def read_npy(path: Path, name: str, options: ReadOptions) -> Contents:
    try:
        return Contents([wrap_source(NpyFile(path), name, str(path))])
    except InputError:
        raise
    except (ValueError, EOFError, SyntaxError) as error:
        problem = f"it is not a complete array of numbers ({error}). Save it again with numpy.save."
        raise make_file_error(path, problem) from None


def read_zarr(path: AnyPath, name: str, options: ReadOptions) -> Contents:
    """Read an array, or each matrix of a group."""
    from omitype.storage.zarr_store import open_group

    metadata_path = path / "zarr.json"
    is_group = (
        re.search(rb'"node_type":\s*"group"\s*[,}]', metadata_path.read_bytes()) if metadata_path.is_file() else None
    )
    if not (is_group or (path / ".zgroup").is_file()):
        return Contents([_read_zarr_array(path, name)])
    names = sorted(key for key, array in open_group(path).arrays() if array.ndim == 2)
    return Contents([_read_zarr_array(path / key, key) for key in names])


def wrap_source(source: ArraySource, name: str, origin: str) -> RawMatrix:
    """Return a samples × features matrix without ids, with a warning if stored chunks are absent."""
    if len(source.shape) != 2 or source.dtype.kind not in "biuf":
        description = f"{source.dtype} in the shape {source.shape}"
        raise NotAnOmicError.create(origin, description, "Supply a 2-D array of numbers.")
    table = RawMatrix(name, origin, LazyMatrix(source), None, None, samples_in="rows")
    for note in getattr(source, "notes", ()):
        table = table.add_warning("absent_chunks", note)
    return table


def _read_zarr_array(path: AnyPath, name: str) -> RawMatrix:
    from omitype.storage.zarr_array import open_matrix

    source = open_matrix(path)
    table, attributes = wrap_source(source, name, str(path)), source.metadata.attributes
    if "scale_factor" in attributes or "add_offset" in attributes or isinstance(attributes.get("_FillValue"), int):
        fill_value = attributes.get(
            "_FillValue", source.metadata.fill_value if "_ARRAY_DIMENSIONS" in attributes else None
        )
        scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
        packed = _PackedArray(
            source, float(fill_value) if isinstance(fill_value, int | np.integer) else np.nan, scale, offset
        )
        table = replace(table, matrix=LazyMatrix(packed))
    dimensions = getattr(source.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS")
    if not dimensions or None in dimensions:
        return table
    rows, columns = (
        _read_coordinates(path.parent / key, size) for key, size in zip(dimensions, source.shape, strict=True)
    )
    scores = [
        matches_header(SAMPLE, key) + (key == "obs") - matches_header(FEATURE, key) - (key == "var")
        for key in dimensions
    ]
    has_ids = rows is not None and columns is not None
    samples_in = "columns" if scores[1] > scores[0] else "rows" if scores[0] > scores[1] or not has_ids else None
    return replace(table, rows=rows, columns=columns, samples_in=samples_in)


def _read_coordinates(path: AnyPath, size: int) -> pd.Index | None:
    import zarr

    from omitype.storage.zarr_store import open_store

    if not workspace.is_zarr_node(path.parent) or not workspace.is_zarr_node(path):
        return None
    array = zarr.open_array(open_store(path), mode="r")
    return pd.Index(format_cells(pd.Series(array[:].tolist())), dtype=object) if array.shape == (size,) else None  # type: ignore[union-attr]
