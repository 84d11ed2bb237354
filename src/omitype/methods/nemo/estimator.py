"""The NEMO estimator: its parameters, and the choice between the exact and the sparse path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from omitype.base.estimator import Estimator
from omitype.base.partition import OmicView, Partition
from omitype.data import Cohort
from omitype.exceptions import Diagnostic
from omitype.methods.nemo import exact, sparse
from omitype.methods.nemo.neighbor_graph import preload_neighbor_search
from omitype.methods.nemo.settings import Kernel, Metric, Settings
from omitype.options import check_integer, define_option, resolve_per_omic

ComputePath = Literal["auto", "exact", "sparse"]
MAX_EXACT_SAMPLES = 5_000
MIN_GRAPH_SIZE = 100
MAX_GRAPH_SIZE = 10_000_000
MIN_MEAN_CLUSTER_SIZE = 5
OVERCLUSTERING_DIAGNOSTIC = Diagnostic(
    "overclustering",
    "warning",
    f"The subtypes average under {MIN_MEAN_CLUSTER_SIZE} samples: NEMO overestimates the number of clusters in small "
    "cohorts. Set `n_clusters`, or use the default method.",
)


@dataclass(eq=False, kw_only=True)
class NEMO(Estimator):
    """Spectral clustering of neighborhood graphs, averaged over the omics that two samples share.

    Missing omics are not imputed. The number of subtypes is chosen by the modified eigengap, and is at least 2.

    Parameters
    ----------
    n_clusters : int, optional
        The number of subtypes. By default it is chosen from the data.
    preprocess : str or mapping, default="auto"
        The preprocessing preset. A mapping sets one by omic, with ``"*"`` as the default.
    top_features : int or mapping, optional
        Keep only this many of the most variable features.
    batch : str, sequence of str or mapping, default="auto"
        Categorical clinical columns whose shift and scale are removed. Unless it is ``"none"``, the subtypes are also
        audited against the technical columns and sex.
    adjust : str, sequence of str or mapping, optional
        Continuous or categorical clinical columns to regress out.
    subset : mapping, str or sequence of str, optional
        Fit only on the samples with these clinical values, as ``{"stage": ["I", "II"]}`` or ``"stage=I"``.
    subtype_names : mapping, optional
        Names that replace subtype numbers, as ``{1: "Luminal"}``.
    random_state : int or numpy.random.RandomState, default=0
        The seed. A fit is always repeatable, so None is 0.
    n_neighbors : int or mapping, optional
        The number of neighbors of each sample. The default is a sixth of the omic, or 30 on the sparse path.
    metric : {"euclidean", "cosine", "correlation"} or mapping, default="euclidean"
        The distance between samples.
    kernel : {"released", "paper"}, default="released"
        The similarity kernel and final clustering step of the authors' R package, or those of their article.
    path : {"auto", "exact", "sparse"}, default="auto"
        Compare all pairs over all features, or each sample's nearest neighbors in 50 principal components.
        ``"auto"`` is exact up to 5,000 samples.
    graph_size : int, default=20000
        The maximum number of samples in the graph. The other samples are labeled by their nearest neighbors.

    Attributes
    ----------
    labels_ : pandas.Series of shape (n_samples,)
        Each sample's subtype, from 1 by descending size.
    confidence_ : pandas.Series of shape (n_samples,)
        The fraction of the sample's similarity that lies within its subtype.
    n_clusters_ : int
        The number of subtypes.
    result_ : Result
        The labels with all their evidence.
    affinity_matrix_ : pandas.DataFrame or scipy.sparse.csr_array of shape (n_samples, n_samples)
        The integrated graph. It is sparse on the sparse path, with empty rows for samples outside the graph.

    References
    ----------
    Rappoport N, Shamir R (2019). NEMO: cancer subtyping by integration of partial multi-omic data.
    Bioinformatics 35(18).

    Examples
    --------
    >>> import omitype
    >>> model = omitype.NEMO().fit(omitype.simulate(90, 400, omics=2))
    >>> model.n_clusters_, model.affinity_matrix_.shape
    (3, (90, 90))
    """

    n_neighbors: int | Mapping[str, int | None] | None = define_option(
        None, "neighbors of each sample (a sixth of the omic; sparse: 30)", "K", type=int, per_omic=True
    )
    metric: Metric | Mapping[str, Metric] = define_option(
        "euclidean", "the distance between samples", choices=get_args(Metric), per_omic=True
    )
    kernel: Kernel = define_option(
        "released", "as in the authors' package, or in their paper", choices=get_args(Kernel)
    )
    path: ComputePath = define_option(
        "auto", f"auto is exact up to {MAX_EXACT_SAMPLES:,} samples", choices=get_args(ComputePath)
    )
    graph_size: int = define_option(
        20_000, "the maximum number of samples in the graph; the rest are classified by k-NN", "N", type=int
    )

    @property
    def max_fit_samples(self) -> int:  # type: ignore[override]
        """The size of the fit sample, which is `graph_size`."""
        check_integer("graph_size", self.graph_size, MIN_GRAPH_SIZE, MAX_GRAPH_SIZE)
        return self.graph_size

    @property
    def affinity_matrix_(self) -> Any:
        """The integrated graph, in the order of `labels_`."""
        assert self.result_.affinity is not None
        fit_samples, graph = self.result_.affinity
        row_indices = self.labels_.index.get_indexer(fit_samples)
        if isinstance(graph, sparse.SparseGraph):
            return graph.to_matrix(row_indices, len(self.labels_))
        order = row_indices.argsort()
        return pd.DataFrame(graph[np.ix_(order, order)], fit_samples[order], fit_samples[order])

    def _preload_dependencies(self, cohort: Cohort) -> None:
        if not self._is_exact(len(cohort.samples)):
            preload_neighbor_search(max(len(omic.samples) for omic in cohort.values()))

    def _fit_partition(self, views: Sequence[OmicView], n_samples: int) -> Partition:
        settings = self._resolve_settings([view.name for view in views])
        path = exact if self._is_exact(n_samples) else sparse
        partition = path.fit_partition(views, n_samples, settings)
        if not self.n_clusters and n_samples < MIN_MEAN_CLUSTER_SIZE * (partition.labels.max() + 1):
            partition = replace(partition, diagnostics=(OVERCLUSTERING_DIAGNOSTIC,))
        if path is exact or len(views) == 1:
            return partition
        omic_labels = {view.name: exact.cluster_omic_subsample(view, n_samples, settings) for view in views}
        return replace(partition, omic_labels=omic_labels)

    def _validate_params(self, cohort: Cohort) -> None:
        for name, n_neighbors in self._resolve_settings(list(cohort)).n_neighbors.items():
            if n_neighbors is not None:
                omic = cohort[name]
                check_integer("n_neighbors", n_neighbors, 2, len(omic.samples) - 1, f" for {omic.origin}")

    def _estimate_working_memory(self, cohort: Cohort) -> float:
        n_samples = len(cohort.samples)
        if self._is_exact(n_samples):
            return exact.estimate_memory(n_samples, len(cohort))
        return sparse.estimate_memory(n_samples, self._resolve_settings(list(cohort)))

    def _is_exact(self, n_samples: int) -> bool:
        return self.path == "exact" or (self.path == "auto" and n_samples <= MAX_EXACT_SAMPLES)

    def _resolve_settings(self, omic_names: list[str]) -> Settings:
        n_neighbors = resolve_per_omic(self.n_neighbors, omic_names, None, "n_neighbors")
        metrics: dict[str, Any] = resolve_per_omic(self.metric, omic_names, "euclidean", "metric")
        return Settings(self.n_clusters, n_neighbors, metrics, self.kernel, self.seed)
