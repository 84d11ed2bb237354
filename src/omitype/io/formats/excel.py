"""Workbooks. Each sheet is copied as text, so that it is interpreted exactly as a text table is."""

import csv
import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from omitype.clinical.table import MetadataTable
from omitype.io import limits
from omitype.io.contents import Contents
from omitype.io.errors import NotAnOmicError, make_file_error
from omitype.io.formats.delimited import read_table
from omitype.io.inference.table_type import AUXILIARY_NAME, CLINICAL_NAME, SAMPLE_TABLE_NAME
from omitype.io.options import ReadOptions
from omitype.io.text import dialect
from omitype.io.text.conversion import format_cell
from omitype.io.text.metadata import read_metadata_table
from omitype.runtime import blockwise, scratch

# The reader holds this much for each cell of the rectangle around a sheet's values.
CELL_BYTES = 32
_DECLARED_RANGE = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*[^>/]?(?<!/)><(?:v|is|f)\b')


def read_workbook(path: Path, name: str, options: ReadOptions) -> Contents:
    contents, previews = Contents(), preview_sheets(path)
    if len(previews) == 1:
        return Contents([read_table(next(iter(previews.values())), name, options)])
    for title, preview in previews.items():
        if CLINICAL_NAME.fullmatch(title) or SAMPLE_TABLE_NAME.fullmatch(title):
            table = read_metadata_table(preview)
            contents.metadata_tables.append(replace(table, is_embedded=not CLINICAL_NAME.fullmatch(title)))
        elif AUXILIARY_NAME.fullmatch(title):
            contents.notes.append(f"{preview.origin} is skipped: by its name it is no omic.")
        else:
            try:
                contents.tables.append(read_table(preview, title, options))
            except NotAnOmicError as error:
                contents.notes.append(error.skip_note)
    if len(contents.tables) == 1 and re.fullmatch(r"\D+\d|(?i:results?|data)", contents.tables[0].name):
        contents.tables = [replace(contents.tables[0], name=name)]
    return contents


def read_workbook_metadata(path: Path) -> list[MetadataTable]:
    """Read the sheets named as clinical, or else the first that holds a table."""
    previews = preview_sheets(path)
    named = [
        sheet
        for title, sheet in previews.items()
        if CLINICAL_NAME.fullmatch(title) or SAMPLE_TABLE_NAME.fullmatch(title)
    ]
    tables = [preview for preview in previews.values() if len(preview.header) > 1 and preview.rows]
    return list(map(read_metadata_table, named or tables[:1]))


def preview_sheets(path: Path) -> dict[str, dialect.TablePreview]:
    """Return the preview of each visible sheet that is not empty, by title."""
    task = partial(_copy_sheets, path.absolute(), scratch.create_directory())
    if not (copies := blockwise.run_tasks([task], f"Reading {path.name}")[0]):
        raise make_file_error(path, "the workbook is empty. Supply a table with a header row.")
    return {
        title: replace(dialect.read_preview(copy, f"{path} (sheet {title})", "\t"), decimal=decimal)
        for title, (copy, decimal) in copies.items()
    }


def _copy_sheets(path: Path, directory: Path) -> dict[str, tuple[Path, str | None]]:
    """Return each copy, and its decimal separator if the sheet has numeric cells with fractions."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    copies = {}
    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for index, info in enumerate(workbook.sheets_metadata):
                if info.visible != SheetVisibleEnum.Visible or info.typ != SheetTypeEnum.WorkSheet:
                    continue
                if not (sheet := workbook.get_sheet_by_index(index, load_merged_cells=False)).height:
                    continue
                copy_path, has_fractions = directory / f"{index}.tsv", False
                with copy_path.open("w", encoding="utf-8", newline="") as copy:
                    writer = csv.writer(copy, delimiter="\t", lineterminator="\n")
                    for row in sheet.iter_rows():
                        writer.writerow([" ".join(format_cell(cell).splitlines()) for cell in row])
                        has_fractions = has_fractions or any(isinstance(cell, float) and cell % 1 for cell in row)
                copies[info.name] = copy_path, "point" if has_fractions else None
    except (CalamineError, zipfile.BadZipFile) as error:
        raise make_file_error(path, f"the workbook cannot be read ({error}). Save it without a password.") from None
    return copies


def _check_size(path: Path) -> None:
    def get_range_bytes(cells: list[tuple[bytes, bytes]]) -> int:
        letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
        width = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
        return width * max((int(row) for _, row in cells), default=0) * CELL_BYTES

    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        expanded_bytes = sum(member.file_size for member in archive.infolist())
        limits.check_expansion(path, path.stat().st_size, expanded_bytes)
        limits.check_loaded_size(path, expanded_bytes)
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/sheet")):
            with archive.open(name) as sheet:
                # The declared range also covers cells that have only a format.
                if get_range_bytes(_DECLARED_RANGE.findall(sheet.read(4_096))) > limits.MAX_LOADED_BYTES:
                    limits.check_loaded_size(path, get_range_bytes(_FILLED_CELL.findall(archive.read(name))))
