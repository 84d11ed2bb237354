"""AnnData and MuData, in HDF5 or Zarr. Their matrices stay on disk, and are read one block at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omitype.clinical.join import to_metadata_table
from omitype.clinical.table import MetadataTable
from omitype.exceptions import InputError
from omitype.io.contents import Contents
from omitype.io.errors import make_file_error
from omitype.io.formats.arrays import wrap_source
from omitype.io.formats.cell_ranger import read_hdf5_matrix
from omitype.io.inference import measurements
from omitype.io.options import ReadOptions
from omitype.io.text.conversion import format_cells
from omitype.storage.anndata_elements import open_element
from omitype.storage.paths import AnyPath


def read_container(path: AnyPath, name: str, options: ReadOptions) -> Contents:
    with _open_root(path) as root, warnings.catch_warnings(action="ignore"):
        if "obs" not in root and "matrix" in root and isinstance(path, Path):
            return read_hdf5_matrix(root["matrix"], path, name)
        prefixes = {modality: f"mod/{modality}/" for modality in root["mod"]} if "mod" in root else {name: ""}
        contents = Contents(metadata_tables=_to_tables(_read_frame(root["obs"]), str(path)) if "mod" in root else [])
        for omic, prefix in prefixes.items():
            origin = f"{path} ({omic})" if prefix else str(path)
            obs, var = _read_annotations(root, prefix, path)
            keys = {"X": f"{prefix}X"} if f"{prefix}X" in root else {}
            if f"{prefix}layers" in root:
                keys |= {layer: f"{prefix}layers/{layer}" for layer in sorted(root[f"{prefix}layers"])}
            choice = measurements.choose_measurement(keys, options.get_value("measurement", omic), origin, "X")
            table = wrap_source(open_element(path, keys[choice.name]), omic, origin)
            if table.matrix.shape != (len(obs), len(var)):
                raise make_file_error(origin, "its matrix does not have the shape of obs × var. Write it again.")
            rows, columns = (
                ids if ids.inferred_type == "string" else pd.Index(format_cells(ids)) for ids in (obs.index, var.index)
            )
            table = replace(table, rows=rows.rename(None), columns=columns.rename(None), column_annotations=var)
            contents.tables.append(measurements.record_choice(table, choice))
            contents.metadata_tables += _to_tables(obs, origin)
    return contents


@contextmanager
def _open_root(path: AnyPath) -> Iterator[Any]:
    try:
        if isinstance(path, Path) and path.is_file():
            import h5py

            container = h5py.File(path, "r")
        else:
            from omitype.storage.zarr_store import open_group

            container = nullcontext(open_group(path))
        with container as root:
            yield root
    except InputError, ConnectionError:
        raise
    except (OSError, KeyError, ValueError, IndexError, RuntimeError) as error:
        problem = f"it is damaged, or is not AnnData or MuData ({error}). Write it again with anndata or mudata."
        raise make_file_error(path, problem) from None


def _read_annotations(root: Any, prefix: str, path: AnyPath) -> tuple[pd.DataFrame, pd.DataFrame]:
    if "encoding-type" in root[f"{prefix}obs"].attrs:
        return _read_frame(root[f"{prefix}obs"]), _read_frame(root[f"{prefix}var"])
    import anndata  # written before AnnData 0.7

    data = anndata.read_h5ad(str(path), backed="r")
    data.file.close()
    return data.obs, data.var


def _read_frame(group: Any) -> pd.DataFrame:
    """Read a data frame. Importing anndata takes longer than reading one, so only other encodings need it."""
    if group.attrs.get("encoding-version") != "0.2.0":
        import anndata

        return anndata.io.read_elem(group)
    columns = {name: _read_vector(group[name]) for name in group.attrs["column-order"]}
    return pd.DataFrame(columns, pd.Index(_read_vector(group[group.attrs["_index"]])))


def _read_vector(element: Any) -> Any:
    encoding = element.attrs.get("encoding-type", "array")
    if encoding == "categorical":
        return pd.Categorical.from_codes(element["codes"][:], _read_vector(element["categories"]))
    if encoding.startswith("nullable"):
        values, is_missing = _read_vector(element["values"]), element["mask"][:]
        return np.where(is_missing, np.nan, values) if is_missing.any() else values
    if element.dtype.kind in "biuf":
        return element[:]
    return np.asarray((element.asstr() if hasattr(element, "asstr") else element)[:], object)


def _to_tables(obs: pd.DataFrame, origin: str) -> list[MetadataTable]:
    return [to_metadata_table(obs.rename_axis("sample"), origin, is_embedded=True)] if obs.shape[1] else []
