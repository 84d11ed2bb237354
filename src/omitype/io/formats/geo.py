"""A GEO series matrix: `!` lines about the samples, then features in rows."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from omitype.clinical.table import MetadataTable
from omitype.io import files
from omitype.io.contents import Contents
from omitype.io.errors import make_file_error
from omitype.io.inference.column_roles import infer_column_roles
from omitype.io.options import ReadOptions
from omitype.io.text import dialect, parser

BEGIN_MARKER, END_MARKER = "!series_matrix_table_begin", "!series_matrix_table_end"
PREVIEW_ROWS = 50
_COLUMN_BY_FIELD = {
    "!Sample_geo_accession": "geo_accession",
    "!Sample_title": "title",
    "!Sample_source_name_ch1": "source",
}


def read_series_matrix(path: Path, name: str, options: ReadOptions) -> Contents:
    characteristics, begin_line = _read_characteristics(path)
    lines = islice(files.iter_lines(path), begin_line, begin_line + PREVIEW_ROWS)
    rows = list(dialect.split_rows((line for line in lines if not line.startswith(END_MARKER)), "\t"))
    end_lines = [number for number, row in enumerate(rows, begin_line + 1) if any(row)]
    if len(end_lines) < 2:
        raise make_file_error(
            path,
            "this series matrix has no values, as is usual for sequencing. "
            "Give the supplementary matrix of the series as the omic, and this file as `clinical`.",
        )
    header, *rows = filter(any, rows)
    notes = ("It is a GEO series matrix.",)
    preview = dialect.TablePreview(
        path, str(path), "\t", header, rows, end_lines, notes, annotation_columns=frozenset([0])
    )
    table = parser.parse_matrix(preview, infer_column_roles(preview, name, options), name, END_MARKER)
    return Contents([replace(table, samples_in="columns")], [replace(characteristics, is_embedded=True)])


def read_series_metadata(path: Path) -> list[MetadataTable]:
    return [_read_characteristics(path)[0]]


def _read_characteristics(path: Path) -> tuple[MetadataTable, int]:
    """Return the table of samples, and the number of the line on which the matrix begins."""
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for number, line in enumerate(files.iter_lines(path), 1):
        if line.startswith(BEGIN_MARKER) and "geo_accession" in columns:
            cells = pd.DataFrame({"geo_accession": columns.pop("geo_accession"), **columns}, dtype=object)
            return MetadataTable(str(path), cells.where(cells.notna(), "").sort_index()), number
        if not line.startswith(("!Sample_characteristics", *_COLUMN_BY_FIELD)):
            continue
        field, *entries = next(dialect.split_rows([line], "\t"))
        channel = "" if field.endswith("ch1") else f" ({field[-3:]})"
        # A sample that lacks a characteristic has its later ones on earlier lines, so each is read by its key.
        for index, entry in enumerate(entries):
            key, colon, value = entry.partition(":")
            if field in _COLUMN_BY_FIELD:
                columns[_COLUMN_BY_FIELD[field]][index] = entry
            elif colon and key:
                columns[key.strip() + channel].setdefault(index, value.strip())
    raise make_file_error(path, f"it lacks the sample accessions or the line {BEGIN_MARKER}. Download it again.")
