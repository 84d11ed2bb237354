"""Tell a table's value columns from its id and annotation columns, by its header and first rows."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from omitype.data import LazyMatrix
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.identifiers import headers, patterns
from omitype.identifiers.headers import ANNOTATION, FEATURE, PATIENT, SAMPLE, mask_digits, matches_header
from omitype.io.contents import RawMatrix
from omitype.io.errors import NotAnOmicError, make_file_error
from omitype.io.inference import measurements
from omitype.io.inference.value_block import to_grid
from omitype.io.options import ReadOptions, match_excluded_columns
from omitype.io.text import conversion
from omitype.io.text.dialect import TablePreview
from omitype.options import format_parameter
from omitype.storage.sources import ArraySource

# In a wider table, only this many headers at each end are compared with known names.
EDGE_COLUMN_COUNT = 200
MAX_INSPECTED_CELLS = 100_000
MAX_KEPT_ANNOTATIONS = 64
_ROW_NUMBER_HEADER = re.compile(r"id|index|row|unnamed0")
_MALFORMED_NUMBER = re.compile(r"\W*\d[\d.,]*\W*")


@dataclass(frozen=True)
class ColumnRoles:
    """The role of each column of a table."""

    is_value: np.ndarray
    column_ids: np.ndarray  # the headers, without the affix of the chosen measurement
    id_index: int | None
    annotation_indices: tuple[int, ...]  # the annotation columns to keep
    undetermined_indices: frozenset[int]  # value columns without a number in the preview, which may hold text later
    decimal: str | None
    has_booleans: bool
    notes: tuple[str, ...]
    detached_ids: frozenset[str]
    matched_options: frozenset[str]

    @property
    def text_indices(self) -> tuple[int, ...]:
        return () if self.id_index is None else (self.id_index, *self.annotation_indices)

    def build_matrix(
        self, preview: TablePreview, name: str, values: ArraySource, text_columns: list[list[str]]
    ) -> RawMatrix:
        """Combine the parsed values with the cells of the columns at `text_indices`."""
        names = headers.make_names_unique(preview.header[index] for index in self.annotation_indices)
        annotation_rows = to_grid(list(preview.annotation_rows), len(self.is_value))
        labels = headers.make_names_unique(next(filter(None, row[~self.is_value]), "") for row in annotation_rows)
        return RawMatrix(
            name,
            preview.origin,
            LazyMatrix(values),
            rows=pd.Index(text_columns[0], dtype=object) if text_columns else None,
            columns=pd.Index(self.column_ids[self.is_value], dtype=object),
            corner="" if self.id_index is None else preview.header[self.id_index],
            notes=(*preview.notes, *self.notes),
            row_annotations=pd.DataFrame(dict(zip(names, text_columns[1:], strict=True))) if names else None,
            column_annotations=pd.DataFrame(annotation_rows[:, self.is_value].T, columns=labels) if labels else None,
            detached_ids=self.detached_ids,
            matched_options=self.matched_options,
        )


@dataclass(frozen=True)
class _ColumnProfile:
    """What the preview shows of each column."""

    grid: np.ndarray  # the cells as text
    values: np.ndarray
    number_counts: np.ndarray
    text_counts: np.ndarray
    is_described: np.ndarray  # the header, the layout or an option rules the column out as values
    decimal: str | None
    has_booleans: bool


def infer_column_roles(preview: TablePreview, name: str, options: ReadOptions, *, has_ids: bool = True) -> ColumnRoles:
    """Infer the roles for the omic `name`. If not `has_ids`, the format says that the rows are only numbered."""
    header, column_ids = preview.header, np.array(preview.header, object)
    is_excluded, matched_options = match_excluded_columns(options, name, header)
    profile = _profile_columns(preview, is_excluded, options)
    has_numbers, has_text = profile.number_counts > 0, profile.text_counts > 0
    is_value = (
        ~profile.is_described & (profile.number_counts >= profile.text_counts) & (has_numbers | (column_ids != ""))
    )
    is_value[0] &= not has_text[0] and _is_first_column_data(header, profile.values[:, 0], has_ids=has_ids)

    notes = ["Decimals are marked by commas."] if profile.decimal == "comma" else []
    groups = measurements.find_known_groups(header, allow_annotation=_describes_features(header))
    numeric_groups = (
        [key for key, indices in groups.indices.items() if is_value[indices].mean() > 0.5] if groups else []
    )
    if groups and numeric_groups:
        choice = measurements.choose_measurement(numeric_groups, options.get_value("measurement", name), preview.origin)
        is_value, is_other = groups.get_mask(choice.name) & ~is_excluded, pd.isna(groups.stems)
        column_ids, is_undetermined = np.where(is_value, groups.stems, column_ids), np.zeros(len(header), bool)
        notes, matched_options = [*notes, *choice.notes], matched_options | choice.matched_options
    else:
        is_member = _find_damaged_value_columns(header, profile, is_value)
        is_undetermined, is_value = is_value & ~has_numbers & ~is_member, is_value | is_member
        is_other = ~is_value
        is_unexplained = is_other & has_text & ~profile.is_described
        _check_is_matrix(preview, is_value & has_numbers, column_ids[1:][is_unexplained[1:]].tolist())

    texts = {index: profile.grid[:, index].tolist() for index in np.flatnonzero(is_other).tolist()}
    if empty_indices := [index for index, cells in texts.items() if index and not (header[index] or any(cells))]:
        numbers = ", ".join(str(index + 1) for index in empty_indices[:12])
        notes.append(f"Empty columns without a name are left out: number {numbers}.")
    id_index = _choose_id_column(header, {index: cells for index, cells in texts.items() if not is_excluded[index]})
    annotation_indices = sorted(texts.keys() - {id_index, *empty_indices})
    if names := [header[index] or f"column {index + 1}" for index in annotation_indices]:
        notes.append(f"Columns that are annotation, not values, are left out: {format_examples(names, 12)}.")
    return ColumnRoles(
        is_value,
        column_ids,
        id_index,
        _select_annotations(preview, id_index, [index for index in annotation_indices if not is_excluded[index]]),
        frozenset(np.flatnonzero(is_undetermined).tolist()),
        profile.decimal,
        profile.has_booleans,
        tuple(notes),
        frozenset(column_ids[_find_detached_columns(is_value, profile.text_counts > profile.number_counts)]),
        matched_options,
    )


def choose_decimal_separator(cells: pa.Array, preview: TablePreview, options: ReadOptions) -> str | None:
    """Return the separator that the format, the cells or the option gives, or None if no cell needs one."""
    if not (decimal := preview.decimal or conversion.detect_decimal_separator(cells) or options.decimal):
        conversion.check_decimal_unambiguous(cells, preview.origin, may_group_by_points=preview.delimiter == ";")
    return decimal


def is_symbol_header(header: str) -> bool:
    """Return whether a column may hold gene symbols. GCT files keep them under `Description`."""
    return matches_header(headers.SYMBOL, header) or header.lower() in ("description", "gene")


def make_cell_error(origin: str, cell: str, row_id: str, header: str) -> InputError:
    return make_file_error(
        origin,
        f"{cell[:60]!r} in row {row_id[:60]!r}, column {header[:60]!r} is not a number. Correct it, or leave the cell "
        f"empty if the value is missing. If the column is annotation, give "
        f"{format_parameter('exclude_columns', header)}.",
        "exclude_columns",
    )


def _profile_columns(preview: TablePreview, is_excluded: np.ndarray, options: ReadOptions) -> _ColumnProfile:
    width = len(preview.header)
    if width < 2:
        raise NotAnOmicError.create(preview.origin, "a single column", "Supply a column of ids and columns of values.")
    if not preview.rows:
        raise NotAnOmicError.create(preview.origin, "a header and no rows", "Supply rows of values.")
    rows = [row for row in preview.rows if len(row) > 1] or preview.rows
    grid = to_grid(rows[: max(3, MAX_INSPECTED_CELLS // width)], width)
    is_described = _find_described_columns(preview.header) | is_excluded
    is_described[[index for index in preview.annotation_columns if index < width]] = True
    cells = pa.array(grid[:, 1:][:, ~is_described[1:]].ravel()[:MAX_INSPECTED_CELLS], pa.string())
    decimal = choose_decimal_separator(cells, preview, options)
    has_booleans = bool(len(cells) and conversion.is_boolean(cells).mean() > 0.5)
    parsed = conversion.parse_numbers(pa.array(grid.ravel(), pa.string()), decimal, booleans=has_booleans)
    values, is_text = (array.reshape(grid.shape) for array in parsed)
    number_counts, text_counts = (~np.isnan(values)).sum(axis=0), is_text.sum(axis=0)
    return _ColumnProfile(grid, values, number_counts, text_counts, is_described, decimal, has_booleans)


def _describes_features(header: list[str]) -> bool:
    return not matches_header(SAMPLE, header[0]) and bool(headers.find_header(FEATURE, header[:EDGE_COLUMN_COUNT]))


def _find_damaged_value_columns(header: list[str], profile: _ColumnProfile, is_value: np.ndarray) -> np.ndarray:
    """Return a mask of the blank or text columns that belong to the values, so that their text is an error.

    They continue the numbered series of the value headers, or hold malformed numbers such as `3%`.
    """
    mask = ~profile.is_described & (profile.number_counts <= profile.text_counts)
    mask[0] = False
    if not mask.any():
        return mask
    templates = Counter(mask_digits(header[index]) for index in np.flatnonzero(is_value & ~mask))
    for index in np.flatnonzero(mask):
        template, cells = mask_digits(header[index]), filter(None, profile.grid[:, index])
        is_malformed = profile.text_counts[index] and all(map(_MALFORMED_NUMBER.fullmatch, cells))
        mask[index] = is_malformed or (template != header[index] and template in templates)
    return mask


def _select_annotations(preview: TablePreview, id_index: int | None, indices: list[int]) -> tuple[int, ...]:
    """Return the annotation columns to keep. Of those that describe features, only gene symbols are used."""
    if id_index is None:
        return ()
    symbols_only = matches_header(FEATURE, preview.header[id_index]) and not preview.annotation_rows
    names = {index: preview.header[index] for index in indices if preview.header[index]}
    return tuple(index for index in names if not symbols_only or is_symbol_header(names[index]))[:MAX_KEPT_ANNOTATIONS]


def _find_described_columns(header: list[str]) -> np.ndarray:
    """Return a mask of the columns whose header names an id or an annotation."""
    # Beside a column of samples, `length` or `protein` is a feature.
    kinds = [SAMPLE, _ROW_NUMBER_HEADER, *([] if matches_header(SAMPLE, header[0]) else [ANNOTATION])]
    mask = np.zeros(len(header), bool)
    for index in {*range(len(header))[:EDGE_COLUMN_COUNT], *range(len(header))[-EDGE_COLUMN_COUNT:]}:
        mask[index] = any(matches_header(kind, header[index]) for kind in kinds)
    return mask


def _find_detached_columns(is_value: np.ndarray, is_text: np.ndarray) -> np.ndarray:
    """Return a mask of the value columns that a text column separates from the block that holds most values."""
    run_numbers = np.cumsum(is_text & ~is_value)
    sizes = np.bincount(run_numbers, is_value)
    return is_value & (run_numbers != sizes.argmax()) & (sizes.max() >= 0.7 * sizes.sum())


def _is_first_column_data(header: list[str], values: np.ndarray, *, has_ids: bool) -> bool:
    """Return whether a numeric first column holds measurements, so that the table has no row ids there."""
    words = headers.split_words(header[0]).split()
    if not header[0] or words[-1:] in (["id"], ["name"], ["no"], ["number"]):
        return False
    templates, numbers = set(map(mask_digits, header[:3])), values[~np.isnan(values)]
    is_series_member = len(templates) == 1 and "#" in templates.pop()
    is_feature = bool(re.search(patterns.GENE_SYMBOLS, header[0]) or re.search(patterns.FEATURE_IDS, header[0]))
    has_repeats = len(np.unique(numbers)) < 0.8 * len(numbers)
    is_fractional = (numbers != np.round(numbers)).any()
    return (
        is_series_member or is_feature or has_repeats or is_fractional or not (has_ids or (np.diff(numbers) > 0).all())
    )


def _choose_id_column(header: list[str], texts: dict[int, list[str]]) -> int | None:
    """Return the first column, unless another has a header of ids or the first does not identify the rows."""
    distinctness = {index: len(set(cells) - {""}) / len(cells) for index, cells in texts.items() if any(cells)}

    def find_columns(kind: re.Pattern[str], min_distinctness: float) -> list[int]:
        indices = (index for index in distinctness if distinctness[index] >= min_distinctness)
        return [index for index in indices if matches_header(kind, header[index])]

    patients = find_columns(PATIENT, 0.8)
    # `Peptides` may count them, and `Entrez_Gene_Id` holds ids.
    features = [
        index
        for index in find_columns(FEATURE, 0)
        if not (index and texts[index][0].isdigit()) or header[index].lower().endswith("id")
    ]
    samples = [index for index in find_columns(SAMPLE, 0.5) if not matches_header(PATIENT, header[index])]
    if 0 in features or 0 in samples:
        return 0
    is_row_number = headers.normalize_header(header[0]) in ("", "x", "index", "row", "no", "unnamed0", "1") and all(
        cell.isdigit() for cell in texts.get(0, ())
    )
    if 0 in distinctness and not is_row_number and not matches_header(ANNOTATION, header[0]):
        if matches_header(SAMPLE, header[0]):
            return next(iter(samples), 0)
        is_named = re.search(r"^$|\b(id|name|ref)\b", headers.split_words(header[0]))
        if distinctness[0] >= 0.5:
            others = (
                samples + patients + [index for index in find_columns(FEATURE, 0.8) if not texts[index][0].isdigit()]
            )
            return 0 if is_named and distinctness[0] == 1 else next(iter(samples if is_named else others), 0)
    distinct = [index for index in distinctness if index and distinctness[index] >= 0.8]
    fallbacks = [index for index in distinct if index == 1 or not is_row_number] + [0] * (0 in distinctness)
    return next(iter(samples + patients + features + fallbacks), None)


def _check_is_matrix(preview: TablePreview, has_numbers: np.ndarray, text_headers: list[str]) -> None:
    if not has_numbers.any() or len(text_headers) > has_numbers.sum():
        raise NotAnOmicError.create(
            preview.origin,
            f"a table of text ({format_examples(text_headers or preview.header)})",
            "Supply numbers, with categories coded as 0/1 columns, or give it as `clinical`.",
            "clinical",
        )
    if matches_header(SAMPLE, preview.header[0]) or matches_header(FEATURE, preview.header[0]):
        return
    names = [preview.header[index] for index in np.flatnonzero(has_numbers)[:EDGE_COLUMN_COUNT]]
    fraction_count = sum(re.fullmatch(r"-?\d*[.,]\d+([eE]-?\d+)?|-\d+", name) is not None for name in names)
    if (all(map(str.isdigit, names)) and len(set(names)) < len(names)) or 2 * fraction_count > len(names):
        raise make_file_error(
            preview.origin,
            f"its first row holds values ({format_examples(names)}), not names. Add a header row that starts with "
            "'sample' or 'gene' and a first column of ids, or save the bare matrix as .npy.",
        )
