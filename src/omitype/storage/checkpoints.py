"""Save the result of each stage, so that an interrupted run resumes from there."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from omitype.runtime.progress import logger
from omitype.storage import serialization
from omitype.storage.paths import AnyPath

_directory: ContextVar[AnyPath | None] = ContextVar("directory", default=None)
_namespaces: ContextVar[tuple[str, ...]] = ContextVar("namespaces", default=())


@contextmanager
def enable_checkpoints(directory: AnyPath, fingerprint: str) -> Iterator[None]:
    """Checkpoint the enclosed stages. `fingerprint` must change whenever the inputs do."""
    with _directory.set(directory), use_namespace(fingerprint):
        yield


@contextmanager
def use_namespace(name: str) -> Iterator[None]:
    """Keep the enclosed checkpoints apart from those with the same name and settings outside."""
    with _namespaces.set((*_namespaces.get(), name)):
        yield


def compute_digest(*values: Any) -> str:
    """Return a hash of JSON-like values that is stable between processes."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def load_or_compute[T](name: str, settings: Any, compute: Callable[[], T]) -> T:
    """Return the result of an earlier run with the same inputs and `settings`, or else compute and save it."""
    if (directory := _directory.get()) is None:
        return compute()
    path = directory / f"{compute_digest(_namespaces.get(), name, settings)}.npz"
    # A checkpoint that cannot be restored is a cache miss.
    with (
        suppress(OSError, BadZipFile, EOFError, KeyError, TypeError, ValueError),
        np.load(path if isinstance(path, Path) else io.BytesIO(path.read_bytes())) as archive,
    ):
        result = serialization.deserialize_record(json.loads(archive["document"].item()), archive.__getitem__)
        logger.info("Resuming: %s was finished earlier.", name)
        return result
    result = compute()
    _write_checkpoint(path, result)
    return result


def _write_checkpoint(path: AnyPath, result: Any) -> None:
    arrays: dict[str, Any] = {}
    document = json.dumps(serialization.serialize_record(result, arrays, "result"))
    arrays |= {key: array.astype(str) for key, array in arrays.items() if array.dtype == object}
    if isinstance(path, Path):
        with (partial_path := path.with_suffix(".part")).open("wb") as file:
            np.savez(file, document=document, **arrays)
        partial_path.replace(path)
    else:
        np.savez(buffer := io.BytesIO(), document=document, **arrays)
        path.write_bytes(buffer.getbuffer())
