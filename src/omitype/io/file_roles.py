"""Classify a single file, without the other inputs of the analysis."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from omitype.io import files
from omitype.io.errors import FileRole, NotAnOmicError, make_file_error
from omitype.io.formats import detect_format, read_metadata_tables, read_path
from omitype.io.formats.archive import open_archive
from omitype.io.formats.long_table import infer_long_layout
from omitype.io.inference import table_type
from omitype.io.options import ReadOptions
from omitype.io.siblings import select_sibling_measurements
from omitype.io.text import dialect
from omitype.storage import workspace
from omitype.storage.paths import PathArgument

_NAME_PATTERNS: dict[FileRole, str] = {
    "gene_sets": r".*\.gmt(\.\w+)?",
    "mutations": r".*\.maf(\.\w+)?|data_mutations(_extended)?\.txt",
    "sample_map": r"(.*[._ -])?(sample|id)[_ -]?map(\.\w+)*",
}


@dataclass(frozen=True)
class FileInfo:
    """What one file, directory or archive holds.

    Attributes
    ----------
    role : {"omic", "clinical", "mutations", "gene_sets", "sample_map"}
        The argument of a job that takes the file.
    omics : tuple of str
        The names of its omics.
    clinical_columns : tuple of str
        The columns of its clinical tables, without the id columns.
    side_roles : tuple of str
        Which of "mutations" and "gene_sets" a directory or archive also holds.
    """

    role: FileRole
    omics: tuple[str, ...] = ()
    clinical_columns: tuple[str, ...] = ()
    side_roles: tuple[FileRole, ...] = ()


def inspect_file(path: PathArgument) -> FileInfo:
    """Classify a file by its name and content. Of a text matrix, only the first rows are read.

    Parameters
    ----------
    path : str or path-like
        A file, directory or archive.

    Returns
    -------
    FileInfo
        The role and the contents.

    Raises
    ------
    InputError
        If the file is unreadable, or is a table that has no role, such as copy-number segments.
    """
    path, options = workspace.download_if_remote(path), ReadOptions()
    name, side_roles = files.get_stem(path), tuple[FileRole, ...]()
    role, omics, tables = _get_role_by_name(path), [name], []
    try:
        if role == "omic" and detect_format(path) == "text":
            table_type.check_header(preview := dialect.read_preview(path))
            if not infer_long_layout(preview, name, options):
                table_type.check_not_clinical(preview)
        elif role == "omic":
            with _open_container(path) as root:
                contents = read_path(root, name, options)
                side_roles = tuple(role for role in ("mutations", "gene_sets") if _find_role_files(root, role))
            omics = [table.name for table in select_sibling_measurements(contents.tables, options)]
            tables = contents.metadata_tables
            role = "clinical" if tables and not omics else "omic"
    except NotAnOmicError as error:
        if error.role is None:
            raise
        role = error.role
    if role == "clinical":
        tables = read_metadata_tables(path)
    columns = tuple(str(name) for table in tables for name in table.cells.columns[1:])
    return FileInfo(role, tuple(dict.fromkeys(omics)) if role == "omic" else (), columns, side_roles)


@contextmanager
def open_role_file(location: PathArgument, role: FileRole) -> Iterator[Path]:
    """Yield a local file: `location` itself, or the only file with this role in a directory or archive."""
    with _open_container(workspace.download_if_remote(location)) as root:
        if len(paths := _find_role_files(root, role) if root.is_dir() else [root]) != 1:
            raise make_file_error(location, f"it holds {len(paths)} files for `{role}`. Name one file.", role)
        yield paths[0]


@contextmanager
def _open_container(path: Path) -> Iterator[Path]:
    if detect_format(path) != "archive":
        yield path
        return
    with open_archive(path) as (root, _):
        yield root


def _find_role_files(root: Path, role: FileRole) -> list[Path]:
    if detect_format(root) != "directory":
        return []
    paths = [path for path in root.iterdir() if not path.name.startswith(".")]
    return [path for path in paths if _get_role_by_name(path) == role]


def _get_role_by_name(path: Path) -> FileRole:
    if not path.is_file():
        return "omic"
    default: FileRole = "clinical" if table_type.CLINICAL_NAME.fullmatch(files.get_stem(path)) else "omic"
    return next((role for role, pattern in _NAME_PATTERNS.items() if re.fullmatch(pattern, path.name.lower())), default)
