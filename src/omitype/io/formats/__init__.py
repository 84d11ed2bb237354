"""One reader for each format. A reader returns `Contents`, and leaves ids and orientation to the shared logic."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from omitype.clinical.table import MetadataTable
from omitype.exceptions import InputError
from omitype.io import files
from omitype.io.contents import Contents
from omitype.io.errors import NotAnOmicError, make_file_error
from omitype.io.options import ReadOptions
from omitype.registry import Registry
from omitype.storage import workspace, zarr_group
from omitype.storage.paths import AnyPath, PathArgument, RemotePath

# Takes the path, the default omic name and the options. Only the Zarr formats receive a remote path.
type Reader = Callable[[Any, str, ReadOptions], Contents]
type MetadataReader = Callable[[Path], list[MetadataTable]]

READERS = Registry[Reader](
    {
        "archive": "omitype.io.formats.archive:read_archive",
        "directory": "omitype.io.formats.directory:read_directory",
        "excel": "omitype.io.formats.excel:read_workbook",
        "gct": "omitype.io.formats.gct:read_gct",
        "geo": "omitype.io.formats.geo:read_series_matrix",
        "matrix_market": "omitype.io.formats.cell_ranger:read_matrix_market",
        "npy": "omitype.io.formats.arrays:read_npy",
        "parquet": "omitype.io.formats.parquet:read_parquet",
        "rdata": "omitype.io.formats.rdata:read_r_file",
        "scverse": "omitype.io.formats.scverse:read_container",
        "store": "omitype.io.store:read_store",
        "text": "omitype.io.formats.delimited:read_delimited",
        "zarr": "omitype.io.formats.arrays:read_zarr",
    }
)
# A format that is absent here supplies the tables that its reader finds beside the matrices.
METADATA_READERS = Registry[MetadataReader](
    {
        "archive": "omitype.io.formats.archive:read_archive_metadata",
        "directory": "omitype.io.formats.directory:read_directory_metadata",
        "excel": "omitype.io.formats.excel:read_workbook_metadata",
        "geo": "omitype.io.formats.geo:read_series_metadata",
        "parquet": "omitype.io.formats.parquet:read_parquet_metadata",
        "rdata": "omitype.io.formats.rdata:read_r_metadata",
        "text": "omitype.io.formats.delimited:read_delimited_metadata",
    }
)
# A file is recognised by its first bytes, because a `.xls` is often text and many files have no suffix.
_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"PAR1": "parquet",
    b"\xd0\xcf\x11\xe0": "excel",
    b"PK\3\4": "archive",
    b"%%MatrixMarket": "matrix_market",
    **dict.fromkeys((b"\x89HDF", b"MuData (format"), "scverse"),
    **dict.fromkeys((b"X\n\0\0", b"A\n2\n", b"A\n3\n", b"RDX", b"RDA2\n", b"RDA3\n"), "rdata"),
    **dict.fromkeys((b"\x80\x04", b"\x80\x05"), "pickle"),
}
_FIRST_LINE_PREFIXES = {"gct": ("#1.2", "#1.3"), "geo": ("!Series_", "!Sample_")}
_STREAMED_FORMATS = (None, "rdata", "matrix_market")


def detect_format(path: AnyPath) -> str:
    """Return the key in `READERS` for a local path or a remote Zarr node."""
    if isinstance(path, RemotePath) or path.is_dir():
        return _detect_directory_format(path)
    if not path.exists():
        raise make_file_error(path, "there is no such file or directory. Check the path.")
    if not path.is_file():
        raise make_file_error(path, "it is a pipe or a device, which cannot be read twice. Save it to a file first.")
    first_bytes = files.read_first_bytes(path)
    name = files.find_by_signature(_SIGNATURES, first_bytes)
    if name == "pickle":
        raise make_file_error(path, "it is a pickle, which could run code and is never loaded. Save it as Parquet.")
    is_compressed = files.is_compressed(files.read_first_bytes(path, 8, decompress=False))
    if first_bytes[257:262] == b"ustar" or files.is_compressed(first_bytes):
        return "archive"
    if is_compressed and name not in _STREAMED_FORMATS:
        return "archive"
    if name:
        return "excel" if name == "archive" and path.suffix.lower().startswith((".xls", ".ods")) else name
    line = next(files.iter_lines(path), "").lstrip('"')
    return next((name for name, prefixes in _FIRST_LINE_PREFIXES.items() if line.startswith(prefixes)), "text")


def read_path(path: AnyPath, name: str, options: ReadOptions) -> Contents:
    """Read a file, directory or object-store address."""
    if isinstance(path, RemotePath) and not workspace.is_zarr_node(path):
        local_path = workspace.download_if_remote(path)
        with rename_paths(local_path, path) as rename:
            return rename(read_path(local_path, name, options))
    return READERS[detect_format(path)](path, name, options)


def read_metadata_tables(location: PathArgument) -> list[MetadataTable]:
    """Read the tables about samples in a file or directory."""
    path = workspace.download_if_remote(location)
    with rename_paths(path, location if "://" in str(location) else path) as rename:
        if (format_name := detect_format(path)) in METADATA_READERS:
            tables = METADATA_READERS[format_name](path)
        else:
            tables = read_path(path, "", ReadOptions()).metadata_tables
        if not tables:
            raise make_file_error(path, "it holds no table about samples. Supply a CSV, Excel or Parquet table.")
        return rename(Contents(metadata_tables=tables)).metadata_tables


@contextmanager
def rename_paths(temporary_path: Path, original: object) -> Iterator[Callable[[Contents], Contents]]:
    """Make errors name `original` in place of its temporary copy, and yield a function that does so for contents."""

    def rename(text: str) -> str:
        return text.replace(str(temporary_path), str(original))

    def rename_contents(contents: Contents) -> Contents:
        return replace(
            contents,
            tables=[replace(table, origin=rename(table.origin)) for table in contents.tables],
            metadata_tables=[replace(table, origin=rename(table.origin)) for table in contents.metadata_tables],
            notes=list(map(rename, contents.notes)),
        )

    try:
        yield rename_contents
    except InputError as error:
        error.args, error.path = (rename(str(error)),), error.path and rename(error.path)
        if isinstance(error, NotAnOmicError):
            error.skip_note = rename(error.skip_note)
        raise


def _detect_directory_format(path: AnyPath) -> str:
    if workspace.is_zarr_node(path):
        if zarr_group.read_format_metadata(path) or workspace.is_zarr_node(path / "omics"):
            return "store"
        return "scverse" if any(workspace.is_zarr_node(path / name) for name in ("obs", "mod")) else "zarr"
    if path.suffix == ".zarr":
        return "store"
    # Dask, Spark and Arrow write a Parquet dataset as part files, perhaps under `key=value` directories.
    names = [entry.name for entry in path.iterdir() if not entry.name.startswith((".", "_"))]
    is_dataset = all(name.startswith("part") and name.endswith(".parquet") for name in names)
    is_dataset |= path.suffix == ".parquet" or all("=" in name and (path / name).is_dir() for name in names)
    return "parquet" if names and is_dataset else "directory"
