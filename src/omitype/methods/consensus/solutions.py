"""The two sources of the best-supported partition: the modes alone, or the consensus of an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.ensemble_classifier import LinearDiscriminantBatch, MixtureEnsembleClassifier
from omitype.methods.consensus.mixture import Mixture, apply_softmax, encode_one_hot, relabel_consecutively
from omitype.methods.consensus.mode_merging import Modes, find_modes
from omitype.methods.consensus.representation import Representation
from omitype.methods.consensus.resampling import Ensemble, draw_resamples, embed_jointly, fit_ensemble
from omitype.methods.consensus.scores import compute_rms_norm
from omitype.numeric.metrics import compute_adjusted_rand_index, compute_contingency_table
from omitype.numeric.sampling import sample_stratified
from omitype.runtime import blockwise


class Refit(NamedTuple):
    """The partition of a solution's rows that one resample gives, and the points from which its tree is built."""

    labels: np.ndarray
    points: np.ndarray
    training_rows: np.ndarray


@dataclass(frozen=True, eq=False)
class ModeSolution:
    """The modes are the subtypes, and one mixture classifies them."""

    classifier: MixtureEnsembleClassifier
    rows: np.ndarray  # the rows of the representation that the tree is built on
    points: np.ndarray
    data: Representation

    @classmethod
    def fit(cls, data: Representation, mode_labels: np.ndarray, rng: np.random.Generator) -> Self:
        """Fit the mixture of the modes."""
        mixture = Mixture.from_labels(data.signal, mode_labels)
        batch = LinearDiscriminantBatch.from_mixture(mixture, data.signal_maps, np.eye(len(mixture.sizes))[None])
        rows = sample_stratified(mode_labels, CONFIG.search_size, CONFIG.min_stratum_size, rng)
        pairs = zip(data.signal[rows], mixture.centers, strict=True)
        imputed = [
            np.where(is_observed[:, None], values, centers[mode_labels[rows]])
            for (values, is_observed), centers in pairs
        ]
        return cls(MixtureEnsembleClassifier([batch]), rows, np.hstack(imputed), data)

    def compute_refits(self, rng: np.random.Generator) -> list[Refit]:
        """Repeat the mode search on resamples."""
        return [Refit(labels, self.points, resample) for labels, resample in _refit_modes(self.data, self.rows, rng)]

    def compute_agreements(self, partitions: Sequence[np.ndarray], refits: Sequence[Refit]) -> np.ndarray:
        """Return the mean ARI of each partition of `rows` with the refits."""
        refit_labels = np.stack([refit.labels for refit in refits])
        return np.array([compute_adjusted_rand_index(refit_labels, labels).mean() for labels in partitions])


@dataclass(frozen=True, eq=False)
class EnsembleSolution:
    """The subtypes are the consensus of an ensemble of mixtures, and any rare mode that it would absorb."""

    classifier: MixtureEnsembleClassifier
    rows: np.ndarray  # the ensemble's rows of the representation, followed by rows of rare modes
    points: np.ndarray
    data: Representation
    ensemble: Ensemble
    joint_points: np.ndarray
    rare_labels: np.ndarray  # of the last rows
    n_clusters: int
    reproducibility: float  # of the mixtures that have as many clusters as the consensus

    @classmethod
    def fit(
        cls, data: Representation, modes: Modes, n_resamples: int, dimensions: Sequence[int], rng: np.random.Generator
    ) -> Self:
        """Fit the ensemble and find its consensus."""
        is_rare_mode = np.bincount(modes.labels) < CONFIG.max_rare_fraction * len(data)
        is_rare_mode &= modes.gap_llrs >= CONFIG.min_rare_llr
        rare_numbers = is_rare_mode * is_rare_mode.cumsum()
        rare_labels = rare_numbers[modes.labels] - 1
        common_rows = np.sort(rng.permutation(np.flatnonzero(rare_labels < 0))[: CONFIG.ensemble_size])
        rare_rows = sample_stratified(rare_labels, 0, CONFIG.min_stratum_size, rng)
        rows = np.concatenate([common_rows, rare_rows])

        scores = data.components[common_rows]
        joint_points = embed_jointly(data.components[rows], rng)
        ensemble = fit_ensemble(scores, joint_points[: len(scores)], n_resamples, dimensions, rng)
        points = ensemble.embed_samples(rng)
        indicators = encode_one_hot(ensemble.find_consensus(points, rng, n_init=10))
        batches = []
        for mixture in (mixture for batch in ensemble.batches.values() for mixture in batch.mixtures):
            overlaps = apply_softmax(mixture.compute_logits(scores)) @ indicators.T
            votes = overlaps / overlaps.sum(axis=-1, keepdims=True)
            batches.append(LinearDiscriminantBatch.from_mixture(mixture, data.component_maps, votes))
        rare_batch = None
        if is_rare_mode.any():
            mixture, votes = Mixture.from_labels(data.signal, modes.labels), encode_one_hot(rare_numbers).T[None]
            rare_batch = LinearDiscriminantBatch.from_mixture(mixture, data.signal_maps, votes)
        classifier = MixtureEnsembleClassifier(batches, data.scaled_omics, rare_batch)
        points = _extend_points(points, joint_points)
        n_clusters = len(indicators) + int(is_rare_mode.sum())
        reproducibility = next(
            batch for count, batch in ensemble.batches.items() if count >= len(indicators)
        ).reproducibility
        return cls(
            classifier, rows, points, data, ensemble, joint_points, rare_labels[rare_rows], n_clusters, reproducibility
        )

    def compute_refits(self, rng: np.random.Generator) -> list[Refit]:
        """Find the consensus of a few resamples' mixtures at a time, and repeat the search for the rare modes."""
        n_common = len(self.rows) - len(self.rare_labels)
        mode_refits = _refit_modes(self.data, self.rows, rng) if len(self.rare_labels) else []

        def refit_resample(job: tuple[int, np.random.Generator]) -> Refit:
            index, job_rng = job
            resample = np.arange(index, index + CONFIG.n_resamples_per_refit) % self.ensemble.n_resamples
            points = self.ensemble.embed_samples(job_rng, resample)
            labels = np.zeros(len(self.rows), np.intp)
            labels[:n_common] = self.ensemble.find_consensus(points, job_rng, 3, resample)
            if mode_refits:
                mode_labels = mode_refits[index % len(mode_refits)][0]
                counts = compute_contingency_table(mode_labels, np.arange(len(labels)) >= n_common)
                labels = np.where(counts.argmax(axis=1)[mode_labels], labels.max() + 1 + mode_labels, labels)
            return Refit(
                relabel_consecutively(labels), _extend_points(points, self.joint_points), np.arange(len(labels))
            )

        return blockwise.map_on_threads(refit_resample, list(enumerate(rng.spawn(self.ensemble.n_resamples))))

    def compute_agreements(self, partitions: Sequence[np.ndarray], refits: Sequence[Refit]) -> np.ndarray:
        """Return the agreement of each partition of `rows` with the ensemble, in which the rare modes are clusters."""
        return self.ensemble.append_clusters(self.rare_labels).compute_agreements(partitions)


type Solution = ModeSolution | EnsembleSolution


def _refit_modes(
    data: Representation, rows: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each resample of `rows`, the labels that its modes give to all of `rows`, and the resample."""
    signal = data.signal[rows]

    def refit_resample(job_rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        resample = draw_resamples(len(rows), 1, job_rng)[0]
        mixture = Mixture.from_labels(signal[resample], find_modes(signal[resample], job_rng).labels)
        return relabel_consecutively(mixture.predict(signal)), resample

    return [refit_resample(job_rng) for job_rng in rng.spawn(CONFIG.n_mode_refits)]


def _extend_points(consensus_points: np.ndarray, joint_points: np.ndarray) -> np.ndarray:
    """Append the joint coordinates with a small weight, to divide samples that no mixture separates.

    Rare modes took no part in the ensemble. They are put at the consensus points' center.
    """
    points = np.zeros((len(joint_points), consensus_points.shape[1]), np.float32)
    points[: len(consensus_points)] = consensus_points / compute_rms_norm(consensus_points, len(consensus_points))
    return np.hstack([points, joint_points / (10 * compute_rms_norm(joint_points, len(joint_points)))])
