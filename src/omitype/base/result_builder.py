"""Express a partition in the caller's sample ids and subtype names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from omitype.base.numbering import convert_to_subtypes, number_by_size
from omitype.base.partition import OmicView, PartitionFit
from omitype.base.result import Result
from omitype.base.streaming import EMPTY
from omitype.data import Cohort
from omitype.data.sample_ids import get_indices
from omitype.exceptions import Diagnostic
from omitype.formatting import format_count, format_examples
from omitype.preprocessing import PreprocessedOmic


def build_table(assignments: np.ndarray, samples: pd.Index, numbers: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Return the `subtype`, `confidence` and `outlier` of each sample."""
    columns = {
        "subtype": convert_to_subtypes(assignments["label"], numbers, names),
        "confidence": assignments["confidence"].astype(np.float64),
        "outlier": assignments["status"] > 0,
    }
    return pd.DataFrame(columns, samples, copy=False)


def diagnose_empty_samples(assignments: np.ndarray, samples: pd.Index) -> list[Diagnostic]:
    """Name the samples that have no usable value."""
    if not len(indices := np.flatnonzero(assignments["status"] >= EMPTY)):
        return []
    message = (
        f"No subtype is given to {format_count(len(indices), 'sample')} without usable values in any omic "
        f"({format_examples(samples[indices[:10]])}). They are marked as outliers."
    )
    return [Diagnostic("empty_samples", "warning", message)]


def build_result(
    cohort: Cohort,
    fit: PartitionFit,
    prepared: Mapping[str, PreprocessedOmic],
    assignments: np.ndarray,
    numbers: np.ndarray,
    names: Sequence[str],
    **fields: Any,
) -> Result:
    """Return the result, with samples in the cohort's order."""
    partition, table = fit.partition, build_table(assignments, cohort.samples, numbers, names)
    order = get_indices(cohort.samples, fit.samples).argsort()
    subtypes = np.array([None, *(names or range(1, numbers.max() + 1))], object)[numbers]

    def index_labels(labels: np.ndarray) -> pd.Series:
        rows = order[labels[order] >= 0]
        return pd.Series(number_by_size(labels)[labels[rows]], fit.samples[rows], name="subtype")

    def index_matrix(indices: np.ndarray, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, fit.samples[indices], fit.samples[indices], copy=False)

    def index_scores(view: OmicView) -> pd.DataFrame:
        columns = [f"PC{index + 1}" for index in range(view.scores.shape[1])]
        return pd.DataFrame(view.scores, fit.samples[view.sample_indices], columns)

    def sort_labels(labels: Sequence[int]) -> list[int]:
        return sorted((label for label in labels if label < len(numbers) and numbers[label]), key=numbers.__getitem__)

    stability = None
    if partition.stability is not None:
        labels = sort_labels(range(len(numbers)))
        stability = pd.Series(partition.stability[labels], subtypes[labels].tolist(), name="stability")
    alternatives = {count: index_labels(labels) for count, labels in partition.alternatives.items()}
    evidence = pd.Series(partition.count_evidence, name=partition.criterion, dtype=float)
    diagnostics = [
        *fit.diagnostics,
        *(diagnostic for omic in prepared.values() for diagnostic in omic.diagnostics),
        *partition.diagnostics,
        *diagnose_empty_samples(assignments, cohort.samples),
    ]
    notes = list(partition.notes)
    if (labelled_count := np.count_nonzero(assignments["label"] >= 0)) > len(fit.samples):
        notes.append(f"The model was fitted on {len(fit.samples):,} samples, and then labelled all {labelled_count:,}.")
    return Result(
        labels=table["subtype"],
        confidence=table["confidence"],
        outlier=table["outlier"],
        scores={view.name: index_scores(view) for view in fit.views},
        count_evidence=evidence.sort_index() if len(evidence) else None,
        alternatives=pd.DataFrame(alternatives, dtype="Int64") if alternatives else None,
        omic_labels={name: index_labels(labels) for name, labels in partition.omic_labels.items()},
        connectivity={name: index_matrix(*entry) for name, entry in partition.connectivity.items()},
        structure=partition.structure,
        omic_weights=pd.Series(partition.omic_weights, name="weight") if partition.omic_weights else None,
        stability=stability,
        tables={name: pd.DataFrame(dict(columns)) for name, columns in partition.tables.items()},
        notes=tuple(notes),
        diagnostics=tuple(dict.fromkeys(diagnostics)),
        tree=tuple(replace(node, subtypes=tuple(subtypes[sort_labels(node.subtypes)])) for node in partition.tree),
        adjustments=fit.adjustments,
        affinity=None if partition.affinity is None else (fit.samples, partition.affinity),
        **fields,
    )
