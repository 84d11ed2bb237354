"""The interface between the format readers and the logic that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from omitype.clinical.table import Clinical, MetadataTable
from omitype.data import LazyMatrix
from omitype.exceptions import Diagnostic


@dataclass(frozen=True, eq=False)
class RawMatrix:
    """A matrix as its file has it. An axis without ids has None."""

    name: str
    origin: str
    matrix: LazyMatrix
    rows: pd.Index | None
    columns: pd.Index | None
    corner: str = ""  # the header of the row ids
    samples_in: str | None = None  # "rows" or "columns", if the format prescribes it
    symbols: pd.Index | None = None  # of a store's features; other formats have them among the annotations
    notes: tuple[str, ...] = ()
    is_validated: bool = False  # it comes from a store, so its ids have passed all checks
    diagnostics: tuple[Diagnostic, ...] = ()
    source_files: pd.Series | None = None  # for each row, if it was stacked from several platforms
    row_annotations: pd.DataFrame | None = None  # one row for each row
    column_annotations: pd.DataFrame | None = None  # one row for each column
    detached_ids: frozenset[str] = frozenset()  # lines that the layout separates from the value block
    sample_map: Mapping[str, str] = field(default_factory=dict)  # the container's own
    qualified_name: str | None = None  # replaces `name` if matrices of that name cannot be stacked
    matched_options: frozenset[str] = frozenset()  # the values of `measurement` and `exclude_columns` that applied

    def transpose(self) -> Self:
        return replace(
            self,
            matrix=self.matrix.T,
            rows=self.columns,
            columns=self.rows,
            row_annotations=self.column_annotations,
            column_annotations=self.row_annotations,
            source_files=None,
        )

    def select_rows(self, mask: np.ndarray) -> Self:
        if mask.all():
            return self
        rows, annotations, source_files = (
            None if values is None else values[mask] for values in (self.rows, self.row_annotations, self.source_files)
        )
        matrix = self.matrix.select(mask)
        return replace(self, matrix=matrix, rows=rows, row_annotations=annotations, source_files=source_files)

    def select_columns(self, mask: np.ndarray) -> Self:
        return replace(self.transpose().select_rows(mask).transpose(), source_files=self.source_files)

    def add_note(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def add_warning(self, code: str, message: str) -> Self:
        warning = Diagnostic(code, "warning", f"{self.origin}: {message}")
        return replace(self, notes=(*self.notes, message), diagnostics=(*self.diagnostics, warning))


@dataclass(eq=False)
class Contents:
    """What an input holds."""

    tables: list[RawMatrix] = field(default_factory=list)
    metadata_tables: list[MetadataTable] = field(default_factory=list)
    clinical: Clinical | None = None  # from a store
    notes: list[str] = field(default_factory=list)  # what was skipped

    def extend(self, other: Contents) -> None:
        self.tables += other.tables
        self.metadata_tables += other.metadata_tables
        self.clinical = self.clinical or other.clinical
        self.notes += other.notes
