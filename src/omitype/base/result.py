"""A labelling and its evidence, whichever method or tool made it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from omitype.base.tree import TreeNode
from omitype.exceptions import Diagnostic
from omitype.preprocessing import Adjustment
from omitype.storage.serialization import register_record


@register_record("structure")
@dataclass(frozen=True)
class Structure:
    """The evidence that the cohort is more than one population.

    Attributes
    ----------
    p_value : float
        The p-value of the null hypothesis of one population.
    kind : {"none", "continuum", "distinct"}
        Whether that hypothesis is rejected, and whether a density gap was found.
    """

    p_value: float
    kind: Literal["none", "continuum", "distinct"]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Subtypes and the evidence for them.

    `labels`, `confidence` and `outlier` cover every sample. The other tables cover the fit sample, which is the whole
    cohort unless that is large.

    Attributes
    ----------
    labels : pandas.Series of shape (n_samples,)
        Subtypes from 1 by descending size, their names, or another tool's labels. It is missing for a sample without
        any usable value.
    method : str or None
        None for another tool's labels.
    confidence : pandas.Series of shape (n_samples,) or None
        From 0 to 1; each method's page defines it.
    outlier : pandas.Series of shape (n_samples,) or None
        True for a sample that is unlike every subtype, empty or failed.
    scores : dict of str to pandas.DataFrame
        Each omic's principal component scores.
    count_evidence : pandas.Series or None
        The score of each number of clusters; higher is better. Its name is the criterion.
    alternatives : pandas.DataFrame or None
        The labels at other numbers of clusters, one column for each.
    omic_labels : dict of str to pandas.Series
        The clustering of each omic alone.
    connectivity : dict of str to pandas.DataFrame
        Square matrices of how often two samples are clustered together.
    structure : Structure or None
        The test against one population.
    omic_weights : pandas.Series or None
        Each omic's share of the evidence.
    stability : pandas.Series or None
        Each subtype's stability, from 0 to 1.
    tables : dict of str to pandas.DataFrame
        Further evidence that is particular to the method.
    settings : dict
        The estimator's parameters.
    notes : tuple of str
        The choices that the method made.
    diagnostics : tuple of Diagnostic
        What must be checked before the result is trusted.
    tree : tuple of TreeNode
        The hierarchy of subtypes, root first.
    adjustments : tuple of Adjustment
        The factors that were removed from each omic, and why.
    affinity : tuple of (pandas.Index, object) or None
        The sample ids and the network of a graph-based method, from which its ``affinity_matrix_`` is built.
    """

    labels: pd.Series
    method: str | None = None
    confidence: pd.Series | None = None
    outlier: pd.Series | None = None
    scores: dict[str, pd.DataFrame] = field(default_factory=dict)
    count_evidence: pd.Series | None = None
    alternatives: pd.DataFrame | None = None
    omic_labels: dict[str, pd.Series] = field(default_factory=dict)
    connectivity: dict[str, pd.DataFrame] = field(default_factory=dict)
    structure: Structure | None = None
    omic_weights: pd.Series | None = None
    stability: pd.Series | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    tree: tuple[TreeNode, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    affinity: tuple[pd.Index, Any] | None = None

    def __repr__(self) -> str:
        return f"<Result: {len(self.labels):,} samples in {self.labels.nunique()} subtypes>"

    def _repr_html_(self) -> str:
        table = self.labels.value_counts().sort_index().to_frame("samples")
        if self.confidence is not None:
            table["mean confidence"] = self.confidence.groupby(self.labels, observed=True).mean()
        if self.stability is not None:
            table["stability"] = self.stability
        return table.to_html(float_format="{:.2f}".format)
