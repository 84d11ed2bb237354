"""Cluster tendency: test whether a set of samples is more than one population."""

import numpy as np

from omitype.base.result import Structure
from omitype.methods.consensus.association import compute_association_p_values
from omitype.methods.consensus.bimodality import convert_llr_to_p_value
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.ellipticity import compute_ellipticity_p_values
from omitype.methods.consensus.mixture import encode_one_hot, relabel_consecutively
from omitype.methods.consensus.mode_merging import Modes
from omitype.methods.consensus.representation import Representation


def assess_cluster_tendency(data: Representation, modes: Modes, alpha: float, rng: np.random.Generator) -> Structure:
    """Combine the evidence of the gaps with that of the null tests."""
    gap_p_value = convert_llr_to_p_value(modes.gap_llrs.max())
    p_value = combine_p_values([compute_homogeneity_p_value(data, np.arange(len(data)), alpha, rng), gap_p_value])
    return Structure(p_value, "none" if p_value > alpha else "distinct" if gap_p_value <= alpha else "continuum")


def compute_explained_variance(data: Representation, modes: Modes) -> float:
    """Return the fraction of the signal variance that lies between the modes, averaged over the omics."""
    fractions, rows = [], np.arange(len(data))
    for index, subspace in enumerate(data.subspaces):
        if subspace.n_correlated_axes:
            points, labels = _get_tested_points(data, index, rows), modes.labels[data.signal.is_observed[index]]
            fractions.append(1 - np.square(_center_clusters(points, labels)).sum() / (np.square(points).sum() or 1))
    return float(np.mean(fractions)) if fractions else 1.0


def compute_homogeneity_p_value(
    data: Representation,
    rows: np.ndarray,
    confirmed_below: float,
    rng: np.random.Generator,
    labels: np.ndarray | None = None,
) -> float:
    """Test `rows` in each omic for one population, or for one in each cluster if all samples' `labels` are given.

    A p-value above `confirmed_below` is a lower bound, since the costly latent test runs only to confirm a smaller one.
    """
    shuffled_rows = rng.permutation(rows)
    labels = np.zeros(len(data), np.intp) if labels is None else labels
    p_values = {}
    for index, (omic, subspace) in enumerate(zip(data.omics, data.subspaces, strict=True)):
        # Sparse calls carry less information than continuous values.
        rows = shuffled_rows[: CONFIG.search_size if omic.calls else CONFIG.ensemble_size]
        omic_labels, tests = labels[rows[data.signal.is_observed[index, rows]]], []
        if len(omic_labels) < CONFIG.min_cluster_size:
            continue
        if omic.calls:
            omic_rows = data.get_omic_rows(index, rows)
            burdens = omic.calls.compute_burdens(omic.scores[omic_rows])
            tests = compute_association_p_values(omic.calls.values[omic_rows], burdens, omic_labels, rng)
        # A single gradient is one population whatever its distribution, unless it has a gap.
        elif subspace.n_correlated_axes > 1:
            tests = compute_ellipticity_p_values(_center_clusters(_get_tested_points(data, index, rows), omic_labels))
        if tests:
            p_values[index] = combine_p_values(tests)
    # The latent test can only raise a p-value, so it is needed until the smallest has been confirmed.
    unconfirmed = {index for index in p_values if data.omics[index].has_latent_values}
    while unconfirmed and (index := min(p_values, key=p_values.__getitem__)) in unconfirmed:
        if p_values[index] > confirmed_below:
            break
        p_values[index] = max(p_values[index], _compute_latent_p_value(data, index, shuffled_rows, labels))
        unconfirmed.remove(index)
    return combine_p_values(list(p_values.values()))


def combine_p_values(p_values: list[float]) -> float:
    """Apply the Bonferroni correction to the smallest p-value."""
    return float(np.clip(min(p_values) * len(p_values), np.finfo(float).tiny, 1)) if p_values else 1.0


def _compute_latent_p_value(data: Representation, omic_index: int, rows: np.ndarray, labels: np.ndarray) -> float:
    points = data.subspaces[omic_index].get_latent_scores()[data.get_omic_rows(omic_index, rows)]
    is_sampled, labels = ~np.isnan(points[:, 0]), labels[rows[data.signal.is_observed[omic_index, rows]]]
    return combine_p_values(compute_ellipticity_p_values(_center_clusters(points[is_sampled], labels[is_sampled])))


def _get_tested_points(data: Representation, omic_index: int, rows: np.ndarray) -> np.ndarray:
    omic, subspace = data.omics[omic_index], data.subspaces[omic_index]
    omic_rows = data.get_omic_rows(omic_index, rows)
    if len(omic.scores) < CONFIG.min_samples_for_subspace_test and not omic.calls:
        return omic.scores[omic_rows, : max(CONFIG.test_dimensions)]
    return subspace.scores[omic_rows, : max(subspace.n_correlated_axes, 2)]


def _center_clusters(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if not len(points):
        return points
    labels = relabel_consecutively(labels)
    return points - (encode_one_hot(labels) @ points / np.bincount(labels)[:, None])[labels]
