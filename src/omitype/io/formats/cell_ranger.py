"""Cell Ranger's sparse features × barcodes matrices: Matrix Market with its two lists of ids, and HDF5."""

import re
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from omitype.data import LazyMatrix
from omitype.identifiers.headers import split_words
from omitype.io import files
from omitype.io.contents import Contents, RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.options import ReadOptions
from omitype.io.text.conversion import format_cells
from omitype.runtime import blockwise
from omitype.storage.sources import ArraySource

BATCH_BYTES = 2**24


def find_companions(path: Path) -> list[Path]:
    """Return the lists of features and barcodes beside a `matrix.mtx`, which share its prefix."""
    if not (match := re.fullmatch(r"(.*?)(matrix)?\.mtx(\.gz)?", path.name)):
        return []
    names = (f"{match[1]}{kind}.tsv{suffix}" for kind in ("features", "genes", "barcodes") for suffix in ("", ".gz"))
    return [path.with_name(name) for name in names if path.with_name(name).is_file()]


def read_matrix_market(path: Path, name: str, options: ReadOptions) -> Contents:
    from omitype.storage.sparse_scratch import TripletSorter

    banner_lines = list(takewhile(lambda line: line.startswith("%"), files.iter_lines(path)))
    sizes = next((line for line in files.iter_lines(path) if not line.startswith("%")), "").split()
    if (
        not re.search(r"coordinate (integer|real) general", banner_lines[0])
        or len(sizes) != 3
        or not "".join(sizes).isdigit()
    ):
        raise make_file_error(path, "only Matrix Market's general coordinate form is read. Save it as AnnData.")
    feature_count, barcode_count, entry_count = map(int, sizes)
    companions = find_companions(path)
    if len(companions) < 2:
        raise make_file_error(path, "Matrix Market holds no ids. Put features.tsv and barcodes.tsv beside it.")
    features, barcodes = (
        pd.DataFrame([line.rstrip("\n").split("\t") for line in files.iter_lines(companions[index]) if line.strip()])
        for index in (0, -1)
    )
    if (len(features), len(barcodes)) != (feature_count, barcode_count):
        problem = f"it declares {feature_count:,} features × {barcode_count:,} barcodes, but the lists beside it have"
        raise make_file_error(path, f"{problem} {len(features):,} and {len(barcodes):,}. Copy the three files again.")
    sorter = TripletSorter.create((barcode_count, feature_count))
    task = partial(_sort_entries, path.absolute(), len(banner_lines) + 1, entry_count, sorter)
    source = sorter.merge(blockwise.run_tasks([task], f"Reading {path.name}")[0], f"Sorting {path.name}")
    return _split_feature_types(
        source,
        barcodes[0],
        features.set_axis(["id", "symbol", "type", *features.columns[3:]][: features.shape[1]], axis=1),
        name,
        path,
    )


def read_hdf5_matrix(group: Any, path: Path, name: str) -> Contents:
    """Read the group `matrix` of a Cell Ranger file, in place."""
    from omitype.storage.hdf5_array import Hdf5Array
    from omitype.storage.sparse import MEMBER_NAMES, CompressedMatrix

    def read_texts(key: str) -> list[str]:
        return format_cells(pd.Series(group[key][:]))

    data, indices, indptr = (Hdf5Array.open(path, f"matrix/{member}") for member in MEMBER_NAMES)
    feature_count, barcode_count = map(int, group["shape"][:])
    source = CompressedMatrix(path.absolute(), data, indices, indptr, (barcode_count, feature_count), "csr")
    keys = {"id": "id", "symbol": "name", "type": "feature_type"}
    features = pd.DataFrame({column: read_texts(f"features/{key}") for column, key in keys.items()})
    return _split_feature_types(source, read_texts("barcodes"), features, name, path)


def _sort_entries(path: Path, header_line_count: int, entry_count: int, sorter: Any) -> list[Any]:
    types = {"feature": pa.int32(), "barcode": pa.int32(), "value": pa.float32()}
    read_options = pyarrow.csv.ReadOptions(
        use_threads=False, block_size=BATCH_BYTES, skip_rows=header_line_count, column_names=list(types)
    )
    runs, read_count = [], 0
    try:
        with files.open_bytes(path) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                read_options,
                pyarrow.csv.ParseOptions(delimiter=" "),
                pyarrow.csv.ConvertOptions(column_types=types),
            ):
                features, barcodes, values = (column.to_numpy() for column in batch.columns)
                runs.append(sorter.write_run(barcodes - 1, features - 1, values))
                read_count += len(values)
        if read_count != entry_count:
            raise ValueError(f"it declares {entry_count:,} entries and holds {read_count:,}")
    except ValueError as error:
        raise make_file_error(path, f"it is truncated or damaged ({error}). Copy it again.") from None
    return runs


def _split_feature_types(source: ArraySource, barcodes: Any, features: pd.DataFrame, name: str, path: Path) -> Contents:
    """Return an omic for each feature type, such as Gene Expression and Antibody Capture."""
    rows, columns = pd.Index(barcodes, dtype=object).rename(None), pd.Index(features["id"]).rename(None)
    table = RawMatrix(
        name, str(path), LazyMatrix(source), rows, columns, "", "rows", column_annotations=features.filter(["symbol"])
    )
    if "type" not in features or features["type"].nunique() == 1:
        return Contents([table])
    return Contents(
        [
            replace(
                table.select_columns(np.asarray(features["type"] == kind)),
                name=split_words(kind).replace(" ", "_"),
                origin=f"{path} ({kind})",
            )
            for kind in features["type"].unique()
        ]
    )
