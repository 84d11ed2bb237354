"""Encode a result's sample tables as the JSON that the page's map and table read."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omitype import report

FILE_NAME = "samples.json"
# A numeric column with more distinct values than this gets a continuous color scale.
MAX_NUMERIC_LEVELS = 8


def write_samples(path: Path, table: pd.DataFrame, alternatives: pd.DataFrame, subtypes: Sequence[str]) -> None:
    """Write two tables of text, indexed by sample id. The order of `subtypes` decides their colors."""
    table = table.sort_index()
    coordinates = {axis: _encode_numbers(pd.to_numeric(table.pop(axis)).round(5)) for axis in "xy" if axis in table}
    labels = table.pop("subtype")
    levels = pd.Index(subtypes).union(labels.dropna().unique(), sort=False)
    columns = [{"name": "subtype", "levels": levels.tolist(), "codes": levels.get_indexer(labels).tolist()}]
    if "confidence" in table:
        columns.append(
            {"name": "confidence", "values": _encode_numbers(pd.to_numeric(table.pop("confidence")).round(2))}
        )
    columns += [_encode_column(str(name), cells, MAX_NUMERIC_LEVELS) for name, cells in table.items()]
    for n_clusters, cells in alternatives.reindex(table.index).items():
        columns.append(_encode_column(f"{n_clusters} subtypes", cells, len(cells)) | {"isAlternative": True})
    content = {"ids": table.index.tolist(), **coordinates, "columns": columns, "palette": list(report.PALETTE)}
    path.write_text(json.dumps(content, separators=(",", ":"), allow_nan=False))


def _encode_column(name: str, cells: pd.Series, max_numeric_levels: int) -> dict[str, Any]:
    """Return either `values`, with null for a missing one, or `codes` into `levels`, with -1."""
    codes, levels = pd.factorize(cells, sort=True)
    is_numeric = np.isfinite(pd.to_numeric(levels, errors="coerce").to_numpy(float)).all()
    if is_numeric and not levels.astype(str).str.match(r"0\d").any():  # A leading zero marks an identifier.
        if len(levels) > max_numeric_levels:
            return {"name": name, "values": _encode_numbers(pd.to_numeric(cells))}
        codes, numbers = pd.factorize(pd.to_numeric(cells), sort=True)
        levels = pd.Index([f"{number:.15g}" for number in numbers])
    return {"name": name, "levels": levels.tolist(), "codes": codes.tolist()}


def _encode_numbers(values: pd.Series) -> list[float | None]:
    return values.astype(object).where(np.isfinite(values), None).tolist()
