"""Consensus clustering: an ensemble of mixtures on resamples, and the partition that agrees best with it.

Any one mixture, and above all its number of clusters, changes when a few samples do. Their consensus changes little.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from omitype.decomposition import svd
from omitype.methods.consensus.binary import compute_pearson_coordinates
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.likelihoods import BernoulliLikelihood
from omitype.methods.consensus.mixture import Mixture, encode_one_hot, relabel_consecutively, run_multiview_em
from omitype.methods.consensus.scores import MultiOmicScores, compute_rms_norm
from omitype.numeric.kmeans import run_kmeans
from omitype.numeric.metrics import compute_adjusted_rand_index
from omitype.runtime import blockwise


class MixtureBatch(NamedTuple):
    """The mixtures of one cluster count."""

    mixtures: list[Mixture]  # one for each dimension; each is a batch over the resamples
    labels: np.ndarray  # (n_dimensions, n_resamples, n_samples)
    reproducibility: float  # the mean ARI between mixtures of different resamples


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Mixtures of several cluster counts and dimensions, each fitted to the same resamples."""

    batches: dict[int, MixtureBatch]  # by cluster count

    @property
    def n_resamples(self) -> int:
        """The number of resamples."""
        return self.batches[max(self.batches)].labels.shape[1]

    def append_clusters(self, labels: np.ndarray) -> Self:
        """Add samples that every mixture assigns to the additional clusters in `labels`."""
        batches = {}
        for count, batch in self.batches.items():
            appended = np.broadcast_to(count + labels, (*batch.labels.shape[:2], len(labels)))
            batches[count] = batch._replace(labels=np.concatenate([batch.labels, appended], axis=-1))
        return type(self)(batches)

    def compute_agreements(
        self, partitions: Sequence[np.ndarray], resamples: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return each partition's mean ARI with the mixtures, weighted by their count's squared reproducibility."""
        labels = np.stack([batch.labels[:, resamples] for batch in self.batches.values()])
        weights = [batch.reproducibility**2 + 1e-9 for batch in self.batches.values()]
        agreements = [compute_adjusted_rand_index(labels, partition).mean(axis=(1, 2)) for partition in partitions]
        return np.average(agreements, axis=1, weights=weights)

    def embed_samples(self, rng: np.random.Generator, resamples: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return points whose squared distances approximate the number of mixtures that separate two samples."""
        indicators = [encode_one_hot(batch.labels[:, resamples]) for batch in self.batches.values()]
        columns = np.concatenate([batch.reshape(-1, batch.shape[-1]) for batch in indicators]).T
        return compute_principal_coordinates(columns, 2 * max(self.batches), rng)

    def find_consensus(
        self, points: np.ndarray, rng: np.random.Generator, n_init: int, resamples: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Cluster `points` by k-means at each count, and return the coarsest partition of the best agreement."""
        partitions = [relabel_consecutively(run_kmeans(points, count, rng, n_init)) for count in self.batches]
        agreements = self.compute_agreements(partitions, resamples)
        return partitions[np.argmax(agreements >= agreements.max() - CONFIG.agreement_tolerance)]


def fit_ensemble(
    scores: MultiOmicScores,
    joint_points: np.ndarray,
    n_resamples: int,
    dimensions: Sequence[int],
    rng: np.random.Generator,
) -> Ensemble:
    """Fit mixtures of 2 to `initial_max_count` clusters, and larger ones while the largest are reproducible."""
    resamples = draw_resamples(len(scores), n_resamples, rng)

    def fit_batch(job: tuple[int, np.random.Generator]) -> MixtureBatch:
        n_clusters, job_rng = job
        mixtures = []
        for n_dimensions in dimensions:
            points = joint_points[:, : n_dimensions // 2 * -(-n_clusters // CONFIG.initial_max_count)]
            points = points / (np.linalg.norm(points, axis=1, keepdims=True) + np.float32(1e-12))
            initial_labels = run_kmeans(points[resamples], n_clusters, job_rng, n_init=1, converge=False)
            responsibilities = np.zeros((n_resamples, n_clusters, len(scores)), np.float32)
            responsibilities[np.arange(n_resamples)[:, None], initial_labels, resamples] = 1
            mixtures.append(run_multiview_em(scores.truncate(n_dimensions), responsibilities, CONFIG.n_em_iterations))
        labels = np.stack([mixture.predict(scores) for mixture in mixtures]).astype(np.int16)
        other_labels = np.stack([np.roll(labels, (shift, 1), axis=(0, 1)) for shift in range(len(dimensions))])
        return MixtureBatch(mixtures, labels, float(compute_adjusted_rand_index(other_labels, labels).mean()))

    # Many clusters overfit a small cohort, so its counts grow with the logarithm of its size, as in Sturges' rule.
    counts = range(2, np.clip(round(np.log2(len(scores))) - 1, 2, CONFIG.initial_max_count) + 1)
    jobs = list(zip(counts, rng.spawn(len(counts)), strict=True))
    batches = dict(zip(counts, blockwise.map_on_threads(fit_batch, jobs), strict=True))
    # Beyond a count whose mixtures all but coincide, additional clusters only collect the ambiguous samples.
    for count in reversed(counts[1:-1]):
        if batches[count].reproducibility > max(CONFIG.decisive_reproducibility, batches[count - 1].reproducibility):
            return Ensemble({smaller_count: batches[smaller_count] for smaller_count in range(2, count + 1)})
    # Mixtures become less reproducible as they divide a continuum more finely, but not while they find clusters.
    reference = np.mean([batches[count].reproducibility for count in counts if 2 * count >= counts[-1]])
    min_to_try, min_to_keep = np.multiply(CONFIG.sustained_reproducibility_ratios, reference)
    max_count = np.clip(len(scores) // (2 * CONFIG.samples_per_parameter), CONFIG.initial_max_count, resamples.shape[1])
    while batches[max(batches)].reproducibility >= max(min_to_try, CONFIG.min_reproducibility):
        n_clusters = round(np.sqrt(2) * max(batches))
        if n_clusters > max_count:
            break
        if (batch := fit_batch((n_clusters, rng))).reproducibility < min_to_keep:
            break
        batches[n_clusters] = batch
    # The voting counts keep the ratio of the initial ones, so that the consensus can move to a larger count.
    min_count = 2 * max(batches) / counts[-1]
    return Ensemble({count: batch for count, batch in batches.items() if count >= min_count})


def draw_resamples(n_samples: int, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Return a row of sorted sample indices for each resample, drawn without replacement."""
    size = round(CONFIG.resample_fraction * n_samples)
    return np.sort(rng.random((n_resamples, n_samples)).argsort(axis=1)[:, :size], axis=1)


def embed_jointly(scores: MultiOmicScores, rng: np.random.Generator) -> np.ndarray:
    """Return the principal coordinates of all omics, each scaled to the same variance."""
    n_dimensions, blocks = 2 * max(CONFIG.ensemble_dimensions), []
    for (values, is_observed), likelihood in zip(scores, scores.likelihoods, strict=True):
        if isinstance(likelihood, BernoulliLikelihood):
            values = compute_pearson_coordinates(values, likelihood)[:, :n_dimensions]
        else:
            # Whiten halfway, so that the first axis cannot dominate.
            values = values[:, :n_dimensions] / np.sqrt(np.linalg.norm(values[:, :n_dimensions], axis=0) + 1e-6)
        blocks.append(values * (likelihood.weight**0.5 / compute_rms_norm(values, is_observed.sum())))
    return compute_principal_coordinates(np.hstack(blocks), n_dimensions, rng)


def compute_principal_coordinates(points: np.ndarray, n_dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Project `points` on their leading principal axes."""
    points = (points - points.mean(axis=0)).astype(np.float32, copy=False)
    initial_axes = rng.standard_normal((points.shape[1], n_dimensions + svd.OVERSAMPLING), np.float32)
    axes = svd.run_subspace_iteration(lambda vectors: points.T @ (points @ vectors), initial_axes, 4)[1]
    return points @ axes[:, :n_dimensions]
