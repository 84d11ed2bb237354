"""Nested partitions around a given one: Ward's merges above it, and k-means bisections below it.

Labels are in tree order: the cut with k clusters has the labels 0 to k - 1, and the next cut divides the cluster
`parents[k]` into itself and the cluster k.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from omitype.methods.consensus.mixture import encode_one_hot
from omitype.numeric.kmeans import run_kmeans


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A sequence of nested partitions."""

    labels: np.ndarray  # of the finest cut
    parents: tuple[int, ...]  # the cluster from which each was split; 0 for cluster 0

    @property
    def n_leaves(self) -> int:
        """The number of clusters in the finest cut."""
        return len(self.parents)

    def get_ancestors(self, n_clusters: int) -> np.ndarray:
        """Return the cluster that holds each leaf in the cut with `n_clusters`."""
        ancestors = np.arange(self.n_leaves)
        for leaf in range(n_clusters, self.n_leaves):
            ancestors[leaf] = ancestors[self.parents[leaf]]
        return ancestors

    def cut(self, n_clusters: int) -> np.ndarray:
        """Return the labels of the cut with `n_clusters`, or of the finest if that has fewer."""
        return self.get_ancestors(n_clusters)[self.labels]


def merge_clusters(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """Merge by Ward's criterion. Return each cluster's label in tree order, and the parents in that order."""
    sizes = np.bincount(labels, minlength=n_clusters) + 1e-6
    centers = np.zeros((n_clusters, points.shape[1]))
    centers[: labels.max() + 1] = encode_one_hot(labels) @ points
    centers /= sizes[:, None]
    active, tree_labels, targets = list(range(n_clusters)), np.zeros(n_clusters, np.intp), []
    while len(active) > 1:
        products = centers[active] @ centers[active].T
        costs = np.add.outer(np.diag(products), np.diag(products)) - 2 * products
        costs /= np.add.outer(1 / sizes[active], 1 / sizes[active])
        np.fill_diagonal(costs, np.inf)
        target, source = (active[index] for index in divmod(int(costs.argmin()), len(active)))
        centers[target] = np.average(centers[[target, source]], axis=0, weights=sizes[[target, source]])
        sizes[target] += sizes[source]
        active.remove(source)
        tree_labels[source] = len(active)
        targets.append(target)
    return tree_labels, (0, *tree_labels[targets[::-1]].tolist())


def bisect_clusters(
    hierarchy: Hierarchy,
    points: np.ndarray,
    is_training: np.ndarray,
    n_leaves: int,
    rng: np.random.Generator,
    assign_members: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> Hierarchy:
    """Bisect the cluster whose sum of squares falls most, until there are `n_leaves` or none can be divided.

    The result for a smaller `n_leaves` is a prefix of that for a larger one.

    Parameters
    ----------
    hierarchy : Hierarchy
    points : ndarray of shape (n_samples, n_dimensions)
    is_training : ndarray of shape (n_samples,)
        The samples that k-means sees. The others go to the nearer centroid.
    n_leaves : int
    rng : Generator
    assign_members : callable, optional
        Takes a cluster's samples and the mask of those that leave it, and returns the mask to apply instead.
    """
    labels, parents = hierarchy.labels.copy(), list(hierarchy.parents)

    def propose_bisection(cluster: int) -> tuple[float, np.ndarray]:
        members = np.flatnonzero(labels == cluster)
        training_points = points[members[is_training[members]]]
        sides = np.zeros(1, bool)
        if len(training_points) > 1:
            sides = run_kmeans(training_points, 2, rng, n_init=3, converge=False) > 0
        if sides.all() or not sides.any():
            return 0.0, sides
        first_center, second_center = training_points[~sides].mean(axis=0), training_points[sides].mean(axis=0)
        difference = second_center - first_center
        is_second_child = (points[members] - (first_center + second_center) / 2) @ difference > 0
        return float(difference @ difference * is_second_child.var() * len(members)), is_second_child

    proposals: dict[int, tuple[float, np.ndarray]] = {}
    while len(parents) < n_leaves:
        proposals |= {
            cluster: propose_bisection(cluster) for cluster in range(len(parents)) if cluster not in proposals
        }
        cluster = max(proposals, key=lambda candidate: proposals[candidate][0])
        gain, is_second_child = proposals.pop(cluster)
        if gain <= 0:
            break
        members = np.flatnonzero(labels == cluster)
        is_second_child = assign_members(members, is_second_child) if assign_members else is_second_child
        if is_second_child.all() or not is_second_child.any():
            proposals[cluster] = 0.0, is_second_child
            continue
        labels[members[is_second_child]] = len(parents)
        parents.append(cluster)
    return Hierarchy(labels, tuple(parents))
