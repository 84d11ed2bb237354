"""Connect samples that share no omic, through anchors: samples that have an omic of each.

Without these edges, a subtype measured in two omics with few shared samples would be split in two.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from omitype.methods.nemo.embedding import OmicEmbedding
from omitype.numeric.neighbors import find_nearest_neighbors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_ANCHORS = 2_000
N_NEAREST_ANCHORS = 5
EDGES_PER_ANCHOR = 2
# The limit on a sample's squared distance to an anchor, relative to that between the anchor and its neighbors.
MAX_DISTANCE_RATIO = 1.5


def build_anchor_edges(
    embeddings: Sequence[OmicEmbedding], is_measured: np.ndarray, rng: np.random.Generator
) -> csr_array:
    """Return random edges between samples that are near the same anchor, each in its own omic."""
    from scipy.sparse import csr_array

    edges = csr_array((len(is_measured),) * 2, dtype=np.float32)
    patterns, pattern_indices = np.unique(is_measured, axis=0, return_inverse=True)
    is_disjoint = ~(patterns @ patterns.T)
    for first, second in combinations(range(len(embeddings)), 2):
        anchors = rng.permutation(np.flatnonzero(is_measured[:, first] & is_measured[:, second]))[:MAX_ANCHORS]
        if len(anchors) < 2 or not (is_disjoint & np.outer(patterns[:, first], patterns[:, second])).any():
            continue
        matches = [
            _match_anchors(embeddings[omic], ~is_measured[:, other_omic], anchors)
            for omic, other_omic in ((first, second), (second, first))
        ]
        for (sources, source_anchors), (candidates, candidate_anchors) in (matches, matches[::-1]):
            starts = np.searchsorted(candidate_anchors, source_anchors)
            stops = np.searchsorted(candidate_anchors, source_anchors, "right")
            has_candidate = stops > starts
            sources, starts, stops = (
                array[has_candidate].repeat(EDGES_PER_ANCHOR) for array in (sources, starts, stops)
            )
            targets = candidates[rng.integers(starts, stops)]
            mask = is_disjoint[pattern_indices[sources], pattern_indices[targets]]
            # A sample's anchor edges have the same total weight as its neighbors in one omic.
            weights = (1 / np.bincount(sources)[sources[mask]]).astype(np.float32)
            edges += csr_array((weights, (sources[mask].astype(np.int32), targets[mask].astype(np.int32))), edges.shape)
    return edges + edges.T


def _match_anchors(
    embedding: OmicEmbedding, sample_mask: np.ndarray, anchors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of a sample in `sample_mask` and an anchor near it, sorted by anchor."""
    rows = np.flatnonzero(sample_mask[embedding.sample_indices])
    points = embedding.points[np.searchsorted(embedding.sample_indices, anchors)]
    anchor_radii = find_nearest_neighbors(points, points, min(3, len(points)))[1][:, -1]
    indices, distances = find_nearest_neighbors(embedding.points[rows], points, min(N_NEAREST_ANCHORS, len(points)))
    # The radius excludes the anchors of other subtypes, for a subtype that has none.
    is_near = distances <= MAX_DISTANCE_RATIO * np.minimum(anchor_radii[indices], distances[:, :1])
    order = indices[is_near].argsort(kind="stable")
    return embedding.sample_indices[rows[is_near.nonzero()[0]]][order], indices[is_near][order]
