"""A thin view of parsed R objects. rdata's own conversion loses repeated names and cannot follow S4 references."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata import conversion, parser
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

from omitype.identifiers.headers import make_names_unique
from omitype.identifiers.matching import expand_scientific_id
from omitype.io import files, limits
from omitype.io.text.conversion import format_cell
from omitype.runtime import memory_budget

BYTES_PER_SEQUENCE_ITEM = 40


class RObject:
    """An R object. An absent attribute or element is an object that is false and has none of its own."""

    def __init__(self, node: Any = None) -> None:
        while node is not None and node.info.type.name == "REF":
            node = node.referenced_object
        self.node = node
        self.type: str = "NILVALUE" if node is None else node.info.type.name

    def __bool__(self) -> bool:
        return self.type not in ("NILVALUE", "SYM")  # an S4 slot stores NULL as a symbol

    def __getitem__(self, name: str) -> RObject:
        """Return an attribute or slot."""
        return self.attributes.get(name, RObject())

    @cached_property
    def attributes(self) -> dict[str, RObject]:
        return dict(RObject(self.node.attributes).iter_elements()) if self else {}

    @property
    def classes(self) -> list[str]:
        return self["class"].to_strings() or []

    def iter_elements(self) -> Iterator[tuple[str, RObject]]:
        """Yield the names and elements of a pairlist, list, environment or Bioconductor list."""
        if self.type == "LIST":
            pair = self
            while pair.type == "LIST":
                tag = RObject(pair.node.tag).node
                yield (
                    "" if tag is None else RObject(tag.value).node.value.decode(errors="replace"),
                    RObject(pair.node.value[0]),
                )
                pair = RObject(pair.node.value[1])
        elif self.type == "VEC":
            names = self["names"].to_strings() or [""] * len(self.node.value)
            yield from zip(names, map(RObject, self.node.value), strict=True)
        elif self.type == "ENV":
            buckets = (bucket for _, bucket in RObject(self.node.value.hash_table).iter_elements())
            for bucket in (RObject(self.node.value.frame), *buckets):
                yield from bucket.iter_elements()
        elif self["listData"]:
            yield from self["listData"].iter_elements()

    def get_element(self, name: str) -> RObject:
        return dict(self.iter_elements()).get(name, RObject())

    def to_floats(self) -> np.ndarray:
        values = np.ma.filled(np.ma.asarray(self.node.value).astype(np.float32 if self["dim"] else float), np.nan)
        values[np.isnan(values)] = np.nan  # R's NA is a signaling NaN
        return values

    def to_strings(self) -> list[str] | None:
        if not self:
            return None
        if self.type != "STR":
            return list(map(format_cell, self.to_floats().tolist()))
        values = conversion.SimpleConverter(default_encoding="utf-8").convert(self.node)
        return list(map(format_cell, np.ma.asarray(values).ravel("F").tolist()))

    def to_ids(self) -> pd.Index | None:
        names = self.to_strings()
        return None if names is None else pd.Index(list(map(expand_scientific_id, names)), dtype=object)

    def to_frame(self) -> pd.DataFrame:
        """Convert a data.frame or DataFrame. Rows that are only numbered get a RangeIndex."""
        names, columns = [], []
        for name, element in self.iter_elements():
            for column_name, column in element._iter_columns(name):
                names.append(column_name)
                columns.append(column)
        row_names = self["row.names"] or self["rownames"]
        # R marks the row names 1, 2, … by a missing value and their count.
        is_numbered = not row_names or (row_names.type == "INT" and np.ma.is_masked(row_names.node.value))
        return pd.DataFrame(
            dict(zip(make_names_unique(names), columns, strict=True)), None if is_numbered else row_names.to_ids()
        )

    def _iter_columns(self, name: str) -> Iterator[tuple[str, Any]]:
        """Yield a vector as one column, and a matrix such as a `Surv` as several. Lists are left out."""
        if self.type == "STR":
            yield name, np.array(self.to_strings(), object)
        elif self["levels"]:
            codes = np.ma.filled(self.node.value, 0) - 1
            yield name, pd.Categorical.from_codes(codes, make_names_unique(self["levels"].to_strings() or [], "NA"))
        elif self.type in ("REAL", "INT", "LGL") and self["dim"]:
            columns = self.to_floats().reshape(-1, self["dim"].node.value[0])
            names = [*(axis.to_strings() for _, axis in self["dimnames"].iter_elements()), None, None][1]
            yield from zip(names or [name] * len(columns), columns, strict=True)
        elif self.type in ("REAL", "INT", "LGL"):
            yield name, self.to_floats()
            if "difftime" in self.classes:
                yield f"{name}_unit", np.repeat(np.array(self["units"].to_strings(), object), len(self.node.value))


class _RawVectorParser(ParserXDR):
    """Also parses raw vectors, which rdata rejects."""

    def parse_R_object(self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None) -> Any:
        position = self.file.tell()
        try:
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        except NotImplementedError:
            self.file.seek(position)
            if (info := parse_r_object_info(self.parse_int())).type.name != "RAW":
                raise
            value = self.parse_string(self.parse_int())
            attributes = self.parse_R_object(reference_list, bytecode_rep_list) if info.attributes else None
            return parser.RObject(info, value, attributes)


def parse_r_file(path: Path) -> RObject:
    """Parse an `.rds` or `.rda` file. No R code is run."""
    content = bytearray()
    with files.open_bytes(path) as stream:
        while chunk := stream.read(2**24):
            content += chunk
            limits.check_loaded_size(path, len(content))
            memory_budget.require_memory(3 * len(content), f"Loading {path}", is_preliminary=True)

    def expand_sequence(expand: Any, state: Any) -> Any:
        limits.check_loaded_size(path, BYTES_PER_SEQUENCE_ITEM * int(state.value[0]))  # R saves 1:n as three numbers
        return expand(state)

    constructors = {
        name: partial(expand_sequence, expand) if name.startswith(b"compact") else expand
        for name, expand in parser.DEFAULT_ALTREP_MAP.items()
    }
    try:
        return RObject(parser.parse_data(bytes(content), altrep_constructor_dict=constructors).object)
    except NotImplementedError:
        body = memoryview(content)[content.index(b"X\n", 0, 8) + 2 :]
        return RObject(
            _RawVectorParser(body, expand_altrep=True, altrep_constructor_dict=constructors).parse_all().object
        )
