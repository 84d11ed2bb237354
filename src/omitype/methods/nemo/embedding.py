"""Distances within one omic. Cosine and correlation distances are Euclidean between rows of unit norm."""

from typing import NamedTuple

import numpy as np

from omitype.base.partition import OmicView
from omitype.methods.nemo.discretization import normalize_rows
from omitype.methods.nemo.settings import Metric
from omitype.runtime import blockwise

BATCH_SIZE = 64


class OmicEmbedding(NamedTuple):
    """The sorted graph indices of one omic's samples, and their coordinates."""

    name: str
    sample_indices: np.ndarray
    points: np.ndarray


def compute_squared_distances(view: OmicView, metric: Metric) -> np.ndarray:
    """Return the squared distances between all samples of an omic, over all features."""
    gram = view.compute_gram_matrix()
    if metric == "correlation":
        (row_sums,) = blockwise.compute([view.prepared.by_columns().sum(axis=1, dtype=gram.dtype)], "Centering samples")
        gram -= np.outer(row_sums, row_sums / view.n_features)
    if metric != "euclidean":
        norms = np.sqrt(np.maximum(gram.diagonal(), 1e-20))
        gram /= norms
        gram /= norms[:, None]
    squared_norms, squared_distances = gram.diagonal()[view.order], np.empty_like(gram)

    def fill_rows(rows: slice) -> None:
        inner_products = gram[view.order[rows]].take(view.order, axis=1)
        squared_distances[rows] = squared_norms[rows, None] + squared_norms - 2 * inner_products

    blockwise.map_on_threads(fill_rows, [slice(start, start + BATCH_SIZE) for start in range(0, len(gram), BATCH_SIZE)])
    return squared_distances


def embed_samples(view: OmicView, rows: np.ndarray, metric: Metric) -> np.ndarray:
    """Return coordinates in the leading components, in which Euclidean distance approximates `metric`."""
    scores = view.scores[rows]
    if metric == "correlation":
        # Remove the contribution of each sample's mean over the features.
        mean_direction = view.components.basis.sum(axis=0) / np.float32(np.sqrt(view.n_features))
        residual_norm = np.sqrt(np.maximum(1 - mean_direction @ mean_direction, 0))
        scores = scores - np.outer(scores @ mean_direction, mean_direction) / (1 + residual_norm)
    return scores if metric == "euclidean" else normalize_rows(scores)
