"""Zip and tar archives, and compressed files that need random access. They are extracted to scratch space."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from omitype.clinical.table import MetadataTable
from omitype.io import files, limits
from omitype.io.contents import Contents
from omitype.io.errors import make_file_error
from omitype.io.formats import read_metadata_tables, read_path, rename_paths
from omitype.io.options import ReadOptions
from omitype.runtime import blockwise, scratch

MIN_MEMBER_BYTES = 4_096

_depth = ContextVar("archive_depth", default=0)


def read_archive(path: Path, name: str, options: ReadOptions) -> Contents:
    with open_archive(path) as (root, rename):
        return rename(read_path(root, name, options))


def read_archive_metadata(path: Path) -> list[MetadataTable]:
    with open_archive(path) as (root, rename):
        return rename(Contents(metadata_tables=read_metadata_tables(root))).metadata_tables


@contextmanager
def open_archive(path: Path) -> Iterator[tuple[Path, Callable[[Contents], Contents]]]:
    """Yield the only entry of the archive, or else its directory, and the function of `rename_paths`."""
    limits.check_nesting(path, _depth.get() + 1)
    directory = scratch.create_directory()
    blockwise.run_tasks([partial(extract_archive, path.absolute(), directory)], f"Unpacking {path.name}")
    entries = [entry for entry in directory.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    with _depth.set(_depth.get() + 1), rename_paths(directory, path) as rename:
        yield entries[0] if len(entries) == 1 else directory, rename


def extract_archive(path: Path, directory: Path) -> None:
    """Extract a zip or tar archive, or decompress a single file, within the limits on size and nesting.

    Parameters
    ----------
    path : pathlib.Path
        The archive.
    directory : pathlib.Path
        An existing directory. Nothing is written outside it.
    """
    total_bytes = 0

    def check_member(name: str, size: int) -> None:
        nonlocal total_bytes
        total_bytes += max(size, MIN_MEMBER_BYTES)
        limits.check_expansion(path, path.stat().st_size, total_bytes)
        limits.check_nesting(path, name.count("/"))

    try:
        if files.read_first_bytes(path, 2, decompress=False) == b"PK":
            with zipfile.ZipFile(path) as archive:
                for info in archive.infolist():
                    check_member(info.filename, info.file_size)
                archive.extractall(directory)
        elif files.read_first_bytes(path)[257:262] == b"ustar":
            with files.open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
                for member in tar:
                    check_member(member.name, member.size)
                    if member.isfile():
                        tar.extract(member, directory, set_attrs=False, filter="data")
        else:
            with files.open_bytes(path) as stream, (directory / path.stem).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, RuntimeError, NotImplementedError, EOFError) as error:
        raise make_file_error(path, f"it cannot be unpacked ({error}). Download it again.") from None
