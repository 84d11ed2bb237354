"""`.rds` and `.rda` files: matrices, data frames and Bioconductor containers, alone or in lists."""

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pyarrow as pa

from omitype.clinical.join import to_metadata_table
from omitype.clinical.table import MetadataTable
from omitype.data import LazyMatrix
from omitype.exceptions import InputError
from omitype.identifiers.headers import make_names_unique
from omitype.identifiers.matching import normalize_id
from omitype.io import limits
from omitype.io.contents import Contents, RawMatrix
from omitype.io.errors import NotAnOmicError, make_file_error
from omitype.io.formats import frames, long_table
from omitype.io.formats.r_objects import RObject, parse_r_file
from omitype.io.inference import measurements, table_type
from omitype.io.inference.column_roles import infer_column_roles
from omitype.io.options import ReadOptions
from omitype.io.text.conversion import format_cells
from omitype.io.text.dialect import TablePreview
from omitype.runtime import scratch
from omitype.storage.sources import NpyFile
from omitype.storage.sparse_scratch import spill_sparse

_REMEDY = "In R, save a SummarizedExperiment or a named list of numeric matrices with saveRDS."


def read_r_file(path: Path, name: str, options: ReadOptions) -> Contents:
    """The file is loaded whole, so it is parsed in this process."""
    converter = _Converter(str(path), name, options, scratch.create_directory())
    contents = converter.convert_file(path)
    name_counts = Counter(table.name for table in contents.tables)
    contents.tables = [
        table if name_counts[table.name] > 1 else replace(table, qualified_name=None) for table in contents.tables
    ]
    return contents


def read_r_metadata(path: Path) -> list[MetadataTable]:
    converter = _Converter(str(path), "", ReadOptions(), scratch.create_directory(), metadata_only=True)
    return [replace(table, is_embedded=False) for table in converter.convert_file(path).metadata_tables]


@dataclass
class _Converter:
    """Collects the matrices and tables of one file."""

    file_origin: str
    default_name: str
    options: ReadOptions
    directory: Path
    metadata_only: bool = False
    contents: Contents = field(default_factory=Contents)

    def convert_file(self, path: Path) -> Contents:
        try:
            with warnings.catch_warnings(action="ignore"):
                self._convert_object(parse_r_file(path), ())
        except RecursionError:
            limits.check_nesting(path, limits.MAX_NESTING_DEPTH + 1)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AssertionError, NotImplementedError, AttributeError) as error:
            raise make_file_error(path, f"it is damaged, or cannot be read ({error!r}). {_REMEDY}") from None
        return self.contents

    def _convert_object(self, value: RObject, names: tuple[str, ...]) -> None:
        """`names` is the path to the value through nested lists."""
        limits.check_nesting(self.file_origin, len(names))
        name = names[-1] if names else self.default_name
        origin = f"{self.file_origin} ({'$'.join(names)})" if names else self.file_origin
        is_frame = bool(value["row.names"] or value["nrows"])
        is_clinical = bool(names and table_type.CLINICAL_NAME.fullmatch(name))
        try:
            if value["ExperimentList"]:
                self._convert_multi_assay(value, names, origin)
            elif value["assays"] or value["assayData"]:
                self._convert_experiment(value, names, name, origin)
            elif not is_frame and (value.type in ("LIST", "VEC") or value["listData"]):
                elements = list(value.iter_elements())
                keys = make_names_unique(key or f"omic{index}" for index, (key, _) in enumerate(elements, 1))
                for key, (_, element) in zip(keys, elements, strict=True):
                    self._convert_object(element, (*names, key))
            elif (
                self.metadata_only
                or is_clinical
                or (names and is_frame and table_type.SAMPLE_TABLE_NAME.fullmatch(name))
            ):
                frame = value.to_frame() if is_frame else self._load_frame(self._convert_matrix(value, name, origin))
                self._add_metadata(frame, origin, is_embedded=not is_clinical)
            elif names and table_type.AUXILIARY_NAME.fullmatch(name):
                self.contents.notes.append(f"{origin} is skipped: by its name it is no omic.")
            else:
                table = (self._convert_frame if is_frame else self._convert_matrix)(value, name, origin)
                if not is_frame and table.rows is not None and table.columns is not None:
                    rows = [[row_id] for row_id in table.rows[:50]]
                    table_type.check_not_clinical(TablePreview(Path(), origin, "\t", ["", *table.columns], rows))
                self.contents.tables.append(replace(table, qualified_name=".".join(names)))
        except NotAnOmicError as error:
            if not names:
                raise
            self.contents.notes.append(error.skip_note)

    def _convert_multi_assay(self, container: RObject, names: tuple[str, ...], origin: str) -> None:
        links = container["sampleMap"].to_frame()
        self._add_metadata(container["colData"].to_frame(), origin, is_embedded=True)
        for assay, experiment in container["ExperimentList"].iter_elements():
            rows = links[links["assay"] == assay]
            sample_map = dict(zip(map(normalize_id, rows["colname"]), rows["primary"], strict=True))
            child = replace(self, contents=Contents())
            child._convert_object(experiment, (*names, assay))
            self.contents.notes += child.contents.notes
            self.contents.tables += [
                replace(table, samples_in="columns", sample_map=sample_map) for table in child.contents.tables
            ]
            for table in child.contents.metadata_tables:
                patients = table.cells.iloc[:, 0].map(normalize_id).map(sample_map)
                self._add_metadata(table.cells.iloc[:, 1:].set_axis(patients), table.origin, is_embedded=True)

    def _convert_experiment(self, experiment: RObject, names: tuple[str, ...], name: str, origin: str) -> None:
        """Convert a SummarizedExperiment, one of its subclasses, or an ExpressionSet."""
        column_data = experiment["colData"] or experiment["phenoData"]["data"]
        samples = column_data.to_frame()
        self._add_metadata(samples, origin, is_embedded=True)
        if self.metadata_only:
            return
        container = experiment["assays"] or experiment["assayData"]
        # Since Bioconductor 3.10 the assays are in a slot, and before that in a reference class.
        container = container["data"] or container[".xData"].get_element(".->data") or container
        assays = {key or str(index): assay for index, (key, assay) in enumerate(container.iter_elements(), 1)}
        assays = {key: assay for key, assay in assays.items() if assay.type != "STR" and (assay["dim"] or assay["Dim"])}
        if not assays:
            raise NotAnOmicError.create(origin, "a container without a numeric matrix in memory", _REMEDY)
        default = "exprs" if experiment["assayData"] else "counts" if "counts" in assays else next(iter(assays))
        choice = measurements.choose_measurement(assays, self.options.get_value("measurement", name), origin, default)
        table = self._convert_matrix(assays[choice.name], name, origin)
        ranges = experiment["rowRanges"]
        rows = (experiment["NAMES"] or ranges["ranges"]["NAMES"] or ranges["partitioning"]["NAMES"]).to_ids()
        row_data = [ranges["elementMetadata"], experiment["elementMetadata"], experiment["featureData"]["data"]]
        annotations = next((frame for data in row_data if (frame := data.to_frame()).size), None)
        table = replace(
            table,
            rows=table.rows if rows is None else rows,
            columns=table.columns if isinstance(samples.index, pd.RangeIndex) else samples.index,
            samples_in="columns",
            row_annotations=annotations,
        )
        self.contents.tables.append(measurements.record_choice(table, choice))
        for key, alternative in experiment["int_colData"].get_element("altExps").iter_elements():
            self._convert_object(alternative["se"], (*names, key))

    def _convert_matrix(self, value: RObject, name: str, origin: str) -> RawMatrix:
        shape = tuple(map(int, (value["dim"] or value["Dim"]).node.value)) if value["dim"] or value["Dim"] else ()
        matrix_class = next(iter(value.classes), "")
        if len(shape) == 2 and value.type in ("REAL", "INT", "LGL"):
            source = self._save_array(value.to_floats().reshape(shape, order="F"))
        elif matrix_class in ("dgeMatrix", "lgeMatrix"):
            source = self._save_array(value["x"].to_floats().astype(np.float32).reshape(shape, order="F"))
        elif matrix_class[1:] in ("gCMatrix", "gRMatrix", "gTMatrix"):
            source = spill_sparse(_convert_sparse(value, matrix_class[2], shape))  # type: ignore[assignment]
        else:
            raise NotAnOmicError.create(origin, f"an R object of class {matrix_class or value.type}", _REMEDY)
        axes = [axis.to_ids() for _, axis in (value["dimnames"] or value["Dimnames"]).iter_elements()]
        rows, columns = axes or (None, None)
        samples_in = "rows" if rows is None and columns is None else None
        return RawMatrix(name, origin, LazyMatrix(source), rows, columns, samples_in=samples_in)

    def _convert_frame(self, value: RObject, name: str, origin: str) -> RawMatrix:
        frame = value.to_frame()
        index_count = int(not isinstance(frame.index, pd.RangeIndex))
        header = [""] * index_count + list(frame)
        columns = [
            pa.array(column, from_pandas=True) for column in [frame.index] * index_count + [frame[key] for key in frame]
        ]
        preview = frames.preview_columns(header, columns, origin, index_count)
        table_type.check_header(preview)
        if layout := long_table.infer_long_layout(preview, name, self.options):
            return long_table.pivot_long_table(partial(_select_columns, columns), layout, preview, name)
        table_type.check_not_clinical(preview)
        roles = infer_column_roles(preview, name, self.options, has_ids=False)
        indices = np.flatnonzero(roles.is_value)
        values = frames.stack_columns(
            [header[index] for index in indices], [columns[index] for index in indices], roles.decimal, origin
        )
        return roles.build_matrix(
            preview, name, self._save_array(values), [format_cells(columns[index]) for index in roles.text_indices]
        )

    def _load_frame(self, table: RawMatrix) -> pd.DataFrame:
        return pd.DataFrame(table.matrix.by_rows().compute(), table.rows, table.columns)

    def _add_metadata(self, frame: pd.DataFrame, origin: str, *, is_embedded: bool) -> None:
        if frame.size:
            self.contents.metadata_tables.append(to_metadata_table(frame, origin, is_embedded=is_embedded))

    def _save_array(self, values: np.ndarray) -> NpyFile:
        path = Path(mkdtemp(dir=self.directory)) / "values.npy"
        np.save(path, values)
        return NpyFile(path)


def _select_columns(columns: list[pa.Array], indices: list[int]) -> list[list[pa.Array]]:
    return [[columns[index] for index in indices]]


def _convert_sparse(value: RObject, layout: str, shape: tuple[int, ...]) -> object:
    """Convert a matrix of the Matrix package. `layout` is C for columns, R for rows or T for triplets."""
    from scipy import sparse

    first, second = (np.asarray(value[slot].node.value) for slot in {"C": "ip", "R": "jp", "T": "ij"}[layout])
    entries = value["x"].to_floats().astype(np.float32) if value["x"] else np.ones(len(first), np.float32)
    if layout == "T":
        return sparse.csc_array((entries, (first, second)), shape)
    matrix = (sparse.csc_array if layout == "C" else sparse.csr_array)((entries, first, second), shape)
    matrix.check_format()
    return matrix
