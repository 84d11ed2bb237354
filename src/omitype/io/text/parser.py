"""Parse the body of a text matrix into tiles, one byte range in each Dask task."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omitype.formatting import format_examples
from omitype.io import files, limits
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.inference.column_roles import ColumnRoles, make_cell_error
from omitype.io.text import conversion, dialect
from omitype.runtime import memory_budget, scratch
from omitype.runtime.blockwise import run_tasks
from omitype.storage.sources import TiledArray

# Small enough that a batch and its offsets stay in the processor's cache.
BATCH_BYTES = 2**19
# Under this many value columns, a row that has text and no number is annotation.
MIN_TEXT_ROW_WIDTH = 3
_NUMBER_START = re.compile(r"\W*\d(?!.*%$)")
NEWLINE = ord("\n")


@dataclass(frozen=True)
class _Layout:
    """What a task needs to know about the table."""

    origin: str
    delimiter: str
    decimal: str | None
    is_value: np.ndarray
    text_indices: tuple[int, ...]
    has_booleans: bool
    end_marker: str | None


@dataclass
class _ParsedRange:
    text_columns: list[list[str]]
    row_count: int = 0
    text_rows: list[list[str]] = field(default_factory=list)


class _InvalidCellError(Exception):
    """Its arguments are the cell, the id of its row and the index of its column."""


def parse_matrix(
    preview: dialect.TablePreview, roles: ColumnRoles, name: str, end_marker: str | None = None
) -> RawMatrix:
    """Parse the value columns as float32. With `end_marker`, the table must end with a line that starts with it."""
    directory, path = scratch.create_directory(), preview.path.absolute()
    plain_copy = directory / "text"
    try:
        if not files.is_plain_text(path):
            run_tasks([partial(files.write_plain_text, path, plain_copy)], f"Unpacking {Path(preview.origin).name}")
            path = plain_copy
        while True:
            try:
                ranges = _parse_ranges(path, preview, roles, end_marker, directory)
                break
            except _InvalidCellError as error:
                roles = _revise_roles(preview, roles, *error.args)
    finally:
        plain_copy.unlink(missing_ok=True)
    heights = [parsed.row_count for parsed in ranges]
    tiles = TiledArray(directory, heights, [int(roles.is_value.sum())], np.dtype(np.float32))
    text_columns = [list(chain(*parts)) for parts in zip(*(parsed.text_columns for parsed in ranges), strict=True)]
    table = roles.build_matrix(preview, name, tiles, text_columns)
    if not (text_rows := [row for parsed in ranges for row in parsed.text_rows]):
        return table
    if any(row != preview.header and len(set(row) & set(preview.header)) > len(row) / 2 for row in text_rows):
        raise make_file_error(preview.origin, "it has a second header in another order. Save each table as one file.")
    row_ids = [row[roles.id_index or 0] for row in text_rows]
    return table.add_note(f"Rows of text among the values are left out: {format_examples(row_ids, 12)}.")


def _revise_roles(preview: dialect.TablePreview, roles: ColumnRoles, cell: str, row_id: str, index: int) -> ColumnRoles:
    """Account for a cell that the preview did not show, or raise."""
    if roles.decimal is None:  # the preview held only integers
        if decimal := conversion.detect_decimal_separator(pa.array([cell])):
            return replace(roles, decimal=decimal)
        conversion.check_decimal_unambiguous(pa.array([cell]), preview.origin)
    if index not in roles.undetermined_indices:
        raise make_cell_error(preview.origin, cell, row_id, preview.header[index])
    note = f"The column {preview.header[index]!r} holds text, and is left out."
    return replace(
        roles, is_value=roles.is_value & (np.arange(len(roles.is_value)) != index), notes=(*roles.notes, note)
    )


def _parse_ranges(
    path: Path, preview: dialect.TablePreview, roles: ColumnRoles, end_marker: str | None, directory: Path
) -> list[_ParsedRange]:
    with path.open("rb") as file:
        start, size = sum(map(len, islice(file, preview.header_line_count))), path.stat().st_size
        file.seek(max(0, size - 4_096))
        if end_marker and end_marker.encode() not in file.read():
            raise make_file_error(preview.origin, f"it is truncated: it lacks {end_marker}. Download it again.")
    layout = _Layout(
        preview.origin,
        preview.delimiter,
        roles.decimal,
        roles.is_value,
        roles.text_indices,
        roles.has_booleans,
        end_marker,
    )
    step = min(memory_budget.get_block_bytes(), max((size - start) // 8, 4 * BATCH_BYTES))
    calls = (
        partial(_parse_range, path, range(offset, min(offset + step, size)), layout, directory / f"{index}.0.npy")
        for index, offset in enumerate(range(start, size, step))
    )
    return run_tasks(list(calls), f"Reading {Path(preview.origin).name}")


def _parse_range(path: Path, byte_range: range, layout: _Layout, tile_path: Path) -> _ParsedRange:
    parsed = _ParsedRange([[] for _ in layout.text_indices])

    def write_header() -> None:
        shape = (parsed.row_count, int(layout.is_value.sum()))
        np.lib.format.write_array_header_1_0(tile, {"descr": "<f4", "fortran_order": False, "shape": shape})

    with tile_path.open("wb") as tile:
        write_header()
        for batch in _iter_batches(path, byte_range, layout.origin):
            values, texts = _parse_regular_lines(batch, layout) or _parse_any_lines(batch, layout, parsed.text_rows)
            tile.write(np.ascontiguousarray(values, "<f4").ravel().data)
            parsed.row_count += len(values)
            for column, cells in zip(parsed.text_columns, texts, strict=True):
                column += cells
        tile.seek(0)
        write_header()  # NumPy pads the header, so that the row count can grow
    return parsed


def _iter_batches(path: Path, byte_range: range, origin: str) -> Iterator[bytes]:
    """Yield runs of the whole lines that start within `byte_range`."""
    with path.open("rb") as file:
        if byte_range.start:
            file.seek(byte_range.start - 1)
            limits.check_line_length(origin, file.readline(limits.MAX_LINE_BYTES + 1))
        while (remaining := byte_range.stop - file.tell()) > 0 and (batch := file.read(min(remaining, BATCH_BYTES))):
            if not batch.endswith(b"\n"):
                line_end = file.readline(limits.MAX_LINE_BYTES + 1)
                limits.check_line_length(origin, line_end)
                batch += line_end if line_end.endswith(b"\n") else line_end + b"\n"
            yield batch


def _parse_regular_lines(batch: bytes, layout: _Layout) -> tuple[np.ndarray, list[list[str]]] | None:
    """Parse lines that each have every cell, or return None for any other lines.

    All cells are converted as one Arrow array, so the cost does not depend on the shape of the table.
    """
    width, original = len(layout.is_value), batch.replace(b"\r\n", b"\n") if b"\r" in batch else batch
    if layout.decimal == "comma" and layout.delimiter == ",":
        return None
    batch = original.translate(bytes.maketrans(b",.", b".,")) if layout.decimal == "comma" else original
    characters = np.frombuffer(batch, np.uint8)
    is_newline = characters == NEWLINE
    ends = np.flatnonzero(is_newline | (characters == ord(layout.delimiter)))
    row_count = np.count_nonzero(is_newline)
    if len(ends) != row_count * width or not is_newline[ends[width - 1 :: width]].all():
        return None
    # Cells and delimiters alternate in one array over the bytes of the batch. The delimiters count as null.
    offsets = np.zeros(2 * len(ends) + 1, np.int32)
    offsets[1::2] = ends
    np.add(offsets[1::2], 1, out=offsets[2::2])
    ends -= 1
    ends_in_digit = (characters.take(ends) - ord("0") < 10).reshape(row_count, width)
    token_indices = np.flatnonzero(~ends_in_digit & layout.is_value)
    ends_in_digit &= layout.is_value
    validity = np.packbits(ends_in_digit.astype("<u2").view(np.uint8), bitorder="little")
    cells = pa.Array.from_buffers(pa.binary(), 2 * len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(original)])
    numbers = pa.Array.from_buffers(pa.string(), len(cells), list(map(pa.py_buffer, (validity, offsets, batch))))
    try:
        values = np.frombuffer(pc.cast(numbers, pa.float32()).buffers()[1], np.float32)[: len(cells) : 2].copy()
    except pa.ArrowInvalid:
        return None
    if len(token_indices):
        tokens = cells.take(2 * token_indices).dictionary_encode()
        token_values, is_text = _parse_float32(pa.array(_unquote_cells(tokens.dictionary), pa.string()), layout)
        if is_text.any():
            return None
        values[token_indices] = token_values[tokens.indices.to_numpy()]

    def get_column(index: int) -> pa.Array:
        return cells.take(2 * np.arange(index, len(ends), width))

    quote_counts = (pc.count_substring(get_column(index), '"') for index in np.flatnonzero(~layout.is_value).tolist())
    if b'"' in batch and any((counts.to_numpy() % 2).any() for counts in quote_counts):
        return None
    texts = [_unquote_cells(get_column(index)) for index in layout.text_indices]
    empty_row_ids = (texts[0][index] if texts else "" for index in np.flatnonzero(~ends_in_digit.any(axis=1)))
    if any(not row_id or " " in row_id for row_id in empty_row_ids) or batch.startswith(b"#") or b"\n#" in batch:
        return None  # there may be empty rows or comments
    first, count = layout.is_value.argmax(), np.count_nonzero(layout.is_value)
    columns = slice(first, first + count) if layout.is_value[first : first + count].all() else layout.is_value
    return values.reshape(row_count, width)[:, columns], texts


def _parse_any_lines(batch: bytes, layout: _Layout, text_rows: list[list[str]]) -> tuple[np.ndarray, list[list[str]]]:
    """Parse lines with quoted or padded cells, comments and empty rows. Rows of words go into `text_rows`."""
    width, rows, value_indices = len(layout.is_value), [], np.flatnonzero(layout.is_value)
    lines = (
        line
        for line in re.findall(r"[^\r\n]+\n?", batch.decode(errors="replace"))
        if not dialect.is_comment(line, layout.delimiter) and not line.startswith(layout.end_marker or "\0")
    )
    for row in filter(any, dialect.split_rows(lines, layout.delimiter)):
        if len(row) <= value_indices[-1] or any(row[width:]):
            raise make_file_error(
                layout.origin,
                f"the row {row[0][:60]!r} has {len(row):,} cells and the header has {width:,}. "
                "If the file is truncated, copy it again; otherwise correct or delete the row.",
            )
        rows.append(row[:width] + [""] * (width - len(row)))
    cells = pa.array(chain.from_iterable(rows), pa.string()).filter(pa.array(np.tile(layout.is_value, len(rows))))
    values, is_text = (array.reshape(-1, len(value_indices)) for array in _parse_float32(cells, layout))
    for index in np.flatnonzero(is_text.any(axis=1)):
        row, columns = rows[index], value_indices[is_text[index]]
        is_annotation = np.isnan(values[index]).all() and 2 * sum(
            bool(_NUMBER_START.match(row[column])) for column in columns
        ) < len(columns)
        if not is_annotation or len(value_indices) < MIN_TEXT_ROW_WIDTH:
            raise _InvalidCellError(row[columns[0]], row[(*layout.text_indices, 0)[0]], int(columns[0]))
        text_rows.append(row)
    kept_rows = np.flatnonzero(~is_text.any(axis=1))
    return values[kept_rows], [[rows[row][column] for row in kept_rows] for column in layout.text_indices]


def _parse_float32(cells: pa.Array, layout: _Layout) -> tuple[np.ndarray, np.ndarray]:
    values, is_text = conversion.parse_numbers(cells, layout.decimal, booleans=layout.has_booleans)
    with np.errstate(over="ignore"):
        return values.astype(np.float32), is_text


def _unquote_cells(cells: pa.Array) -> list[str]:
    trimmed = (cell.decode(errors="replace").strip() for cell in cells.to_pylist())
    return [cell[1:-1].replace('""', '"').strip() if cell[:1] == '"' == cell[-1] else cell for cell in trimmed]
