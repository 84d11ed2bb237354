"""Memory-map chunk files. Remote ones are downloaded to anonymous temporary files, and cached for later passes."""

import mmap
import os
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched
from typing import IO

import dask
import numpy as np

from omitype.runtime import blockwise
from omitype.storage.paths import MAX_CONCURRENT_REQUESTS, AnyPath, RemotePath

DEFAULT_CACHE_SIZE = "4GB"
# Linux allows a process 65,530 mappings.
MAX_CACHE_ENTRY_COUNT = 20_000
PREFETCH_OFFSETS = (1, -1, 2, -2, 3, -3, 4, -4)

type Mapping = mmap.mmap | bytes


def get_prefetch_offsets(path: AnyPath) -> tuple[int, ...]:
    """Return the positions, relative to the current block, of the blocks under `path` to download in advance."""
    # A worker does not know its next blocks. Local threads take all blocks in turn, from either end.
    return PREFETCH_OFFSETS if isinstance(path, RemotePath) and blockwise.is_local_task() else ()


def map_files(paths: Iterable[AnyPath], prefetch_paths: Sequence[AnyPath] = ()) -> Iterator[np.ndarray | None]:
    """Yield the read-only bytes of each file, or None for an absent one. Remote `prefetch_paths` are prefetched."""
    for batch in batched(paths, 4 * MAX_CONCURRENT_REQUESTS, strict=False):
        downloads = {path: _cache.fetch(path) for path in (*batch, *prefetch_paths) if isinstance(path, RemotePath)}
        for path in batch:
            try:
                if isinstance(path, RemotePath):
                    content = _view_cached_mapping(downloads[path].result())
                else:
                    with path.open("rb", buffering=0) as file:
                        content = np.frombuffer(_map_file(file), np.uint8)
            except FileNotFoundError:
                content = None
            yield content


class _DownloadCache:
    """Least recently used downloads. Their files have no names, so even a killed process leaves nothing behind."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS, "omitype-download")
        self._lock = threading.Lock()
        self._downloads: OrderedDict[tuple[str, RemotePath], Future[Mapping]] = OrderedDict()
        self._sizes: dict[tuple[str, RemotePath], int] = {}

    def fetch(self, path: RemotePath) -> Future[Mapping]:
        key = (path.cache_token, path)
        with self._lock:
            download = self._downloads.get(key)
            if download is None or (download.done() and download.exception()):
                download = self._downloads[key] = self._pool.submit(self._download, key)
            self._downloads.move_to_end(key)
            return download

    def _download(self, key: tuple[str, RemotePath]) -> Mapping:
        directory = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        with tempfile.TemporaryFile(dir=directory) as file:
            key[1].download(file)
            file.flush()
            mapping = _map_file(file)
        # Bounding the cache by the free space leaves room however many processes share the disk.
        max_size = dask.utils.parse_bytes(dask.config.get("omitype.cache-size", DEFAULT_CACHE_SIZE))
        max_size = min(max_size, shutil.disk_usage(directory).free)
        with self._lock:
            if key in self._downloads:
                self._sizes[key] = len(mapping)
            excess = sum(self._sizes.values()) - max_size
            while self._downloads and (excess > 0 or len(self._downloads) > MAX_CACHE_ENTRY_COUNT):
                excess -= self._sizes.pop(self._downloads.popitem(last=False)[0], 0)
        return mapping


_cache = _DownloadCache()


def _map_file(file: IO[bytes]) -> Mapping:
    if not os.fstat(file.fileno()).st_size:
        return b""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)


def _view_cached_mapping(mapping: Mapping) -> np.ndarray:
    content = np.frombuffer(mapping, np.uint8)
    if isinstance(mapping, mmap.mmap):
        # The mapping outlives this view, and its pages would accumulate in the resident set.
        weakref.finalize(content, mapping.madvise, mmap.MADV_DONTNEED)
    return content
