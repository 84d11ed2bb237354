"""Read a labelling, omitype's or another tool's."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from omitype.clinical.categories import merge_case_variants
from omitype.clinical.join import factorize_ids, get_id_columns, match_rows
from omitype.clinical.table import MetadataTable
from omitype.clinical.variables import LABEL_HEADER
from omitype.formatting import format_examples
from omitype.identifiers.headers import SAMPLE, matches_header
from omitype.identifiers.matching import ZERO_PADDED_PATTERN, as_index, match_pattern
from omitype.io.errors import make_file_error
from omitype.io.formats import read_metadata_tables
from omitype.io.options import ReadOptions
from omitype.io.sample_map import read_sample_map
from omitype.io.text import conversion
from omitype.io.validation import check_sample_ids
from omitype.storage.paths import PathArgument, parse_path

# At most this many labels may all be distinct.
MAX_SINGLETON_LABELS = 20
# DBSCAN and other scikit-learn estimators give this label to samples in no cluster.
NOISE_LABEL = -1


def read_labels(
    path: PathArgument, samples: Iterable[object] | None = None, options: ReadOptions | None = None
) -> pd.Series:
    """Read each sample's label as text. Samples without a label, or with the label -1, are left out.

    Parameters
    ----------
    path : str or path-like
        A table of ids and labels, or an output directory with `labels.csv`.
    samples : iterable of ids, optional
        If given, the index has their spelling and no other ids.
    options : ReadOptions, optional
        Its `label_column` and `sample_map` apply.

    Returns
    -------
    pandas.Series of shape (n_labelled_samples,)
        ``.attrs["notes"]`` says which ids are left out.
    """
    path, options = parse_path(path), options or ReadOptions()
    table = _find_header(read_metadata_tables(path / "labels.csv" if path.is_dir() else path)[0])
    match = None if samples is None else match_rows(table, samples := as_index(samples), read_sample_map(options))
    cells, id_column = (match.cells, match.id_column) if match else (table.cells, get_id_columns(table.cells)[0])
    id_codes, ids = (match.id_codes, match.ids) if match else factorize_ids(cells[id_column])
    column = _choose_label_column([name for name in cells if name != id_column], options, table.origin)
    row_labels = _normalize_labels(cells[column])
    is_labelled = (id_codes >= 0) & pd.notna(row_labels)
    if not is_labelled.any():
        problem = f"its column {column!r} holds no labels. Name another with `label_column`."
        raise make_file_error(table.origin, problem, "label_column")
    id_codes, row_labels = id_codes[is_labelled], row_labels[is_labelled]
    labels = np.full(len(ids) + 1, None)
    labels[id_codes] = row_labels
    if (is_conflict := labels[id_codes] != row_labels).any():
        problem = f"{format_examples(ids[id_codes[is_conflict]])} have more than one label. Keep one for each."
        raise make_file_error(table.origin, problem)
    check_sample_ids(ids, table.origin)
    if len(pd.unique(row_labels)) > max(MAX_SINGLETON_LABELS, 0.9 * len(ids)):
        raise make_file_error(
            table.origin,
            f"nearly every sample has its own value in {column!r} ({format_examples(row_labels)}), so it holds ids or "
            "scores. Name a column of subtypes with `label_column`.",
            "label_column",
        )
    result = pd.Series(labels[match.id_indices], samples) if match else pd.Series(labels[:-1], ids)
    left_out = {"samples have no label": result.index[result.isna()]}
    if match:
        left_out["labelled ids name no sample"] = (
            match.unmatched_ids.intersection(ids[id_codes]) if len(match.unmatched_ids) else ids[:0]
        )
    if result.isna().all():
        raise make_file_error(
            table.origin, f"none of the samples ({format_examples(result.index)}) has a label in {column!r}."
        )
    result = result.dropna().rename("subtype").rename_axis("sample")
    result.attrs["notes"] = [
        f"{table.origin}: {len(ids):,} {reason}, and are left out: {format_examples(ids)}."
        for reason, ids in left_out.items()
        if len(ids)
    ]
    return result


def _normalize_labels(column: pd.Series) -> np.ndarray:
    """`2.0` and `2e+00` are `2`, and `BASAL` is `Basal`. Other numbers stay text, since `1.10` is not `1.1`."""
    codes, levels = pd.factorize(column)
    texts = pd.Index(conversion.format_cells(levels), dtype=object)
    cells = pa.array(texts.to_numpy(), pa.string())
    numbers = conversion.parse_numbers(cells, None)[0]
    is_unlabelled = conversion.is_missing(cells) | (numbers == NOISE_LABEL)
    numbers[is_unlabelled] = 0
    if (
        (abs(numbers) < 2**53).all()
        and (numbers % 1 == 0).all()
        and not match_pattern(texts, ZERO_PADDED_PATTERN).any()
    ):
        labels = numbers.astype(int).astype(str).astype(object)
    else:
        labels = merge_case_variants(texts, np.bincount(codes + 1, minlength=len(texts) + 1)[1:])
    labels[is_unlabelled] = None
    return np.append(labels, np.array([None]))[codes]


def _find_header(table: MetadataTable) -> MetadataTable:
    """Two columns have no header if the label in the first row is a number, or occurs again."""
    cells = table.cells
    if cells.shape[1] != 2 or cells.empty:
        return table
    if matches_header(SAMPLE, cells.iat[0, 0]) and matches_header(LABEL_HEADER, cells.iat[0, 1]):
        return MetadataTable(table.origin, cells[1:].set_axis(cells.iloc[0], axis=1))
    first_id, first_label = cells.columns
    if first_id == "unnamed" or matches_header(SAMPLE, first_id):
        return table
    if not (first_label.lstrip("-").isdigit() or cells[first_label].isin([first_label]).any()):
        return table
    return MetadataTable(table.origin, pd.DataFrame(np.vstack([cells.columns, cells]), columns=["sample", "label"]))


def _choose_label_column(names: list[str], options: ReadOptions, origin: str) -> str:
    if not (names := [name for name in names if name != "unnamed" or len(names) == 1]):
        raise make_file_error(origin, "it has one column. Supply two: the sample ids and their labels.")
    if options.label_column is None:
        candidates = [name for name in names if matches_header(LABEL_HEADER, name)] or names
        if len(candidates) == 1 or names[:2] == ["subtype", "confidence"]:
            return candidates[0]
    elif options.label_column in names:
        return options.label_column
    problem = f"say which column holds the labels with `label_column`: {format_examples(names, 30)}."
    raise make_file_error(origin, problem, "label_column")
