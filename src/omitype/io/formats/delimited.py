"""A matrix, a long table or a list of mutations in a text table."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from omitype.clinical.table import MetadataTable
from omitype.io import files
from omitype.io.contents import Contents, RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.formats import long_table
from omitype.io.inference import table_type
from omitype.io.inference.column_roles import infer_column_roles
from omitype.io.inference.value_block import locate_values
from omitype.io.options import ReadOptions
from omitype.io.text import dialect, metadata, parser
from omitype.runtime import scratch


def read_delimited(path: Path, name: str, options: ReadOptions) -> Contents:
    preview = dialect.read_preview(path)
    if preview.header[:2] == ["File ID", "File Name"]:
        from omitype.io.formats import gdc

        return gdc.read_cart([path], options)[0]
    return Contents([read_table(preview, name, options)])


def read_delimited_metadata(path: Path) -> list[MetadataTable]:
    return [metadata.read_metadata_table(dialect.read_preview(path))]


def read_table(preview: dialect.TablePreview, name: str, options: ReadOptions) -> RawMatrix:
    """Read the omic in a text table of any layout."""
    table_type.check_header(preview)
    if layout := long_table.infer_long_layout(preview, name, options):
        return long_table.pivot_long_table(
            partial(_iter_batches, preview, scratch.create_directory()), layout, preview, name
        )
    table_type.check_not_clinical(preview)
    preview = locate_values(preview)
    return parser.parse_matrix(preview, infer_column_roles(preview, name, options), name)


def _iter_batches(preview: dialect.TablePreview, directory: Path, indices: list[int]) -> Iterator[list[pa.Array]]:
    if files.read_first_bytes(preview.path, 1) in b"\xff\xfe":  # Arrow reads only UTF-8
        files.write_plain_text(preview.path, directory / "text")
        preview = replace(preview, path=directory / "text")
    try:
        with metadata.open_batches(preview, dict.fromkeys(indices, pa.string())) as batches:
            yield from (batch.columns for batch in batches)
    except pa.ArrowInvalid as error:
        raise make_file_error(preview.origin, f"a row is malformed ({error}). Correct or delete it.") from None
