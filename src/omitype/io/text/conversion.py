"""Convert between cells of text and numbers: missing values, decimal separators and digit grouping."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omitype.io.errors import make_file_error

MISSING_TOKENS = (
    *("", ".", "-", "--", "'--", "?", "–", "—", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "missing"),
    *("#n/a", "#na", "#nv", "#div/0!", "#num!", "#value!", "#null!", "not reported", "not available"),
    *("[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"),
)
# Instruments write these in place of a number. In a column of text they are ordinary values.
_UNQUANTIFIED_TOKENS = ("nd", "n.d.", "ndef", "tag", "filtered", "no data", "bdl", "bloq", "<lod", "< lod", "<lloq")
_BOOLEAN_PATTERN = r"(?i)^(true|false)$"
_NUMBER_PATTERN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_AMBIGUOUS_PATTERN = r"^[-+−]?[1-9]\d{{0,2}}[{}]\d{{3}}$"
_DECIMAL_AND_GROUP_SEPARATORS = {"point": (".", ","), "comma": (",", ".")}
_SPACE_SEPARATORS = " '’\u00a0\u202f"


def format_cell(value: object) -> str:
    """Return a value as a text file would have it: empty if missing, and the number 7.0 as `7`."""
    if isinstance(value, float):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else value.decode(errors="replace") if isinstance(value, bytes) else str(value).strip()


def format_cells(values: pd.Series | pd.Index | pa.Array | pa.ChunkedArray) -> list[str]:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return list(map(format_cell, values.to_pylist()))
    return ["" if is_na else format_cell(value) for value, is_na in zip(values.tolist(), pd.isna(values), strict=True)]


def is_missing(cells: pa.Array) -> np.ndarray:
    return _to_mask(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_TOKENS)))


def is_boolean(cells: pa.Array) -> np.ndarray:
    return _to_mask(pc.match_substring_regex(cells, _BOOLEAN_PATTERN))


def parse_numbers(cells: pa.Array, decimal: str | None, *, booleans: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of trimmed cells, with NaN for missing ones, and a mask of the cells that hold other text.

    If `decimal` is None, a point is the decimal separator and a comma is text.
    """
    cells = pc.replace_substring(pc.utf8_lower(cells), "−", "-")
    if booleans:
        cells = pc.replace_substring(pc.replace_substring(cells, "true", "1"), "false", "0")
    is_absent = _to_mask(pc.is_in(cells, pa.array(MISSING_TOKENS + _UNQUANTIFIED_TOKENS)))
    separator, group_separator = _DECIMAL_AND_GROUP_SEPARATORS[decimal] if decimal else (".", "")
    if separator == ".":
        with suppress(pa.ArrowInvalid):
            return _to_floats(pc.if_else(is_absent, None, cells)), np.zeros(len(cells), bool)
    grouping = f"[{group_separator}{_SPACE_SEPARATORS}]"
    is_grouped = pc.match_substring_regex(cells, rf"^[-+]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{separator}]\d*)?$")
    if pc.any(is_grouped).as_py():
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, grouping, ""), cells)
    if separator == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "point"), ",", ".")
    is_number = pc.match_substring_regex(cells, _NUMBER_PATTERN)
    return _to_floats(pc.if_else(is_number, cells, None)), ~(_to_mask(is_number) | is_absent)


def detect_decimal_separator(cells: pa.Array) -> str | None:
    """Return the separator that some cell proves, as `1,5`, `0.125` and `1,234,567` do."""
    evidence_counts = {}
    for name, (separator, grouping) in _DECIMAL_AND_GROUP_SEPARATORS.items():
        fraction = rf"^[-+−]?(\d*|\d{{1,3}}([{grouping}{_SPACE_SEPARATORS}]\d{{3}})+)[{separator}]\d+([eE][-+]?\d+)?$"
        evidence_counts[name] = (
            _count_matches(cells, fraction)
            - _count_matches(cells, _AMBIGUOUS_PATTERN.format(separator))
            + _count_matches(cells, rf"^[-+−]?[1-9]\d{{0,2}}([{grouping}]\d{{3}}){{2,}}$")
        )
    return max(evidence_counts, key=lambda name: evidence_counts[name]) if any(evidence_counts.values()) else None


def check_decimal_unambiguous(cells: pa.Array, origin: str, *, may_group_by_points: bool = False) -> None:
    """Refuse `1,234`. Also refuse `1.234` if `may_group_by_points`, or if only numbers below 1,000 are integers."""
    has_small_integers = _count_matches(cells, r"^[1-9]\d{0,2}$") > len(cells) / 20
    may_group_by_points |= has_small_integers and not _count_matches(cells, r"^\d{4,}$")
    for name in ("comma", "point") if may_group_by_points else ("comma",):
        pattern = _AMBIGUOUS_PATTERN.format(_DECIMAL_AND_GROUP_SEPARATORS[name][0])
        if len(ambiguous_cells := cells.filter(pc.match_substring_regex(cells, pattern))):
            raise make_file_error(
                origin,
                f"in {ambiguous_cells[0].as_py()!r} the {name} may mark decimals or thousands. "
                'Name the decimal separator with `decimal="point"` or `decimal="comma"`.',
                "decimal",
            )


def _count_matches(cells: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(cells, pattern).true_count


def _to_floats(cells: pa.Array) -> np.ndarray:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def _to_mask(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)
