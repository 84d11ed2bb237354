"""SMRT (Nguyen et al. 2021): PINS on each omic of a sampled set, and one partition of their mean connectivity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from omitype.base.partition import OmicView, Partition
from omitype.methods.perturbation import ensemble
from omitype.methods.perturbation.base import DEFAULT_MAX_CLUSTERS, PerturbationEstimator
from omitype.methods.perturbation.omic_clustering import OmicClustering
from omitype.methods.perturbation.partitions import (
    expand_labels,
    select_best_partition,
    select_most_stable_partition,
    transpose_records,
)
from omitype.methods.perturbation.sampling import select_sampled_set

MEAN_CONNECTIVITY_KEY = "all omics"


@dataclass(eq=False, kw_only=True)
class SMRT(PerturbationEstimator):
    """Perturbation clustering of several omics on a sampled set, whose labels are propagated to the cohort.

    Each omic is clustered as by `PINS`. Their mean connectivity is partitioned, and the clusters are then split
    wherever an omic separates them. Omics that are indistinguishable from noise get no weight.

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
    min_clusters : int, default=1
        The minimum number of subtypes. Above 1, noise is split too.
    max_clusters : int, optional
        The maximum number of subtypes. By default the second stage may reach 100.
    base : {"kmeans", "hierarchical", "pam"}, default="kmeans"
        The algorithm that clusters each perturbed copy.
    noise : float, optional
        The standard deviation of a perturbation. The default is that of the median feature.
    sample_size : int, default=2000
        The size of the sampled set, from 10 to 5,000. Memory grows with its square.
    vote_neighbors : int, optional
        The number of neighbors that label a sample outside the sampled set. The default is cross-validated.

    Attributes
    ----------
    labels_ : pandas.Series of shape (n_samples,)
        Each sample's subtype, from 1 by descending size.
    confidence_ : pandas.Series of shape (n_samples,)
        The fraction of the sample's nearest neighbors that have its subtype.
    n_clusters_ : int
        The number of subtypes.
    result_ : Result
        The labels with all their evidence.
    auc_ : pandas.DataFrame
        The AUC and the stability of each omic at each number of clusters.
    omic_labels_ : dict of str to pandas.Series
        Each omic's own subtypes in the sampled set.
    connectivity_ : dict of str to pandas.DataFrame of shape (n_sampled, n_sampled)
        The fraction of perturbations that put each pair in one cluster, by omic and as ``"all omics"``.
    sampled_ : pandas.Series of shape (n_samples,)
        Whether each sample was clustered, and not labeled by its neighbors.
    candidates_ : pandas.DataFrame
        The partitions of the mean connectivity, best first.

    References
    ----------
    Nguyen H et al. (2021). SMRT: randomized data transformation for cancer subtyping and big data analysis.
    Frontiers in Oncology 11.

    Examples
    --------
    >>> import omitype
    >>> model = omitype.SMRT(sample_size=60).fit(omitype.simulate(150, 400, omics=2, missing=0))
    >>> model.n_clusters_, int(model.sampled_.sum())
    (3, 60)
    """

    @property
    def candidates_(self) -> pd.DataFrame:
        """The partitions of the mean connectivity, best first. It is empty if only one omic has structure."""
        return self.result_.tables.get("candidates", pd.DataFrame())

    def _select_samples(
        self, views: Sequence[OmicView], n_samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        return select_sampled_set(views, n_samples, self.sample_size, rng)

    def _integrate_omics(self, clusterings: Sequence[OmicClustering], n_samples: int) -> Partition:
        if len(clusterings) == 1:
            return select_most_stable_partition(clusterings[0], n_samples)
        sample_indices = reduce(np.union1d, [omic.sample_indices for omic in clusterings])
        connectivity = ensemble.average_connectivity(clusterings, sample_indices)
        # Samples that no omic separates, such as duplicates, must not be split to reach a cluster count.
        finest_labels = [expand_labels(omic.finest_labels, omic.sample_indices, n_samples) for omic in clusterings]
        max_clusters = np.unique(np.array(finest_labels)[:, sample_indices], axis=1).shape[1]
        requested_counts = self._get_cluster_counts(2 * DEFAULT_MAX_CLUSTERS, len(sample_indices))
        cluster_counts = sorted({min(k, max_clusters) for k in requested_counts})
        candidates = ensemble.rank_candidates(connectivity, cluster_counts, clusterings, sample_indices)
        partition = select_best_partition(
            [
                (k, agreement, expand_labels(labels, sample_indices, n_samples))
                for _, k, agreement, labels in candidates
            ],
            "agreement with the single omics",
        )
        records = [{"method": method, "clusters": k, "agreement": agreement} for method, k, agreement, _ in candidates]
        return replace(
            partition,
            connectivity={MEAN_CONNECTIVITY_KEY: (sample_indices, connectivity)},
            tables={"candidates": transpose_records(records)},
        )
