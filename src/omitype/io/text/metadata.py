"""Load a text table about samples, and give its columns their types."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from omitype.clinical.categories import merge_case_variants
from omitype.clinical.join import is_id_header
from omitype.clinical.table import MetadataTable
from omitype.clinical.variables import is_survival_column
from omitype.formatting import format_examples
from omitype.identifiers.headers import TOTAL, make_names_unique, mask_digits, matches_header
from omitype.identifiers.matching import match_pattern
from omitype.io import files, limits
from omitype.io.errors import make_file_error
from omitype.io.text import conversion, dialect
from omitype.runtime import memory_budget

# A larger file is first tried with Arrow's reader, which needs regular rows.
MIN_ARROW_BYTES = 2_000_000
# The peak memory for each cell, from loading to the end of the join.
ARROW_CELL_BYTES = 24
PYTHON_CELL_BYTES = 100
TYPICAL_COMPRESSION_RATIO = 4
MAX_EXTRA_HEADER_ROWS = 4
_UNPADDED_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?")


def read_metadata_table(preview: dialect.TablePreview, indices: list[int] | None = None) -> MetadataTable:
    """Load a whole table, or only the columns at `indices`, which are then text."""
    preview = preview.skip_rows(_count_extra_header_rows(preview))
    cells, selected = None, list(range(len(preview.header))) if indices is None else indices
    if preview.path.stat().st_size >= MIN_ARROW_BYTES:
        _require_memory(preview, len(selected) * ARROW_CELL_BYTES)
        with suppress(pa.ArrowInvalid):
            cells = _load_regular_rows(preview, selected, infer_numbers=indices is None)
    if cells is None:
        _require_memory(preview, len(selected) * PYTHON_CELL_BYTES)
        cells = _load_any_rows(preview, selected)
    header = [preview.header[index] for index in selected]
    cells.columns = make_names_unique(header)
    for name, unique_name in zip(header, list(cells), strict=True):
        if not name and cells[unique_name].isin(["", np.nan]).all():
            del cells[unique_name]
    return MetadataTable(preview.origin, cells, preview.notes)


@contextmanager
def open_batches(preview: dialect.TablePreview, types: dict[int, pa.DataType]) -> Iterator[Any]:
    """Stream the columns at the indices in `types` as Arrow record batches."""

    def handle_invalid_row(row: Any) -> str:
        return "skip" if not row.text.strip() or dialect.is_comment(row.text, preview.delimiter) else "error"

    names = list(map(str, range(len(preview.header))))
    null_values = [spell(token) for token in conversion.MISSING_TOKENS for spell in (str, str.upper, str.title)]
    with files.open_bytes(preview.path) as stream:
        yield pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=2**22, skip_rows=preview.header_line_count, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=preview.delimiter, invalid_row_handler=handle_invalid_row),
            pyarrow.csv.ConvertOptions(
                column_types={str(index): data_type for index, data_type in types.items()},
                include_columns=list(map(str, types)),
                null_values=[*null_values, "NaN"],
            ),
        )


def convert_columns(table: MetadataTable, decimal: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns as numbers where they hold nothing else, with NaN for missing values, and notes."""
    factorized = {name: pd.factorize(column) for name, column in table.cells.items() if column.dtype.kind not in "iuf"}
    texts = {name: pa.array(conversion.format_cells(levels), pa.string()) for name, (_, levels) in factorized.items()}
    decimal = conversion.detect_decimal_separator(pa.concat_arrays([pa.array([""]), *texts.values()])) or decimal
    id_columns = list(filter(is_id_header, table.cells))
    columns, notes = {}, []
    for name, column in table.cells.items():
        if name not in texts:
            is_plain_integer = column.dtype.kind in "iu" and not column.hasnans
            columns[name] = (
                column.to_numpy() if is_plain_integer else _downcast_numbers(column.to_numpy(float, na_value=np.nan))
            )
            continue
        codes, levels = factorized[name][0], pd.Index(texts[name].to_pylist(), dtype=object)
        if decimal is None and not table.is_embedded and name not in id_columns:
            conversion.check_decimal_unambiguous(texts[name], f"{table.origin} (column {name!r})")
        numbers, is_text = conversion.parse_numbers(texts[name], decimal)
        if 0 < is_text.sum() <= len(levels) / 5:
            if (levels[is_text].str.lower() == "unknown").all():
                is_text[:] = False
            else:
                notes.append(
                    f"The column {name!r} is text, not numbers, because of {format_examples(levels[is_text])}."
                )
        has_codes = isinstance(column.dtype, pd.CategoricalDtype) or match_pattern(levels, r"^0\d+$").any()
        if is_text.any() or (has_codes and not is_survival_column(name)) or name in id_columns:
            counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
            spellings = levels.to_numpy() if name in id_columns else merge_case_variants(levels, counts)
            is_negative_result = (levels == "-") & match_pattern(levels, r"^\++$").any()
            values = np.where(conversion.is_missing(texts[name]) & ~is_negative_result, np.nan, spellings)
            columns[name] = np.append(values, np.nan)[codes]
        else:
            columns[name] = _downcast_numbers(np.append(numbers, np.nan)[codes])
    pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, table.cells.index, copy=False), notes


def _require_memory(preview: dialect.TablePreview, row_bytes: int) -> None:
    """Check the budget before loading, with a row count estimated from the size of the file."""
    if (size := preview.path.stat().st_size) >= MIN_ARROW_BYTES and preview.rows:
        size *= (
            TYPICAL_COMPRESSION_RATIO
            if files.is_compressed(files.read_first_bytes(preview.path, 8, decompress=False))
            else 1
        )
        line_bytes = np.mean([len(row) + sum(map(len, row)) for row in preview.rows])
        memory_budget.require_memory(row_bytes * size / line_bytes, f"Loading {preview.origin}", is_preliminary=True)


def _downcast_numbers(numbers: np.ndarray) -> np.ndarray:
    """Return integers if all numbers are, and otherwise floats with NaN for infinities."""
    if all(((part == np.trunc(part)) & (np.abs(part) < 2**53)).all() for part in (numbers[:100], numbers)):
        return numbers.astype(np.int64)
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers


def _count_extra_header_rows(preview: dialect.TablePreview) -> int:
    """Count the rows of units or alternative names: they have text in every column that is numeric below them."""
    rows = [row for row in preview.rows[:50] if len(row) == len(preview.header)]
    if not rows:
        return 0
    values, is_text = conversion.parse_numbers(pa.array([cell for row in rows for cell in row], pa.string()), "point")
    has_number, is_text = ~np.isnan(values).reshape(len(rows), -1), is_text.reshape(len(rows), -1)
    count = int(has_number.any(axis=1).argmax())
    if not 0 < count <= MAX_EXTRA_HEADER_ROWS or rows[:count] != preview.rows[:count]:
        return 0
    is_numeric = has_number[count:].any(axis=0) & ~is_text[count:].any(axis=0)
    id_templates = {mask_digits(row[0]) for row in rows[count:]}
    for index, row in enumerate(rows[:count]):
        is_header = (
            is_numeric.sum() > 1 and is_text[index, is_numeric].all() and mask_digits(row[0]) not in id_templates
        )
        if not (is_header or (not row[0] and is_text[index, is_numeric].any())):
            return index
    return count


def _load_regular_rows(preview: dialect.TablePreview, indices: list[int], *, infer_numbers: bool) -> pd.DataFrame:
    def is_numeric_column(index: int) -> bool:
        cells = [cell for cell in preview.get_column(index) if cell.lower() not in conversion.MISSING_TOKENS]
        return bool(cells) and all(map(_UNPADDED_NUMBER.fullmatch, cells))

    types = {index: pa.float64() if infer_numbers and is_numeric_column(index) else pa.string() for index in indices}
    batches, byte_count = [], 0
    with open_batches(preview, types) as reader:
        for batch in reader:
            batches.append(batch)
            limits.check_loaded_size(preview.origin, byte_count := byte_count + batch.nbytes)
        table = pa.Table.from_batches(batches, reader.schema)
    batches.clear()
    columns = {}
    for name in table.column_names:
        column, table = table[name], table.drop_columns(name)
        pa.default_memory_pool().release_unused()
        is_text = column.type == pa.string()
        columns[name] = (
            pd.arrays.ArrowStringArray(pa.compute.utf8_trim_whitespace(column))
            if is_text
            else _downcast_numbers(column.to_numpy())
        )
    return pd.DataFrame(columns, copy=False)


def _load_any_rows(preview: dialect.TablePreview, indices: list[int]) -> pd.DataFrame:
    width, rows, byte_count = len(preview.header), [], 0
    lines = islice(files.iter_lines(preview.path), preview.header_line_count, None)
    for row in dialect.split_rows(
        (line for line in lines if not dialect.is_comment(line, preview.delimiter)), preview.delimiter
    ):
        if any(row[width:]):
            raise make_file_error(
                preview.origin,
                f"the row {row[0][:60]!r} has {len(row)} cells and the header has {width}. "
                "Put quotation marks around text that contains the delimiter.",
            )
        if any(row) and row != preview.header and not (row[0].isalpha() and matches_header(TOTAL, row[0])):
            rows.append([row[index] if index < len(row) else "" for index in indices])
            byte_count += sum(map(len, rows[-1])) + limits.TEXT_CELL_BYTES * len(indices)
            limits.check_loaded_size(preview.origin, byte_count)
    return pd.DataFrame(rows, columns=indices, dtype=object)
