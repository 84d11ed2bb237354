"""The estimator that PINS and SMRT share: its parameters, and the steps from principal components to subtypes."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar

import numpy as np
import pandas as pd

from omitype.base.estimator import Estimator
from omitype.base.partition import OmicView, Partition
from omitype.base.validation import MIN_SAMPLES
from omitype.data import Cohort
from omitype.exceptions import Diagnostic, InputError
from omitype.methods.perturbation.denoising import DenoisedScores, denoise_scores
from omitype.methods.perturbation.omic_clustering import OmicClustering, cluster_omic
from omitype.methods.perturbation.partitions import expand_labels, transpose_records
from omitype.methods.perturbation.splitting import count_unseparated_clusters, split_clusters
from omitype.methods.perturbation.stability import CLUSTERERS, MIN_CLUSTER_SIZE
from omitype.methods.perturbation.whitened_search import find_masked_clusters
from omitype.options import check_integer, define_option

# The largest cluster count that is perturbed by default. The second stage may exceed it.
DEFAULT_MAX_CLUSTERS = 5
MAX_CLUSTERS = 100
# Connectivity matrices are quadratic in the size of the sampled set.
MAX_SAMPLE_SIZE = 5_000


@dataclass(eq=False, kw_only=True)
class PerturbationEstimator(Estimator):
    """Perturbation clustering. A subclass selects the sampled set, and integrates the omics' clusterings."""

    min_clusters: int = define_option(1, "the minimum number of subtypes; at 1, noise is not split", "K", type=int)
    max_clusters: int | None = define_option(
        None, "the maximum number of subtypes; by default, any that are separated", "K", type=int
    )
    base: str = define_option(
        "kmeans",
        f"the algorithm that clusters each perturbed copy: {', '.join(CLUSTERERS)}",
        "NAME",
        choices=CLUSTERERS,
    )
    noise: float | None = define_option(
        None, "the standard deviation of a perturbation; by default, the median feature's", "SD", type=float
    )
    sample_size: int = define_option(
        2_000, "the maximum number of samples to cluster; the rest are classified by k-NN", "N", type=int
    )
    vote_neighbors: int | None = define_option(
        None, "the neighbors of the k-NN classifier; by default, cross-validated", "N", type=int
    )

    standardize: ClassVar[bool] = False

    @property
    def auc_(self) -> pd.DataFrame:
        """Each omic's AUC and stability at each number of clusters."""
        return self.result_.tables.get("auc", pd.DataFrame())

    @property
    def omic_labels_(self) -> dict[str, pd.Series]:
        """Each omic's own subtypes in the sampled set."""
        return self.result_.omic_labels

    @property
    def connectivity_(self) -> dict[str, pd.DataFrame]:
        """Each omic's perturbed connectivity over the sampled set."""
        return self.result_.connectivity

    @property
    def sampled_(self) -> pd.Series:
        """By sample id: True if the sample was clustered, and False if the k-NN classifier labeled it."""
        weights = self.result_.omic_weights
        included_omics = [] if weights is None else weights.index[weights > 0]
        clustered_ids = {sample for name in included_omics for sample in self.connectivity_[name].index}
        return pd.Series(self.labels_.index.isin(clustered_ids), self.labels_.index, name="sampled")

    @abstractmethod
    def _select_samples(
        self, views: Sequence[OmicView], n_samples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        """Return the sorted indices of the samples to cluster, and notes on their selection."""

    @abstractmethod
    def _integrate_omics(self, clusterings: Sequence[OmicClustering], n_samples: int) -> Partition:
        """Return the first stage's partition of the sampled set."""

    @property
    def _required_clusters(self) -> int:
        return self.n_clusters or self.min_clusters

    def _get_cluster_counts(self, default_maximum: int, n_samples: int) -> range:
        minimum = min(max(self._required_clusters, 2), n_samples)
        maximum = self.n_clusters or self.max_clusters or minimum + default_maximum - 2
        return range(minimum, max(minimum, min(maximum, n_samples // MIN_CLUSTER_SIZE)) + 1)

    def _fit_partition(self, views: Sequence[OmicView], n_samples: int) -> Partition:
        partition = Partition(np.zeros(n_samples, int), confidence=np.ones(n_samples))
        if 1 in (self.n_clusters, self.max_clusters):
            return partition
        rng = np.random.default_rng(self.seed)
        sampled_indices, notes = self._select_samples(views, n_samples, rng)
        omics = [denoise_scores(view, sampled_indices, self.noise) for view in views]
        min_omic_size = min(MIN_SAMPLES, max(len(omic.points) for omic in omics))
        clusterings = {
            omic.name: cluster_omic(
                omic, self._get_cluster_counts(DEFAULT_MAX_CLUSTERS, len(omic.points)), CLUSTERERS[self.base], rng
            )
            for omic in omics
            if len(omic.points) >= min_omic_size
        }
        included = [clustering for clustering in clusterings.values() if clustering.has_structure]
        if self._required_clusters > max((len(np.unique(omic.finest_labels)) for omic in included), default=1):
            included = list(clusterings.values())  # the requested count is only reached by clustering noise
        if included:
            partition = self._run_second_stage(self._integrate_omics(included, n_samples), included, rng)
        notes += _describe_noise_omics(omics, clusterings, included) + partition.notes
        if n_unlabeled := int((partition.labels < 0).sum()):
            notes += (f"{n_samples - n_unlabeled:,} samples were clustered, and the others labeled by neighbors.",)
        weights = {clustering.omic.name: 1 / len(included) for clustering in included}
        auc_records = [record for clustering in clusterings.values() for record in clustering.to_records()]
        return replace(
            partition,
            n_neighbors=self.vote_neighbors,
            omic_labels={
                name: expand_labels(clustering.labels * (name in weights), clustering.sample_indices, n_samples)
                for name, clustering in clusterings.items()
            },
            connectivity={name: (omic.sample_indices, omic.connectivity) for name, omic in clusterings.items()}
            | dict(partition.connectivity),
            omic_weights={view.name: weights.get(view.name, 0.0) for view in views} if included else {},
            tables={"auc": transpose_records(auc_records), **partition.tables},
            notes=notes,
        )

    def _run_second_stage(
        self, partition: Partition, clusterings: Sequence[OmicClustering], rng: np.random.Generator
    ) -> Partition:
        """Split the first stage's clusters wherever an omic separates them."""
        initial_count = len(np.unique(partition.labels[partition.labels >= 0]))
        if initial_count < self._required_clusters:
            parameter = "n_clusters" if self.n_clusters else "min_clusters"
            raise InputError(
                f"The samples form only {initial_count} distinct groups, but `{parameter}` is "
                f"{self._required_clusters}. Lower it, or remove duplicate samples.",
                parameter=parameter,
            )
        omics = [clustering.omic for clustering in clusterings]
        labels, max_clusters = partition.labels, self.n_clusters or self.max_clusters or MAX_CLUSTERS
        if initial_count < max_clusters:
            labels = split_clusters(labels, omics, max_clusters, rng)
        if (final_count := int(labels.max()) + 1) > initial_count:
            alternatives = {k: other for k, other in partition.alternatives.items() if k != final_count}
            note = f"The first stage found {initial_count} subtypes, and the second split them into {final_count}."
            partition = replace(partition, alternatives={initial_count: partition.labels} | alternatives, notes=(note,))
        if not (n_unseparated := count_unseparated_clusters(labels, omics)):
            return replace(partition, labels=labels)
        if masked := find_masked_clusters(labels, omics, range(self._required_clusters, max_clusters + 1), rng):
            omic_name, masked_labels = masked
            masked_count = int(masked_labels.max()) + 1
            alternatives = {final_count: labels} | dict(partition.alternatives)
            alternatives.pop(masked_count, None)
            note = (
                f"The {final_count} most stable clusters were segments of continuous factors. Whitening {omic_name} "
                f"revealed {masked_count} separated subtypes, which are reported instead."
            )
            return replace(partition, labels=masked_labels, alternatives=alternatives, notes=(note,))
        message = (
            f"{n_unseparated} of the {final_count} subtypes are not separated from another in any omic, "
            "so they may be segments of a continuum."
        )
        return replace(partition, labels=labels, diagnostics=(Diagnostic("unseparated_subtypes", "warning", message),))

    def _validate_params(self, cohort: Cohort) -> None:
        check_integer("sample_size", self.sample_size, MIN_SAMPLES, MAX_SAMPLE_SIZE)
        n_sampled = min(self.sample_size, len(cohort.samples))
        max_clusters, context = min(n_sampled - 1, MAX_CLUSTERS), f" with {n_sampled:,} samples to cluster"
        check_integer("min_clusters", self.min_clusters, 1, max_clusters, context)
        if self.n_clusters is not None:
            check_integer("n_clusters", self.n_clusters, 1, max_clusters, context)
        if self.max_clusters is not None:
            check_integer("max_clusters", self.max_clusters, 1, MAX_CLUSTERS)
        if not self.min_clusters <= self._required_clusters <= (self.max_clusters or max_clusters):
            fixed_count = f"`n_clusters={self.n_clusters}`, " if self.n_clusters else ""
            raise InputError(
                f"No number of clusters satisfies {fixed_count}`min_clusters={self.min_clusters}` and "
                f"`max_clusters={self.max_clusters or max_clusters}`. Widen the range.",
                parameter="min_clusters",
            )
        if self.vote_neighbors is not None:
            check_integer("vote_neighbors", self.vote_neighbors, 1, n_sampled, context)
        if self.noise is not None and not (isinstance(self.noise, Real) and 0 < float(self.noise) < np.inf):
            raise InputError(f"`noise` must be a positive finite number, got {self.noise}.", parameter="noise")

    def _estimate_working_memory(self, cohort: Cohort) -> float:
        # One connectivity matrix for each omic, and five more for their average and its linkage.
        return 4 * min(self.sample_size, len(cohort.samples)) ** 2 * (len(cohort) + (5 if len(cohort) > 1 else 0))


def _describe_noise_omics(
    omics: Sequence[DenoisedScores], clusterings: dict[str, OmicClustering], included: Sequence[OmicClustering]
) -> tuple[str, ...]:
    """Return a note for each omic that was too small to cluster or had no structure."""
    notes = [f"{omic.name} has too few samples in the sampled set." for omic in omics if omic.name not in clusterings]
    for name, clustering in clusterings.items():
        if not clustering.has_structure:
            outcome = "was split only to reach the requested count" if clustering in included else "has no subtypes"
            notes.append(f"{name} is indistinguishable from noise, and {outcome}.")
    return tuple(notes)
