"""Extend a partition of the fit sample to the whole cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from omitype.base.fitted_omic import FittedOmic, flag_outliers
from omitype.base.numbering import number_by_size
from omitype.base.partition import PartitionFit
from omitype.base.rare_groups import CandidateSelector, find_rare_groups
from omitype.base.streaming import ASSIGNMENT, EMPTY, UNLIKE_SUBTYPES, BoundOmic, ScoreStream, compute_stream
from omitype.data import Cohort
from omitype.data.sample_ids import get_indices
from omitype.exceptions import Diagnostic
from omitype.preprocessing import PreprocessedOmic, apply_fitted_transform
from omitype.runtime import blockwise
from omitype.storage.serialization import register_record


@register_record("cohort_labels")
@dataclass(frozen=True, eq=False)
class CohortLabels:
    """The partition's labels for every sample of the cohort."""

    assignments: np.ndarray  # an `ASSIGNMENT` for each sample
    rare_indices: np.ndarray  # the samples in groups that the partition lacks
    empty_rows: Mapping[str, np.ndarray] = field(default_factory=dict)  # by streamed omic, those without usable values


def freeze_omics(fit: PartitionFit, numbers: np.ndarray) -> dict[str, FittedOmic]:
    """Return the model of each omic, given the subtype number of each label."""
    subtypes = numbers[fit.partition.labels] - 1
    return {view.name: FittedOmic.fit(view, subtypes, fit.partition.bases.get(view.name)) for view in fit.views}


def preprocess_lazily(
    cohort: Cohort, fit: PartitionFit, empty_rows: Mapping[str, np.ndarray]
) -> dict[str, PreprocessedOmic]:
    """Apply the transforms of a fit sample to the whole cohort, without its `empty_rows`. Nothing is read."""
    omics = {}
    for view in fit.views:
        omic = cohort[view.name]
        if len(empty_rows.get(view.name, ())):
            omic = omic.select(np.delete(np.arange(omic.shape[0]), empty_rows[view.name]))
        prepared = apply_fitted_transform(view.name, omic, view.prepared.freeze(view.components), cohort)
        # The fit sample knows only some of the samples that cannot be corrected.
        diagnostics = [entry for entry in view.prepared.diagnostics if entry.code != "uncorrected_samples"]
        diagnostics += [Diagnostic("uncorrected_samples", "warning", note) for note in prepared.notes]
        omics[view.name] = replace(prepared, notes=view.prepared.notes, diagnostics=tuple(diagnostics))
    return omics


def label_fit_sample(cohort: Cohort, fit: PartitionFit) -> CohortLabels:
    """Label a cohort that was fitted whole."""
    detectors = [omic.outlier_detector for omic in freeze_omics(fit, number_by_size(fit.partition.labels)).values()]
    distances = [
        (
            view.sample_indices,
            detector.compute_relative_distances(view.scores, view.squared_norms),
            detector.is_observed,
        )
        for view, detector in zip(fit.views, detectors, strict=True)
    ]
    assignments = np.full(len(cohort.samples), np.array((-1, 0, EMPTY), ASSIGNMENT))
    indices = _copy_partition(assignments, cohort, fit)
    assignments["status"][indices] = UNLIKE_SUBTYPES * flag_outliers(len(indices), distances)
    return CohortLabels(assignments, indices[:0])


def label_by_streaming(cohort: Cohort, fit: PartitionFit, *, search_rare_groups: bool) -> CohortLabels:
    """Label a cohort in one pass with the classifier of its fit sample, which keeps its own labels."""
    numbers = number_by_size(fit.partition.labels)
    model, views = freeze_omics(fit, numbers), fit.views if search_rare_groups else ()
    selectors = {view.name: CandidateSelector.fit(view, model[view.name], cohort[view.name].shape[0]) for view in views}
    omics = {
        name: BoundOmic(model[name].bind(prepared), prepared, inspect_block=selectors.get(name))
        for name, prepared in preprocess_lazily(cohort, fit, {}).items()
    }
    stream = ScoreStream.build(model, omics, cohort.samples)
    assert fit.partition.classifier is not None
    outputs = [stream.assign(fit.partition.classifier, numbers > 0), stream.empty_rows]
    outputs += [blockwise.tree_reduce(selector.merge, stream.inspections[name]) for name, selector in selectors.items()]
    assignments, empty_rows, *candidates = compute_stream(outputs, "Labeling all samples")
    assignments = np.require(assignments, requirements="W")
    _copy_partition(assignments, cohort, fit)

    rare_indices = [np.empty(0, np.intp)]
    for view, omic_candidates in zip(views, candidates, strict=True):
        samples: pd.Index = omics[view.name].prepared.samples
        subtypes = numbers[fit.partition.labels[view.sample_indices]] - 1
        rows = find_rare_groups(omic_candidates, view, model[view.name], subtypes, len(samples))
        rare_indices.append(get_indices(cohort.samples, samples[rows]))
    return CohortLabels(assignments, np.unique(np.concatenate(rare_indices)), empty_rows)


def _copy_partition(assignments: np.ndarray, cohort: Cohort, fit: PartitionFit) -> np.ndarray:
    """Write the fit sample's labels into `assignments`, and return its indices."""
    indices = get_indices(cohort.samples, fit.samples)
    assignments["label"][indices], assignments["confidence"][indices] = fit.partition.labels, fit.partition.confidence
    return indices
