"""PINS (Nguyen et al. 2017): perturbation clustering of one omic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from omitype.base.partition import OmicView, Partition
from omitype.data import Cohort
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.methods.perturbation.base import PerturbationEstimator
from omitype.methods.perturbation.omic_clustering import OmicClustering
from omitype.methods.perturbation.partitions import select_most_stable_partition


@dataclass(eq=False, kw_only=True)
class PINS(PerturbationEstimator):
    """Perturbation clustering of one omic: the partition that is most stable under added noise.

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
        The fraction of perturbations that put each pair in one cluster.
    sampled_ : pandas.Series of shape (n_samples,)
        Whether each sample was clustered, and not labeled by its neighbors.

    References
    ----------
    Nguyen T, Tagett R, Diaz D, Draghici S (2017). A novel approach for data integration and disease subtyping.
    Genome Research 27(12).

    Examples
    --------
    >>> import omitype
    >>> model = omitype.PINS().fit(omitype.simulate(90, 400, omics=1))
    >>> model.n_clusters_
    3
    """

    def _validate_params(self, cohort: Cohort) -> None:
        if len(cohort) > 1:
            message = f'PINS takes one omic, got {format_examples(cohort)}. For several, use `method="smrt"`.'
            raise InputError(message, parameter="method")
        super()._validate_params(cohort)

    def _select_samples(
        self, views: Sequence[OmicView], n_samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        return np.sort(rng.permutation(n_samples)[: self.sample_size]), ()

    def _integrate_omics(self, clusterings: Sequence[OmicClustering], n_samples: int) -> Partition:
        return select_most_stable_partition(clusterings[0], n_samples)
