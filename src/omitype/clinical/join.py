"""Join clinical tables to a cohort's samples."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from omitype.clinical import variables
from omitype.clinical.endpoints import EndpointSearch, SurvivalOptions, find_endpoints
from omitype.clinical.table import Clinical, MetadataTable
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.identifiers import barcodes, headers
from omitype.identifiers.matching import SampleMap, as_ids, has_barcodes, match_id_indices

# Gives a table's columns their types, and returns them with notes.
type ColumnConverter = Callable[[MetadataTable], tuple[pd.DataFrame, list[str]]]

INSPECTED_ROWS = 50
_PRIMARY_ROW_HEADER = re.compile(r"\w*isprimary(disease|diagnosis)?")


@dataclass(frozen=True)
class RowMatch:
    """The rows of a table that describe a cohort's samples."""

    cells: pd.DataFrame  # transposed, if the file has its ids in the header
    id_column: str
    ids: pd.Index  # the distinct ids
    id_codes: np.ndarray  # for each row, its index in `ids`, or -1 if it has no id
    id_indices: np.ndarray  # for each sample, its index in `ids`, or -1

    @property
    def match_count(self) -> int:
        return int(np.count_nonzero(self.id_indices >= 0))

    @property
    def unmatched_ids(self) -> pd.Index:
        is_matched = np.zeros(len(self.ids) + 1, bool)
        is_matched[self.id_indices] = True
        return self.ids[~is_matched[:-1]]


def parse_frame(frame: pd.DataFrame, samples: pd.Index, origin: str = "the clinical table") -> Clinical:
    """Join a DataFrame to `samples` by its index or id column, and find its endpoints. Columns keep their types.

    Unusable survival columns give a diagnostic, not an error.
    """
    table = to_metadata_table(frame, origin, is_embedded=True)
    match_rows(table, samples, {})  # unlike a table inside a file, this one must describe the samples
    return join_tables([table], samples, {}, SurvivalOptions())


def to_metadata_table(frame: pd.DataFrame, origin: str, *, is_embedded: bool = False) -> MetadataTable:
    """Make the index the first column, unless it only numbers the rows of a table that has an id column."""
    names, columns = [str(name) for name in frame], [column.array for _, column in frame.items()]
    is_row_number = frame.index.name is None and frame.index.dtype.kind == "i"
    if not (is_row_number and any(map(is_id_header, names))):
        names.insert(0, str(frame.index.name or ("id" if is_row_number else "sample")))
        columns.insert(0, frame.index.to_flat_index().array)
    cells = pd.DataFrame(dict(zip(headers.make_names_unique(names), columns, strict=True)), copy=False)
    return MetadataTable(origin, cells, is_embedded=is_embedded)


def get_id_columns(cells: pd.DataFrame) -> list[str]:
    """Return the columns whose headers name ids, samples before patients, or else the first column."""
    names = sorted(filter(is_id_header, cells), key=lambda name: headers.matches_header(headers.PATIENT, name))
    return names or list(cells)[:1]


def factorize_ids(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each row's index among the distinct ids, or -1 if it has none, and those ids as integers or text."""
    if column.dtype.kind in "iu" and not column.hasnans:
        ids = pd.Index(column.to_numpy())
        if ids.is_monotonic_increasing and ids.is_unique:  # needs no hash table
            return np.arange(len(ids)), ids
    codes, ids = pd.factorize(column if column.dtype.kind in "iuf" else column.mask(column.isin([""])))
    if ids.dtype.kind == "f" and (ids % 1 == 0).all():
        ids = ids.astype(np.int64)
    return codes, pd.Index(ids.to_numpy()) if ids.dtype.kind in "iuM" else as_ids(ids)


def sort_tables(tables: list[MetadataTable]) -> list[MetadataTable]:
    """Put clinical files before embedded tables, and tables of samples before those of the patients they name."""
    return sorted(
        tables,
        key=lambda table: (table.is_embedded, headers.matches_header(headers.PATIENT, get_id_columns(table.cells)[0])),
    )


def match_rows(
    table: MetadataTable, samples: pd.Index, sample_map: SampleMap, patients: pd.Series | None = None
) -> RowMatch:
    """Find the id column that matches most samples. A sample without a row of its own takes its patient's."""

    def match_column(cells: pd.DataFrame, name: str) -> RowMatch:
        codes, ids = factorize_ids(cells[name])
        indices = match_id_indices(samples, ids, sample_map)
        if patients is not None and (is_unmatched := (indices < 0) & patients.notna().to_numpy()).any():
            patient_codes, patient_ids = factorize_ids(patients[is_unmatched])
            indices[is_unmatched] = np.append(match_id_indices(patient_ids, ids), -1)[patient_codes]
        return RowMatch(cells, name, ids, codes, indices)

    def is_plausible(match: RowMatch) -> bool:
        """Numbers such as ages match numbered samples by chance, so they must behave like ids."""
        if not _is_numeric(match.cells[match.id_column]):
            return True
        is_distinct = len(match.ids) == np.count_nonzero(match.id_codes >= 0)
        return is_distinct and 2 * match.match_count >= min(len(match.ids), len(samples))

    cells = table.cells
    if cells.empty:
        message = f"{table.origin}: it has no rows. Supply a table with a row for each sample or patient."
        raise InputError(message, path=table.origin)
    matches = [match_column(cells, name) for name in get_id_columns(cells) if is_id_header(name)]
    if not any(match.match_count for match in matches):
        names = (name for name in cells if name == cells.columns[0] or not _is_numeric(cells[name]))
        names = (name for name in names if not (is_id_header(name) or variables.is_clinical_header(name)))
        matches = list(filter(is_plausible, (match_column(cells, name) for name in names)))
    if any(match.match_count for match in matches):
        return max(matches, key=lambda match: match.match_count)
    if (match_id_indices(samples, cells.columns[1:], sample_map) >= 0).any():
        transposed = cells.iloc[:, 1:].T.set_axis(headers.make_names_unique(map(str, cells.iloc[:, 0])), axis=1)
        return match_column(transposed.reset_index(names="sample id"), "sample id")
    name = get_id_columns(cells)[0]
    raise InputError(
        f"{table.origin}: none of its ids ({format_examples(cells[name])}) names a sample "
        f"({format_examples(samples)}). Check that it is the right file, or link the ids with `sample_map`."
        if is_id_header(name) or not _is_numeric(cells[name])
        else f"{table.origin}: it has no id column; {name!r} ({format_examples(cells[name])}) does not identify the "
        f"samples ({format_examples(samples)}). Add a column of ids with the header 'sample'.",
        path=table.origin,
    )


def join_tables(
    tables: list[MetadataTable],
    samples: pd.Index,
    sample_map: SampleMap,
    options: SurvivalOptions,
    convert_columns: ColumnConverter = lambda table: (table.cells, []),
) -> Clinical:
    """Join tables to `samples`. Where tables share a column, a later one fills only the missing values."""
    patients = samples.to_series().map(barcodes.get_patient_id) if has_barcodes(samples) else None
    columns: dict[str, pd.Series] = {}
    file_columns: dict[str, pd.Series] = {}
    notes: list[str] = []
    tables = sort_tables(tables)
    for table in tables:
        try:
            match = match_rows(table, samples, sample_map, patients)
        except InputError as error:
            if not table.is_embedded:
                raise
            notes.append(f"A table is not used. {error}")
            continue
        typed, type_notes = convert_columns(replace(table, cells=_drop_column(match.cells, match.id_column)))
        merged, merge_notes = _merge_rows(typed, match)
        is_aligned = (
            len(merged) == len(samples)
            and match.match_count == len(samples)
            and (match.id_indices[1:] > match.id_indices[:-1]).all()
        )
        aligned = (merged if is_aligned else merged.reindex(match.id_indices)).set_axis(samples, copy=False)
        for name, column in aligned.items():
            if name not in columns or columns[name].isna().all():
                columns[name], file_columns[name] = column, typed[name]
            elif (columns[name].dtype.kind == "O") == (column.dtype.kind == "O") and columns[name].hasnans:
                dtype = object if column.dtype.kind == "O" else float
                columns[name] = columns[name].astype(dtype).where(columns[name].notna(), column.astype(dtype))
                file_columns[name] = pd.concat([file_columns[name].astype(dtype), typed[name].astype(dtype)])
        if (name := headers.find_header(headers.PATIENT, aligned)) and aligned[name].notna().any():
            patients = aligned[name]
            if patients.hasnans:
                patients = patients.astype(object).fillna(samples.to_series().astype(str).map(barcodes.get_patient_id))
        notes += [*table.notes, *type_notes, *merge_notes]
        notes.append(
            f"{table.origin}: the ids in {match.id_column!r} match {match.match_count:,} of {len(samples):,} samples."
        )
        if len(unmatched := match.unmatched_ids):
            notes.append(f"{len(unmatched):,} ids name no sample and are left out: {format_examples(unmatched)}.")
    joined, origin = pd.DataFrame(columns, samples, copy=False), ", ".join(table.origin for table in tables)
    try:
        search = find_endpoints(joined, file_columns, patients, options, origin)
    except InputError as error:
        if options != SurvivalOptions() or not all(table.is_embedded for table in tables):
            raise
        search = EndpointSearch()
        search.reject(f"Survival is not used. {error}")
    return Clinical(joined, search.endpoints, origin, (*notes, *search.notes), tuple(search.diagnostics))


def is_id_header(name: str) -> bool:
    """Return whether a header names sample or patient ids."""
    return headers.matches_header(headers.SAMPLE, name) or headers.normalize_header(name) == "id"


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf" or bool(column.head(INSPECTED_ROWS).astype(str).str.fullmatch(r"[\d.]*").all())


def _drop_column(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """Unlike `DataFrame.drop`, copy nothing."""
    return pd.DataFrame({other: column for other, column in cells.items() if other != name}, cells.index, copy=False)


def _merge_rows(table: pd.DataFrame, match: RowMatch) -> tuple[pd.DataFrame, list[str]]:
    """Return one row for each id: its latest visit, and otherwise the values on which its rows agree."""
    has_id = match.id_codes >= 0
    if not has_id.all():
        table = table[has_id]
    codes = match.id_codes if has_id.all() else match.id_codes[has_id]
    if len(codes) == len(match.ids):
        return table.set_axis(pd.RangeIndex(len(codes)), copy=False), []
    notes = [f"{len(codes) - len(match.ids):,} rows repeat an id and are merged."]
    visits = [name for name in table if headers.matches_header(variables.VISIT_TIME_HEADER, name)]
    latest_visits = table[visits].select_dtypes("number").groupby(codes).max()
    if flag := headers.find_header(_PRIMARY_ROW_HEADER, table):  # GDC also lists prior and recurrent diagnoses
        is_primary = table[flag].astype(str).str.lower().isin(["true", "yes", "1", "1.0"]).to_numpy()
        is_kept = is_primary | ~np.isin(codes, codes[is_primary])
        table, codes = table[is_kept], codes[is_kept]
        notes.append(f"Of an id's rows, those that {flag!r} marks as primary are read.")
    groups = table.groupby(codes)
    merged, is_conflicting = groups.first(), groups.nunique() > 1
    merged[latest_visits.columns], is_conflicting[latest_visits.columns] = latest_visits, False
    if is_conflicting.any(axis=None):
        notes.append(
            "Values on which an id's rows disagree count as missing: "
            f"{format_examples(merged.columns[is_conflicting.any()], 8)} of "
            f"{format_examples(match.ids[is_conflicting.any(axis=1)], 20)}."
        )
    return merged.where(~is_conflicting & merged.notna(), np.nan), notes
