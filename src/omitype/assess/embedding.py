"""Embed the samples in two dimensions from their omics' scores, without using the labels."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from omitype.assess.failures import NotApplicableError
from omitype.assess.tsne import run_landmark_tsne
from omitype.data.sample_ids import merge_ids

MAX_COMPONENTS = 20  # of each omic, and of all together
# Many omics get fewer components each, since every pattern of missing omics requires a linear solve.
MAX_TOTAL_COMPONENTS = 160
MIN_COMPONENTS = 4
MAX_FIT_SAMPLES = 2_500
N_IMPUTATION_ROUNDS = 6
RIDGE_PENALTY = 0.3  # relative to the mean variance
MIN_TSNE_SAMPLES = 11
ROWS_PER_CHUNK = 5_000


def embed(scores: Mapping[str, pd.DataFrame], *, tsne: bool = False, seed: int = 0) -> pd.DataFrame:
    """Embed every sample that has any omic in two dimensions.

    Parameters
    ----------
    scores : mapping of str to DataFrame of shape (n_omic_samples, n_components)
        Each omic's principal component scores, as in ``Result.scores``. Missing omics are imputed by regression.
    tsne : bool, default=False
        Whether to apply t-SNE to 20 joint principal components, instead of returning the first two.
    seed : int, default=0
        Seeds the sampling.

    Returns
    -------
    DataFrame of shape (n_samples, 2)
        ``x`` and ``y`` by sample id. ``attrs["axes"]`` holds their titles.
    """
    return project_to_plane(*compute_joint_components(scores, MAX_COMPONENTS if tsne else 2, seed), tsne, seed)


def project_to_plane(points: pd.DataFrame, variance_ratios: np.ndarray, tsne: bool, seed: int) -> pd.DataFrame:
    if tsne and points.shape[1] > 2 and len(points) >= MIN_TSNE_SAMPLES:
        coordinates, titles = run_landmark_tsne(points.to_numpy(), seed), ["t-SNE 1", "t-SNE 2"]
    else:
        coordinates = np.pad(points.to_numpy()[:, :2], ((0, 0), (0, 1)))[:, :2]
        titles = [f"Component {index} ({ratio:.0%})" for index, ratio in enumerate([*variance_ratios, 0][:2], 1)]
    table = pd.DataFrame(coordinates, points.index.rename("sample"), ["x", "y"])
    table.attrs["axes"] = titles
    return table


def compute_joint_components(
    scores: Mapping[str, pd.DataFrame], rank: int, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the principal components of all omics, each scaled to unit total variance, and their variance ratios."""
    if not scores:
        raise NotApplicableError("Supply the omics to embed the samples.")
    samples = merge_ids([table.index for table in scores.values()])
    n_components = np.clip(MAX_TOTAL_COMPONENTS // len(scores), MIN_COMPONENTS, MAX_COMPONENTS)
    omics = [table.iloc[:, :n_components].to_numpy(np.float32) for table in scores.values()]
    omic_rows = [table.index.get_indexer(samples) for table in scores.values()]
    strided_omics = [omic[:: 1 + len(omic) // MAX_FIT_SAMPLES] for omic in omics]
    scalers = [(values.mean(axis=0), np.sqrt(values.var(axis=0).sum()) or 1) for values in strided_omics]
    widths = [omic.shape[1] for omic in omics]

    def concatenate_omics(rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        blocks = [
            (omic[indices[rows]] - mean) / norm
            for omic, indices, (mean, norm) in zip(omics, omic_rows, scalers, strict=True)
        ]
        return np.hstack(blocks), np.column_stack([indices[rows] >= 0 for indices in omic_rows])

    values, is_measured = concatenate_omics(
        np.sort(np.random.default_rng(seed).permutation(len(samples))[:MAX_FIT_SAMPLES])
    )
    covariance = np.eye(values.shape[1])
    for _ in range(1 if is_measured.all() else N_IMPUTATION_ROUNDS):
        values = _impute_omics(values, is_measured, widths, covariance)
        covariance = values.T @ values / len(values)
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[::-1], axes[:, ::-1][:, :rank]
    chunks = (
        concatenate_omics(slice(start, start + ROWS_PER_CHUNK)) for start in range(0, len(samples), ROWS_PER_CHUNK)
    )
    points = np.vstack([_impute_omics(*chunk, widths, covariance) @ axes for chunk in chunks])
    return pd.DataFrame(points, samples), variances[:rank] / (variances.sum() or 1)


def _impute_omics(values: np.ndarray, is_measured: np.ndarray, widths: list[int], covariance: np.ndarray) -> np.ndarray:
    """Overwrite each sample's missing omics by ridge regression on its measured ones."""
    if is_measured.all():
        return values
    # Conditioning through the precision matrix solves a system only as large as the missing part.
    ridge = RIDGE_PENALTY * covariance.diagonal().mean() + 1e-12
    precision = np.linalg.inv(covariance + ridge * np.eye(len(covariance)))
    for rows in pd.DataFrame(is_measured).groupby(list(range(len(widths)))).indices.values():
        is_observed = np.repeat(is_measured[rows[0]], widths)
        missing_precision = precision[~is_observed]
        right_side = missing_precision[:, is_observed] @ values[rows][:, is_observed].T
        values[np.ix_(rows, ~is_observed)] = -np.linalg.solve(missing_precision[:, ~is_observed], right_side).T
    return values
