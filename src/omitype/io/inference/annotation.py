"""Find the numeric rows and columns that are annotation, controls or repeated measurements.

Samples of one assay share a form of id and a distribution of values. A line that has neither is annotation.
"""

import re
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from omitype.clinical.variables import find_clinical_features, is_technical_column
from omitype.formatting import format_examples
from omitype.identifiers import headers, patterns
from omitype.identifiers.matching import match_pattern
from omitype.io.contents import RawMatrix
from omitype.io.inference import measurements
from omitype.options import format_parameter

# Of a longer axis, only this many ids at each end are inspected.
EDGE_ID_COUNT = 1_000
REFERENCE_LINE_COUNT = 100
MAX_LINE_LENGTH = 1_000
MIN_CORRELATED_LENGTH = 15
MAX_SPREAD_RATIO = 5
MAX_SAMPLE_SERIES = 4
MAX_EDGE_ANNOTATIONS = 10
MIN_EDGE_TEST_SAMPLES = 8
_KEEP_ADVICE = {
    "samples": "To keep one, list it in the clinical table.",
    "features": "To keep one, name it like the others.",
}
MAX_CONTROL_FRACTION = 0.25
_WORD_ID = r"^\D*[a-z]\D*$|\pL \pL"
_REMAINDER_ID = r"(?i)^(|others?|unclassified|unassigned|unknown)$"
_SUMMARY_WORD = r"(?i)(^|[\W_])(mean|avg|average|median|sd|sum|total)($|[\W_])"
_CODE_ID = r"^\pL{1,4}[-_.]?\d+$"
_READ_SUMMARY = r"^(N_(unmapped|multimapping|noFeature|ambiguous)|X?__[a-z_A-Z]+)$"


def drop_non_samples(table: RawMatrix, clinical_ids: pd.Index, *, check_values: bool) -> RawMatrix:
    """Drop the rows of a samples × features table that are no samples. An id in `clinical_ids` is always a sample."""
    ids = _get_ids(table)
    is_word = match_pattern(ids, r"^\D+$")
    kinds = [headers.ANNOTATION, headers.TOTAL, *[headers.STATISTIC] * bool(2 * is_word.sum() < len(ids))]
    is_dropped = _match_headers(ids, is_word, kinds)
    if is_dropped.any():
        table = _drop_rows(table, is_dropped & ~ids.isin(clinical_ids), "annotation or totals, not samples")
    if check_values:
        table = _drop_irregular_rows(_drop_controls(table, clinical_ids), "samples", clinical_ids)
        table = _drop_outlier_edges(table, clinical_ids)
    return table


def drop_non_features(table: RawMatrix, *, check_values: bool) -> RawMatrix:
    """Drop the columns of a samples × features table that are no features."""
    transposed = table.transpose()
    ids = _get_ids(transposed)
    is_summary = match_pattern(ids, _READ_SUMMARY) | _match_headers(ids, match_pattern(ids, r"^\D+$"), [headers.TOTAL])
    transposed = _drop_rows(transposed, is_summary, "summaries, not features")
    transposed = _drop_rows(transposed, find_clinical_features(_get_ids(transposed)), "clinical variables or labels")
    if check_values:
        # Short or upper-case names such as KIT are genes.
        is_technical = match_pattern(ids := _get_ids(transposed), r"^\D{2,}[a-z]\D{2,}$")
        is_technical[is_technical] = list(map(is_technical_column, ids[is_technical]))
        transposed = _drop_rows(transposed, is_technical, "technical variables")
        transposed = _drop_irregular_rows(transposed, "features", ids[:0])
    return replace(transposed.transpose(), source_files=table.source_files)


def drop_repeated_measurements(table: RawMatrix, requested: str | None, clinical_ids: pd.Index) -> RawMatrix:
    """Keep one group of rows if the same stems recur under affixes, unless the groups may be distinct samples."""
    groups = measurements.find_measurement_groups(_get_ids(table))
    if groups is None:
        return table
    affixed_ids = _get_ids(table)[np.concatenate([rows for name, rows in groups.indices.items() if name])]
    if measurements.find_measurement(groups.indices, requested) is None:
        # `WT_1` and `KO_1`, or `P1_A` and `P1_B`, are different samples.
        are_numbers = all(stem is None or (stem.isdigit() and len(stem) < 4) for stem in groups.stems)
        are_letters = all(len(name) < 2 for name in groups.distinctive_names)
        if are_numbers or are_letters or affixed_ids.isin(clinical_ids).mean() > 0.5:
            return table
        first, *others = (_read_rows(table, rows[:REFERENCE_LINE_COUNT]) for rows in groups.indices.values())
        if not any(_flag_outlier_lines(other, first).mean() > 0.5 or _is_copy(first, other) for other in others):
            return table.add_warning(
                "possible_repeated_measurements",
                f"The same ids recur with the affixes {format_examples(groups.indices, 6)}, and each is read as a "
                "sample. If they are measurements of one sample, choose one with `measurement`.",
            )
    return measurements.select_row_group(table, groups, requested)


def warn_of_repeated_assays(tables: list[RawMatrix]) -> list[RawMatrix]:
    """Warn of each samples × features table that is a rescaled copy of an earlier one."""
    checked_tables: list[RawMatrix] = []
    for table in tables:
        for other in checked_tables if table.samples_in is None else ():
            if (
                table.rows is None
                or table.columns is None
                or not (table.rows.equals(other.rows) and table.columns.equals(other.columns))
            ):
                continue
            indices = np.arange(min(len(table.rows), REFERENCE_LINE_COUNT))
            if len(indices) >= MIN_CORRELATED_LENGTH and _is_copy(
                _read_rows(table, indices), _read_rows(other, indices)
            ):
                message = f"It repeats the values of {other.origin} on another scale, so one assay counts twice."
                table = table.add_warning("repeated_assay", f"{message} Leave one out.")
                break
        checked_tables.append(table)
    return checked_tables


def _get_ids(table: RawMatrix) -> pd.Index:
    assert table.rows is not None
    return table.rows


def _match_headers(ids: pd.Index, is_candidate: np.ndarray, kinds: list[re.Pattern[str]]) -> np.ndarray:
    mask = is_candidate.copy()
    mask[mask] = [any(headers.matches_header(kind, text) for kind in kinds) for text in ids[mask]]
    return mask


def _drop_rows(table: RawMatrix, mask: np.ndarray, description: str) -> RawMatrix:
    if not mask.any():
        return table
    note = f"These are {description}, and are left out: {format_examples(_get_ids(table)[mask], 12)}."
    return table.select_rows(~mask).add_note(note)


def _drop_controls(table: RawMatrix, clinical_ids: pd.Index) -> RawMatrix:
    ids = _get_ids(table)
    is_control = match_pattern(ids, patterns.TECHNICAL_CONTROLS)
    for name, column in () if table.row_annotations is None else table.row_annotations.items():
        if headers.normalize_header(name) in ("sampletype", "welltype"):
            types = pd.Index(column.str.lower())
            is_control |= match_pattern(types, patterns.TECHNICAL_CONTROLS) | (
                (types == "control") & ("sample" in types)
            )
    if not 0 < is_control.mean() <= MAX_CONTROL_FRACTION:
        return table
    return _drop_rows(table, is_control & ~ids.isin(clinical_ids), "technical controls")


def _drop_irregular_rows(table: RawMatrix, kind: str, clinical_ids: pd.Index) -> RawMatrix:
    """Drop the rows with an irregular id if their values differ too, and warn of the others."""
    all_ids = _get_ids(table)
    indices = np.arange(len(all_ids))
    indices = np.union1d(indices[:EDGE_ID_COUNT], indices[-EDGE_ID_COUNT:])
    ids = all_ids[indices]
    is_irregular, is_outside_series = _find_irregular_ids(ids, table.detached_ids, is_sample_axis=kind == "samples")
    if not is_irregular.any():
        return table
    is_listed = ids.isin(clinical_ids)
    is_irregular &= ~is_listed
    reference_positions = np.flatnonzero(~is_irregular)[:REFERENCE_LINE_COUNT]
    if not is_irregular.any() or len(reference_positions) < 2:
        return table
    values, reference = (_read_rows(table, indices[rows]) for rows in (is_irregular, reference_positions))
    is_dropped = np.zeros(len(ids), bool)
    is_dropped[is_irregular] = _flag_outlier_lines(values, reference) & ~match_pattern(ids[is_irregular], _CODE_ID)
    is_dropped |= is_irregular & match_pattern(ids, _SUMMARY_WORD) & (kind == "samples")
    has_accessions = match_pattern(ids[~is_irregular], patterns.ACCESSIONS).all()
    if has_accessions or is_listed[~is_irregular].mean() > 0.9:
        is_dropped |= is_irregular & is_outside_series
    is_unrelated = is_irregular & is_outside_series & ~is_dropped
    is_unrelated[is_irregular] &= _are_uncorrelated(values, reference)
    is_ambiguous = is_irregular & ~is_dropped & ~is_unrelated
    if is_unrelated.any():
        table = table.add_warning(
            f"irregular_{kind}_dropped",
            f"These are left out, since neither their ids nor their values resemble those of the {kind}: "
            f"{format_examples(ids[is_unrelated], 12)}. {_KEEP_ADVICE[kind]}",
        )
    if is_ambiguous.any():
        table = table.add_warning(
            f"doubtful_{kind}",
            f"Check that these are {kind}, since their ids differ in form from the others: "
            f"{format_examples(ids[is_ambiguous], 12)}. If they are annotation, leave them out, as in "
            f"{format_parameter('exclude_columns', ids[is_ambiguous][0])}.",
        )
    mask = np.isin(np.arange(len(all_ids)), indices[is_dropped | is_unrelated])
    return _drop_rows(table, mask, f"annotation, not {kind}")


def _drop_outlier_edges(table: RawMatrix, clinical_ids: pd.Index) -> RawMatrix:
    """Where sample ids have no common form, only the values can reveal annotation before or after the samples."""
    ids = _get_ids(table)
    edge_size = min(MAX_EDGE_ANNOTATIONS, len(ids) // 3)
    if not MIN_EDGE_TEST_SAMPLES <= len(ids) <= EDGE_ID_COUNT or table.matrix.shape[1] < MIN_CORRELATED_LENGTH:
        return table
    is_inner = np.zeros(len(ids), bool)
    is_inner[edge_size:-edge_size] = True
    is_candidate = ~is_inner & ~_find_regular_ids(ids)[0] & ~ids.isin(clinical_ids) & ~match_pattern(ids, _CODE_ID)
    if not (is_candidate := _is_at_edge(is_candidate)).any():
        return table
    reference = _read_rows(table, np.flatnonzero(is_inner)[:REFERENCE_LINE_COUNT])
    is_candidate[is_candidate] = _flag_outlier_lines(_read_rows(table, np.flatnonzero(is_candidate)), reference)
    if not (is_dropped := _is_at_edge(is_candidate)).any():
        return table
    examples = format_examples(ids[is_dropped], 12)
    message = f"These are left out, since their values are unlike those of the samples: {examples}."
    return table.select_rows(~is_dropped).add_warning(
        "irregular_samples_dropped", f"{message} {_KEEP_ADVICE['samples']}"
    )


def _find_regular_ids(ids: pd.Index) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Return masks of the regular and of the recognised ids, and the sizes of the numbered series, largest first."""
    templates = list(map(headers.mask_digits, ids))
    series = Counter(
        {template: count for template, count in Counter(templates).items() if "#" in template and count > 1}
    )
    is_recognized = match_pattern(ids, f"{patterns.SAMPLE_IDS}|{patterns.FEATURE_IDS}")
    is_regular = np.array([template in series for template in templates], bool) | is_recognized
    return is_regular | match_pattern(ids, _REMAINDER_ID), is_recognized, sorted(series.values(), reverse=True)


def _find_irregular_ids(
    ids: pd.Index, detached_ids: frozenset[str], *, is_sample_axis: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the ids that lack a trait of the others, and of the words outside a numbered series."""
    is_regular, is_recognized, series_sizes = _find_regular_ids(ids)
    is_word = match_pattern(ids, _WORD_ID + r"|^\D+$" * is_sample_axis) & ~is_regular
    series_size = sum(series_sizes[: MAX_SAMPLE_SERIES if is_sample_axis else 1])
    if max(series_size, is_recognized.sum()) >= max(3, 0.9 * (~is_word).sum(), 0.6 * len(ids)):
        return ~is_regular & (is_word | _is_at_edge(~is_regular)), is_word
    is_irregular = ids.isin(detached_ids)
    interior = is_word[~_is_at_edge(is_word)]
    if len(interior) >= max(3, 0.6 * len(ids)) and interior.mean() <= 0.02:
        is_irregular |= is_word & (_is_at_edge(is_word) | is_sample_axis)
    return is_irregular, np.zeros(len(ids), bool)


def _is_at_edge(mask: np.ndarray) -> np.ndarray:
    """Return the leading and trailing runs of a mask."""
    return np.logical_and.accumulate(mask) | np.logical_and.accumulate(mask[::-1])[::-1]


def _read_rows(table: RawMatrix, indices: np.ndarray) -> np.ndarray:
    columns = np.arange(min(table.matrix.shape[1], MAX_LINE_LENGTH))
    values = table.matrix.select(np.sort(indices), columns).by_rows().compute(scheduler="synchronous")
    return np.where(np.isfinite(values), values, np.nan).astype(float)[np.argsort(np.argsort(indices))]


def _flag_outlier_lines(lines: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return a mask of the lines whose number type, range or spread is far from that of every reference line."""

    def summarize_lines(values: np.ndarray) -> tuple[np.ndarray, ...]:
        nonzero = np.where(values == 0, np.nan, values)
        low, high = np.nanquantile(values, [0.05, 0.95], axis=1)
        return low, high, np.nanmean(np.where(np.isnan(nonzero), np.nan, nonzero == np.round(nonzero)), axis=1)

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        (low, high, integer_fraction), (lows, highs, integer_fractions) = (
            summarize_lines(lines),
            summarize_lines(reference),
        )
        min_spread, max_spread = np.nanmin(highs - lows), np.nanmax(highs - lows)
        is_outlier = np.isnan(low) | (low > np.nanmax(highs) + min_spread) | (high < np.nanmin(lows))
        if lines.shape[1] >= MIN_CORRELATED_LENGTH:
            is_outlier |= (high - low > MAX_SPREAD_RATIO * max_spread) & (max_spread > 0)
            is_outlier |= high - low < min_spread / MAX_SPREAD_RATIO
        is_outlier |= (integer_fraction > 0.9) & (np.nanmax(integer_fractions) < 0.3)
        return is_outlier | ((integer_fraction < 0.3) & (np.nanmin(integer_fractions) > 0.9))


def _standardize_ranks(lines: np.ndarray) -> np.ndarray:
    """Return ranks scaled so that the dot product of two lines is their Spearman correlation."""
    ranks = pd.DataFrame(lines).rank(axis=1)
    centered = ranks.sub(ranks.mean(axis=1), axis=0).fillna(0).to_numpy()
    return centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-9)


def _are_uncorrelated(lines: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return a mask of the lines whose best correlation with a reference line is at the level of noise."""
    length = lines.shape[1]
    threshold = np.tanh(np.sqrt((2 * np.log(len(reference)) + 9) / max(length - 3, 1)))
    correlations = _standardize_ranks(lines) @ _standardize_ranks(reference).T
    return (correlations.max(axis=1) < threshold) & (length >= MIN_CORRELATED_LENGTH)


def _is_copy(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether the features order the samples alike in two samples × features matrices."""
    correlations = (_standardize_ranks(first.T) * _standardize_ranks(second.T)).sum(axis=1)
    return bool(np.median(correlations) > 0.9)
