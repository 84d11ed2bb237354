"""A typed registry whose entries are imported on first use."""

import pkgutil
from collections.abc import Iterator, Mapping


class Registry[T](Mapping[str, T]):
    """Named implementations of one interface, in order of registration.

    Parameters
    ----------
    entries : mapping of str to object or str
        Each implementation, or its address as ``"module:attribute"``. An address defers the import.
    """

    def __init__(self, entries: Mapping[str, T | str]) -> None:
        self._entries = dict(entries)

    def register(self, name: str, entry: T | str) -> None:
        """Add or replace an implementation."""
        self._entries[name] = entry

    def __getitem__(self, name: str) -> T:
        entry = self._entries[name]
        return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
