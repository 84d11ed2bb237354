"""Local paths and object-store addresses behind one interface."""

import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, Self
from uuid import uuid4

from omitype.exceptions import InputError
from omitype.storage import object_store

SCHEMES = ("s3", "gs", "az")
MAX_CONCURRENT_REQUESTS = 16
STREAM_BUFFER_BYTES = 2**20
# The first request of a job is retried only briefly, so that a wrong endpoint is a quick error.
MAX_PROBE_TIMEOUT = 10
# `Path("s3://bucket")` collapses the two slashes.
_ADDRESS = re.compile(rf"(?:([a-z][a-z0-9+.-]+)://|({'|'.join(SCHEMES)}):/)(.*)", re.IGNORECASE | re.DOTALL)


class ObjectInfo(NamedTuple):
    """The size of an object, and a tag that changes with its content."""

    size: int
    version: str


@dataclass(frozen=True)
class RemotePath:
    """An object or a prefix in a bucket, with the part of `pathlib.Path`'s interface that applies to it.

    It pickles as its address, without credentials. It is not `os.PathLike`, so no library takes it for a local path.
    """

    bucket_url: str
    key: str
    # Downloads are cached per `parse_path` call, so that a later job never reads stale data.
    cache_token: str = field(default_factory=lambda: uuid4().hex, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.bucket_url}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=posixpath.join(self.key, name).strip("/"))

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        return replace(self, key=posixpath.dirname(self.key))

    def absolute(self) -> Self:
        return self

    def resolve(self) -> Self:
        return self

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """Do nothing: a prefix exists as soon as an object has it."""

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def is_file(self) -> bool:
        return self.get_info() is not None

    def is_dir(self) -> bool:
        with self.connect() as store:
            return bool(next(iter(store.list(self.key, chunk_size=1)), None))

    def iterdir(self) -> Iterator[Self]:
        with self.connect() as store:
            listing = store.list_with_delimiter(self.key)
        keys = {*listing["common_prefixes"], *(entry["path"] for entry in listing["objects"])} - {self.key}
        return (replace(self, key=key) for key in sorted(keys))

    def read_bytes(self) -> bytes:
        with self.connect() as store:
            return bytes(store.get(self.key).bytes())

    def write_bytes(self, content: Any) -> None:
        """Write a buffer or an open file. The object appears complete or not at all."""
        with self.connect() as store:
            store.put(self.key, content, chunk_size=2**25, max_concurrency=2)

    def unlink(self, missing_ok: bool = True) -> None:
        self.parent.delete_objects([self.name])

    def get_info(self) -> ObjectInfo | None:
        """Return the size and the version of this object, or None if it is not one."""
        with suppress(FileNotFoundError), self.connect() as store:
            return _get_object_info(store.head(self.key)) if self.key else None
        return None

    def list_objects(self) -> dict[str, ObjectInfo]:
        """Return all objects under this prefix, by relative key. Markers of empty directories are left out."""
        with self.connect() as store:
            entries = store.list(self.key).collect()
        prefix_length = len(self.key) + bool(self.key)
        directories = {self.key} | {posixpath.dirname(entry["path"]) for entry in entries}
        return {
            entry["path"][prefix_length:]: _get_object_info(entry)
            for entry in entries
            if entry["size"] or entry["path"] not in directories
        }

    def delete_objects(self, names: Iterable[str]) -> None:
        """Delete the objects with these keys, which are relative to this prefix."""
        if keys := [(self / name).key for name in names]:
            with suppress(FileNotFoundError), self.connect() as store:
                store.delete(keys)

    def copy(self, target: Self) -> None:
        """Copy this object within its bucket, on the server."""
        with self.connect() as store:
            store.copy(self.key, target.key)

    def download(self, file: IO[bytes]) -> None:
        """Stream this object into an open file."""
        with self.connect() as store:
            file.writelines(store.get(self.key).stream(STREAM_BUFFER_BYTES))

    def check_access(self) -> None:
        """Raise an error soon if the endpoint, the bucket or the credentials are wrong."""
        with self.connect(min(MAX_PROBE_TIMEOUT, object_store.get_storage_timeout())) as store:
            store.list_with_delimiter((self / ".omitype-probe").key)

    @contextmanager
    def connect(self, timeout: float | None = None) -> Iterator[Any]:
        """Yield the obstore store of the bucket, and translate its errors."""
        with object_store.translate_errors(self):
            yield object_store.connect(self.bucket_url, timeout)


type AnyPath = Path | RemotePath
type PathArgument = str | os.PathLike[str] | RemotePath


def parse_path(location: PathArgument) -> AnyPath:
    """Convert an argument to a local path, with `~` expanded, or to the address of an object store."""
    if isinstance(location, RemotePath):
        return location
    if not (match := _ADDRESS.fullmatch(os.fspath(location))):
        return Path(location).expanduser()
    scheme, remainder = (match[1] or match[2]).lower(), match[3]
    # These two messages omit the address, which may hold a secret.
    if scheme not in SCHEMES:
        raise InputError(f"{scheme}:// addresses are not supported. Give a local path, or s3://, gs:// or az://.")
    bucket, _, key = remainder.partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket) or "?" in key:
        raise InputError(f"An address must have the form {scheme}://bucket/key. Set credentials in the environment.")
    path = RemotePath(f"{scheme}://{bucket}", "/".join(filter(None, key.split("/"))))
    if find_spec("obstore") is None:
        raise InputError(f'{path} is in object storage. Run: pip install "omitype[cloud]"', path=str(path))
    return path


def map_requests[T](function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Apply a function that waits on the network to each item concurrently."""
    pool = ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def list_files(directory: AnyPath) -> list[str]:
    """Return the relative names of all files under a directory or prefix."""
    if isinstance(directory, RemotePath):
        return list(directory.list_objects())
    return [
        os.path.relpath(os.path.join(parent, name), directory)  # noqa: PTH118 (pathlib is slow for many files)
        for parent, _, names in os.walk(directory, followlinks=True)
        for name in names
    ]


def remove_tree(directory: AnyPath) -> None:
    """Remove a directory or prefix with all its files, if it exists."""
    if isinstance(directory, RemotePath):
        directory.delete_objects(directory.list_objects())
    else:
        shutil.rmtree(directory, ignore_errors=True)


def write_file(path: AnyPath, content: Any) -> None:
    """Write a buffer, and create the parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def upload_files(source: Path, target: RemotePath, names: Iterable[str]) -> None:
    """Upload the files with these names, which are relative to `source`."""

    def upload_file(name: str) -> None:
        with (source / name).open("rb") as file:
            (target / name).write_bytes(file)

    map_requests(upload_file, names)


def download_files(source: RemotePath, target: Path, names: Iterable[str]) -> None:
    """Download the objects with these names, which are relative to `source`. obstore rejects keys with `..`."""

    def download_file(name: str) -> None:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        with (target / name).open("wb") as file:
            (source / name).download(file)

    map_requests(download_file, names)


def _get_object_info(entry: dict[str, Any]) -> ObjectInfo:
    return ObjectInfo(entry["size"], entry["e_tag"] or entry["last_modified"].isoformat())
