"""Long tables, with one value on each line. They are pivoted through scratch space, one batch at a time."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omitype.clinical.variables import is_clinical_header, is_technical_column
from omitype.data import LazyMatrix
from omitype.identifiers import patterns
from omitype.identifiers.headers import ANNOTATION, FEATURE, PATIENT, SAMPLE, matches_header
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.inference import measurements
from omitype.io.inference.column_roles import choose_decimal_separator, is_symbol_header, make_cell_error
from omitype.io.options import ReadOptions, match_excluded_columns
from omitype.io.text import conversion
from omitype.io.text.dialect import NUMBER, TablePreview
from omitype.runtime import blockwise, scratch
from omitype.storage.sources import NpyFile

# Yields the columns at the given indices, one batch of rows at a time.
type BatchReader = Callable[[list[int]], Iterable[list[pa.Array]]]

MAX_WIDTH = 100
MAX_NUMERIC_COLUMNS = 50
MAX_UNNAMED_NUMERIC_COLUMNS = 4
MIN_ROWS = 6
FILL_BYTES = 2**24
_TRIPLET = np.dtype([("row", np.int32), ("column", np.int32), ("value", np.float32)])
_SAMPLE_KEY = re.compile(rf"{SAMPLE.pattern}|run|r?filename")
_SAMPLE_TYPE = re.compile("sampletype")
_FEATURE_KEY = re.compile(rf"{FEATURE.pattern}|variable|(bio)?marker|target")


@dataclass(frozen=True)
class LongLayout:
    """The columns of a long table, by index."""

    keys: tuple[int, int]  # the columns whose ids become the rows and the columns of the matrix
    value: int
    annotations: tuple[list[int], list[int]]  # the columns that describe each key
    samples_in: str | None
    decimal: str | None
    choice: measurements.MeasurementChoice


def infer_long_layout(preview: TablePreview, name: str, options: ReadOptions) -> LongLayout | None:
    """Return the layout if two columns of recurring ids identify each value, and otherwise None."""
    header = preview.header
    if not 3 <= len(header) <= MAX_WIDTH or len(preview.rows) < MIN_ROWS:
        return None
    is_excluded, matched_patterns = match_excluded_columns(options, name, header)
    columns = {}
    for index in np.flatnonzero(~is_excluded).tolist():
        cells = [cell for cell in preview.get_column(index) if cell.lower() not in conversion.MISSING_TOKENS]
        if cells and header[index]:
            columns[index] = cells
    # In order of distinct values, so that the most specific id comes first.
    indices = sorted(columns, key=lambda index: (-len(set(columns[index])), is_symbol_header(header[index])))
    texts = [index for index in indices if np.mean([bool(NUMBER.fullmatch(cell)) for cell in columns[index]]) <= 0.5]
    samples = [index for index in indices if matches_header(_SAMPLE_KEY, header[index])]
    samples.sort(key=lambda index: matches_header(PATIENT, header[index]))
    features = [index for index in indices if matches_header(_FEATURE_KEY, header[index])]
    features = [index for index in features if index in texts or header[index].lower().endswith("id")]
    others = [index for index in texts if index not in samples + features and not _is_descriptive(header[index])]
    numeric = {header[index]: index for index in columns if index not in texts + samples + features}
    keys = (samples or others)[:1]
    keys += [index for index in features or others if index not in keys][:1]
    if len(keys) < 2 or not _is_long(preview, keys, list(numeric), bool(samples), bool(features)):
        return None
    choice = measurements.choose_measurement(numeric, options.get_value("measurement", name), preview.origin)
    decimal = choose_decimal_separator(pa.array(columns[numeric[choice.name]], pa.string()), preview, options)
    annotations = sorted(set(texts) - set(keys))
    return LongLayout(
        (keys[0], keys[1]),
        numeric[choice.name],
        (
            [
                index
                for index in annotations
                if is_technical_column(header[index]) or matches_header(_SAMPLE_TYPE, header[index])
            ],
            [index for index in annotations if is_symbol_header(header[index])][:1],
        ),
        "rows" if samples or features else None,
        decimal,
        replace(choice, matched_options=choice.matched_options | matched_patterns),
    )


def _is_descriptive(header: str) -> bool:
    return matches_header(ANNOTATION, header) or is_clinical_header(header)


def _is_long(
    preview: TablePreview,
    keys: list[int],
    numeric_headers: list[str],
    has_sample_header: bool,
    has_feature_header: bool,
) -> bool:
    """Tell a long table from a matrix with a column of categories. A key without a known header needs more evidence."""
    pair_count = len(set(zip(*map(preview.get_column, keys), strict=True)))
    sample_count, feature_count = (len(set(preview.get_column(key)) - {""}) for key in keys)
    is_measurement = [
        measurements.is_measurement_name(header) or len(numeric_headers) == 1 for header in numeric_headers
    ]
    if has_sample_header and has_feature_header:
        has_recurring_ids = 2 * min(sample_count, feature_count) <= pair_count
        return has_recurring_ids and any(is_measurement) and len(numeric_headers) <= MAX_NUMERIC_COLUMNS
    if not (0 < len(numeric_headers) <= MAX_UNNAMED_NUMERIC_COLUMNS and all(is_measurement)):
        return False
    if any(map(is_clinical_header, numeric_headers)) or 2 * sample_count > pair_count:
        return False
    # The preview of a sorted table may show only its first sample.
    return (
        has_sample_header
        or 2 * feature_count <= pair_count
        or (has_feature_header and (sample_count == 1 or feature_count < pair_count))
    )


def pivot_long_table(read_batches: BatchReader, layout: LongLayout, preview: TablePreview, name: str) -> RawMatrix:
    """Return the matrix of a long table. A pair of ids without a line is missing."""
    task = partial(_pivot_to_file, read_batches, layout, preview.header, preview.origin, scratch.create_directory())
    source, (rows, columns), notes = blockwise.run_tasks([task], f"Pivoting {Path(preview.origin).name}")[0]
    keys = " and ".join(repr(preview.header[index]) for index in layout.keys)
    table = RawMatrix(
        name,
        preview.origin,
        LazyMatrix(source),
        rows.index,
        columns.index,
        samples_in=layout.samples_in,
        notes=(*preview.notes, f"It is a long table, and is pivoted by {keys}.", *notes),
        row_annotations=rows.reset_index(drop=True),
        column_annotations=columns.reset_index(drop=True),
    )
    return measurements.record_choice(table, layout.choice)


def _pivot_to_file(
    read_batches: BatchReader, layout: LongLayout, header: list[str], origin: str, directory: Path
) -> tuple[NpyFile, list[pd.DataFrame], list[str]]:
    indices = [*layout.keys, layout.value, *layout.annotations[0], *layout.annotations[1]]
    codes: list[dict[str, int]] = [{}, {}]
    annotation_rows: list[list[list[str]]] = [[], []]
    triplet_paths: list[Path] = []
    line_count = 0
    for arrays in read_batches(list(dict.fromkeys(indices))):
        columns = dict(zip(dict.fromkeys(indices), arrays, strict=True))
        has_ids = pc.and_(*(pc.not_equal(columns[key].cast(pa.string()), "") for key in layout.keys))
        columns = {index: column.filter(has_ids) for index, column in columns.items()}
        triplets = np.empty(has_ids.true_count, _TRIPLET)
        for axis, (field, key) in enumerate(zip(("row", "column"), layout.keys, strict=True)):
            encoded = columns[key].cast(pa.string()).dictionary_encode()
            ids, positions = conversion.format_cells(encoded.dictionary), encoded.indices.to_numpy()
            first_rows = pd.Series(positions).drop_duplicates()
            new_rows = [row for row, position in first_rows.items() if ids[position] not in codes[axis]]
            cells = [
                conversion.format_cells(columns[index].take(pa.array(new_rows, pa.int64())))
                for index in layout.annotations[axis]
            ]
            for number, row in enumerate(new_rows):
                if ids[positions[row]] not in codes[axis]:
                    codes[axis][ids[positions[row]]] = len(codes[axis])
                    annotation_rows[axis].append([column[number] for column in cells])
            triplets[field] = np.array([codes[axis].get(text, -1) for text in ids], np.int32)[positions]
        texts = pc.utf8_trim_whitespace(columns[layout.value].cast(pa.string())).fill_null("")
        triplets["value"], is_text = conversion.parse_numbers(texts, layout.decimal)
        if is_text.any():
            row = int(is_text.argmax())
            raise make_cell_error(origin, texts[row].as_py(), str(columns[layout.keys[0]][row]), header[layout.value])
        line_count += len(triplets)
        triplet_paths.append(directory / f"triplets-{len(triplet_paths)}.npy")
        np.save(triplet_paths[-1], triplets[~np.isnan(triplets["value"])])

    if line_count == max(map(len, codes)) and min(map(len, codes)) > 1:
        names = [header[index] for index in layout.keys]
        problem = f"it looks like a long table, but the ids in {names} do not recur. If one column is annotation,"
        raise make_file_error(origin, f"{problem} leave it out with `exclude_columns`.", "exclude_columns")
    ids_by_axis = [pd.Index(list(axis_codes), dtype=object) for axis_codes in codes]
    notes = _fill_matrix(directory / "matrix.npy", triplet_paths, ids_by_axis, origin)
    frames = [
        pd.DataFrame(rows, ids, [header[index] for index in annotations])
        for rows, ids, annotations in zip(annotation_rows, ids_by_axis, layout.annotations, strict=True)
    ]
    return NpyFile(directory / "matrix.npy"), frames, notes


def _fill_matrix(path: Path, triplet_paths: list[Path], ids: list[pd.Index], origin: str) -> list[str]:
    """Write the triplets into a matrix. It is mapped anew for each batch, so that its pages do not accumulate."""
    shape = (len(ids[0]), len(ids[1]))
    np.lib.format.open_memmap(path, "w+", np.float32, shape)
    for start in range(0, shape[0] * shape[1], FILL_BYTES):
        np.load(path, "r+").reshape(-1)[start : start + FILL_BYTES] = np.nan
    notes: list[str] = []
    for triplet_path in triplet_paths:
        triplets, matrix = np.load(triplet_path), np.load(path, "r+")
        triplet_path.unlink()
        rows, columns, values = triplets["row"], triplets["column"], triplets["value"]
        previous = matrix[rows, columns]
        matrix[rows, columns] = values
        is_repeat = ~np.isnan(previous) | pd.Index(rows.astype(np.int64) * shape[1] + columns).duplicated()
        is_conflict = (matrix[rows, columns] != values) | (~np.isnan(previous) & (previous != values))
        # Control wells are measured again on each plate.
        is_conflict &= ~np.asarray(ids[0].str.match(patterns.TECHNICAL_CONTROLS), bool)[rows]
        index = (is_conflict if is_conflict.any() else is_repeat).argmax() if len(rows) else None
        pair = None if index is None else (ids[0][rows[index]], ids[1][columns[index]])
        if is_conflict.any():
            raise make_file_error(origin, f"the pair {pair} has several values. Keep one line for each pair of ids.")
        if is_repeat.any() and not notes:
            notes.append(f"Repeated lines, such as that of the pair {pair}, count once.")
    return notes
