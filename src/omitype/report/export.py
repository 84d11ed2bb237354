"""Write figures and tables, with users' names sanitized for file systems and spreadsheets."""

import json
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

# Text that a spreadsheet would evaluate. A signed number is not a formula.
FORMULA_PATTERN = re.compile(r"(?![-+][0-9]+(\.[0-9]+)?$)(\s*[=+\-@]|[\t\r])")
# Release 0.1 listed its files in href attributes.
EXPORTED_PATH_PATTERN = re.compile(r'(?:data-path|href)="((?:figures|tables)/[\w-]+\.(?:svg|pdf|png|csv))"')
MAX_STEM_LENGTH = 60


class Exporter:
    """Writes the `figures/` and `tables/` of one report."""

    def __init__(self, output_directory: Path, figure_formats: Iterable[str]) -> None:
        self.output_directory = output_directory
        self._figure_formats = list(dict.fromkeys(["svg", *figure_formats]))
        self._casefolded_paths: set[str] = set()
        for name in ("figures", "tables"):
            (output_directory / name).mkdir(parents=True, exist_ok=True)

    def allocate_figure_paths(self, name: str) -> list[str]:
        """Return the relative path of a figure in each format, SVG first."""
        return self._allocate_paths("figures", name, self._figure_formats)

    def write_table(self, name: str, table: pd.DataFrame) -> str:
        """Write a table, with its index if that is named, and return the relative path."""
        (path,) = self._allocate_paths("tables", name, ["csv"])
        is_index_unnamed = all(level is None for level in table.index.names)
        table = table.reset_index(drop=is_index_unnamed, allow_duplicates=True)
        for index, (_, column) in enumerate(table.items()):
            if column.dtype.kind == "O" and any(escape_formula(cell) is not cell for cell in column.unique()):
                table.isetitem(index, column.astype(object).map(escape_formula))
        table.to_csv(self.output_directory / path, index=False, header=list(map(escape_formula, table.columns)))
        return path

    def write_figure_index(self, entries: list[dict[str, Any]]) -> None:
        (self.output_directory / "figures" / "index.json").write_text(json.dumps(entries, indent=1), "utf-8")

    def remove_stale_files(self, previous_html: str) -> None:
        """Delete the files of the previous report in the directory that this one has not overwritten."""
        for path in set(EXPORTED_PATH_PATTERN.findall(previous_html)):
            if path.casefold() not in self._casefolded_paths:
                (self.output_directory / path).unlink(missing_ok=True)

    def _allocate_paths(self, subdirectory: str, name: str, extensions: list[str]) -> list[str]:
        """Return paths that are valid and unique on every file system, including case-insensitive ones."""
        base = stem = f"{subdirectory}/{re.sub(r'[^A-Za-z0-9-]+', '_', name)[:MAX_STEM_LENGTH].strip('_')}"
        suffix = 1
        while f"{stem}.{extensions[0]}".casefold() in self._casefolded_paths:
            suffix += 1
            stem = f"{base}_{suffix}"
        paths = [f"{stem}.{extension}" for extension in extensions]
        self._casefolded_paths.update(path.casefold() for path in paths)
        return paths


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate.

    Parameters
    ----------
    cell : object
        A value of a table.

    Returns
    -------
    object
        The escaped text, or else `cell` itself.

    Examples
    --------
    >>> from omitype import report
    >>> report.escape_formula("=1+1"), report.escape_formula("-1.5")
    ("'=1+1", '-1.5')
    """
    return f"'{cell}" if isinstance(cell, str) and FORMULA_PATTERN.match(cell) else cell


def unescape_formula(cell: Any) -> Any:
    """Invert `escape_formula`.

    Parameters
    ----------
    cell : object
        A value that was read from one of the report's tables.

    Returns
    -------
    object
        The original text, or else `cell` itself.
    """
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and FORMULA_PATTERN.match(cell[1:]) else cell


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """Read one of the report's tables as text, without the escapes of `escape_formula`.

    Parameters
    ----------
    path : str or path-like
        A file in ``tables/``.

    Returns
    -------
    DataFrame of str
        Empty cells are NaN.
    """
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    return table.map(unescape_formula).rename(columns=unescape_formula)
