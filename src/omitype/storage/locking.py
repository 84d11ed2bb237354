"""Local work directories, which one process holds at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dask
from filelock import FileLock, Timeout

from omitype.exceptions import InputError


@contextmanager
def lock_directory(work_directory: Path, target: Path) -> Iterator[Path]:
    """Lock `work_directory` while `target` is written. If it ends empty, remove it and the parents created for it."""
    created_parents = [parent for parent in work_directory.parents if not parent.exists()]
    lock_path = work_directory / "lock"
    try:
        work_directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(lock_path, blocking=False).acquire()
    except Timeout:
        message = f"Another omitype process is writing to {target}. Wait for it, or choose another path."
        raise InputError(message, path=target) from None
    except OSError as error:
        raise InputError(f"{target} cannot be written ({error.strerror}). Choose another path.", path=target) from None
    try:
        with lock:
            yield work_directory
    finally:
        with suppress(OSError):
            lock_path.unlink(missing_ok=True)
            for directory in (work_directory, *created_parents):
                directory.rmdir()


@contextmanager
def use_temporary_directory(directory: Path | None = None) -> Iterator[Path]:
    """Create an empty directory and remove it afterwards. By default it is in Dask's `temporary-directory`."""
    if directory is None:
        directory = Path(tempfile.mkdtemp(prefix="omitype-", dir=dask.config.get("temporary-directory", None)))
    else:
        shutil.rmtree(directory, ignore_errors=True)  # a killed process may have left it
        directory.mkdir()
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
