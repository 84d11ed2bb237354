"""Write a long table as CSV in bounded memory: the text of `DataFrame.to_csv`, many times faster."""

from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omitype.runtime import blockwise, memory_budget

BATCH_ROW_COUNT = 200_000
MAX_THREAD_COUNT = 4


def write_csv(table: pd.DataFrame, path: Path, index_label: str, decimals: int) -> None:
    """Write `table` with its index. Floats are rounded to `decimals`, and each column should have few values."""
    header = _quote_cells(pa.array([index_label, *map(str, table.columns)]))
    batches = (table.iloc[start : start + BATCH_ROW_COUNT] for start in range(0, len(table), BATCH_ROW_COUNT))
    with path.open("wb") as file:
        file.write(f"{','.join(header.to_pylist())}\n".encode())
        for concurrent_batches in batched(
            batches, min(MAX_THREAD_COUNT, memory_budget.get_thread_count()), strict=False
        ):
            file.writelines(blockwise.map_on_threads(partial(_format_rows, decimals=decimals), concurrent_batches))


def _format_rows(table: pd.DataFrame, decimals: int) -> Any:
    if table.index.dtype.kind in "iu":
        ids = pa.array(table.index.array).cast(pa.string())
    else:
        ids = _quote_cells(pa.array(list(map(str, table.index.tolist()))))
    # The separators are part of each column's distinct values, so that a row is one concatenation.
    suffixes = [""] * (table.shape[1] - 1) + ["\n"]
    cells = [
        _format_column(column, decimals, suffix) for (_, column), suffix in zip(table.items(), suffixes, strict=True)
    ]
    rows = pc.binary_join_element_wise(ids, *cells, "")
    _, offsets, characters = rows.buffers()
    return characters[: int(np.frombuffer(offsets, np.int32)[len(rows)])]


def _format_column(column: pd.Series, decimals: int, suffix: str) -> pa.Array:
    codes, values = pd.factorize(column.round(decimals) if column.dtype.kind == "f" else column)
    texts = _quote_cells(pa.array([*values.to_numpy().astype(str).tolist(), ""]))
    return pc.binary_join_element_wise(",", texts, suffix, "").take(np.where(codes < 0, len(values), codes))


def _quote_cells(texts: pa.Array) -> pa.Array:
    needs_quotes = pc.match_substring_regex(texts, r'[",\r\n]')
    if not needs_quotes.true_count:
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, texts)
