"""The input and the output of a subtyping method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from omitype.base.result import Structure
from omitype.base.tree import TreeNode
from omitype.decomposition.svd import PrincipalComponents
from omitype.exceptions import Diagnostic
from omitype.preprocessing import Adjustment, PreprocessedOmic
from omitype.runtime import blockwise
from omitype.storage.serialization import register_record


@dataclass(eq=False)
class OmicView:
    """One omic as a method sees it. A sample's index is its rank among the sorted ids of the fit sample.

    Attributes
    ----------
    prepared : PreprocessedOmic
        The preprocessed values.
    sample_indices : ndarray of shape (n_omic_samples,)
        The ascending indices of the samples that have this omic.
    order : ndarray of shape (n_omic_samples,)
        The row of each of those samples in `prepared`.
    decompose : callable
        Computes the principal components, from the Gram matrix if it is given one.
    """

    prepared: PreprocessedOmic
    sample_indices: np.ndarray
    order: np.ndarray
    decompose: Callable[[np.ndarray | None], PrincipalComponents]

    @property
    def name(self) -> str:
        """The name of the omic."""
        return self.prepared.name

    @property
    def n_features(self) -> int:
        """The number of features after preprocessing."""
        return len(self.prepared.features)

    @cached_property
    def components(self) -> PrincipalComponents:
        """The leading principal components, with rows in the order of `sample_indices`."""
        return self._reorder_rows(self.decompose(None))

    def load_components(self) -> None:
        """Compute `components` now instead of on first use."""
        _ = self.components

    @property
    def scores(self) -> np.ndarray:
        """The principal component scores, of shape (n_omic_samples, n_components)."""
        return self.components.scores

    @property
    def squared_norms(self) -> np.ndarray:
        """Each sample's squared norm over all features."""
        return self.components.squared_norms

    def compute_gram_matrix(self) -> np.ndarray:
        """Compute the inner products of the rows of `prepared`, and derive `components` from them.

        Returns
        -------
        ndarray of shape (n_omic_samples, n_omic_samples)
            The Gram matrix, in the order of `prepared`.
        """
        gram_matrix = self.prepared.compute_gram_matrix()
        self.components = self._reorder_rows(self.decompose(gram_matrix))
        return gram_matrix

    def project(self, basis: np.ndarray | None) -> np.ndarray:
        """Project the preprocessed values on a basis.

        Parameters
        ----------
        basis : ndarray of shape (n_features, n_scores) or None
            The axes. None selects the principal axes.

        Returns
        -------
        ndarray of shape (n_omic_samples, n_scores)
            The scores, in the order of `sample_indices`.
        """
        if basis is None:
            return self.scores
        transform = self.prepared.freeze(self.components)
        return blockwise.map_and_concatenate(
            lambda block, covariates: transform.project(block, basis, covariates).scores,
            self.prepared.omic.matrix.by_rows(keep_sparse=True),
            f"Projecting {self.name}",
            aligned=[self.prepared.covariates],
        )[self.order]

    def _reorder_rows(self, components: PrincipalComponents) -> PrincipalComponents:
        return replace(
            components, scores=components.scores[self.order], squared_norms=components.squared_norms[self.order]
        )


class Classifier(Protocol):
    """Labels samples from their scores. To be saved, it must be a dataclass with `register_record`."""

    def predict_proba(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return probabilities of shape (n_samples, n_labels). A sample's scores are NaN in each omic that it lacks."""


@register_record("partition")
@dataclass(frozen=True, eq=False)
class Partition:
    """A method's clustering of the fit sample, with its evidence. Only `labels` is required.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        Clusters numbered from 0 in any order. The classifier labels the samples that are left at -1.
    confidence : ndarray of shape (n_samples,) or None
        Where it is None or NaN, the classifier's probability is used.
    classifier : Classifier or None
        The default is a vote of the nearest labelled samples.
    n_neighbors : int or None
        The size of that vote. The default is chosen by cross-validation.
    criterion : str or None
        What `count_evidence` measures.
    count_evidence : mapping of int to float
        The score of each number of clusters; higher is better.
    alternatives : mapping of int to ndarray
        The labels at other numbers of clusters, best first.
    omic_labels : mapping of str to ndarray
        The clustering of each omic alone.
    connectivity : mapping of str to (ndarray, ndarray)
        Sample indices, and a square matrix over them.
    structure : Structure or None
        The test against one population.
    omic_weights : mapping of str to float
        Each omic's share of the evidence, which also weighs the default vote.
    stability : ndarray of shape (n_labels,) or None
        Each cluster's stability, from 0 to 1.
    tables : mapping of str to mapping
        Further evidence, as JSON values by column.
    notes : tuple of str
        The choices that the method made.
    diagnostics : tuple of Diagnostic
        What must be checked before the result is trusted.
    tree : tuple of TreeNode
        The hierarchy of clusters, whose `subtypes` are values of `labels`.
    bases : mapping of str to ndarray of shape (n_features, n_scores)
        The axes on which the classifier needs an omic, if they are not its principal axes.
    affinity : ndarray, record or None
        The network that a graph-based method clustered. It is checkpointed, and not saved in the model.
    """

    labels: np.ndarray
    confidence: np.ndarray | None = None
    classifier: Classifier | None = None
    n_neighbors: int | None = None
    criterion: str | None = None
    count_evidence: Mapping[int, float] = field(default_factory=dict)
    alternatives: Mapping[int, np.ndarray] = field(default_factory=dict)
    omic_labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    connectivity: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    structure: Structure | None = None
    omic_weights: Mapping[str, float] = field(default_factory=dict)
    stability: np.ndarray | None = None
    tables: Mapping[str, Mapping[str, Sequence[Any]]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    tree: tuple[TreeNode, ...] = ()
    bases: Mapping[str, np.ndarray] = field(default_factory=dict)
    affinity: Any = None


@dataclass(frozen=True, eq=False)
class PartitionFit:
    """A complete partition, with the data that it was fitted on."""

    samples: pd.Index  # sorted; without the samples that have no usable value
    views: Sequence[OmicView]
    partition: Partition
    adjustments: tuple[Adjustment, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
