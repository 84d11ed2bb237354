"""Run the steps of Consensus, and collect the subtypes with their evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from omitype.base.partition import Partition
from omitype.base.result import Structure
from omitype.formatting import format_count
from omitype.methods.consensus.calibration import fit_calibration
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.hierarchy import Hierarchy
from omitype.methods.consensus.omic_evidence import cluster_single_omic, compute_omic_weights
from omitype.methods.consensus.projection import OmicProjection, find_unique_samples
from omitype.methods.consensus.representation import Representation
from omitype.methods.consensus.selection import select_solution
from omitype.methods.consensus.solutions import EnsembleSolution
from omitype.methods.consensus.split_evidence import (
    GapTester,
    assess_splits,
    build_tree_nodes,
    compute_jaccard_stability,
)
from omitype.methods.consensus.subspace import fit_signal_subspace
from omitype.methods.consensus.subtype_tree import SubtypeTree, build_refit_hierarchy
from omitype.numeric.sampling import sample_stratified

N_ALTERNATIVES = 3
CONSENSUS_MATRIX_SIZE = 500


class ConsensusAnalysis:
    """The subtype tree of a cohort and its refits, from which any cut can be reported.

    Each step has a random generator of its own, so that the tree does not depend on which cut is requested.

    Parameters
    ----------
    omics : sequence of OmicProjection
    n_samples : int
    alpha : float
        The significance level of every test.
    min_leaves : int
        The number of clusters that the tree must reach, if the samples can be divided so far.
    seed : int
    """

    def __init__(
        self, omics: Sequence[OmicProjection], n_samples: int, alpha: float, min_leaves: int, seed: int
    ) -> None:
        fit_rng, refit_rng, self._split_rng, self._report_rng = np.random.default_rng(seed).spawn(4)
        self.omics, self.alpha = omics, alpha
        self.scores = {omic.name: omic.align_scores(n_samples) for omic in omics}
        is_unique = find_unique_samples(omics, n_samples)
        self.data = _build_representation([omic.select_samples(is_unique) for omic in omics], fit_rng)
        self.solution, modes, self.cohort_structure = select_solution(
            self.data,
            alpha,
            fit_rng,
            n_resamples=CONFIG.n_resamples,
            dimensions=CONFIG.ensemble_dimensions,
            must_divide=min_leaves > 1,
        )
        # The indices in the cohort of the representation's rows, and of the solution's.
        self.fit_samples = np.flatnonzero(is_unique)[self.data.sample_indices]
        self.tree_samples = self.fit_samples[self.solution.rows]
        self.tree = SubtypeTree.build(self.solution, self.scores, self.tree_samples, min_leaves, fit_rng)
        self.gap_tester = GapTester(self.data, modes.labels)
        n_leaves = self.tree.hierarchy.n_leaves
        self.refits = self.solution.compute_refits(refit_rng) if n_leaves > 1 else []
        jobs = zip(self.refits, refit_rng.spawn(len(self.refits)), strict=True)
        self.refit_hierarchies = [build_refit_hierarchy(refit, n_leaves, job_rng) for refit, job_rng in jobs]
        counts = range(2, self.tree.n_evaluated_cuts + 1)
        cuts = [self.tree.hierarchy.cut(count)[self.tree_samples] for count in counts]
        agreements = self.solution.compute_agreements(cuts, self.refits).tolist() if cuts else []
        self.count_evidence = dict(zip(counts, agreements, strict=True))

    def select_count(self, max_clusters: int | None) -> int:
        """Return the number of clusters of the best-supported cut that has at most `max_clusters`."""
        if max_clusters is None or self.tree.best_count <= max_clusters:
            return self.tree.best_count
        return max(range(2, max_clusters + 1), key=self.count_evidence.__getitem__, default=1)

    def build_partition(self, n_clusters: int, is_requested: bool) -> Partition:
        """Return the cut with `n_clusters`, or the finest if that has fewer, with its evidence."""
        hierarchy = self.tree.hierarchy
        requested_count, n_clusters = n_clusters if is_requested else None, min(n_clusters, hierarchy.n_leaves)
        classifier = self.tree.build_classifier(n_clusters)
        probabilities, labels = classifier.route_samples(self.tree.base_probabilities, self.scores)
        if n_clusters > 1:
            # The posterior of one mixture is a probability already, whereas an ensemble's vote understates it.
            max_exponent = CONFIG.max_exponent if isinstance(self.solution, EnsembleSolution) else 1
            samples = self.tree_samples
            calibration = fit_calibration(
                probabilities[:, samples], labels[samples], self._cut_refits(n_clusters), max_exponent
            )
            classifier = replace(classifier, calibration=calibration)
        confidence = classifier.calibrate(probabilities, labels, classifier.find_informed_samples(self.scores)).max(
            axis=0
        )

        fit_hierarchy = Hierarchy(hierarchy.labels[self.fit_samples], hierarchy.parents)
        splits = assess_splits(fit_hierarchy, self.gap_tester, self.cohort_structure, self.alpha, self._split_rng)
        split_stabilities = [
            float(self._compute_stability(child + 1)[[hierarchy.parents[child], child]].mean())
            for child in range(1, hierarchy.n_leaves)
        ]
        structure = self.cohort_structure
        if structure.kind != "none":
            has_gap = any(split.kind == "distinct" for split in splits[: self.tree.best_count - 1])
            structure = Structure(structure.p_value, "distinct" if has_gap else "continuum")
        weights = compute_omic_weights(self.data, labels[self.fit_samples])
        partition = Partition(
            labels,
            confidence,
            classifier,
            structure=structure,
            omic_weights={omic.name: weights.get(omic.name, 0.0) for omic in self.omics},
            notes=(_describe_subtypes(structure, splits[: n_clusters - 1], requested_count),),
            tree=build_tree_nodes(hierarchy, n_clusters, splits, split_stabilities),
        )
        return self._add_refit_evidence(partition, n_clusters) if n_clusters > 1 else partition

    def _add_refit_evidence(self, partition: Partition, n_clusters: int) -> Partition:
        other_counts = sorted(self.count_evidence.keys() - {n_clusters}, key=lambda count: -self.count_evidence[count])
        refit_counts, n_refits = np.unique([refit.labels.max() + 1 for refit in self.refits], return_counts=True)
        return replace(
            partition,
            stability=self._compute_stability(n_clusters),
            criterion="Agreement with resamples",
            count_evidence=self.count_evidence,
            alternatives={count: self.tree.hierarchy.cut(count) for count in other_counts[:N_ALTERNATIVES]},
            connectivity={"consensus": self._compute_consensus_matrix(partition.labels, n_clusters)},
            omic_labels=self._cluster_each_omic(),
            tables={"refit_cluster_counts": {"n_clusters": refit_counts.tolist(), "n_refits": n_refits.tolist()}},
        )

    def _cut_refits(self, n_clusters: int) -> np.ndarray:
        return np.stack([hierarchy.cut(n_clusters) for hierarchy in self.refit_hierarchies])

    def _compute_stability(self, n_clusters: int) -> np.ndarray:
        labels = self.tree.hierarchy.cut(n_clusters)[self.tree_samples]
        return compute_jaccard_stability(self._cut_refits(n_clusters), labels, n_clusters)

    def _compute_consensus_matrix(self, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a stratified subsample, and the fraction of refits that put each pair of it in one cluster."""
        rows = sample_stratified(
            labels[self.tree_samples], CONSENSUS_MATRIX_SIZE, CONFIG.min_cluster_size, self._report_rng
        )
        rows = rows[self.tree_samples[rows].argsort()]
        refit_labels = self._cut_refits(n_clusters)[:, rows]
        return self.tree_samples[rows], np.mean(
            refit_labels[:, :, None] == refit_labels[:, None], axis=0, dtype=np.float32
        )

    def _cluster_each_omic(self) -> Mapping[str, np.ndarray]:
        omic_labels = {name: np.where(np.isnan(scores[:, 0]), -1, 0) for name, scores in self.scores.items()}
        best_labels = self.tree.hierarchy.cut(self.tree.best_count)
        for index, omic in enumerate(self.data.omics):
            if len(self.data.omics) > 1:
                omic_labels[omic.name] = cluster_single_omic(
                    self.data, index, best_labels[self.fit_samples], self.scores, self.alpha, self._report_rng
                )
            elif self.cohort_structure.kind != "none":
                omic_labels[omic.name] = np.where(omic_labels[omic.name], -1, best_labels)
        return omic_labels


def _build_representation(omics: Sequence[OmicProjection], rng: np.random.Generator) -> Representation:
    """Align the omics of positive weight. Pure noise is left out, unless every omic is."""
    pairs = [(omic, fit_signal_subspace(omic, rng)) for omic in omics if omic.weight > 0]
    pairs = [(omic, subspace) for omic, subspace in pairs if not subspace.is_noise] or pairs
    return Representation.from_omics([omic for omic, _ in pairs], [subspace for _, subspace in pairs])


def _describe_subtypes(structure: Structure, splits: Sequence[Structure], requested_count: int | None) -> str:
    n_clusters, n_gaps = len(splits) + 1, sum(split.kind == "distinct" for split in splits)
    if structure.kind == "none":
        test_result = f"The cohort is consistent with one population (p = {structure.p_value:.2g})"
        if n_clusters > 1:
            return f"{test_result}. Its {n_clusters} subtypes were asked for, and the data do not support them."
        return f"{test_result}: there is no evidence of subtypes."
    if requested_count:
        limit = f" The samples have too few distinct values for more than {n_clusters}." * (
            n_clusters < requested_count
        )
        return f"The count of {requested_count} was asked for, not chosen from the data.{limit}"
    if not splits:
        return f"The cohort is more than one population (p = {structure.p_value:.2g}), but it was not divided."
    if n_gaps == len(splits):
        return f"The {n_clusters} subtypes are distinct groups, with a density gap at every split of the tree."
    if n_gaps:
        return (
            f"A density gap marks {n_gaps} of the {format_count(len(splits), 'split')} that give the {n_clusters} "
            "subtypes. The others divide a continuum, and the tree shows which is which."
        )
    return f"No gap separates the {n_clusters} subtypes: they divide a continuum, and other borders could be drawn."
