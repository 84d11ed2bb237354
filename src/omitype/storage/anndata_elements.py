"""Open a dense, CSR or CSC matrix of an AnnData or MuData container, in HDF5 or Zarr, without reading it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from omitype.exceptions import InputError
from omitype.storage.hdf5_array import Hdf5Array
from omitype.storage.paths import AnyPath
from omitype.storage.sources import ArraySource, DamagedDataError
from omitype.storage.sparse import MEMBER_NAMES, CompressedMatrix
from omitype.storage.zarr_array import ZarrArray, resolve_absent_chunks

MAX_ZERO_RUN_LENGTH = 16


def open_element(path: AnyPath, key: str) -> ArraySource:
    """Open the matrix `key`, such as "X" or "mod/rna/layers/counts", of the container at `path`."""
    path = path.absolute()
    try:
        if isinstance(path, Path) and path.is_file():
            return _open_hdf5_element(path, key)
        return _open_zarr_element(path, key.strip("/"))
    except InputError, ConnectionError:
        raise
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise DamagedDataError.from_cause(path, f"{key} cannot be opened: {error}") from None


def _open_hdf5_element(path: Path, key: str) -> ArraySource:
    import h5py

    with h5py.File(path, "r") as file:
        if isinstance(element := file[key], h5py.Dataset):
            return Hdf5Array.open(path, key)
        return _open_sparse_element(path, element.attrs, lambda name: Hdf5Array.open(path, f"{key}/{name}"))


def _open_zarr_element(path: AnyPath, key: str) -> ArraySource:
    import zarr

    from omitype.storage.zarr_store import open_group

    if isinstance(element := open_group(path)[key], zarr.Array):
        return resolve_absent_chunks(ZarrArray.from_array(path / key, element))
    return _open_sparse_element(path, element.attrs, partial(_open_zarr_member, path / key, element))


def _open_zarr_member(path: AnyPath, group: Any, name: str) -> ZarrArray:
    """Open a vector of a sparse matrix. Zarr omits a chunk of zeros, which only some positions can have."""
    array = ZarrArray.from_array(path / name, group[name])
    if not (is_absent := array.find_absent_chunks()).any():
        return array
    is_empty: bool = group["data"].size == 0
    if name == "indptr":  # leading rows may be empty
        is_valid = is_empty or not is_absent[is_absent.argmin() :].any()
    else:  # only a few indices or stored values can all be zero
        lengths = [
            min(array.file_shape[0], array.shape[0] - index * array.file_shape[0]) for index in is_absent.nonzero()[0]
        ]
        is_valid = max(lengths) <= MAX_ZERO_RUN_LENGTH
    if not is_valid:
        raise DamagedDataError.from_cause(array.path, f"{is_absent.sum():,} of {is_absent.size:,} chunks have no file")
    return replace(array, is_absent=is_absent, absent_value=0)


def _open_sparse_element(path: AnyPath, attributes: Any, open_member: Callable[[str], ArraySource]) -> ArraySource:
    is_legacy = "h5sparse_format" in attributes  # written before AnnData 0.7
    sparse_format = attributes["h5sparse_format"] if is_legacy else attributes["encoding-type"].removesuffix("_matrix")
    if sparse_format not in ("csr", "csc"):
        raise ValueError(f"its encoding is {sparse_format!r}")
    row_count, column_count = map(int, attributes["h5sparse_shape" if is_legacy else "shape"])
    data, indices, indptr = map(open_member, MEMBER_NAMES)
    return CompressedMatrix(path, data, indices, indptr, (row_count, column_count), sparse_format)
