"""Separate the annotation rows at the top of a table from its values, and choose the header among them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from omitype.formatting import format_examples
from omitype.identifiers import patterns
from omitype.identifiers.headers import FEATURE, SAMPLE, mask_digits, matches_header, normalize_header
from omitype.identifiers.matching import match_pattern
from omitype.io.text import conversion
from omitype.io.text.dialect import TablePreview

MAX_INSPECTED_COLUMNS = 400


def to_grid(rows: list[list[str]], width: int) -> np.ndarray:
    """Return the rows as an object array of this width."""
    grid = np.full((len(rows), width), "", object)
    for target, row in zip(grid, rows, strict=True):
        target[: len(row)] = row[:width]
    return grid


def locate_values(preview: TablePreview) -> TablePreview:
    """Return the preview with one header, and with `rows` starting at the first row of values."""
    width = len(preview.header)
    if len(preview.rows) < 2 or width < 2:
        return preview
    grid = to_grid([preview.header, *preview.rows], width)
    columns = np.unique(np.linspace(0, width - 1, MAX_INSPECTED_COLUMNS).astype(int))
    cells = pa.array(grid[:, columns].ravel(), pa.string())
    values, is_text = conversion.parse_numbers(cells, conversion.detect_decimal_separator(cells) or "point")
    is_number, is_text = ~np.isnan(values).reshape(len(grid), -1), is_text.reshape(len(grid), -1)
    is_value = (is_number[1:].sum(axis=0) > is_text[len(grid) // 2 :].sum(axis=0)) & (columns > 0)
    is_value &= is_number[len(grid) // 2 :].any(axis=0)
    if not is_value.any():
        return preview
    number_counts, text_counts = is_number[:, is_value].sum(axis=1), is_text[:, is_value].sum(axis=1)
    has_other_text = is_text[:, ~is_value].sum(axis=1) > 2
    is_empty = (grid[:, columns[is_value]] == "").mean(axis=1) > 0.9
    is_annotation = (text_counts > 2 * number_counts) | (is_empty & (text_counts > number_counts) & has_other_text)
    id_index = _find_id_index(grid[len(grid) // 2 :], columns[~is_value])
    row_count = _count_annotation_rows(grid[:, id_index], is_annotation, number_counts > 0)
    if row_count == 1:
        return preview

    def score_header(index: int) -> tuple[int, bool, bool]:
        names, label = pd.Index(grid[index, columns[is_value]]), grid[index, id_index]
        is_corner = normalize_header(label) in ("id", "name") or (not label and not id_index)
        is_corner |= matches_header(SAMPLE, label) or (matches_header(FEATURE, label) and label != "Assay")
        is_recognized = match_pattern(names, f"{patterns.ACCESSIONS}|{patterns.FEATURE_IDS}").mean() > 0.5
        return len(set(names) - {""}), is_corner, is_recognized

    header_index = max((index for index in range(row_count) if not index or is_annotation[index]), key=score_header)
    header, other_rows = grid[header_index].copy(), np.delete(grid[:row_count], header_index, axis=0)
    # A column that the header leaves blank is annotation, and is named in another row.
    is_unnamed = (header == "") & (other_rows != "").any(axis=0)
    label_index = int((header != "").argmax())
    is_unnamed[: label_index + 1] |= label_index > 0 and not any(grid[row_count:, label_index])
    for row in other_rows:
        header = np.where(is_unnamed & (grid[header_index] == "") & (row != ""), row, header)
    labels = [next(filter(None, row[id_index:]), "") for row in other_rows]
    note = f"Rows that are annotation, not values, are left out: {format_examples(labels, 12)}."
    return replace(
        preview.skip_rows(row_count - 1),
        header=_qualify_header(header.tolist(), other_rows.tolist()),
        notes=(*preview.notes, note),
        annotation_columns=preview.annotation_columns | set(np.flatnonzero(is_unnamed).tolist()),
        annotation_rows=other_rows.tolist(),
    )


def _find_id_index(body: np.ndarray, text_indices: np.ndarray) -> int:
    return int(max(text_indices, key=lambda index: len(set(body[:, index]) - {""})))


def _count_annotation_rows(ids: np.ndarray, is_annotation: np.ndarray, has_numbers: np.ndarray) -> int:
    """Count the rows down to the last row of text. Rows of numbers among them must not look like values."""
    template, frequency = Counter(map(mask_digits, ids[len(ids) // 2 :])).most_common(1)[0]
    row_count, excess_text_count = 1, 1
    for index in range(1, len(ids) - 1):
        if ids[index] and frequency > 1 and mask_digits(ids[index]) == template:
            break
        if is_annotation[index] or not (has_numbers[index] or ids[index]):
            excess_text_count += 1
            if excess_text_count > 1 and has_numbers[index + 1 :].any():
                row_count = index + 1
        elif ids[index] and has_numbers[index]:
            excess_text_count -= 1
        if excess_text_count < -1:
            break
    return row_count


def _qualify_header(header: list[str], annotation_rows: list[list[str]]) -> list[str]:
    """If the header repeats each sample and another row names the measurements, as in Firehose, combine the two."""
    if 2 * len(set(header[1:])) <= len(header):
        for row in annotation_rows:
            names = [f"{name} {measurement}" for name, measurement in zip(header[1:], row[1:], strict=True)]
            if len(set(names)) == len(names) > len(set(row[1:])):
                return [header[0], *names]
    return header
