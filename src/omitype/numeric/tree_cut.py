"""Hierarchical clustering, cut into a given number of clusters or by the dynamic tree cut."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

# By `deep_split`: the maximum scatter of a cluster's core, as a fraction of the tree's height range.
MAX_CORE_SCATTER = (0.64, 0.73, 0.82, 0.91, 0.95)


def compute_linkage(distances: np.ndarray, method: str) -> np.ndarray:
    """Return SciPy's linkage matrix for a square dissimilarity matrix."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    return hierarchy.linkage(squareform(distances, checks=False), method)


def cut_tree(tree: np.ndarray, cluster_counts: Sequence[int]) -> np.ndarray:
    """Return labels from 0, cluster counts × points. Unlike a cut at a height, it is exact when merge heights tie."""
    n_points = len(tree) + 1
    n_nodes = 2 * n_points - 1
    parents = np.full(n_nodes, n_nodes)
    parents[tree[:, :2].astype(int)] = np.arange(n_points, n_nodes)[:, None]
    partitions = []
    for n_clusters in cluster_counts:
        roots = np.where(parents <= n_nodes - n_clusters, parents, np.arange(n_nodes))
        for _ in range(n_points.bit_length()):
            roots = roots[roots]
        partitions.append(np.unique(roots[:n_points], return_inverse=True)[1])
    return np.array(partitions)


@dataclass
class _Branch:
    """A subtree. `points` is in merge order, and once the branch holds clusters, it has the unassigned points."""

    points: list[int]
    clusters: list[list[int]] = field(default_factory=list)
    small_clusters: list[list[int]] = field(default_factory=list)  # compact, but below the minimum size


def cut_tree_dynamically(
    tree: np.ndarray, distances: np.ndarray, min_cluster_size: int = 20, deep_split: int = 1
) -> np.ndarray:
    """Return labels from 0, or -1, by the hybrid dynamic tree cut of Langfelder, Zhang and Horvath (2008).

    A branch is a cluster if it is large enough, its core has low scatter, and it merges well above that scatter.
    The other points are then assigned to the nearest cluster on their own branch.
    """
    n_points, heights = len(distances), tree[:, 2]
    min_height = heights[max(round(0.05 * len(heights)), 1) - 1]
    height_range = 0.99 * (heights[-1] - min_height)
    cut_height = min_height + height_range
    max_scatter = min_height + MAX_CORE_SCATTER[deep_split] * height_range
    min_gap = 0.75 * (1 - MAX_CORE_SCATTER[deep_split]) * height_range

    def is_compact(points: list[int], height: float) -> bool:
        scatter = _compute_core_scatter(points, distances, min_cluster_size)
        return len(points) > 1 and height >= min_height and scatter < max_scatter and height - scatter > min_gap

    def has_cluster(branch: _Branch, height: float) -> bool:
        return bool(branch.clusters) or (len(branch.points) >= min_cluster_size and is_compact(branch.points, height))

    branches = {point: _Branch([point]) for point in range(n_points)}
    for merge_index, (left, right, height, _) in enumerate(tree[heights <= cut_height]):
        children = branches.pop(int(left)), branches.pop(int(right))
        source, target = sorted(children, key=lambda branch: len(branch.points))
        if has_cluster(source, height) and not has_cluster(target, height):
            source, target = target, source
        if has_cluster(source, height):
            for branch in (source, target):
                if not branch.clusters:
                    branch.clusters, branch.points, branch.small_clusters = [branch.points], [], []
        elif is_compact(source.points, height):
            source.small_clusters = [source.points]
        target.points += source.points
        target.clusters += source.clusters
        target.small_clusters += source.small_clusters
        branches[n_points + merge_index] = target

    labels = np.full(n_points, -1)
    for branch in branches.values():
        if branch.clusters:
            _label_branch(branch, distances, labels, cut_height)
        elif has_cluster(branch, cut_height):
            labels[branch.points] = labels.max() + 1
    return labels


def _compute_core_scatter(points: list[int], distances: np.ndarray, min_cluster_size: int) -> float:
    """Return the mean dissimilarity among the points that were merged first."""
    base_size = min_cluster_size / 2 + 1
    core = points[: int(base_size + np.sqrt(max(len(points) - base_size, 0)))]
    return distances[np.ix_(core, core)].sum() / max(len(core) * (len(core) - 1), 1)


def _label_branch(branch: _Branch, distances: np.ndarray, labels: np.ndarray, max_distance: float) -> None:
    """Label a branch's clusters, and assign each other point or small cluster to the nearest within `max_distance`."""
    first_label = labels.max() + 1
    cluster_distances = np.column_stack([distances[cluster].mean(axis=0) for cluster in branch.clusters])
    for small_cluster in branch.small_clusters:
        cluster_distances[small_cluster] = cluster_distances[small_cluster].mean(axis=0)
    point_distances = cluster_distances[branch.points]
    is_in_range = point_distances.min(axis=1) < max_distance
    labels[branch.points] = np.where(is_in_range, first_label + point_distances.argmin(axis=1), -1)
    for label, cluster in enumerate(branch.clusters, first_label):
        labels[cluster] = label
