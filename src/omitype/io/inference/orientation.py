"""Infer on which axis each table has its samples. Its shape is never evidence."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from omitype.formatting import format_examples
from omitype.identifiers import headers, patterns
from omitype.identifiers.matching import SampleMap, as_ids, match_id_indices, match_pattern
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.options import ReadOptions
from omitype.options import format_parameter

OTHER_AXIS = {"rows": "columns", "columns": "rows"}
# An axis overlaps a list of ids if they share this fraction of the shorter, and the other axis a tenth as much at most.
MIN_OVERLAP = 0.1
MAX_INSPECTED_IDS = 2_000


class Orientation(NamedTuple):
    """The axis that holds a table's samples, and the evidence."""

    samples_in: str
    reason: str
    is_explicit: bool = False


def infer_orientations(
    tables: list[RawMatrix],
    options: ReadOptions,
    known_features: Mapping[str, Iterable[str]],
    clinical_ids: pd.Index,
    sample_map: SampleMap,
) -> list[Orientation]:
    """Return the orientation of each table, or raise if one has no evidence."""
    model_features = as_ids(feature for features in known_features.values() for feature in features).unique()
    orientations = [
        _infer_table_orientation(table, options, model_features, clinical_ids, sample_map) for table in tables
    ]
    while None in orientations:
        index, orientation = _orient_next_table(tables, orientations, sample_map)
        orientations[index] = orientation
    return list(filter(None, orientations))


def _infer_table_orientation(
    table: RawMatrix, options: ReadOptions, model_features: pd.Index, clinical_ids: pd.Index, sample_map: SampleMap
) -> Orientation | None:
    is_named = isinstance(options.samples_in, Mapping) and table.name in options.samples_in
    # A setting for all omics concerns tables: it does not transpose a container that names its samples.
    if table.samples_in and table.rows is not None and (table.is_validated or not is_named):
        return Orientation(table.samples_in, "the format says so")
    if requested := options.get_value("samples_in", table.name):
        return Orientation(requested, "`samples_in` says so", is_explicit=True)
    if table.samples_in:
        return Orientation(table.samples_in, "the array has no ids, so this is its stated or default layout")
    if axis := _find_overlapping_axis(table, model_features, {}):
        return Orientation(OTHER_AXIS[axis], f"the {axis} are the model's features")
    if axis := _find_overlapping_axis(table, clinical_ids, sample_map):
        return Orientation(axis, "they match the clinical ids")
    if by_ids := _orient_by_ids(table):
        return by_ids
    # UCSC Xena writes `sample` in the corner to name the header row, so that corner is the weakest evidence.
    return None if table.corner == "sample" else _orient_by_corner(table)


def _orient_by_corner(table: RawMatrix) -> Orientation | None:
    for kind, axis in ((headers.FEATURE, "columns"), (headers.SAMPLE, "rows")):
        if headers.matches_header(kind, table.corner):
            return Orientation(axis, f"the corner cell is {table.corner!r}")
    return None


def _orient_by_ids(table: RawMatrix) -> Orientation | None:
    reasons = {}
    for axis, ids in _get_axes(table).items():
        ids = ids[:: max(1, len(ids) // MAX_INSPECTED_IDS)]
        is_symbol = match_pattern(ids, patterns.GENE_SYMBOLS)
        if match_pattern(ids, patterns.SAMPLE_IDS).mean() > 0.5:
            reasons[axis] = f"ids such as {ids[len(ids) // 2]!r} name samples"
        elif match_pattern(ids, patterns.FEATURE_IDS).mean() > 0.5 or is_symbol.sum() >= max(2, 0.02 * len(ids)):
            reason = f"the {axis} have ids such as {ids[is_symbol.argmax()]!r}, which name features"
            reasons.setdefault(OTHER_AXIS[axis], reason)
    return Orientation(*reasons.popitem()) if len(reasons) == 1 else None


def _orient_next_table(
    tables: list[RawMatrix], orientations: list[Orientation | None], sample_map: SampleMap
) -> tuple[int, Orientation]:
    """Orient one more table: by the samples of an oriented one, by its corner, or by the only ids that two share."""
    pending = [index for index, orientation in enumerate(orientations) if orientation is None]
    for index, (other, orientation) in product(pending, zip(tables, orientations, strict=True)):
        samples = _get_axes(other).get(orientation.samples_in) if orientation else None
        if samples is not None and (axis := _find_overlapping_axis(tables[index], samples, sample_map)):
            return index, Orientation(axis, f"they match the samples of {other.name}")
    for index in pending:
        if orientation := _orient_by_corner(tables[index]):
            return index, orientation
    for index, other in product(pending, (tables[index] for index in pending)):
        if other.name != tables[index].name:  # parts of one omic share their features
            overlaps = [_compute_overlaps(tables[index], ids, sample_map) for ids in _get_axes(other).values()]
            axes = [axis for overlap in overlaps for axis in overlap if overlap[axis] >= MIN_OVERLAP]
            if len(axes) == 1:
                return index, Orientation(axes[0], f"they are the only ids shared with {other.name}")
    table = tables[pending[0]]
    examples = "; ".join(f"its {axis} are {format_examples(ids)}" for axis, ids in _get_axes(table).items())
    choices = (format_parameter("samples_in", {table.name: axis} if len(tables) > 1 else axis) for axis in OTHER_AXIS)
    problem = f"nothing shows whether its samples are in rows or in columns ({examples or 'it has no ids'})."
    raise make_file_error(table.origin, f"{problem} Give {' or '.join(choices)}.", "samples_in")


def _find_overlapping_axis(table: RawMatrix, known_ids: pd.Index, sample_map: SampleMap) -> str | None:
    overlaps = _compute_overlaps(table, known_ids, sample_map)
    axis = max(overlaps, key=lambda axis: overlaps[axis], default="rows")
    is_unambiguous = overlaps.get(axis, 0) >= MIN_OVERLAP and overlaps.get(OTHER_AXIS[axis], 0) <= overlaps[axis] / 10
    return axis if is_unambiguous else None


def _compute_overlaps(table: RawMatrix, known_ids: pd.Index, sample_map: SampleMap) -> dict[str, float]:
    if not len(known_ids):
        return {}
    known_ids, axes = known_ids.unique(), _get_axes(table)
    counts = {axis: np.count_nonzero(ids.isin(known_ids)) for axis, ids in axes.items()}
    # Numbers match by chance, so then the other axis is also compared under other spellings.
    if not any(count and not str(axes[axis][0]).isdigit() for axis, count in counts.items()):
        counts = {
            axis: np.count_nonzero(match_id_indices(ids, known_ids, sample_map) >= 0) for axis, ids in axes.items()
        }
    return {axis: min(1, count / min(len(known_ids), len(axes[axis]))) for axis, count in counts.items()}


def _get_axes(table: RawMatrix) -> dict[str, pd.Index]:
    axes = {"rows": table.rows, "columns": table.columns}
    return {axis: ids for axis, ids in axes.items() if ids is not None and len(ids)}
