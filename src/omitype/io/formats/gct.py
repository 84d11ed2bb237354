"""GCT 1.2 and 1.3: a version, the dimensions, then features in rows, with metadata for rows and columns."""

from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from omitype.io import files
from omitype.io.contents import Contents
from omitype.io.errors import make_file_error
from omitype.io.inference.column_roles import infer_column_roles
from omitype.io.options import ReadOptions
from omitype.io.text import dialect, parser
from omitype.io.text.conversion import MISSING_TOKENS

PREVIEW_ROWS = 20
MISSING_METADATA = "-666"


def read_gct(path: Path, name: str, options: ReadOptions) -> Contents:
    lines = islice(files.iter_lines(path), 1, None)
    sizes = [int(size) if size.isdecimal() else -1 for size in next(lines, "").split()]
    if len(sizes) not in (2, 4) or min(sizes) < 0:
        raise make_file_error(path, "its second line does not give the dimensions, as GCT requires. Download it again.")
    feature_count, sample_count, row_field_count, column_field_count = (*sizes, 1, 0)[:4]
    header, *rows = [*dialect.split_rows(islice(lines, 1 + column_field_count + PREVIEW_ROWS), "\t")] or [[""]]

    def is_metadata_row(row: list[str]) -> bool:
        """A file cut from a larger one keeps the old count, so the row fields must be empty too."""
        return all(cell.lower() in (*MISSING_TOKENS, MISSING_METADATA) for cell in row[1 : 1 + row_field_count])

    metadata_rows = list(takewhile(is_metadata_row, rows[:column_field_count]))
    preview = dialect.TablePreview(
        path,
        str(path),
        "\t",
        header,
        list(filter(any, rows[len(metadata_rows) :])),
        [3 + len(metadata_rows)],
        ("It is a GCT file.",),
        annotation_columns=frozenset(range(1 + row_field_count)),
        annotation_rows=[["" if cell == MISSING_METADATA else cell for cell in row] for row in metadata_rows],
    )
    table = parser.parse_matrix(preview, infer_column_roles(preview, name, options), name)
    if table.matrix.shape[0] != feature_count or len(header) - 1 - row_field_count != sample_count:
        raise make_file_error(
            path,
            f"it declares {feature_count:,} × {sample_count:,} values and holds {table.matrix.shape[0]:,} × "
            f"{table.matrix.shape[1]:,}. If it is truncated, copy it again; if it was edited, correct its second line.",
        )
    return Contents([replace(table, samples_in="columns")])
