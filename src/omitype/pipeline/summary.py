"""The contents of summary.json."""

import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import pandas as pd

from omitype import __version__, io
from omitype.base.result import Result
from omitype.clinical import Clinical
from omitype.clinical.categories import as_categories
from omitype.data import Cohort
from omitype.exceptions import Diagnostic
from omitype.options import render_flags
from omitype.preprocessing import PreprocessedOmic

type Summary = dict[str, Any]

LIBRARIES = ("numpy", "scipy", "pandas", "dask", "zarr", "pynndescent", "lifelines")


def summarize_labels(labels: pd.Series, method: str | None, settings: dict[str, Any], command: str | None) -> Summary:
    """Return the sizes of the subtypes, and what is needed to repeat the job."""
    counts = labels.value_counts(sort=False)
    subtypes = as_categories(counts.index.to_series())
    sizes = counts.groupby(subtypes, observed=False).sum()
    libraries = {name: version(name) for name in LIBRARIES}
    return {
        "method": method,
        "n_samples": len(labels),
        "n_clusters": len(sizes),
        "sizes": {str(subtype): int(size) for subtype, size in sizes.items()},
        "settings": settings,
        "command": command,
        "versions": {"omitype": __version__, "python": platform.python_version()} | libraries,
    }


def summarize_cohort(cohort: Cohort | None, prepared: Mapping[str, PreprocessedOmic]) -> Summary:
    """Return what was read, inferred and dropped, and how each omic was preprocessed."""
    if cohort is None:
        return {"omics": {}, "notes": []}
    summary = io.describe(cohort)
    for name, omic in prepared.items():
        summary["omics"][name] |= {
            "treatment": omic.preset,
            "data_type": omic.data_type,
            "n_features_used": len(omic.features),
            "preprocessing": list(omic.notes),
        }
    return summary


def summarize_evidence(result: Result) -> Summary:
    """Return the method's evidence."""
    series = {
        "omic_weights": result.omic_weights,
        "stability": result.stability,
        "count_evidence": result.count_evidence,
    }
    summary: Summary = {key: values.rename(str).to_dict() for key, values in series.items() if values is not None}
    return summary | {
        "structure": result.structure and asdict(result.structure),
        "runner_up_counts": [] if result.alternatives is None else list(result.alternatives.columns),
        "tree": [asdict(node) for node in result.tree],
        "adjustments": [asdict(adjustment) for adjustment in result.adjustments],
        "method_notes": list(result.notes),
    }


def summarize_diagnostics(diagnostics: Iterable[Diagnostic], command: str | None) -> Summary:
    """Return `diagnostics`, and `warnings` with the messages of the severe ones. A command's have flags."""
    unique = list(dict.fromkeys(diagnostics))
    if command is not None:
        unique = [replace(diagnostic, message=render_flags(diagnostic.message)) for diagnostic in unique]
    return {
        "diagnostics": [asdict(diagnostic) for diagnostic in unique],
        "warnings": [diagnostic.message for diagnostic in unique if diagnostic.severity == "warning"],
    }


def list_input_diagnostics(cohort: Cohort | None, clinical: Clinical | None = None) -> list[Diagnostic]:
    """Return the diagnostics of reading the omics and the clinical table."""
    clinical = clinical or (cohort.clinical if cohort else None)
    diagnostics = [diagnostic for omic in (cohort or {}).values() for diagnostic in omic.diagnostics]
    return diagnostics + list(clinical.diagnostics if clinical else ())
