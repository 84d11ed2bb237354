"""The steps of a fit: sample, preprocess, decompose, cluster, audit and label."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from omitype.base import validation
from omitype.base.audit import fit_with_audit
from omitype.base.fit_sample import load_fit_sample
from omitype.base.labeling import CohortLabels, label_by_streaming, label_fit_sample
from omitype.base.partition import OmicView, Partition, PartitionFit
from omitype.base.propagation import propagate_labels
from omitype.data import Cohort
from omitype.data.sample_ids import merge_ids, sort_ids
from omitype.decomposition.svd import PrincipalComponents
from omitype.preprocessing import PreprocessedOmic
from omitype.preprocessing.options import PreprocessOptions
from omitype.runtime import progress
from omitype.runtime.client import pin_client
from omitype.runtime.progress import Phase
from omitype.storage import checkpoints


@dataclass(eq=False)
class FitProcedure:
    """One fit of a method to a cohort. Each expensive step is checkpointed."""

    options: PreprocessOptions
    preprocess: Callable[[Cohort], Mapping[str, PreprocessedOmic]]
    cluster: Callable[[Sequence[OmicView], int], Partition]
    n_clusters: int | None
    rank: int
    seed: int
    projection_settings: Any  # all that the principal components depend on
    clustering_settings: Any  # all that the partition depends on
    _round: int = field(default=0, init=False)

    def run(self, cohort: Cohort, fit_samples: pd.Index) -> tuple[PartitionFit, CohortLabels]:
        """Fit on `fit_samples` and label the cohort. Rare groups that the fit missed join the sample of a refit."""
        if len(fit_samples) == len(cohort.samples):
            fit = self._fit_cohort(cohort)
            return fit, label_fit_sample(cohort, fit)
        fit, labels = self._fit_and_stream(cohort, fit_samples, search_rare_groups=True)
        if len(additions := cohort.samples[labels.rare_indices].difference(fit_samples, sort=False)):
            del fit, labels
            return self._fit_and_stream(cohort, fit_samples.append(additions), search_rare_groups=False)
        return fit, labels

    def _fit_and_stream(
        self, cohort: Cohort, fit_samples: pd.Index, *, search_rare_groups: bool
    ) -> tuple[PartitionFit, CohortLabels]:
        with progress.enter_phase(Phase.PREPROCESSING):
            sample = load_fit_sample(cohort, fit_samples)
        # A sample in the client's memory is bounded, and a cluster would be sent it once for each stage.
        is_local = all(omic.matrix.path is None for omic in sample.values())
        with pin_client(None) if is_local else nullcontext():
            fit = self._fit_cohort(sample)
        with progress.enter_phase(Phase.LABELING):
            label = partial(label_by_streaming, cohort, fit, search_rare_groups=search_rare_groups)
            return fit, checkpoints.load_or_compute("labeling", [self.clustering_settings, self._round], label)

    def _fit_cohort(self, cohort: Cohort) -> PartitionFit:
        # Checkpoints hold rows of these samples, and are valid for no other subset.
        with checkpoints.use_namespace(f"samples {pd.util.hash_pandas_object(cohort.samples).to_numpy().sum()}"):
            with progress.enter_phase(Phase.PREPROCESSING):
                prepared = self.preprocess(cohort)
            return fit_with_audit(cohort, self.options, prepared, self._fit_partition)

    def _fit_partition(self, prepared: Mapping[str, PreprocessedOmic]) -> PartitionFit:
        # A refit depends on the earlier partitions, and so on the method.
        projection_key = [self.clustering_settings, self._round] if self._round else self.projection_settings
        self._round += 1
        omics = {name: omic.omic for name, omic in prepared.items()}
        # Methods see the samples sorted by id, so that row order has no effect.
        samples = sort_ids(merge_ids([omic.samples for omic in omics.values()])).rename("sample")
        validation.check_sizes(omics, len(samples), self.n_clusters)
        validation.check_connected(omics)
        views = [self._build_view(omic, samples, projection_key) for omic in prepared.values()]

        def cluster() -> Partition:
            with progress.enter_phase(Phase.CLUSTERING), progress.track_stage("Finding subtypes"):
                return propagate_labels(self.cluster(views, len(samples)), views, self.seed)

        partition = checkpoints.load_or_compute("subtyping", [self.clustering_settings, self._round], cluster)
        for view in views:  # a resumed partition has not needed them yet
            view.load_components()
        return PartitionFit(samples, views, partition)

    def _build_view(self, prepared: PreprocessedOmic, samples: pd.Index, key: Any) -> OmicView:
        def decompose(gram_matrix: np.ndarray | None) -> PrincipalComponents:
            with progress.enter_phase(Phase.PROJECTION):
                compute = partial(prepared.compute_components, self.rank, self.seed, gram_matrix)
                return checkpoints.load_or_compute(f"projecting {prepared.name}", key, compute)

        indices = samples.get_indexer(prepared.samples)
        order = indices.argsort()
        return OmicView(prepared, indices[order], order, decompose)
