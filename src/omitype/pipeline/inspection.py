"""What an interactive front end needs before it starts a job: files' contents, commands' options, and resources."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from omitype import io
from omitype.assess import AssessOptions
from omitype.base.estimator import Estimator
from omitype.exceptions import InputError
from omitype.io import ReadOptions
from omitype.io.formats import read_metadata_tables
from omitype.methods import DEFAULT_METHOD, METHODS, get_method
from omitype.options import Option, define_option, get_options
from omitype.pipeline import results, summary
from omitype.pipeline.inputs import Inputs
from omitype.pipeline.prediction import PredictOptions
from omitype.preprocessing.options import PreprocessOptions
from omitype.runtime import memory_budget, progress, scratch
from omitype.runtime.memory_budget import get_memory_limit, parse_memory_size
from omitype.runtime.scratch import create_directory as create_scratch_directory
from omitype.transfer.options import CompareOptions, TrainOptions

__all__ = [
    "AssessOptions",
    "FileInspection",
    "MethodOptions",
    "PreprocessOptions",
    "ReadOptions",
    "configure_runtime",
    "create_scratch_directory",
    "describe_inputs",
    "get_command_options",
    "get_memory_limit",
    "get_parameter_groups",
    "inspect_file",
    "parse_memory_size",
    "preload_dependencies",
]

PREVIEW_ROWS, PREVIEW_COLUMNS, PREVIEW_CELL_LENGTH = 5, 7, 60
MAX_LISTED_LEVELS = 30
# The assessment options of the reports that use only survival from the clinical table.
SURVIVAL_PARAMETERS = ("endpoint", "horizon", "figure_formats")


@dataclass(frozen=True)
class MethodOptions:
    """The choice of the subtyping method."""

    method: str = define_option(DEFAULT_METHOD, f"the subtyping method (default: {DEFAULT_METHOD})", choices=METHODS)

    def get_estimator_type(self) -> type[Estimator]:
        """Return the estimator class of the method."""
        return get_method(self.method)


@dataclass(frozen=True)
class FileInspection:
    """What one file holds, without regard to the other inputs.

    Attributes
    ----------
    role : str
        A role of `omitype.io.inspect_file`, or ``"result"`` for a model or an output directory.
    omics : list of str
        The names of its omics.
    columns : list of str
        The columns of its clinical tables.
    side_roles : list of str
        The further roles that members of a directory or an archive have.
    preview : list of list of str
        The header and the first rows.
    """

    role: str = "omic"
    omics: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    side_roles: list[str] = field(default_factory=list)
    preview: list[list[str]] = field(default_factory=list)


def inspect_file(path: str) -> FileInspection:
    """Classify and preview a file or directory.

    Parameters
    ----------
    path : str

    Returns
    -------
    FileInspection
    """
    if results.is_result(path):
        return FileInspection("result")
    info, preview = io.inspect_file(path), []
    with suppress(InputError):  # Reading the file reports the same error.
        table = _preview_file(path, info.role)
        preview = [[str(cell)[:PREVIEW_CELL_LENGTH] for cell in row] for row in (table.columns, *table.to_numpy())]
    return FileInspection(info.role, list(info.omics), list(info.clinical_columns), list(info.side_roles), preview)


def describe_inputs(inputs: Inputs, model: Estimator) -> dict[str, Any]:
    """Read and validate every input, including the mutations and gene sets.

    Parameters
    ----------
    inputs : Inputs
    model : Estimator
        Supplies the preprocessing options.

    Returns
    -------
    dict
        The summary of `info`, and under ``"levels"`` the values of each clinical column that has few.
    """
    cohort = inputs.read()
    inputs.read_extras(cohort.samples)
    clinical_columns = cohort.clinical.table.items() if cohort.clinical else ()
    levels = {
        str(name): sorted(map(str, column.dropna().unique()))
        for name, column in clinical_columns
        if column.nunique() <= MAX_LISTED_LEVELS
    }
    warnings = summary.summarize_diagnostics(summary.list_input_diagnostics(cohort), None)
    return summary.summarize_cohort(cohort, model.prepare(cohort)) | warnings | {"levels": levels}


def get_command_options(command: str, method: str | None = None) -> dict[str, Option]:
    """Return the options of a command by parameter name, except those that name a file.

    Parameters
    ----------
    command : str
    method : str, optional
        The method whose options ``"run"`` includes.
    """
    estimator_type = get_method(method if method and method in METHODS else DEFAULT_METHOD)
    survival_options = _select_options(AssessOptions, *SURVIVAL_PARAMETERS)
    seed_option = _select_options(Estimator, "random_state")
    options = {
        "info": get_options(MethodOptions) | _select_options(PreprocessOptions, "preprocess"),
        "run": get_options(MethodOptions) | get_options(estimator_type) | get_options(AssessOptions),
        "evaluate": get_options(PreprocessOptions) | seed_option | get_options(AssessOptions),
        "compare": get_options(CompareOptions) | survival_options,
        "train": get_options(TrainOptions),
        "validate": seed_option | survival_options,
        "predict": get_options(PredictOptions),
    }[command] | get_options(ReadOptions)
    if command not in ("evaluate", "train", "compare"):
        del options["label_column"]
    return {name: option for name, option in options.items() if option.metavar != "FILE"}


def get_parameter_groups() -> dict[str, list[str]]:
    """Return every parameter name, grouped by the step that it controls. A name is in one group."""
    groups: dict[str, list[Any]] = {
        "reading": [ReadOptions],
        "preprocessing": [PreprocessOptions],
        "method": [MethodOptions, *METHODS.values()],
        "assessment": [AssessOptions],
        "prediction": [PredictOptions],
    }
    group_by_name: dict[str, str] = {}
    for group, option_types in groups.items():
        for name in (name for option_type in option_types for name in get_options(option_type)):
            group_by_name.setdefault(name, group)
    return {group: [name for name in group_by_name if group_by_name[name] == group] for group in groups}


@contextmanager
def configure_runtime(
    memory_limit: int, scratch_directory: Path, listener: Callable[[str, float | None], None]
) -> Iterator[None]:
    """Set the resources of the jobs within the block.

    Parameters
    ----------
    memory_limit : int
        In bytes.
    scratch_directory : Path
        For temporary files. The caller deletes it.
    listener : callable
        Receives each stage's label and its completed fraction, which is None at its start.
    """
    with (
        memory_budget.limit_memory(memory_limit),
        scratch.use_scratch_directory(scratch_directory),
        progress.listen(listener),
    ):
        yield


def preload_dependencies() -> None:
    """Import what a default run imports on demand, for a process that forks one child for each job."""
    get_method(DEFAULT_METHOD)
    for module in ("omitype.report.builder", "omitype.io.reader", "scipy.sparse.linalg", "zarr"):
        importlib.import_module(module)


def _select_options(options_type: type, *names: str) -> dict[str, Option]:
    return {name: get_options(options_type)[name] for name in names}


def _preview_file(path: str, role: str) -> pd.DataFrame:
    if role == "clinical":
        return read_metadata_tables(Path(path))[0].cells.iloc[:PREVIEW_ROWS, :PREVIEW_COLUMNS]
    if role != "gene_sets":
        return io.preview(path, PREVIEW_ROWS, PREVIEW_COLUMNS)
    gene_sets = list(io.read_gene_sets(path).items())[:PREVIEW_ROWS]
    return pd.DataFrame([(name, ", ".join(genes[:8])) for name, genes in gene_sets], columns=["Gene set", "Genes"])
