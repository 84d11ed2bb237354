"""Tables whose columns are typed, from Parquet or R."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omitype.io.inference.column_roles import make_cell_error
from omitype.io.text.conversion import format_cells, parse_numbers
from omitype.io.text.dialect import TablePreview

PREVIEW_ROWS = 200
MAX_PREVIEW_CELLS = 20_000


def get_preview_row_count(column_count: int) -> int:
    return max(4, min(PREVIEW_ROWS, MAX_PREVIEW_CELLS // max(column_count, 1)))


def preview_columns(names: list[str], columns: Sequence[pa.Array], origin: str, index_count: int) -> TablePreview:
    """Return the first rows as text, so that the columns get their roles as those of a text table do."""
    heads = [column[: get_preview_row_count(len(names))] for column in columns]
    cells = [format_cells(head.cast("int8") if head.type == pa.bool_() else head) for head in heads]
    decimal = "point" if any(pa.types.is_floating(head.type) for head in heads) else None
    rows = list(map(list, zip(*cells, strict=True)))
    return TablePreview(
        Path(origin), origin, "\t", names, rows, decimal=decimal, annotation_columns=frozenset(range(index_count))
    )


def stack_columns(
    names: list[str], columns: Sequence[pa.Array], decimal: str | None, origin: str, first_row: int = 0
) -> np.ndarray:
    """Return the columns as a float32 matrix. `first_row` is the index of their first row in the table."""
    block = np.empty((len(columns), len(columns[0])), np.float32)
    for values, name, column in zip(block, names, columns, strict=True):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or column.type == pa.bool_():
            values[:] = pc.cast(column, pa.float32(), safe=False).to_numpy(zero_copy_only=False)
            continue
        cells = format_cells(column)
        values[:], is_text = parse_numbers(pa.array(cells, pa.string()), decimal)
        if is_text.any():
            raise make_cell_error(origin, cells[is_text.argmax()], str(first_row + is_text.argmax() + 1), name)
    return block.T
