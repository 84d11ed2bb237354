"""Open a local or remote path through Zarr's store interface. Importing this module imports Zarr."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import zarr
from zarr.abc.store import Store

from omitype.storage import object_store
from omitype.storage.paths import AnyPath


class _RemoteStore(zarr.storage.WrapperStore[Any]):
    """An object store whose read errors are translated, so that they quote no credentials."""

    url: str

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        with object_store.translate_errors(self.url):
            return await self._store.get(key, prototype, byte_range)

    def __str__(self) -> str:
        return self.url

    __repr__ = __str__


def open_store(path: AnyPath) -> Store:
    """Return a read-only Zarr store that is rooted at `path`."""
    if isinstance(path, Path):
        return zarr.storage.LocalStore(path, read_only=True)
    with object_store.translate_errors(path):
        connection = object_store.connect(f"{path.bucket_url}/{quote(path.key)}")
    store = _RemoteStore(zarr.storage.ObjectStore(connection, read_only=True))
    store.url = str(path)
    return store


def open_group(path: AnyPath) -> zarr.Group:
    """Open a Zarr group for reading."""
    return zarr.open_group(open_store(path), mode="r")
