"""Describe what was read, so that people can check it."""

import os
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from omitype.clinical import Clinical
from omitype.data import Cohort
from omitype.identifiers.headers import make_names_unique
from omitype.io.formats import detect_format, read_path
from omitype.io.formats.excel import preview_sheets
from omitype.io.inference.value_block import to_grid
from omitype.io.options import ReadOptions
from omitype.io.text import dialect
from omitype.io.text.conversion import format_cells


def describe(cohort: Cohort) -> dict[str, Any]:
    """Summarize what was read, inferred and dropped, and which samples have which omics.

    Parameters
    ----------
    cohort : Cohort
        The result of `read`.

    Returns
    -------
    dict
        The keys ``n_samples``, ``omics``, ``patterns``, ``clinical`` and ``notes``, with values that JSON can hold.
    """
    if all(omic.shape[0] == len(cohort.samples) for omic in cohort.values()):
        patterns = [(list(cohort), len(cohort.samples))]
    else:
        counts = cohort.measured.value_counts(sort=False)
        patterns = [(list(compress(cohort, flags)), int(count)) for flags, count in counts.items()]
    patterns.sort(key=lambda pattern: (-pattern[1], pattern[0]))
    return {
        "n_samples": len(cohort.samples),
        "omics": {
            name: {
                "n_samples": omic.shape[0],
                "n_features": omic.shape[1],
                "origin": omic.origin,
                "notes": list(omic.notes),
            }
            for name, omic in cohort.items()
        },
        "patterns": [{"omics": names, "n_samples": count} for names, count in patterns],
        "clinical": None if cohort.clinical is None else describe_clinical(cohort.clinical),
        "notes": list(cohort.notes),
    }


def describe_clinical(clinical: Clinical) -> dict[str, Any]:
    """Summarize a clinical table and its endpoints, as `describe` does under ``clinical``.

    Parameters
    ----------
    clinical : Clinical
        The result of `read_clinical`.

    Returns
    -------
    dict
        The keys ``origin``, ``n_samples``, ``columns``, ``endpoints`` and ``notes``.
    """
    return {
        "origin": clinical.origin,
        "n_samples": int(clinical.table.notna().any(axis=1).sum()),
        "columns": [str(name) for name in clinical.table],
        "endpoints": {
            name: {
                "columns": list(endpoint.columns),
                "unit": endpoint.unit,
                "n_patients": len(endpoint.time),
                "n_events": int(endpoint.event.sum()),
            }
            for name, endpoint in clinical.endpoints.items()
        },
        "notes": list(clinical.notes),
    }


def preview(path: str | os.PathLike[str], rows: int = 8, columns: int = 8) -> pd.DataFrame:
    """Return the top left corner of a table, or of a container's first matrix.

    Parameters
    ----------
    path : str or path-like
        A file or directory.
    rows, columns : int, default=8
        The maximum numbers of rows and columns.

    Returns
    -------
    pandas.DataFrame
        The cells as text.
    """
    path = Path(path)
    if (format_name := detect_format(path)) in ("text", "excel"):
        head = dialect.read_preview(path) if format_name == "text" else next(iter(preview_sheets(path).values()))
        header = head.header[:columns]
        return pd.DataFrame(to_grid(head.rows[:rows], len(header)), columns=make_names_unique(header, " "))
    contents = read_path(path, "preview", ReadOptions())
    if not contents.tables:
        tables = contents.metadata_tables
        return tables[0].cells.iloc[:rows, :columns].apply(format_cells) if tables else pd.DataFrame()
    table = contents.tables[0]
    values = table.matrix.by_rows()[:rows, : columns - 1].compute()
    names = range(values.shape[1]) if table.columns is None else table.columns[: values.shape[1]]
    row_ids = range(len(values)) if table.rows is None else table.rows[:rows]
    cells = [
        [str(row_id), *format_cells(pd.Series(row).map("{:.6g}".format, na_action="ignore"))]
        for row_id, row in zip(row_ids, values, strict=True)
    ]
    return pd.DataFrame(cells, columns=make_names_unique([table.corner, *map(str, names)], " "), dtype=object)
