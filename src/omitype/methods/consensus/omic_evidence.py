"""Each omic's part in the subtypes: its information on them, and the clusters that it supports alone."""

from collections.abc import Mapping

import numpy as np

from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.mixture import Mixture, apply_softmax
from omitype.methods.consensus.representation import Representation
from omitype.methods.consensus.selection import select_solution
from omitype.numeric.sampling import sample_stratified


def compute_omic_weights(data: Representation, labels: np.ndarray) -> dict[str, float]:
    """Return each omic's fraction of the mutual information with `labels`, as its likelihood estimates it."""
    scores = data.components.truncate(max(CONFIG.ensemble_dimensions))
    mixture = Mixture.from_labels(scores, labels)
    log_priors = mixture.log_sizes[:, None] - np.log(np.float32(len(labels)))
    information = []
    for log_likelihoods in mixture.iter_log_likelihoods(scores):
        posteriors = apply_softmax(log_likelihoods + log_priors)
        information.append(max(float((posteriors * (np.log(posteriors) - log_priors)).sum()), 1e-9))
    return {omic.name: value / sum(information) for omic, value in zip(data.omics, information, strict=True)}


def cluster_single_omic(
    data: Representation,
    omic_index: int,
    labels: np.ndarray,
    scores: Mapping[str, np.ndarray],
    alpha: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Run the method on one omic, with a smaller ensemble. Return labels for all samples, -1 where it is missing.

    A large omic is subsampled, stratified by the `labels` of the representation's rows.
    """
    omic = data.omics[omic_index]
    omic_data = Representation.from_omics([omic], [data.subspaces[omic_index]])
    strata = labels[data.signal.is_observed[omic_index]]
    omic_data = omic_data.select_rows(sample_stratified(strata, CONFIG.ensemble_size, CONFIG.min_stratum_size, rng))
    dimensions = CONFIG.ensemble_dimensions[-1:]
    solution = select_solution(omic_data, alpha, rng, n_resamples=CONFIG.n_mode_refits, dimensions=dimensions).solution
    omic_labels = solution.classifier.predict_proba({omic.name: scores[omic.name]}).argmax(axis=1)
    return np.where(np.isnan(scores[omic.name][:, 0]), -1, omic_labels).astype(np.int16)
