"""One file for each sample, as salmon, kallisto, RSEM, HTSeq, STAR and GDC write them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from omitype.clinical.variables import is_clinical_header
from omitype.data import LazyMatrix
from omitype.identifiers import headers
from omitype.identifiers.matching import find_common_prefix
from omitype.io import files
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.formats import detect_format
from omitype.io.inference import measurements
from omitype.io.inference.assays import get_assay
from omitype.io.text import conversion, dialect
from omitype.runtime import blockwise, memory_budget, scratch
from omitype.storage.sources import TiledArray

MIN_FILE_COUNT = 3
MAX_LINE_LENGTH = 2_000
MAX_FILES_PER_TASK = 16
INSPECTED_LINE_COUNT = 30
# Files with at most this many sets of features come from platforms. A feature must then be in most of the files.
MAX_PLATFORM_COUNT = 4
MIN_FEATURE_COVERAGE = 0.9


@dataclass(frozen=True)
class _SampleFile:
    """The first lines of a file that may hold one sample."""

    delimiter: str
    header: tuple[str, ...]  # made up, if the file has none
    has_header: bool
    value_indices: tuple[int, ...]
    first_ids: frozenset[str]


def group_sample_files(paths: list[Path]) -> list[list[Path]]:
    """Return the groups of files that have the same layout and features, and whose columns name no samples."""
    if len(paths) < MIN_FILE_COUNT:
        return []
    groups: dict[tuple, list[Path]] = defaultdict(list)
    reference_ids: dict[tuple, frozenset[str]] = {}
    for path in paths:
        if path.is_file() and detect_format(path) == "text" and (file := _inspect_file(path)):
            key = (file.header[0], len(file.header), file.value_indices)
            if not file.first_ids.isdisjoint(reference_ids.setdefault(key, file.first_ids)):
                groups[key].append(path)
    # Files that name several assays are the omics of one sample.
    groups_of_samples = (
        group for group in groups.values() if len({get_assay(path.name) for path in group} - {None}) < 2
    )
    return [group for group in groups_of_samples if len(group) >= MIN_FILE_COUNT]


def get_sample_ids(paths: list[Path]) -> list[str]:
    """Name each sample after its file without the common suffix, or after its directory if the names repeat."""
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        return [path.absolute().parent.name for path in paths]
    suffix = re.search(r"[\W_].*|$", find_common_prefix([name[::-1] for name in names])[::-1])
    return [name.removesuffix(suffix[0] if suffix else "") for name in names]


def read_sample_files(
    paths: list[Path],
    sample_ids: list[str],
    name: str,
    origin: str,
    requested: str | None,
    default_measurement: str | None = None,
    id_header: str | None = None,
) -> RawMatrix:
    """Stack one column of each file. The largest file names the features, whatever the order of `paths`."""
    paths = [path.absolute() for path in paths]
    reference = max(paths, key=lambda path: (path.stat().st_size, path.name))
    if not (file := _inspect_file(reference, is_known=True)):
        raise make_file_error(reference, "it is empty or holds no column of numbers. Download it again.")
    value_names = {file.header[index]: index for index in file.value_indices}
    default = default_measurement if file.has_header else next(iter(value_names))
    choice = measurements.choose_measurement(value_names, requested, origin, default)
    id_index = file.header.index(id_header) if id_header in file.header else 0
    read_column = partial(_read_column, layout=file, id_index=id_index, value_index=value_names[choice.name])
    features, _, symbols = read_column(reference)
    step = max(1, min(memory_budget.get_block_bytes() // (4 * len(features)), MAX_FILES_PER_TASK))
    groups = list(batched(paths, step, strict=False))
    tiles = TiledArray(scratch.create_directory(), list(map(len, groups)), [len(features)], np.dtype(np.float32))
    tasks = [partial(_write_tile, read_column, group, reference, tiles, index) for index, group in enumerate(groups)]
    results = blockwise.run_tasks(tasks, f"Reading {name}")
    notes = (f"{len(paths):,} files are read, one for each sample.",)
    table = RawMatrix(
        name,
        origin,
        LazyMatrix(tiles),
        pd.Index(sample_ids, dtype=object),
        features,
        "",
        "rows",
        notes=notes,
        column_annotations=symbols,
    )
    if len(value_names) > 1 or choice.matched_options:
        table = measurements.record_choice(table, choice)
    feature_counts = [count for counts, _ in results for count in counts]
    if not 1 < len(set(feature_counts)) <= MAX_PLATFORM_COUNT:
        return table
    is_shared = np.sum([coverage for _, coverage in results], axis=0) >= MIN_FEATURE_COVERAGE * len(paths)
    platforms = pd.Series([f"{count:,} features" for count in feature_counts], dtype="category")
    note = (
        f"The files come from {len(set(feature_counts))} platforms. The {is_shared.sum():,} shared features are read."
    )
    return replace(table, source_files=platforms).select_columns(is_shared).add_note(note)


def _inspect_file(path: Path, *, is_known: bool = False) -> _SampleFile | None:
    """Return the layout of a file, or None if it holds no single sample. If `is_known`, any header will do."""
    lines = list(islice((line for line in files.iter_lines(path) if line.strip() and line[0] != "#"), 2))
    if len(lines) < 2 or len(lines[0]) > MAX_LINE_LENGTH:
        return None
    delimiter = next((delimiter for delimiter in "\t,; " if delimiter in lines[0]), "\t")
    first, *rows = islice(_iter_rows(path, delimiter), INSPECTED_LINE_COUNT)
    rows = [row for row in rows if len(row) == len(first)]
    has_header = conversion.parse_numbers(pa.array(first[1:], pa.string()), "point")[1].any()
    header = first if has_header else [f"column {index + 1}" for index in range(len(first))]
    if not rows or (not has_header and headers.matches_header(headers.FEATURE, first[0])):
        return None
    numeric_indices = [
        index
        for index in range(1, len(first))
        if not conversion.parse_numbers(pa.array([row[index] for row in rows]), "point")[1].any()
        and not headers.matches_header(headers.ANNOTATION, header[index])
    ]
    names = [header[index] for index in numeric_indices]
    describes_samples = headers.matches_header(headers.SAMPLE, header[0]) or any(map(is_clinical_header, names))
    is_one_sample = (
        len(names) == 1 or not has_header or 2 * sum(map(measurements.is_measurement_name, names)) > len(names)
    )
    if not names or not (is_known or (is_one_sample and not describes_samples and (has_header or len(names) <= 3))):
        return None
    return _SampleFile(
        delimiter, tuple(header), bool(has_header), tuple(numeric_indices), frozenset(row[0] for row in rows)
    )


def _iter_rows(path: Path, delimiter: str) -> Iterator[list[str]]:
    return dialect.split_rows((line for line in files.iter_lines(path) if line.strip() and line[0] != "#"), delimiter)


def _read_column(
    path: Path, *, layout: _SampleFile, id_index: int, value_index: int
) -> tuple[pd.Index, np.ndarray, pd.DataFrame | None]:
    """Return the feature ids, the values and the gene symbols of one file."""
    rows = list(_iter_rows(path, layout.delimiter))
    if len(rows) < 2 or set(map(len, rows)) != {len(layout.header)}:
        raise make_file_error(path, f"it is truncated, or lacks the {len(layout.header)} columns of the other files.")
    if layout.has_header and (header := rows.pop(0)) != list(layout.header) and len(layout.value_indices) > 1:
        raise make_file_error(path, f"its columns ({', '.join(header)}) differ from those of the other files.")
    cells = [row[value_index] for row in rows]
    values, is_text = conversion.parse_numbers(pa.array(cells, pa.string()), "point")
    if is_text.any():
        raise make_file_error(path, f"{cells[is_text.argmax()]!r} in {layout.header[value_index]!r} is not a number.")
    ids = pd.Index(headers.make_names_unique(row[id_index] for row in rows), dtype=object)
    symbol = headers.find_header(headers.SYMBOL, layout.header)
    return ids, values, pd.DataFrame({symbol: [row[layout.header.index(symbol)] for row in rows]}) if symbol else None


def _write_tile(
    read_column: Callable[[Path], tuple], paths: Sequence[Path], reference: Path, tiles: TiledArray, index: int
) -> tuple[list[int], np.ndarray]:
    """Write one row for each file. Return each file's feature count, and the number of files with each feature."""
    features = read_column(reference)[0]
    block, feature_counts, coverage = (
        np.empty((len(paths), len(features)), np.float32),
        [],
        np.zeros(len(features), np.uint8),
    )
    for row, path in zip(block, paths, strict=True):
        ids, values, _ = read_column(path)
        positions = np.arange(len(ids)) if ids.equals(features) else ids.get_indexer(features)
        if 2 * (positions >= 0).sum() < len(ids):
            raise make_file_error(path, f"its features differ from those of {reference}. Read it as another omic.")
        row[:] = np.append(values, np.nan)[positions]
        coverage += positions >= 0
        feature_counts.append(len(ids))
    tiles.write_tile(index, 0, block)
    return feature_counts, coverage
