"""Scratch space that the workers can access, and local copies of remote files."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

from omitype.exceptions import InputError
from omitype.runtime import progress, scratch
from omitype.runtime.client import get_active_client
from omitype.storage import paths
from omitype.storage.locking import use_temporary_directory
from omitype.storage.object_store import StorageError
from omitype.storage.paths import AnyPath, PathArgument, RemotePath

WORK_DIRECTORY_NAME = ".omitype-work"
ZARR_METADATA_NAMES = ("zarr.json", ".zgroup", ".zarray")

_remote_root: ContextVar[RemotePath | None] = ContextVar("remote_root", default=None)


@contextmanager
def use_remote_scratch(root: RemotePath) -> Iterator[None]:
    """Put the scratch blocks of a cluster's workers under `root`, and this process's own files on its local disk."""
    paths.remove_tree(root)  # a killed process may have left it
    try:
        with _remote_root.set(root), use_temporary_directory() as directory, scratch.use_scratch_directory(directory):
            yield
    except StorageError:
        raise  # removal would wait for the same timeout again
    except BaseException:
        paths.remove_tree(root)
        raise
    paths.remove_tree(root)


def get_remote_scratch() -> RemotePath | None:
    """Return the prefix for scratch blocks, if they must be in object storage for a cluster to share them."""
    return _remote_root.get() if get_active_client() else None


def create_block_directory() -> AnyPath:
    """Create an empty directory or prefix that every task can write blocks to."""
    return root / uuid4().hex if (root := get_remote_scratch()) else scratch.create_directory()


def is_zarr_node(path: AnyPath) -> bool:
    """Return whether `path` is a Zarr array or group."""
    return any((path / name).is_file() for name in ZARR_METADATA_NAMES)


def download_if_remote(location: PathArgument) -> Path:
    """Return a local path: `location` itself, or a copy of the remote object or prefix in scratch space."""
    if isinstance(path := paths.parse_path(location), Path):
        return path
    path.check_access()
    is_file = path.is_file()
    if not (names := [path.name] if is_file else paths.list_files(path)):
        raise InputError(f"{path}: there is no such object or prefix. Check the address.", path=str(path))
    copy = scratch.create_directory(is_shared=False) / path.name
    with progress.track_stage(f"Downloading {path.name}"):
        paths.download_files(*((path.parent, copy.parent) if is_file else (path, copy)), names)
    return copy
