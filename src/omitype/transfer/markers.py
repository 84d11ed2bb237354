"""Compare the subtypes' marker effects between the training cohort and a new one."""

from typing import NamedTuple

import numpy as np

from omitype.base.discriminant import SubtypeDistribution, compute_class_means
from omitype.transfer.in_group import MIN_SUBTYPE_SIZE

MIN_FEATURES = 6
# The correction for sampling noise may remove at most this fraction of an effect's squared norm.
MAX_NOISE_FRACTION = 0.5


class MarkerSample(NamedTuple):
    """One omic's preprocessed values in the new cohort, and the model of the same features."""

    values: np.ndarray
    distribution: SubtypeDistribution

    def compute_logits(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-likelihoods of the subtypes from some features, and their covariance within subtypes."""
        discriminant = self.distribution.select_features(columns).build_discriminant()
        return self.values[:, columns] @ discriminant.weights + discriminant.intercepts, discriminant.gram


class MarkerEffects(NamedTuple):
    """Each subtype's mean difference from the other samples, in standard deviations: subtypes × features."""

    expected: np.ndarray
    observed: np.ndarray  # NaN for a subtype that has too few samples
    agreement: np.ndarray  # by subtype, the cosine of the two


def compare_marker_effects(omics: list[MarkerSample], log_priors: np.ndarray) -> MarkerEffects:
    """Measure the effects in each half of the features, between groups that the other half assigned.

    Groups that a feature helped to assign differ in that feature even in a cohort without subtypes.
    """
    (values, means), subtype_count = _standardize_values(omics), len(log_priors)
    halves = np.arange(values.shape[1]) % 2
    omic_halves = np.split(halves, np.cumsum([omic.values.shape[1] for omic in omics])[:-1])
    expected, observed, noise = np.full((3, *means.shape), np.nan)
    for half in range(2 if values.shape[1] >= MIN_FEATURES else 0):
        pairs = zip(omics, omic_halves, strict=True)
        logits = log_priors + sum(omic.compute_logits(np.flatnonzero(parity != half))[0] for omic, parity in pairs)
        codes, columns = logits.argmax(axis=1), halves == half
        sizes, group_means = compute_class_means(values[:, columns], codes, subtype_count)
        within_variances = (values[:, columns] - group_means[codes]).var(axis=0)
        for code in np.flatnonzero(np.minimum(sizes, len(codes) - sizes) >= MIN_SUBTYPE_SIZE):
            contrast = np.where(np.arange(subtype_count) == code, 1, -sizes / (len(codes) - sizes[code]))
            expected[code, columns], observed[code, columns] = contrast @ means[:, columns], contrast @ group_means
            noise[code, columns] = within_variances * (1 / sizes[code] + 1 / (len(codes) - sizes[code]))
    observed_norms = np.vecdot(observed, observed)
    signal_norms = observed_norms - np.minimum(noise.sum(axis=1), MAX_NOISE_FRACTION * observed_norms)
    cosines = np.vecdot(expected, observed) / np.sqrt(np.vecdot(expected, expected) * signal_norms + 1e-30)
    return MarkerEffects(expected, observed, cosines.clip(-1, 1))


def compute_best_agreement(omics: list[MarkerSample], cluster_codes: np.ndarray) -> np.ndarray:
    """Return each cluster's largest cosine between its deviation from the other clusters and any subtype's."""
    values, means = _standardize_values(omics)
    cluster_means = compute_class_means(values, cluster_codes, cluster_codes.max() + 1)[1]
    clusters, subtypes = (rows - rows.mean(axis=0) for rows in (cluster_means, means))
    norms = np.outer(np.linalg.norm(clusters, axis=1), np.linalg.norm(subtypes, axis=1))
    return (clusters @ subtypes.T / norms.clip(1e-12)).max(axis=1)


def _standardize_values(omics: list[MarkerSample]) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the subtype means of all omics, in the features' standard deviations."""
    deviations = np.sqrt(np.concatenate([omic.distribution.compute_variances() for omic in omics]))
    values, means = np.hstack([omic.values for omic in omics]), np.hstack([omic.distribution.means for omic in omics])
    return values / deviations, means / deviations
