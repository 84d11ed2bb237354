"""Project, join and label a cohort of any size in one pass. Scores stay in the tasks that computed them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd

from omitype.base.fitted_omic import FittedOmic, ProjectedRows, flag_outliers
from omitype.base.knn_classifier import MultiOmicKNNClassifier
from omitype.base.partition import Classifier
from omitype.data.sample_ids import get_indices
from omitype.preprocessing import PreprocessedOmic
from omitype.runtime import blockwise

# Bit flags of a sample's status.
UNLIKE_SUBTYPES, LOW_COVERAGE, EMPTY = 1, 2, 4
# The 7 bytes of a sample that reach the client. `label` is the classifier's, or -1 for an empty sample.
ASSIGNMENT = np.dtype([("label", np.int16), ("confidence", np.float32), ("status", np.uint8)])
MAX_BLOCK_SAMPLES = 65_536

type Indexer = np.ndarray | slice
type BlockInspector = Callable[[FittedOmic, Any, np.ndarray | None, ProjectedRows, int], Any]


class BoundOmic(NamedTuple):
    """An omic of any cohort, with the model restricted to its features."""

    fitted: FittedOmic
    prepared: PreprocessedOmic
    # A sample with a smaller fraction of the model's features is labelled by its other omics, if it has any.
    min_observed_fraction: float = 0.0
    inspect_block: BlockInspector | None = None  # also gets each raw block, its projection and its first row


class _JoinLayout(NamedTuple):
    widths: Mapping[str, int]  # of each omic of the model
    is_observed: Mapping[str, np.ndarray]
    min_observed_fractions: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class ScoreStream:
    """The lazy scores of a cohort, in blocks of samples in the cohort's order."""

    scores: da.Array  # the omics side by side, with NaN where a sample lacks one
    status: da.Array  # samples × 1
    widths: Mapping[str, int]
    inspections: Mapping[str, list[Any]]  # by omic, the delayed result of `inspect_block` for each block
    empty_rows: Any  # delayed: by omic, the rows that have no usable value

    @classmethod
    def build(cls, model: Mapping[str, FittedOmic], omics: Mapping[str, BoundOmic], samples: pd.Index) -> Self:
        """Build the graph, in time linear in the blocks."""
        widths = {name: omic.classifier_width for name, omic in model.items()}
        layout = _JoinLayout(
            widths,
            {name: omic.fitted.outlier_detector.is_observed for name, omic in omics.items()},
            {name: omic.min_observed_fraction for name, omic in omics.items()},
        )
        projections, inspections, empty_rows, omic_edges = {}, {}, {}, {}
        for name, omic in omics.items():
            projections[name], inspections[name], empty_rows[name], omic_edges[name] = _project_blocks(omic)
        edges = _choose_edges(omics, omic_edges, samples)
        routes: list[list[tuple[str, Indexer, Indexer]]] = [[] for _ in edges[1:]]
        inputs: list[list[Any]] = [[] for _ in edges[1:]]
        for name, omic in omics.items():
            for source, target, rows, target_rows in _route_rows(
                omic.prepared.samples, omic_edges[name], samples, edges
            ):
                routes[target].append((name, rows, target_rows))
                inputs[target].append(projections[name][source])
        scores, status = [], []
        for row_count, route, blocks in zip(np.diff(edges).tolist(), routes, inputs, strict=True):
            joined = dask.delayed(partial(_join_omics, layout, row_count, route), nout=2)(*blocks)
            scores.append(
                da.from_delayed(joined[0], (row_count, sum(widths.values())), meta=np.empty((0, 0), np.float32))
            )
            status.append(da.from_delayed(joined[1], (row_count, 1), meta=np.empty((0, 0), np.uint8)))
        return cls(da.concatenate(scores), da.concatenate(status), widths, inspections, dask.delayed(empty_rows))

    def map_scores(self, function: Callable[[Mapping[str, np.ndarray]], np.ndarray], width: int) -> da.Array:
        """Apply a function of the scores by omic, which returns `width` floats for each sample."""
        apply = partial(_call_with_omics, function, self.widths)
        return self.scores.map_blocks(apply, chunks=(self.scores.chunks[0], width), meta=np.empty((0, 0), np.float32))

    def predict_proba(self, classifier: Classifier) -> da.Array:
        """Return the probabilities of the classifier's labels."""
        adapter = _ClassifierAdapter(classifier, self.widths)
        label_count = len(adapter.classes_)
        # Importing dask-ml takes a second in every process, which only a search for neighbors outweighs.
        if self.scores.npartitions == 1 or not _searches_neighbors(classifier):
            return self.map_scores(classifier.predict_proba, label_count)
        from dask_ml.wrappers import ParallelPostFit

        meta = np.empty((0, label_count), np.float32)
        return ParallelPostFit(adapter, predict_proba_meta=meta).predict_proba(self.scores)

    def assign(self, classifier: Classifier, is_used: np.ndarray) -> da.Array:
        """Return each sample's most probable label among those that `is_used` marks, as an `ASSIGNMENT` array."""
        probabilities, assign_block = self.predict_proba(classifier), partial(_assign_block, is_used)
        meta = np.empty((0, 0), ASSIGNMENT)
        return da.map_blocks(assign_block, probabilities, self.status, chunks=self.status.chunks, meta=meta)[:, 0]


def compute_stream(outputs: Sequence[Any], stage: str) -> list[Any]:
    """Compute outputs of one stream together."""
    # Fusion would rename the tasks that the outputs share, and each block would be read once for each output.
    with dask.config.set({"optimization.fuse.active": False}):
        return blockwise.compute(outputs, stage)


class _ClassifierAdapter:
    """A classifier with scikit-learn's interface, whose input holds the omics' scores side by side."""

    def __init__(self, classifier: Classifier, widths: Mapping[str, int]) -> None:
        self.classifier, self.widths = classifier, widths
        self.classes_ = range(self.predict_proba(np.zeros((1, sum(widths.values())), np.float32)).shape[1])

    def fit(self, scores: np.ndarray, labels: None = None) -> Self:
        return self

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        return _call_with_omics(self.classifier.predict_proba, self.widths, scores)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags("classifier", TargetTags(required=False))


def _searches_neighbors(classifier: Classifier) -> bool:
    """Return whether a classifier, or the one that it wraps, propagates the labels of the nearest samples."""
    return isinstance(getattr(classifier, "classifier", classifier), MultiOmicKNNClassifier)


def _call_with_omics(function: Callable[..., np.ndarray], widths: Mapping[str, int], scores: np.ndarray) -> np.ndarray:
    return function(dict(zip(widths, np.split(scores, np.cumsum([*widths.values()])[:-1], axis=1), strict=True)))


def _assign_block(is_used: np.ndarray, probabilities: np.ndarray, status: np.ndarray) -> np.ndarray:
    probabilities = probabilities[:, : len(is_used)]
    labels = (probabilities if is_used.all() else np.where(is_used, probabilities, -1)).argmax(axis=1, keepdims=True)
    assignments, is_empty = np.empty(status.shape, ASSIGNMENT), status >= EMPTY
    assignments["label"] = np.where(is_empty, -1, labels)
    assignments["confidence"] = np.where(is_empty, 0, np.minimum(np.take_along_axis(probabilities, labels, axis=1), 1))
    assignments["status"] = status
    return assignments


def _project_blocks(omic: BoundOmic) -> tuple[list[Any], list[Any], Any, np.ndarray]:
    """Return the delayed projection and inspection of each block, the delayed empty rows, and the blocks' edges."""
    blocks, covariates = omic.prepared.omic.matrix.by_rows(keep_sparse=True), omic.prepared.covariates
    edges = np.cumsum((0, *blocks.chunks[0]))
    fitted = dask.delayed(omic.fitted, traverse=False)  # one node of the graph, which each worker gets once
    projections, inspections, empty_rows = [], [], []
    for block, (start, stop) in zip(
        blocks.to_delayed(optimize_graph=False).ravel(), pairwise(edges.tolist()), strict=True
    ):
        project = partial(
            _project_block, omic.inspect_block, start, None if covariates is None else covariates[start:stop]
        )
        projection, inspection, block_empty_rows = dask.delayed(project, nout=3)(fitted, block)
        projections.append(projection)
        inspections.append(inspection)
        empty_rows.append(block_empty_rows)
    return projections, inspections, dask.delayed(np.concatenate)(empty_rows), edges


def _project_block(
    inspect_block: BlockInspector | None, start: int, covariates: np.ndarray | None, fitted: FittedOmic, block: Any
) -> tuple[ProjectedRows, Any, np.ndarray]:
    projected = fitted.project_block(block, covariates)
    inspection = inspect_block and inspect_block(fitted, block, covariates, projected, start)
    return projected, inspection, start + np.flatnonzero(projected.observed_fraction == 0)


def _choose_edges(
    omics: Mapping[str, BoundOmic], omic_edges: Mapping[str, np.ndarray], samples: pd.Index
) -> np.ndarray:
    """Return the edges of the joined blocks: those of an omic that has the cohort's order, so that it is not copied."""
    for name, omic in omics.items():
        if omic.prepared.samples.equals(samples):
            return omic_edges[name]
    step = min(MAX_BLOCK_SAMPLES, max(np.diff(edges).max() for edges in omic_edges.values()))
    return np.append(np.arange(0, len(samples), step), len(samples))


def _route_rows(
    omic_samples: pd.Index, omic_edges: np.ndarray, samples: pd.Index, edges: np.ndarray
) -> Iterator[tuple[int, int, Indexer, Indexer]]:
    """Yield each block of an omic, a joined block that it overlaps, and the rows of the overlap in both."""
    if np.array_equal(omic_edges, edges) and omic_samples.equals(samples):
        yield from ((index, index, slice(None), slice(None)) for index in range(len(edges) - 1))
        return
    for source, (start, stop) in enumerate(pairwise(omic_edges)):
        indices = get_indices(samples, omic_samples[start:stop])
        order = indices.argsort(kind="stable")
        targets, first_rows = np.unique(edges.searchsorted(indices[order], "right") - 1, return_index=True)
        for target, rows in zip(targets.tolist(), np.split(order, first_rows[1:]), strict=True):
            yield source, target, _compress_indices(rows), _compress_indices(indices[rows] - edges[target])


def _compress_indices(indices: np.ndarray) -> Indexer:
    return slice(int(indices[0]), int(indices[-1]) + 1) if (np.diff(indices) == 1).all() else indices.astype(np.int32)


def _join_omics(
    layout: _JoinLayout, row_count: int, routes: Sequence[tuple[str, Indexer, Indexer]], *blocks: ProjectedRows
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores and the status of one block of samples."""
    has_values, has_coverage = np.zeros((2, row_count), bool)
    for (name, rows, target_rows), block in zip(routes, blocks, strict=True):
        observed_fraction = block.observed_fraction[rows]
        has_values[target_rows] |= observed_fraction > 0
        has_coverage[target_rows] |= (observed_fraction > 0) & (
            observed_fraction >= layout.min_observed_fractions[name]
        )

    pieces, distances = [], []
    for (name, rows, target_rows), block in zip(routes, blocks, strict=True):
        observed_fraction = block.observed_fraction[rows]
        is_used = (observed_fraction >= layout.min_observed_fractions[name]) | ~has_coverage[target_rows]
        if not (is_used := is_used & (observed_fraction > 0)).all():
            rows, target_rows = np.arange(len(block.scores))[rows][is_used], np.arange(row_count)[target_rows][is_used]
        pieces.append((name, target_rows, block.classifier_scores[rows]))
        distances.append((target_rows, block.relative_distances[:, rows], layout.is_observed[name]))

    status = np.where(has_values, LOW_COVERAGE * ~has_coverage, EMPTY).astype(np.uint8)
    if distances:
        status[flag_outliers(row_count, distances) & has_values] |= UNLIKE_SUBTYPES
    return _assemble_scores(layout.widths, row_count, pieces), status[:, None]


def _assemble_scores(
    widths: Mapping[str, int], row_count: int, pieces: Sequence[tuple[str, Indexer, np.ndarray]]
) -> np.ndarray:
    shape = (row_count, sum(widths.values()))
    if len(pieces) == 1 and pieces[0][2].shape == shape:
        return pieces[0][2]
    scores = np.full(shape, np.nan, np.float32)
    offsets = dict(zip(widths, np.cumsum([0, *widths.values()]), strict=False))
    for name, rows, values in pieces:
        scores[rows, offsets[name] : offsets[name] + widths[name]] = values
    return scores
