"""The hierarchy of subtypes."""

from dataclasses import dataclass

from omitype.storage.serialization import register_record


@register_record("tree_node")
@dataclass(frozen=True)
class TreeNode:
    """A group of samples in the subtype tree, and the evidence for splitting it.

    Attributes
    ----------
    node, parent : int
        Indices in the tree. The root's `parent` is None.
    n_samples : int
        The number of samples of the fit in the node.
    subtypes : tuple of int
        The reported subtypes that the node holds, or the one that holds it.
    n_clusters : int or None
        The smallest number of clusters at which the node is split. This and the later attributes are None for a leaf.
    kind : {"distinct", "continuum", "none"} or None
        Whether a density gap separates the node's children, and else whether the split is significant.
    p_value : float or None
        The evidence against one population in the node.
    stability : float or None
        How well refits reproduce the split, from 0 to 1.
    """

    node: int
    parent: int | None
    n_samples: int
    subtypes: tuple[int, ...]
    n_clusters: int | None = None
    kind: str | None = None
    p_value: float | None = None
    stability: float | None = None
