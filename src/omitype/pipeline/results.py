"""Read, copy and archive the output directories of jobs, for a front end that shows them."""

import json
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from omitype import io, report
from omitype.base import persistence
from omitype.base.persistence import MODEL_DIRECTORY_NAME
from omitype.exceptions import InputError
from omitype.formatting import format_count, format_examples
from omitype.methods import load
from omitype.pipeline.output import SUMMARY_NAME
from omitype.runtime import scratch

__all__ = [
    "MODEL_DIRECTORY_NAME",
    "ResultOverview",
    "copy_result",
    "is_result",
    "read_overview",
    "read_sample_tables",
    "report_invalid_result",
    "write_archive",
]

MAX_TABLE_ROWS = 200_000
MAX_LISTED_FEATURES = 100
COLUMN_TITLES = {"n_samples": "Samples", "n_clusters": "Subtypes", "p_value": "p", "survival_p_value": "Survival p"}
SPLIT_DESCRIPTIONS = {"distinct": "a density gap", "continuum": "a continuum", "none": "no evidence"}
MAX_METADATA_BYTES = 50_000_000
_MALFORMED_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, zipfile.BadZipFile)


@dataclass(frozen=True)
class ResultOverview:
    """What a front end shows of an output directory. Every field holds JSON values of the annotated type.

    Attributes
    ----------
    job : str
        The command that wrote the directory, or ``"model"`` if it holds a model alone.
    method : str
    n_clusters, n_samples, n_outliers : int
    subtypes, omics : list of str
        Their names, in order.
    files : list of str
        Paths relative to the directory.
    sizes : dict of str to int
        The number of samples by subtype.
    has_fixed_count : bool
        Whether `n_clusters` was a parameter.
    findings, warnings, notes : list of str
        Sentences.
    alternative_sizes : dict of str to list of int
        The cluster sizes, in descending order, by runner-up number of clusters.
    tree : list of dict
        The nodes of the subtype tree.
    figures : dict of str to list of dict
        The ``caption`` and ``paths`` of each figure, by section title.
    tables : dict of str to list of list of str
        The header and the rows of each key table, by title.
    settings : dict of str to str
    command : str
    """

    job: str
    method: str
    n_clusters: int
    subtypes: list[str]
    omics: list[str]
    files: list[str]
    n_samples: int = 0
    n_outliers: int = 0
    sizes: dict[str, int] = field(default_factory=dict)
    has_fixed_count: bool = False
    findings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    alternative_sizes: dict[str, list[int]] = field(default_factory=dict)
    tree: list[dict[str, Any]] = field(default_factory=list)
    figures: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    tables: dict[str, list[list[str]]] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    command: str = ""

    @property
    def has_model(self) -> bool:
        """Whether the directory holds a model."""
        return self.has_directory(MODEL_DIRECTORY_NAME)

    @property
    def has_labels(self) -> bool:
        """Whether the directory holds a table of samples and their subtypes."""
        return "labels.csv" in self.files or "tables/samples.csv" in self.files

    def has_directory(self, name: str) -> bool:
        """Return whether the subdirectory `name` holds any file."""
        return any(path.startswith(f"{name}/") for path in self.files)


def is_result(path: str) -> bool:
    """Return whether `path` is a model or an output directory, or a zip archive of one."""
    with suppress(*_MALFORMED_ERRORS):
        if Path(path).is_dir():
            return _find_root(Path(path)) is not None
        with zipfile.ZipFile(path) as archive:
            return _find_root(zipfile.Path(archive)) is not None
    return False


def copy_result(path: str, destination: Path) -> None:
    """Copy a model or an output directory, or a zip archive of one, to the new output directory `destination`.

    Symbolic links are not followed, and neither they nor hidden files are copied.
    """
    directory = Path(path)
    if not directory.is_dir():
        io.extract_archive(Path(path), directory := scratch.create_directory())
    if (root := _find_root(directory)) is None:
        raise InputError(f"{path}: it is neither a model nor an output directory of omitype.", path=path)

    def list_ignored(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if name.startswith(".") or Path(parent, name).is_symlink()]

    target = destination / MODEL_DIRECTORY_NAME if _is_model(root) else destination
    shutil.copytree(root, target, ignore=list_ignored, copy_function=shutil.copyfile)
    for subdirectory in destination.rglob("*/"):
        subdirectory.chmod(0o700)  # A read-only source must not give a copy that cannot be deleted.
    target.chmod(0o700)
    if (destination / MODEL_DIRECTORY_NAME).exists():
        load(destination)


@contextmanager
def report_invalid_result(path: str) -> Iterator[None]:
    """Raise `InputError` about `path` for any error that malformed content causes within the block."""
    try:
        yield
    except _MALFORMED_ERRORS as error:
        cause = error if isinstance(error, InputError) else repr(error)
        raise InputError(f"{path}: it cannot be opened as a model or a result. {cause}", path=path) from error


def read_overview(directory: Path) -> ResultOverview:
    """Read the overview of an output directory, which an earlier release may have written."""
    paths = (path.relative_to(directory) for path in sorted(directory.rglob("*")) if path.is_file())
    files = [path.as_posix() for path in paths if path.parts[0] != MODEL_DIRECTORY_NAME or len(path.parts) == 2]
    if SUMMARY_NAME not in files:
        return _read_model_overview(directory, files)
    summary = _read_json(directory / SUMMARY_NAME)
    sizes = {str(subtype): int(size) for subtype, size in summary["sizes"].items()}
    alternatives = _read_report_table(directory, "alternatives")
    return ResultOverview(
        job=str(summary["job"]),
        method=str(summary.get("method") or ""),
        n_clusters=int(summary["n_clusters"]),
        subtypes=list(sizes),
        omics=_to_texts(summary["omics"]),
        files=files,
        n_samples=int(summary["n_samples"]),
        n_outliers=int(summary.get("n_outliers") or 0),
        sizes=sizes,
        has_fixed_count=bool(summary["settings"].get("n_clusters")),
        findings=list(_describe_findings(summary)),
        warnings=_to_texts(summary["warnings"]),
        notes=_to_texts(summary.get("method_notes", ())),
        alternative_sizes={str(int(count)): labels.value_counts().tolist() for count, labels in alternatives.items()},
        tree=_convert_tree(summary.get("tree") or []),
        figures=_read_figures(directory, files),
        tables={title: rows for title, rows in _build_tables(directory, summary) if len(rows) > 1},
        settings=_format_settings(summary["settings"]),
        command=str(summary.get("command") or ""),
    )


def read_sample_tables(directory: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read two tables of text, indexed by sample id. Those of a large cohort hold a part of it.

    Returns
    -------
    samples : DataFrame
        The subtype and confidence, and from a report the map's ``x`` and ``y`` and the clinical variables.
    alternatives : DataFrame
        The labels at each runner-up number of clusters.
    """
    if (samples := _read_report_table(directory, "samples")).empty:
        samples = _read_csv(directory / "labels.csv", MAX_TABLE_ROWS).set_index("sample")
    return samples, _read_report_table(directory, "alternatives")


def write_archive(directory: Path, path: Path, root_name: str) -> None:
    """Write a zip archive at `path` that unpacks to a copy of `directory` named `root_name`."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for member in (directory, *sorted(directory.rglob("*"))):
            archive.write(member, root_name / member.relative_to(directory))


def _find_root(directory: Any) -> Any:
    """Return `directory` (a `Path` or `zipfile.Path`) or its only entry, if that is a model or a result, else None."""
    entries = [entry for entry in directory.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    for candidate in [directory, *entries] if len(entries) == 1 else [directory]:
        with suppress(*_MALFORMED_ERRORS):
            if _is_model(candidate) or {"job", "files"} <= _read_json(candidate / SUMMARY_NAME).keys():
                return candidate
    return None


def _is_model(directory: Path | zipfile.Path) -> bool:
    with suppress(*_MALFORMED_ERRORS):
        return bool(_read_json(directory / "zarr.json")["attributes"]["omitype"]["format"] == persistence.KIND)
    return False


def _read_json(path: Path | zipfile.Path) -> Any:
    with path.open("rb") as stream:
        return json.loads(stream.read(MAX_METADATA_BYTES))


def _read_report_table(directory: Path, name: str) -> pd.DataFrame:
    """Read a table of the report as text, indexed by sample id. An absent one is empty."""
    path = directory / "tables" / f"{name}.csv"
    return report.read_table(path).set_index("sample") if path.exists() else pd.DataFrame()


def _read_csv(path: Path, max_rows: int) -> pd.DataFrame:
    return pd.read_csv(path, dtype=object, keep_default_na=False, na_values=[""], nrows=max_rows)


def _read_model_overview(directory: Path, files: list[str]) -> ResultOverview:
    model = load(directory)
    subtypes = _to_texts(model.subtypes_)
    omics, settings = _to_texts(model.predictor_.features), _format_settings(model.get_params())
    return ResultOverview("model", model.name, model.n_clusters_, subtypes, omics, files, settings=settings)


def _describe_findings(summary: Mapping[str, Any]) -> Iterator[str]:
    if structure := summary.get("structure"):
        yield f"{report.STRUCTURE_DESCRIPTIONS[structure['kind']]}."
    elif summary["job"] == "run":
        yield "This method does not test whether the cohort has subtypes: it also partitions noise."
    if (survival := summary.get("survival")) and summary["n_clusters"] > 1:
        events = format_count(survival["n_events"], "event")
        yield f"Survival: permutation log-rank {report.format_survival_p_value(survival)}, {events}."

    if scores := summary.get("cross_validation"):
        accuracy, baseline = (report.format_percent(scores[key]) for key in ("accuracy", "all_features_accuracy"))
        features = format_count(summary["n_features"], "feature")
        yield f"Cross-validated accuracy: {accuracy} with {features}, and {baseline} with all."
    yield from _to_texts(
        entry["message"]
        for entry in summary.get("diagnostics", ())
        if entry["code"] == "expected_accuracy" and entry["severity"] == "info"
    )


def _build_tables(directory: Path, summary: Mapping[str, Any]) -> Iterator[tuple[str, list[list[str]]]]:
    yield "What was corrected", _format_records(summary.get("adjustments", ()))
    for title, key, index_name in (
        ("Replication", "replication", "subtype"),
        ("Comparison", "comparison", "labelling"),
    ):
        yield title, _format_records({index_name: name} | record for name, record in summary.get(key, {}).items())
    if (directory / "panel.csv").exists():
        panel = _read_csv(directory / "panel.csv", MAX_TABLE_ROWS).groupby("omic", sort=False)["feature"]
        records = [
            {"omic": omic, "count": len(features), "features": format_examples(features, MAX_LISTED_FEATURES)}
            for omic, features in panel
        ]
        yield "Panel", _format_records(records)


def _format_records(records: Iterable[Mapping[str, Any]]) -> list[list[str]]:
    """Return a header and a row of text for each record."""

    def format_cell(key: str, value: Any) -> str:
        match value:
            case None:
                return "–"
            case bool():
                return "yes" if value else "no"
            case float():
                return report.format_p_value(value) if key.endswith("p_value") else report.format_decimal(value)
        return str(value)

    rows = list(records)
    keys = list(rows[0]) if rows else []
    header = [COLUMN_TITLES.get(key, key.replace("_", " ").capitalize()) for key in keys]
    return [header, *([format_cell(key, row[key]) for key in keys] for row in rows)]


def _convert_tree(nodes: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the nodes in depth-first order, each with its depth and its evidence as text."""
    children: dict[int | None, list[Mapping[str, Any]]] = {}
    for node in nodes:
        children.setdefault(node["parent"], []).append(node)

    def visit_children(parent: int | None, depth: int) -> Iterator[dict[str, Any]]:
        for node in children.pop(parent, ()):
            evidence = [SPLIT_DESCRIPTIONS[node["kind"]]] if node["kind"] else []
            if node["p_value"] is not None:
                evidence.append(report.format_p_statement(report.format_p_value(node["p_value"])))
            if node["stability"] is not None:
                evidence.append(f"stability {report.format_decimal(node['stability'])}")
            yield {
                "depth": depth,
                "n_samples": int(node["n_samples"]),
                "subtypes": _to_texts(node["subtypes"]),
                "n_clusters": int(node["n_clusters"] or 0),
                "evidence": ", ".join(evidence),
            }
            yield from visit_children(node["node"], depth + 1)

    return list(visit_children(None, 0))


def _read_figures(directory: Path, files: list[str]) -> dict[str, list[dict[str, Any]]]:
    if "figures/index.json" in files:
        entries = _read_json(directory / "figures" / "index.json")
    else:  # Release 0.1 wrote no index.
        entries = [
            {"section": "Figures", "caption": Path(path).stem, "paths": [path]}
            for path in files
            if path.endswith(".svg")
        ]
    figures: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        if paths := [path for path in entry["paths"] if path in files]:
            figures.setdefault(str(entry["section"]), []).append({"caption": str(entry["caption"]), "paths": paths})
    return figures


def _format_settings(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        str(name): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for name, value in settings.items()
        if value not in (None, [], (), {})
    }


def _to_texts(values: Iterable[Any]) -> list[str]:
    return [str(value) for value in values]
