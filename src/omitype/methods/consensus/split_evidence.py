"""The evidence for each split of the subtype tree: its kind, its p-value and its stability."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from omitype.base.result import Structure
from omitype.base.tree import TreeNode
from omitype.methods.consensus.bimodality import convert_llr_to_p_value, find_density_gap, is_projection_artifact
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.hierarchy import Hierarchy
from omitype.methods.consensus.mixture import Mixture
from omitype.methods.consensus.representation import Representation
from omitype.methods.consensus.tendency import compute_homogeneity_p_value
from omitype.numeric.metrics import compute_contingency_table


@dataclass(eq=False)
class GapTester:
    """Tests for a gap between sets of clusters. Each pair of modes is tested at most once."""

    data: Representation
    mode_labels: np.ndarray

    def __post_init__(self) -> None:
        self._llrs: dict[tuple[int, ...], float] = {}

    def compute_p_value(self, first_rows: np.ndarray, second_rows: np.ndarray) -> float:
        """Return the p-value of the weakest gap between the modes of two sets of rows, or 1 if they share a mode.

        Testing the sets themselves would be biased, since a mixture chose them to be far apart.
        """
        first_modes, second_modes = self._find_main_modes(first_rows), self._find_main_modes(second_rows)
        pairs = [tuple(sorted((first, second))) for first in first_modes for second in second_modes]
        if not pairs or set(first_modes) & set(second_modes):
            return 1.0
        pairs.sort(key=lambda pair: self._squared_distances[pair])
        return convert_llr_to_p_value(min(map(self._compute_llr, pairs[: CONFIG.n_compared_neighbors])))

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture.from_labels(self.data.signal, self.mode_labels)

    @cached_property
    def _squared_distances(self) -> np.ndarray:
        centers = np.hstack(self._mixture.whiten(self._mixture.centers))
        return np.square(centers[:, None] - centers).sum(axis=-1)

    def _find_main_modes(self, rows: np.ndarray) -> list[int]:
        """Return the modes whose overlap with `rows` is substantial for both `rows` and the mode."""
        sizes = np.bincount(self.mode_labels)
        overlaps = np.bincount(self.mode_labels[rows], minlength=len(sizes))
        return np.flatnonzero(overlaps > CONFIG.max_outlier_fraction * np.minimum(sizes, len(rows))).tolist()

    def _compute_llr(self, modes: tuple[int, ...]) -> float:
        if modes not in self._llrs:
            first_rows, second_rows = (np.flatnonzero(self.mode_labels == mode) for mode in modes)
            gap = find_density_gap(self.data.signal, first_rows, second_rows, self._mixture.moments)
            self._llrs[modes] = gap.llr if gap and not is_projection_artifact(gap, self.data.signal) else 0.0
        return self._llrs[modes]


def assess_splits(
    hierarchy: Hierarchy, gap_tester: GapTester, cohort_structure: Structure, alpha: float, rng: np.random.Generator
) -> list[Structure]:
    """Return the kind and p-value of each split of a `hierarchy` of the representation's rows.

    A split without a gap is significant only if the splits above it are, which bounds the family-wise error rate.
    """
    structures, inherited_p_values = [], {0: cohort_structure.p_value}
    for child, parent in list(enumerate(hierarchy.parents))[1:]:
        labels = hierarchy.cut(child + 1)
        child_rows = [np.flatnonzero(labels == label) for label in (parent, child)]
        p_value = gap_tester.compute_p_value(*child_rows)
        if p_value <= alpha and cohort_structure.kind != "none":
            structures.append(Structure(p_value, "distinct"))
        else:
            p_value = inherited_p_values[parent]
            if child > 1 and p_value <= alpha:
                rows = np.concatenate(child_rows)
                p_value = max(p_value, compute_homogeneity_p_value(gap_tester.data, rows, alpha, rng))
            structures.append(Structure(p_value, "continuum" if p_value <= alpha else "none"))
        inherited_p_values[parent] = inherited_p_values[child] = p_value
    return structures


def compute_jaccard_stability(refit_labels: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return each cluster's Jaccard index with its best match in a refit, averaged over the refits (Hennig 2007)."""
    intersections = compute_contingency_table(refit_labels, labels)
    unions = intersections.sum(axis=1, keepdims=True) + intersections.sum(axis=2, keepdims=True) - intersections
    stability = (intersections / np.maximum(unions, 1)).max(axis=1).mean(axis=0)
    return np.pad(stability, (0, n_clusters - len(stability)))


def build_tree_nodes(
    hierarchy: Hierarchy, n_clusters: int, structures: Sequence[Structure], stabilities: Sequence[float]
) -> tuple[TreeNode, ...]:
    """Describe a `hierarchy` of all samples, whose cut with `n_clusters` is reported."""
    subtypes, leaf_sizes = (
        hierarchy.get_ancestors(n_clusters),
        np.bincount(hierarchy.labels, minlength=hierarchy.n_leaves),
    )
    nodes = [TreeNode(0, None, len(hierarchy.labels), tuple(range(n_clusters)))]
    node_indices = {0: 0}
    for child, (structure, stability) in enumerate(zip(structures, stabilities, strict=True), 1):
        index = node_indices[hierarchy.parents[child]]
        nodes[index] = replace(
            nodes[index], n_clusters=child + 1, kind=structure.kind, p_value=structure.p_value, stability=stability
        )
        for label in (hierarchy.parents[child], child):
            is_below = hierarchy.get_ancestors(child + 1) == label
            node_indices[label] = len(nodes)
            node_subtypes = tuple(np.unique(subtypes[is_below]).tolist())
            nodes.append(TreeNode(len(nodes), index, int(leaf_sizes[is_below].sum()), node_subtypes))
    return tuple(nodes)
