"""Serialize dataclasses as JSON and arrays. Unlike pickle, deserialization executes nothing that it reads."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from omitype.exceptions import Diagnostic

_TAGS: dict[type, str] = {}
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {}


def register_record[T](tag: str) -> Callable[[type[T]], type[T]]:
    """Make a dataclass serializable. The `tag` and the field names are stored, and the class name is not."""

    def register(record_type: type[T]) -> type[T]:
        _TAGS[record_type], _CONSTRUCTORS[tag] = tag, record_type
        return record_type

    return register


def register_migration[F: Callable[..., Any]](tag: str) -> Callable[[F], F]:
    """Read the records of a released `tag` through a function, which takes their fields as keyword arguments."""

    def register(migrate: F) -> F:
        _CONSTRUCTORS[tag] = migrate
        return migrate

    return register


def serialize_record(value: Any, arrays: dict[str, np.ndarray], path: str) -> Any:
    """Return the JSON document of records, mappings and sequences. Their arrays are added to `arrays` under `path`."""
    if isinstance(value, pd.RangeIndex):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, np.ndarray | pd.Index):
        arrays[path] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "ids": path}
    if is_dataclass(value):
        if type(value) not in _TAGS:
            raise TypeError(f"{type(value).__name__} cannot be saved. Decorate it with register_record.")
        names = [member.name for member in fields(value)]
        members = {name: serialize_record(getattr(value, name), arrays, f"{path}.{name}") for name in names}
        return {"record": _TAGS[type(value)], "fields": members}
    if isinstance(value, Mapping):
        return {"pairs": serialize_record(list(value.items()), arrays, path)}
    if isinstance(value, list | tuple):
        return [serialize_record(item, arrays, f"{path}.{index}") for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def deserialize_record(document: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """Invert `serialize_record`. Sequences become tuples, and an unregistered tag raises `KeyError`."""
    match document:
        case {"array": path}:
            return read_array(path)
        case {"ids": path}:
            ids = read_array(path)
            return pd.Index(ids) if ids.dtype.kind in "iu" else pd.Index(ids.tolist(), dtype=object)
        case {"range": bounds}:
            return pd.RangeIndex(*bounds)
        case {"record": tag, "fields": members}:
            return _CONSTRUCTORS[tag](**{name: deserialize_record(members[name], read_array) for name in members})
        case {"pairs": pairs}:
            return dict(deserialize_record(pairs, read_array))
        case list():
            return tuple(deserialize_record(item, read_array) for item in document)
    return document


def to_json_value(value: Any) -> Any:
    """Convert what `json.dumps` rejects: NumPy values to Python's, and paths to strings."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


register_record("diagnostic")(Diagnostic)
