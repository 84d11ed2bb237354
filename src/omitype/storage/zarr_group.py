"""The container of stores and models: a versioned Zarr group that appears complete or not at all.

A remote group is written and read through a local mirror, whose small files are transferred concurrently. Matrices,
which are the nodes named `values`, are not mirrored: tasks access them at `get_values_path`.
"""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from omitype import __version__
from omitype.exceptions import InputError
from omitype.storage import paths
from omitype.storage.locking import lock_directory, use_temporary_directory
from omitype.storage.paths import AnyPath, PathArgument, RemotePath
from omitype.storage.workspace import WORK_DIRECTORY_NAME
from omitype.storage.zarr_array import write_raw_chunk

METADATA_NAME = "zarr.json"
VALUES_NAME = "values"
_GENERATION_NAME = re.compile(r"generation-[0-9a-f]{32}")

_remote_roots: dict[Path, RemotePath] = {}  # by local mirror


def read_format_metadata(path: AnyPath) -> dict[str, Any]:
    """Return the `format` and `version` of a group that omitype finished writing, or else an empty mapping."""
    return _read_attribute(path, "omitype")


def check_replaceable(path: AnyPath, kind: str) -> None:
    """Reject a path that holds anything but an earlier group of this `kind`."""
    if isinstance(path, RemotePath):
        path.check_access()
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else set()
    names = {name for name in names - {WORK_DIRECTORY_NAME} if not _GENERATION_NAME.fullmatch(name)}
    if not (names or path.is_file()) or _read_attribute(path, "omitype_unfinished").get("format") == kind:
        return
    metadata = read_format_metadata(path)
    if metadata.get("format") != kind:
        message = f"{path} exists and is not an omitype {kind}, so it is not replaced. Choose another path."
        raise InputError(message, path=str(path))
    if foreign_names := sorted(names - {*metadata.get("members", ()), ".DS_Store"}):
        message = f"{path} holds {foreign_names[0]}, which omitype did not write. Move it, or choose another path."
        raise InputError(message, path=str(path))


@contextmanager
def create_group_atomically(path: PathArgument, kind: str, version: int) -> Iterator[Any]:
    """Yield a new Zarr group, which replaces `path` if the enclosed block succeeds."""
    import zarr

    target = paths.parse_path(path).resolve()
    check_replaceable(target, kind)
    staging = _stage_local_group(target, kind) if isinstance(target, Path) else _stage_remote_group(target, kind)
    with staging as directory:
        group = zarr.create_group(directory, zarr_format=3)
        yield group
        members = sorted(entry.name for entry in directory.iterdir())
        group.attrs["omitype"] = {"format": kind, "version": version, "written_by": __version__, "members": members}


@contextmanager
def open_versioned_group(path: PathArgument, kind: str, version: int) -> Iterator[Any]:
    """Yield a finished group of this `kind`, in `version` or an older one. A missing member is reported as damage."""
    import zarr

    root = paths.parse_path(path)
    metadata = read_format_metadata(root)
    if metadata.get("format") != kind:
        state = f"an omitype {metadata['format']}" if "format" in metadata else "unfinished or something else"
        state = state if root.exists() else "missing"
        message = f"{root} is not an omitype {kind}: it is {state}. Check the path, or write it again."
        raise InputError(message, path=str(root))
    try:
        if metadata["version"] > version:
            raise InputError(
                f"{root} has {kind} format version {metadata['version']}, from a newer omitype "
                f"({metadata.get('written_by')}); this one reads up to version {version}. Upgrade omitype.",
                path=str(root),
            )
        generation = metadata.get("generation", "")
        with _mirror_group(root / generation if _GENERATION_NAME.fullmatch(generation) else root) as directory:
            yield zarr.open_group(directory, mode="r", zarr_format=3, use_consolidated=False)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError, FileNotFoundError) as error:
        raise InputError(f"{root} is damaged ({error!r}). Copy or write it again.", path=str(root)) from None


def write_array(group: Any, name: str, values: np.ndarray) -> None:
    """Write a small array of numbers or text as one chunk."""
    chunks = tuple(max(size, 1) for size in values.shape)
    if values.dtype.kind in "biuf" and values.size and values.ndim and "/" not in name:
        # Zarr takes milliseconds for each array, and a model has hundreds.
        directory = get_node_directory(group) / name
        write_raw_chunk(directory / "c" / "/".join("0" * values.ndim), chunks, values)
        (directory / METADATA_NAME).write_text(json.dumps(_describe_raw_array(values.shape, values.dtype.name)))
        return
    dtype = str if values.dtype.kind in "OUT" else values.dtype
    array = group.create_array(
        name, shape=values.shape, chunks=chunks, dtype=dtype, compressors=None, config={"write_empty_chunks": True}
    )
    array[...] = values


def read_array(group: Any, name: str) -> np.ndarray:
    """Read what `write_array` wrote. Zarr itself would read a lost chunk as zeros."""
    directory = get_node_directory(group) / name
    if Path(name).name == name != "..":  # Zarr checks that any other name stays within the group
        metadata = json.loads((directory / METADATA_NAME).read_bytes())
        shape, dtype_name = metadata["shape"], metadata["data_type"]
        if metadata == _describe_raw_array(shape, dtype_name) and np.dtype(dtype_name).kind in "biuf":
            dtype = np.dtype(dtype_name).newbyteorder("<")
            return np.fromfile(directory / "c" / "/".join("0" * len(shape)), dtype).reshape(shape)
    array = group[name]
    if array.size and not (get_node_directory(array) / array.metadata.encode_chunk_key((0,) * array.ndim)).exists():
        raise FileNotFoundError(f"{array.path} has no values")
    return array[...]


def write_ids(group: Any, name: str, ids: Sequence[str] | pd.Index) -> None:
    """Write ids as text or as integers. A range takes only the attribute `name`."""
    if isinstance(ids, pd.RangeIndex):
        group.attrs[name] = {"start": ids.start, "stop": ids.stop, "step": ids.step}
    elif isinstance(ids, pd.Index) and ids.dtype.kind in "iu":
        write_array(group, name, ids.to_numpy(np.int64))
    else:
        write_array(group, name, np.fromiter(map(str, ids), object, len(ids)))


def read_ids(group: Any, name: str) -> pd.Index:
    """Read what `write_ids` wrote."""
    from numcodecs import VLenUTF8

    if isinstance(group.attrs.get(name), dict):
        return pd.RangeIndex(**group.attrs[name])
    if (array := group[name]).dtype.kind in "iu":
        return pd.Index(read_array(group, name))
    # Decoding the one chunk yields Python's strings directly, whereas Zarr converts them twice.
    ids = VLenUTF8().decode((get_node_directory(array) / "c" / "0").read_bytes()) if array.size else []
    return pd.Index(ids, dtype=object)


def get_node_directory(node: Any) -> Path:
    """Return the local directory of a group or an array."""
    return Path(node.store.root) / node.path


def get_values_path(group: Any) -> AnyPath:
    """Return the location of a group's matrix, which is remote if the group is a mirror."""
    root = Path(group.store.root)
    return _remote_roots.get(root, root.absolute()) / group.path / VALUES_NAME


def _describe_raw_array(shape: Sequence[int], dtype_name: str) -> dict[str, Any]:
    """Return the Zarr metadata of an array that is one uncompressed chunk."""
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "data_type": dtype_name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(shape)}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": False if dtype_name == "bool" else 0,
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
    }


def _read_attribute(path: AnyPath, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((path / METADATA_NAME).read_bytes())["attributes"][name])
    except InputError, ConnectionError:
        raise
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        return {}


@contextmanager
def _stage_local_group(target: Path, kind: str) -> Iterator[Path]:
    """Yield a hidden directory, and rename it to `target` afterwards."""
    with (
        lock_directory(target.parent / f".{target.name}.partial", target) as work_directory,
        use_temporary_directory(work_directory / "new") as new_directory,
    ):
        old_directory = work_directory / "old"
        try:
            yield new_directory
            check_replaceable(target, kind)
            if target.exists():
                shutil.rmtree(old_directory, ignore_errors=True)
                target.rename(old_directory)
            new_directory.rename(target)
        finally:
            if old_directory.exists() and not target.exists():
                old_directory.rename(target)
            shutil.rmtree(old_directory, ignore_errors=True)


@contextmanager
def _stage_remote_group(target: RemotePath, kind: str) -> Iterator[Path]:
    """Yield a mirror, and commit it by writing the root's metadata last.

    An object store has no rename, so a replacement goes to a new generation that the root's metadata point to.
    """
    marker_path = target / METADATA_NAME
    old_metadata = read_format_metadata(target)
    generation = f"generation-{uuid4().hex}" if old_metadata else ""
    old_names = [name for name in target.list_objects() if not name.startswith(WORK_DIRECTORY_NAME)]
    old_names = [name for name in old_names if name != METADATA_NAME]
    if not old_metadata:
        attributes = {"omitype_unfinished": {"format": kind, "writer": uuid4().hex}}
        marker_path.write_bytes(json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode())
        target.delete_objects(old_names)  # of a writer that was killed
        old_names = []
    initial_marker = marker_path.read_bytes()
    with _use_mirror(target / generation) as mirror:
        yield mirror
        names = [name for name in paths.list_files(mirror) if generation or name != METADATA_NAME]
        paths.upload_files(mirror, target / generation, names)
        marker = json.loads((mirror / METADATA_NAME).read_bytes())
    if generation:
        # The old members stay listed, in case this process is killed before it has deleted them.
        marker["attributes"]["omitype"] |= {"generation": generation, "members": old_metadata.get("members", [])}
    if marker_path.read_bytes() != initial_marker:
        raise InputError(f"Another omitype process has written to {target}. Choose another path.", path=str(target))
    marker_path.write_bytes(json.dumps(marker, indent=2).encode())
    target.delete_objects(old_names)


@contextmanager
def _mirror_group(root: AnyPath) -> Iterator[Path]:
    if isinstance(root, Path):
        yield root
        return

    def is_mirrored(name: str) -> bool:
        first_part = name.partition("/")[0]
        is_unfinished = first_part == WORK_DIRECTORY_NAME or _GENERATION_NAME.fullmatch(first_part)
        return not (is_unfinished or f"/{VALUES_NAME}/" in name)

    with _use_mirror(root) as mirror:
        paths.download_files(root, mirror, filter(is_mirrored, root.list_objects()))
        yield mirror


@contextmanager
def _use_mirror(root: RemotePath) -> Iterator[Path]:
    with use_temporary_directory() as mirror:
        _remote_roots[mirror] = root
        try:
            yield mirror
        finally:
            del _remote_roots[mirror]
