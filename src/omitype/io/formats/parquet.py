"""Parquet files and datasets, converted in tiles: some columns of one row group in each task."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, batched
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from omitype.clinical.categories import sort_naturally
from omitype.clinical.join import to_metadata_table
from omitype.clinical.table import MetadataTable
from omitype.io import limits
from omitype.io.contents import Contents
from omitype.io.errors import make_file_error
from omitype.io.formats import frames, long_table
from omitype.io.inference import table_type
from omitype.io.inference.column_roles import infer_column_roles
from omitype.io.options import ReadOptions
from omitype.io.text.conversion import format_cells
from omitype.io.text.dialect import TablePreview
from omitype.io.text.metadata import ARROW_CELL_BYTES
from omitype.runtime import blockwise, memory_budget, scratch
from omitype.storage.sources import TiledArray

LONG_BATCH_ROWS = 500_000


def read_parquet(path: Path, name: str, options: ReadOptions) -> Contents:
    origin, parts = str(path), _list_parts(path)
    row_groups, heights, range_ids = [], [], []
    for part in parts:
        with _open_file(part) as file:
            if part == parts[0]:
                fields, index_count = _get_fields(file, origin)
                is_from_pandas = bool(file.schema_arrow.pandas_metadata)
            elif set(file.schema_arrow.names) != set(fields):
                raise make_file_error(
                    part, f"its columns differ from those of {parts[0].name}. Give each its own name."
                )
            row_groups += [(part, index) for index in range(file.num_row_groups)]
            heights += [file.metadata.row_group(index).num_rows for index in range(file.num_row_groups)]
            range_ids.append(_get_range_index(file))
    step = max(1, memory_budget.get_block_bytes() // (8 * max([1, *heights])))
    first_part = next((part for (part, _), height in zip(row_groups, heights, strict=True) if height), parts[0])
    task = partial(_read_preview, first_part, origin, fields, index_count, step)
    preview = blockwise.run_tasks([task], f"Opening {path.name}")[0]
    table_type.check_header(preview)
    if layout := long_table.infer_long_layout(preview, name, options):
        return Contents([long_table.pivot_long_table(partial(_iter_batches, parts, fields), layout, preview, name)])
    table_type.check_not_clinical(preview)
    roles = infer_column_roles(preview, name, options, has_ids=not is_from_pandas)
    field_groups = list(batched((fields[index] for index in np.flatnonzero(roles.is_value)), step, strict=False))
    tiles = TiledArray(scratch.create_directory(), heights, list(map(len, field_groups)), np.dtype(np.float32))
    tasks = [
        partial(_write_tile, *row_groups[row], list(names), roles.decimal, first_row, tiles, (row, column))
        for row, first_row in enumerate(accumulate(heights[:-1], initial=0))
        for column, names in enumerate(field_groups)
    ]
    blockwise.run_tasks(tasks, f"Reading {path.name}")
    text_columns: list[list[str]] = [[] for _ in roles.text_indices]
    for arrays in _iter_batches(parts, fields, list(roles.text_indices)) if text_columns else ():
        for cells, array in zip(text_columns, arrays, strict=True):
            cells += format_cells(array)
    table = roles.build_matrix(preview, name, tiles, text_columns)
    if table.rows is None and all(ids is not None for ids in range_ids):
        ids = pd.Index.append(range_ids[0], range_ids[1:])
        table = replace(table, rows=ids.astype(str).rename(None), corner=str(ids.name or ""))
    return Contents([table])


def read_parquet_metadata(path: Path) -> list[MetadataTable]:
    parts, cell_count = [], 0
    for part in _list_parts(path):
        with _open_file(part) as file:
            cell_count += file.metadata.num_rows * file.metadata.num_columns
            limits.check_loaded_size(path, 8 * cell_count)
            memory_budget.require_memory(ARROW_CELL_BYTES * cell_count, f"Loading {path}", is_preliminary=True)
            types = {pa.string(): pd.StringDtype("pyarrow"), pa.large_string(): pd.StringDtype("pyarrow")}
            parts.append(file.read().to_pandas(types_mapper=types.get, split_blocks=True, self_destruct=True))
    pa.default_memory_pool().release_unused()
    return [to_metadata_table(pd.concat(parts) if len(parts) > 1 else parts[0], str(path))]


def _list_parts(path: Path) -> list[Path]:
    if path.is_file():
        return [path.absolute()]
    parts = [part for part in path.absolute().rglob("*") if part.is_file() and not part.name.startswith((".", "_"))]
    if not parts:
        raise make_file_error(path, "the Parquet dataset has no files. Write it again.")
    return list(map(Path, sort_naturally(map(str, parts))))


@contextmanager
def _open_file(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise make_file_error(path, f"it is not a complete Parquet file ({error}). Write or copy it again.") from None


def _get_fields(file: pq.ParquetFile, origin: str) -> tuple[list[str], int]:
    """Return the columns with pandas' index first, as in a text table, and the number of index columns."""
    schema = file.schema_arrow
    if len(set(schema.names)) < len(schema.names):
        raise make_file_error(origin, "some column names are repeated. Rename them.")
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    return index + [name for name in schema.names if name not in index], len(index)


def _get_range_index(file: pq.ParquetFile) -> pd.RangeIndex | None:
    """pandas stores consecutive ids in the metadata alone. Its default index holds no ids."""
    for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and (index["name"] or index["start"] or index["step"] != 1):
            ids = pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
            return ids if len(ids) == file.metadata.num_rows else None
    return None


def _read_preview(path: Path, origin: str, fields: list[str], index_count: int, step: int) -> TablePreview:
    columns = []
    with _open_file(path) as file:
        for names in map(list, batched(fields, step, strict=False)):
            batch = next(file.iter_batches(frames.PREVIEW_ROWS, columns=names, use_threads=False), None)
            columns += [pa.nulls(0) if batch is None else batch.column(name) for name in names]
    header = ["" if name.startswith(("__index_level_", "__null_dask_index")) else name for name in fields]
    return frames.preview_columns(header, columns, origin, index_count)


def _iter_batches(parts: list[Path], fields: list[str], indices: list[int]) -> Iterator[list[pa.Array]]:
    names = [fields[index] for index in indices]
    for part in parts:
        with _open_file(part) as file:
            for batch in file.iter_batches(LONG_BATCH_ROWS, columns=names):
                yield [batch.column(name) for name in names]


def _write_tile(
    path: Path,
    row_group: int,
    names: list[str],
    decimal: str | None,
    first_row: int,
    tiles: TiledArray,
    tile: tuple[int, int],
) -> None:
    with _open_file(path) as file:
        table = file.read_row_group(row_group, names, use_threads=False)
    tiles.write_tile(
        *tile, frames.stack_columns(names, [table.column(name) for name in names], decimal, str(path), first_row)
    )
