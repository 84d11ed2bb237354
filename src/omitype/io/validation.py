"""Turn a table whose orientation is known into an omic: drop what is no measurement, and check the ids."""

from dataclasses import replace

import numpy as np
import pandas as pd

from omitype.clinical.table import MetadataTable
from omitype.data import Omic
from omitype.data.sample_ids import make_positional_features, make_positional_ids
from omitype.formatting import format_examples
from omitype.identifiers import barcodes, headers
from omitype.identifiers.matching import match_pattern
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.inference import annotation, measurements
from omitype.io.inference.column_roles import is_symbol_header
from omitype.io.inference.orientation import Orientation
from omitype.io.options import ReadOptions, get_values_by_omic, match_excluded_columns
from omitype.io.text.conversion import format_cells
from omitype.options import format_parameter

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec)"
_DATE_PATTERN = rf"(?i)^(\d\d?[-. ]{_MONTH}|{_MONTH}[- ]\d\d?|\d{{4}}-\d\d-\d\d.*|\d\d?/\d\d?/\d+)$"
_SAMPLE_FORMULA_PATTERN = r"^([=@\t\r]|[-+].*[^\d.])"
_FEATURE_FORMULA_PATTERN = r"^([=@]|[-+].*[(|!])"


def apply_id_options(table: RawMatrix, options: ReadOptions) -> RawMatrix:
    """Apply `exclude_columns`, and choose among measurements whose names are known, on either axis."""
    if options.exclude_columns and table.columns is not None:
        is_excluded, patterns = match_excluded_columns(options, table.name, map(str, table.columns))
        excluded_ids, table = list(table.columns[is_excluded]), table.select_columns(~is_excluded)
        if table.rows is not None:  # an annotation row is excluded by its exact name
            by_omic = get_values_by_omic(options, "exclude_columns")
            is_excluded = table.rows.isin([*by_omic.get("*", ()), *by_omic.get(table.name, ())])
            patterns |= frozenset(table.rows[is_excluded])
            excluded_ids, table = [*excluded_ids, *table.rows[is_excluded]], table.select_rows(~is_excluded)
        table = replace(table, matched_options=table.matched_options | patterns)
        table = (
            table.add_note(f"`exclude_columns` leaves out {format_examples(excluded_ids, 12)}.")
            if excluded_ids
            else table
        )
    for _ in () if table.samples_in else ("rows", "columns"):
        if table.rows is not None and (groups := measurements.find_known_groups(table.rows)):
            table = measurements.select_row_group(table, groups, options.get_value("measurement", table.name))
        table = table.transpose()
    return table


def clean_table(table: RawMatrix, orientation: Orientation, options: ReadOptions, clinical_ids: pd.Index) -> RawMatrix:
    """Return the table as samples × features, without annotation, controls and repeated measurements."""
    axis, reason, is_explicit = orientation
    table = table.transpose() if axis == "columns" else table
    if table.is_validated:
        return table
    table = replace(table, notes=(f"Samples are in {axis}: {reason}.", *table.notes))
    is_inferred = table.samples_in is None
    if table.rows is None:
        if table.columns is not None and is_inferred and not is_explicit:
            advice = f"Add the sample ids, or give {format_parameter('samples_in', axis)} to number them."
            raise make_file_error(
                table.origin, f"its samples are in {axis} ({reason}), but they have no ids. {advice}", "samples_in"
            )
        table = table.add_note("The samples have no ids and are numbered from 0.")
    else:
        if is_inferred:
            table = annotation.drop_repeated_measurements(
                table, options.get_value("measurement", table.name), clinical_ids
            )
        table = annotation.drop_non_samples(table, clinical_ids, check_values=is_inferred)
        table = _drop_repeated_barcodes(table)
    return table if table.columns is None else annotation.drop_non_features(table, check_values=is_inferred)


def get_sample_annotations(table: RawMatrix) -> list[MetadataTable]:
    """Return the text beside or above the values of a samples × features table, as an embedded clinical table."""
    if table.rows is None or table.row_annotations is None:
        return []
    cells = table.row_annotations.loc[:, (table.row_annotations != "").any()].reset_index(drop=True)
    if cells.empty:
        return []
    cells = cells.set_axis(headers.make_names_unique(["sample", *map(str, cells)])[1:], axis=1)
    cells.insert(0, "sample", table.rows)
    return [MetadataTable(table.origin, cells, is_embedded=True)]


def build_omic(table: RawMatrix) -> Omic:
    """Check the ids of a samples × features table, and return it as an omic."""
    samples = make_positional_ids(table.matrix.shape[0]) if table.rows is None else table.rows
    features, symbols = table.columns, table.symbols
    if features is None:
        features = make_positional_features(table.matrix.shape[1])
    elif not table.is_validated:
        _check_no_formulas(features, _FEATURE_FORMULA_PATTERN, table.origin)
        if (is_date := match_pattern(features, _DATE_PATTERN)).any():
            examples = format_examples(features[is_date], 12)
            table = table.add_note(f"Some feature names look like dates, which Excel makes of genes: {examples}.")
        symbols = _find_symbols(features, table.column_annotations)
        if (is_renamed := features.duplicated() | (features == "")).any():
            features = pd.Index(headers.make_names_unique(features), dtype=object)
            examples = format_examples(features[is_renamed])
            table = table.add_note(f"{is_renamed.sum():,} repeated or blank feature names are kept as {examples}.")
    if not table.is_validated:
        check_sample_ids(samples, table.origin)
        if samples.has_duplicates:
            repeated = format_examples(samples[samples.duplicated()].unique())
            raise make_file_error(table.origin, f"sample ids are repeated ({repeated}). Keep one of each.")
    if 0 in table.matrix.shape:
        raise make_file_error(table.origin, "it holds no values. Supply a matrix of samples and features.")
    source_files = None if table.source_files is None else table.source_files.set_axis(samples)
    return Omic(table.matrix, samples, features, table.origin, table.notes, symbols, table.diagnostics, source_files)


def check_sample_ids(samples: pd.Index, origin: str) -> None:
    """Refuse ids that are blank, are not UTF-8, or would run as formulas in a spreadsheet."""
    _check_no_formulas(samples, _SAMPLE_FORMULA_PATTERN, origin)
    if (is_blank := match_pattern(samples, "^$")).any():
        raise make_file_error(origin, f"sample number {is_blank.argmax() + 1} has no id. Name it or delete it.")
    if (has_decoding_error := match_pattern(samples, "\ufffd")).any():
        raise make_file_error(
            origin, f"the ids {format_examples(samples[has_decoding_error])} are not UTF-8. Save it as CSV UTF-8."
        )


def _check_no_formulas(ids: pd.Index, pattern: str, origin: str) -> None:
    if (is_formula := match_pattern(ids, pattern)).any():
        raise make_file_error(
            origin,
            f"a spreadsheet would run the ids {format_examples(ids[is_formula])} as formulas. "
            "Rename them so that they do not start with =, +, - or @.",
        )


def _drop_repeated_barcodes(table: RawMatrix) -> RawMatrix:
    """Portals shorten barcodes, so that the aliquots of one sample share an id."""
    if table.rows is None or table.rows.is_unique:
        return table
    is_repeat = table.rows.duplicated() & match_pattern(table.rows, barcodes.PREFIX_PATTERN)
    if not 0 < is_repeat.mean() < 0.25:
        return table
    return table.select_rows(~is_repeat).add_note(
        f"Of repeated barcodes, the first is kept: {format_examples(table.rows[is_repeat], 12)}."
    )


def _find_symbols(features: pd.Index, annotations: pd.DataFrame | None) -> pd.Index | None:
    for name, column in () if annotations is None else annotations.items():
        if is_symbol_header(str(name)):
            symbols = pd.Index(format_cells(column), dtype=object)
            are_words = 2 * symbols.nunique() > len(symbols) and np.mean(match_pattern(symbols, " ")) < 0.1
            if are_words or headers.matches_header(headers.SYMBOL, name):
                return symbols
    # Firehose and cBioPortal write `TP53|7157`.
    has_entrez_ids = 2 * match_pattern(features, r"^[^|]+\|\d+$").sum() > len(features)
    return features.str.partition("|", expand=False).str[0] if has_entrez_ids else None
