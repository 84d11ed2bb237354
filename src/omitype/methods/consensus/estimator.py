"""The Consensus estimator and its parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar

import numpy as np

from omitype.base.estimator import Estimator
from omitype.base.partition import OmicView, Partition
from omitype.data import Cohort
from omitype.exceptions import InputError
from omitype.methods.consensus.analysis import ConsensusAnalysis
from omitype.methods.consensus.projection import OmicProjection
from omitype.options import check_integer, define_option, resolve_per_omic

MAX_COMPONENTS = 500


@dataclass(eq=False, kw_only=True)
class Consensus(Estimator):
    """The default method: a tree of subtypes, or one subtype if the cohort is one population.

    Clusters that density gaps separate are the subtypes if they explain the cohort's structure. Otherwise the
    subtypes are the consensus of mixture models fitted to resamples. Binary omics have a Bernoulli likelihood, and all
    others a Gaussian one on their principal components. Counts, compositions and ordinal calls are tested for
    structure under their own likelihoods.

    Parameters
    ----------
    n_clusters : int, optional
        The cut of the tree to report. By default, the best-supported one.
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
    alpha : float, default=0.01
        The significance level of the test for structure, and of each split.
    max_clusters : int, optional
        Report the best-supported cut that has at most this many subtypes.
    n_components : int, default=50
        The number of principal components of each omic.
    omic_weights : float or mapping of str to float, default=1.0
        The factor on each omic's log likelihood, by omic name. 0 leaves an omic out of the clustering.

    Attributes
    ----------
    labels_ : Series of shape (n_samples,)
        Each sample's subtype, numbered from 1 by decreasing size.
    confidence_ : Series of shape (n_samples,)
        The probability that the sample keeps its subtype in a refit on 80% of the cohort.
    n_clusters_ : int
    result_ : Result
        The evidence: `structure`, `tree`, `stability`, `count_evidence`, `alternatives`, `omic_weights`,
        `omic_labels` and `connectivity`.

    See Also
    --------
    Estimator : The parameters, attributes and methods that all estimators share.

    References
    ----------
    Monti et al. (2003). Consensus clustering. Machine Learning 52, 91-118.

    Bickel and Scheffer (2004). Multi-view clustering. Proceedings of the IEEE ICDM, 19-26.

    Examples
    --------
    >>> import numpy as np
    >>> from omitype import Consensus
    >>> rng = np.random.default_rng(0)
    >>> values = rng.normal(size=(3, 100))[np.arange(150) % 3] + rng.normal(size=(150, 100))
    >>> model = Consensus().fit(values)
    >>> model.n_clusters_, model.result_.structure.kind
    (3, 'distinct')
    """

    alpha: float = define_option(
        0.01, "the significance level of the tests for structure (default: 0.01)", "P", type=float
    )
    max_clusters: int | None = define_option(None, "choose at most this many subtypes", "K", type=int)
    n_components: int = define_option(50, "the principal components of each omic (default: 50)", "N", type=int)
    omic_weights: float | Mapping[str, float] = define_option(
        1.0, "the factor on an omic's log likelihood; 0 leaves it out (default: 1)", "W", type=float, per_omic=True
    )

    standardize: ClassVar[bool] = False
    variance_cap_quantile: ClassVar[float] = 0.95

    @property
    def rank(self) -> int:  # type: ignore[override]
        """The number of principal components of each omic."""
        return self.n_components

    def _validate_params(self, cohort: Cohort) -> None:
        if not (isinstance(self.alpha, Real) and 0 < self.alpha < 1):
            raise InputError(f"`alpha` must be above 0 and below 1, got {self.alpha}.", parameter="alpha")
        check_integer("n_components", self.n_components, 1, MAX_COMPONENTS)
        if self.max_clusters is not None:
            context = " if `n_clusters` is given" if self.n_clusters else ""
            check_integer("max_clusters", self.max_clusters, self.n_clusters or 1, np.iinfo(np.int16).max, context)
        weights = resolve_per_omic(self.omic_weights, cohort, 1.0, "omic_weights").values()
        if not (all(isinstance(weight, Real) and 0 <= weight < np.inf for weight in weights) and any(weights)):
            message = f"`omic_weights` must be non-negative numbers, at least one above 0, got {self.omic_weights}."
            raise InputError(message, parameter="omic_weights")

    def _estimate_working_memory(self, cohort: Cohort) -> float:
        # The scores are copied by sample, in the signal subspace, and scaled for the ensemble.
        n_samples = min(len(cohort.samples), self.max_fit_samples)
        return 3 * n_samples * sum(4 * min(self.n_components, omic.shape[1]) for omic in cohort.values())

    def _fit_partition(self, views: Sequence[OmicView], n_samples: int) -> Partition:
        weights = resolve_per_omic(self.omic_weights, [view.name for view in views], 1.0, "omic_weights")
        omics = [OmicProjection.from_view(view, float(weights[view.name])) for view in views]
        analysis = ConsensusAnalysis(omics, n_samples, self.alpha, self.n_clusters or 1, self.seed)
        n_clusters = self.n_clusters or analysis.select_count(self.max_clusters)
        partition = analysis.build_partition(n_clusters, is_requested=self.n_clusters is not None)
        return replace(partition, bases={omic.name: omic.basis for omic in omics if omic.has_extended_basis})
