"""Temporary directories for extracted files and for matrices that are rechunked on disk."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import dask

from omitype.runtime import cluster

_root: ContextVar[Path | None] = ContextVar("root", default=None)


@contextmanager
def use_scratch_directory(root: Path) -> Iterator[None]:
    """Create scratch directories under `root`, which the caller removes."""
    with _root.set(root.absolute()):
        yield


def create_directory(*, is_shared: bool = True) -> Path:
    """Create an empty directory under the job's root, or else in Dask's `temporary-directory` until Python exits.

    If it `is_shared`, the workers of an active cluster must have access to it.
    """
    if root := _root.get():
        root.mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(dir=root))
    else:
        directory = Path(tempfile.mkdtemp(prefix="omitype-", dir=dask.config.get("temporary-directory", None)))
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
    if is_shared:
        cluster.check_workers([directory])
    return directory
