"""The ingested cohort in Zarr. docs/store-format.md specifies the format."""

import math
from dataclasses import asdict
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd

from omitype.clinical import Clinical, Endpoint
from omitype.data import Cohort, LazyMatrix, Omic
from omitype.exceptions import Diagnostic
from omitype.io.contents import Contents, RawMatrix
from omitype.io.options import ReadOptions
from omitype.runtime import blockwise, memory_budget
from omitype.storage import zarr_group
from omitype.storage.paths import AnyPath, PathArgument
from omitype.storage.sources import ArraySource
from omitype.storage.sparse import BandedMatrix
from omitype.storage.sparse_scratch import write_bands
from omitype.storage.zarr_array import open_matrix, write_raw_chunk
from omitype.storage.zarr_group import VALUES_NAME, get_values_path, read_array, read_ids, write_array, write_ids

KIND = "store"
VERSION = 2
# A tile spans the shorter side of the matrix up to this length, so that a typical block is one file.
MAX_TILE_SPAN = 8_192
# A string with its encoded copy and its entry in a hash table.
BYTES_PER_ID = 120


def write_store(cohort: Cohort, path: PathArgument) -> None:
    """Save a cohort with its clinical table. The store appears complete or not at all, and replaces only a store.

    Parameters
    ----------
    cohort : Cohort
        Its matrices are written block by block.
    path : str or path-like
        A local path, or an ``s3://``, ``gs://`` or ``az://`` address.

    Examples
    --------
    >>> import tempfile, omitype
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     omitype.io.write_store(omitype.simulate(100, 20), f"{directory}/cohort.zarr")
    ...     len(omitype.read(f"{directory}/cohort.zarr").samples)
    100
    """
    with zarr_group.create_group_atomically(path, KIND, VERSION) as root:
        write_ids(root, "samples", cohort.samples)
        root.attrs.update(omics=list(cohort), notes=list(cohort.notes))
        for index, (name, omic) in enumerate(cohort.items()):
            group = root.create_group(f"omics/{index}")
            _write_omic_metadata(group, omic, cohort.samples)
            write_values = _write_sparse_values if omic.matrix.is_sparse else _write_dense_values
            write_values(group, omic.matrix, f"Writing {name}")
        if cohort.clinical is not None:
            _write_clinical(root.create_group("clinical"), cohort.clinical, cohort.samples)


def estimate_writing_memory(cohort: Cohort) -> int:
    """Return the bytes that a cohort's ids and clinical table take while it is written, beside the blocks."""
    indexes = [cohort.samples, *(index for omic in cohort.values() for index in (omic.samples, omic.features))]
    id_count = sum(len(index) for index in indexes if not isinstance(index, pd.RangeIndex))
    return BYTES_PER_ID * id_count + (0 if cohort.clinical is None else 8 * cohort.clinical.table.size)


def read_store(path: AnyPath, name: str, options: ReadOptions) -> Contents:
    """Open a store of any released version. Its matrices stay in storage."""
    contents = Contents()
    with zarr_group.open_versioned_group(path, KIND, VERSION) as root:
        samples = read_ids(root, "samples")
        contents.notes += root.attrs["notes"]
        for index, omic_name in enumerate(root.attrs["omics"]):
            contents.tables.append(_read_omic(root[f"omics/{index}"], omic_name, f"{path} ({omic_name})", samples))
        if "clinical" in root.attrs["omitype"]["members"]:
            contents.clinical = _read_clinical(root["clinical"], samples.rename("sample"))
    return contents


def _write_omic_metadata(group: Any, omic: Omic, cohort_samples: pd.Index) -> None:
    group.attrs.update(origin=omic.origin, notes=list(omic.notes), diagnostics=list(map(asdict, omic.diagnostics)))
    if omic.source_files is not None:
        file_indices, file_names = pd.factorize(omic.source_files)
        write_array(group, "sources", file_indices.astype(np.int32))
        group.attrs["source_files"] = list(map(str, file_names))
    if not omic.samples.equals(cohort_samples):
        write_array(group, "rows", cohort_samples.get_indexer(omic.samples))
    elif isinstance(cohort_samples, pd.RangeIndex):
        write_ids(group, "rows", pd.RangeIndex(len(cohort_samples)))
    else:
        write_array(group, "rows", np.arange(len(cohort_samples)))
    write_ids(group, "features", omic.features)
    if omic.symbols is not None:
        write_ids(group, "symbols", omic.symbols)


def _read_omic(group: Any, name: str, origin: str, cohort_samples: pd.Index) -> RawMatrix:
    rows, source_files = read_ids(group, "rows"), None
    samples = cohort_samples if rows.equals(pd.RangeIndex(len(cohort_samples))) else cohort_samples[rows]
    if "source_files" in group.attrs:
        file_names = np.array([*group.attrs["source_files"], np.nan], object)
        source_files = pd.Series(file_names[read_array(group, "sources")], samples)
    return RawMatrix(
        name,
        origin,
        LazyMatrix(_open_values(group)),
        samples,
        read_ids(group, "features"),
        samples_in="rows",
        symbols=read_ids(group, "symbols") if _has_member(group, "symbols") else None,
        notes=(f"Ingested from {group.attrs['origin']}.", *group.attrs["notes"]),
        is_validated=True,
        diagnostics=_read_diagnostics(group),
        source_files=source_files,
    )


def _open_values(group: Any) -> ArraySource:
    if (layout := group.attrs.get("sparse")) is None:
        return open_matrix(get_values_path(group), complete=True)
    band_lengths, entry_counts = layout["band_lengths"], layout["entry_counts"]
    shape = sum(band_lengths), layout["feature_count"]
    return BandedMatrix(get_values_path(group), band_lengths, entry_counts, np.dtype(layout["dtype"]), shape)


def _write_sparse_values(group: Any, matrix: LazyMatrix, stage: str) -> None:
    bands = write_bands(matrix.by_rows(keep_sparse=True), get_values_path(group), stage)
    bands.write_zarr_metadata(zarr_group.get_node_directory(group) / VALUES_NAME)
    group.attrs["sparse"] = {
        "band_lengths": list(map(int, bands.band_lengths)),
        "entry_counts": list(bands.entry_counts),
        "feature_count": matrix.shape[1],
        "dtype": bands.dtype.name,
    }


def _write_dense_values(group: Any, matrix: LazyMatrix, stage: str) -> None:
    is_tall = matrix.shape[0] >= matrix.shape[1] or matrix.shape[1] <= MAX_TILE_SPAN
    blocks, long_axis = (matrix.by_rows(), 0) if is_tall else (matrix.by_columns(), 1)
    short_length = matrix.shape[1 - long_axis]
    tile_span = math.ceil(short_length / math.ceil(short_length / MAX_TILE_SPAN))
    max_tile_length = max(1, memory_budget.get_block_bytes() // (short_length * matrix.dtype.itemsize))
    tile_length = min(int(blocks.chunksize[long_axis]), max_tile_length)
    tile_shape = (tile_length, tile_span) if is_tall else (tile_span, tile_length)
    array = group.create_array(
        VALUES_NAME,
        shape=matrix.shape,
        chunks=tile_shape,
        dtype=matrix.dtype,
        compressors=None,
        fill_value=np.nan,
        dimension_names=("sample", "feature"),
    )
    directory = get_values_path(group)
    writes = [
        dask.delayed(partial(write_raw_chunk, directory / array.metadata.encode_chunk_key(index), tile_shape))(tile)
        for index, tile in np.ndenumerate(blocks.rechunk(tile_shape, method="tasks").to_delayed())
    ]
    blockwise.compute(writes, stage)


def _write_clinical(group: Any, clinical: Clinical, samples: pd.Index) -> None:
    for index, (_, column) in enumerate(clinical.table.items()):
        column = column.reindex(samples)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            write_array(group, f"columns/{index}", column.to_numpy())
        elif column.dtype.kind in "iuf":
            write_array(group, f"columns/{index}", column.to_numpy(float, na_value=np.nan))
        else:
            codes, levels = pd.factorize(column)
            write_array(group, f"columns/{index}", codes.astype(np.int32))
            write_ids(group, f"levels/{index}", [str(level) for level in levels])
    endpoints = []
    for index, (name, endpoint) in enumerate(clinical.endpoints.items()):
        write_array(group, f"time/{index}", endpoint.time.reindex(samples).to_numpy(float))
        write_array(group, f"event/{index}", endpoint.event.reindex(samples, fill_value=False).to_numpy(bool))
        if endpoint.sample_rows is not None:
            write_array(group, f"sample_rows/{index}/rows", samples.get_indexer(endpoint.sample_rows.index))
            for member, values in endpoint.sample_rows.items():
                write_array(group, f"sample_rows/{index}/{member}", values.to_numpy())
        endpoints.append({"name": name, "unit": endpoint.unit, "columns": list(endpoint.columns)})
    column_names = [str(name) for name in clinical.table]
    group.attrs.update(
        columns=column_names,
        endpoints=endpoints,
        origin=clinical.origin,
        notes=list(clinical.notes),
        diagnostics=list(map(asdict, clinical.diagnostics)),
    )


def _read_clinical(group: Any, samples: pd.Index) -> Clinical:
    columns, endpoints = {}, {}
    for index, name in enumerate(group.attrs["columns"]):
        columns[name] = read_array(group, f"columns/{index}")
        if _has_member(group, f"levels/{index}"):
            columns[name] = np.array([*read_ids(group, f"levels/{index}"), np.nan], object)[columns[name]]
    for index, metadata in enumerate(group.attrs["endpoints"]):
        time, event = (pd.Series(read_array(group, f"{member}/{index}"), samples) for member in ("time", "event"))
        unit, source_columns = metadata["unit"], tuple(metadata["columns"])
        sample_rows = None
        if _has_member(group, prefix := f"sample_rows/{index}"):
            members = {member: read_array(group, f"{prefix}/{member}") for member in ("time", "event", "patient")}
            sample_rows = pd.DataFrame(members, samples[read_array(group, f"{prefix}/rows")])
        endpoints[metadata["name"]] = Endpoint(time.dropna(), event[time.notna()], unit, source_columns, sample_rows)
    table = pd.DataFrame(columns, samples, copy=False)
    return Clinical(table, endpoints, group.attrs["origin"], tuple(group.attrs["notes"]), _read_diagnostics(group))


def _read_diagnostics(group: Any) -> tuple[Diagnostic, ...]:
    return tuple(Diagnostic(**fields) for fields in group.attrs.get("diagnostics", ()))


def _has_member(group: Any, name: str) -> bool:
    """Check for the directory, so that a member with lost metadata is reported as damage and not as absent."""
    return (zarr_group.get_node_directory(group) / name).exists()
