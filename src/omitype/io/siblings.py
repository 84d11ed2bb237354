"""Choose one of several files, sheets or list elements that hold measurements of the same samples and features."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omitype.identifiers.matching import find_common_prefix
from omitype.io import files
from omitype.io.contents import RawMatrix
from omitype.io.errors import get_origin_path
from omitype.io.inference import measurements
from omitype.io.inference.assays import get_assay
from omitype.io.options import ReadOptions

MIN_SHARED_FRACTION = 0.8


def select_sibling_measurements(tables: list[RawMatrix], options: ReadOptions) -> list[RawMatrix]:
    """Replace each group of siblings, such as counts, TPM and lengths, by one table."""
    groups: list[list[RawMatrix]] = []
    for table in tables:
        if group := next((group for group in groups if _are_siblings(group[0], table)), None):
            group.append(table)
        else:
            groups.append([table])
    return [table for group in groups for table in (_select_sibling(group, options) if len(group) > 1 else group)]


def _are_siblings(first: RawMatrix, second: RawMatrix) -> bool:
    def have_overlapping_ids(ids: pd.Index | None, other_ids: pd.Index | None) -> bool:
        if ids is None or other_ids is None:
            return False
        return other_ids.isin(ids).sum() >= MIN_SHARED_FRACTION * min(len(ids), len(other_ids))

    if first.is_validated or first.name == second.name or get_assay(first.name) != get_assay(second.name):
        return False
    names = _split_names([first.name, second.name])[1]
    are_measurements = all(map(measurements.is_measurement_name, names))
    return (
        are_measurements
        and have_overlapping_ids(first.columns, second.columns)
        and have_overlapping_ids(first.rows, second.rows)
    )


def _split_names(names: list[str]) -> tuple[str, list[str]]:
    """Return the common prefix of whole words, and the rest of each name."""
    prefix = find_common_prefix(names)
    if not all(re.match(r"$|[\W_]", name[len(prefix) :]) for name in names):
        prefix = re.sub(r"[^\W_]*$", "", prefix)
    if measurements.is_quantity_name(re.split(r"[\W_]+", prefix.strip(" _.-"))[-1]):
        prefix = re.sub(r"[^\W_]*[\W_]*$", "", prefix)  # `counts` beside `counts_scaled`
    return prefix.strip(" _.-"), [name.removeprefix(prefix).strip(" _.-") for name in names]


def _select_sibling(siblings: list[RawMatrix], options: ReadOptions) -> list[RawMatrix]:
    prefix, names = _split_names([table.name for table in siblings])
    paths = {Path(get_origin_path(table.origin)) for table in siblings}
    name = prefix or files.get_stem(paths.pop() if len(paths) == 1 else min(paths).parent)
    choice = measurements.choose_measurement(names, options.get_value("measurement", name), siblings[0].origin)
    return [replace(measurements.record_choice(siblings[names.index(choice.name)], choice), name=name)]
