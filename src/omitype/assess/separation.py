"""How well the subtypes are separated in the omics: silhouette, explained variance and consensus ambiguity."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from omitype.assess.embedding import MAX_COMPONENTS, compute_joint_components
from omitype.assess.failures import NotApplicableError
from omitype.assess.subtypes import as_subtypes, sample_subtypes, select_samples

MAX_SILHOUETTE_SAMPLES = 2_000
MAX_VARIANCE_SAMPLES = 20_000
AMBIGUOUS_CONSENSUS_RANGE = (0.1, 0.9)


def compute_silhouette(labels: pd.Series, scores: Mapping[str, pd.DataFrame], *, seed: int = 0) -> pd.Series:
    """Compute silhouette widths, by Euclidean distance in the omics' 20 leading joint principal components.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    scores : mapping of str to DataFrame of shape (n_omic_samples, n_components)
        Each omic's principal component scores, as in ``Result.scores``.
    seed : int, default=0
        Seeds the sampling.

    Returns
    -------
    Series
        Widths from -1 to 1 by sample id, for at most about 2,000 samples, stratified by subtype.

    References
    ----------
    Rousseeuw PJ. Silhouettes: a graphical aid to the interpretation and validation of cluster analysis. Journal of
    Computational and Applied Mathematics 1987;20:53–65.
    """
    points, _ = compute_joint_components(scores, MAX_COMPONENTS, seed)
    return compute_silhouette_widths(as_subtypes(labels), points, seed)


def compute_silhouette_widths(subtypes: pd.Series, points: pd.DataFrame, seed: int) -> pd.Series:
    """Return scikit-learn's `silhouette_samples`, without the import time of scikit-learn."""
    sample = sample_subtypes(select_samples(subtypes, points.index), MAX_SILHOUETTE_SAMPLES, seed)
    _, codes, sizes = np.unique(sample.cat.codes, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise NotApplicableError("A silhouette requires at least two subtypes.")
    coordinates = points.loc[sample.index].to_numpy(float)
    squared_norms = np.vecdot(coordinates, coordinates)
    distances = coordinates @ (-2 * coordinates.T)
    distances += squared_norms
    distances += squared_norms[:, None]
    np.fill_diagonal(distances, 0)
    is_member = codes[:, None] == np.arange(len(sizes))
    mean_distances = np.sqrt(distances.clip(0, out=distances), out=distances) @ is_member
    mean_distances /= np.maximum(sizes - is_member, 1)
    within, nearest = mean_distances[is_member], np.where(is_member, np.inf, mean_distances).min(axis=1)
    widths = (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-30)
    return pd.Series(np.where(sizes[codes] > 1, widths, 0), sample.index, name="silhouette")


def compute_pac(consensus: pd.DataFrame | np.ndarray) -> float:
    """Compute the proportion of ambiguous clustering (PAC).

    Parameters
    ----------
    consensus : array-like of shape (n_samples, n_samples)
        How often each pair of samples shares a cluster, from 0 to 1. NaN is ignored.

    Returns
    -------
    float
        The fraction of distinct pairs with a consensus above 0.1 and at most 0.9. Lower is more stable.

    References
    ----------
    Șenbabaoğlu Y, Michailidis G, Li JZ. Critical limitations of consensus clustering in class discovery. Scientific
    Reports 2014;4:6207.

    Examples
    --------
    >>> import numpy as np
    >>> from omitype import assess
    >>> round(assess.compute_pac(np.array([[1, 1, 0], [1, 1, 0.5], [0, 0.5, 1]])), 2)
    0.33
    """
    values = np.asarray(consensus)[np.tri(len(consensus), k=-1, dtype=bool)]
    low, high = AMBIGUOUS_CONSENSUS_RANGE
    return int(np.count_nonzero((values > low) & (values <= high))) / max(int(np.isfinite(values).sum()), 1)


def compute_explained_variance(subtypes: pd.Series, scores: pd.DataFrame) -> float:
    """Return the adjusted R² of the scores' regression on subtype."""
    if len(scores) > MAX_VARIANCE_SAMPLES:
        scores = scores.sample(MAX_VARIANCE_SAMPLES, random_state=0)
    sample = select_samples(subtypes, scores.index)
    _, codes, sizes = np.unique(sample.cat.codes, return_inverse=True, return_counts=True)
    values = scores.loc[sample.index].to_numpy(float)
    if len(codes) <= len(sizes) or not np.ptp(values, axis=0).any():
        return 0.0
    values = values - values.mean(axis=0)
    between = sum(np.bincount(codes, column) ** 2 @ (1 / sizes) for column in values.T)
    return float(max(1 - (1 - between / (values**2).sum()) * (len(codes) - 1) / (len(codes) - len(sizes)), 0))
