"""Which samples have which omics, and what each omic shows alone."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from omitype.assess.concordance import agreement
from omitype.assess.failures import NotApplicableError
from omitype.assess.life_table import LifeTable
from omitype.assess.logrank import compare_survival
from omitype.assess.options import AssessOptions
from omitype.assess.separation import compute_explained_variance
from omitype.assess.subtypes import (
    CHUNK_SIZE,
    align_codes,
    align_rows,
    as_subtypes,
    count_code_pairs,
    find_indices,
    sample_for_display,
    select_samples,
)
from omitype.base.result import Result
from omitype.clinical import Clinical
from omitype.io.clinical import as_clinical

MAX_MATRIX_SAMPLES = 300
# Each omic's survival test resolves p-values to 10⁻⁵.
PERMUTATION_BUDGET_FRACTION = 0.1


def availability(labels: pd.Series, measured: pd.DataFrame) -> pd.DataFrame:
    """Count each subtype's samples for each combination of measured omics.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    measured : DataFrame of bool, of shape (n_samples, n_omics)
        As in ``Cohort.measured``.

    Returns
    -------
    DataFrame of shape (n_combinations, n_subtypes)
        The most frequent combination first. The index has one Boolean level for each omic.
    """
    subtypes, patterns = as_subtypes(labels), encode_patterns(measured)
    first_rows = pd.Series(patterns).drop_duplicates().sort_values().index
    shape = (len(first_rows), len(subtypes.cat.categories))
    counts = count_code_pairs(patterns, align_codes(subtypes, measured.index), shape)
    table = pd.DataFrame(counts, pd.MultiIndex.from_frame(measured.iloc[first_rows]), subtypes.cat.categories)
    table = table.iloc[np.argsort(-counts.sum(axis=1), kind="stable")]
    return table[table.any(axis=1)]


def flag_measured(samples: pd.Index, omic_samples: Mapping[str, pd.Index]) -> pd.DataFrame:
    """Return samples × omics, True where the sample is among the omic's."""
    columns = {}
    for name, index in omic_samples.items():
        # The last element absorbs the index -1.
        flags = np.full(len(samples) + 1, is_complete := index.equals(samples))
        for start in range(0, 0 if is_complete else len(index), CHUNK_SIZE):
            flags[find_indices(samples, index[start : start + CHUNK_SIZE])] = True
        columns[name] = flags[:-1]
    return pd.DataFrame(columns, samples)


def encode_patterns(measured: pd.DataFrame) -> np.ndarray:
    """Return consecutive codes, which are equal for equal rows."""
    patterns = np.zeros(len(measured), np.int32)
    for _, flags in measured.loc[:, ~measured.all()].items():
        patterns = 2 * patterns + flags.to_numpy()
        patterns = (np.cumsum(np.bincount(patterns) > 0, dtype=np.int32) - 1)[patterns]
    return patterns


def omic_results(
    result: Result, clinical: Clinical | None = None, options: AssessOptions | None = None, *, seed: int = 0
) -> pd.DataFrame:
    """Summarize each omic's part in the subtypes, and the result of clustering it alone.

    Parameters
    ----------
    result : Result
        A fitted estimator's ``result_``.
    clinical : Clinical, optional
        Supplies survival.
    options : AssessOptions, optional
        Select the endpoint and the horizon.
    seed : int, default=0
        Seeds the permutations.

    Returns
    -------
    DataFrame
        By omic: ``n_samples`` in the fit, ``variance_explained`` by the subtypes in its leading components, and its
        ``weight``. If the method clustered the omic alone: ``own_subtypes``, their ``ari`` with the joint ones, and
        their ``survival_p_value`` from ``n_permutations``, which is NaN for a single subtype.
    """
    subtypes, rows = as_subtypes(result.labels), {}
    follow_up = (options or AssessOptions()).select_follow_up(as_clinical(clinical, result.labels.index))
    for name, scores in result.scores.items():
        row = rows[name] = {
            "n_samples": len(scores),
            "variance_explained": compute_explained_variance(subtypes, scores),
        }
        if result.omic_weights is not None:
            row["weight"] = result.omic_weights.get(name, np.nan)
        if (omic_labels := result.omic_labels.get(name)) is None:
            continue
        row |= {"own_subtypes": omic_labels.nunique(), "ari": agreement(subtypes, omic_labels)["ari"]}
        if follow_up is not None and row["own_subtypes"] > 1:
            time, event = (align_rows(values, omic_labels.index) for values in (follow_up.time, follow_up.event))
            with suppress(NotApplicableError):
                test = compare_survival(
                    LifeTable.from_series(omic_labels, time, event), seed, PERMUTATION_BUDGET_FRACTION
                )
                row |= {"survival_p_value": test["p_value"], "n_permutations": test.get("n_permutations", np.nan)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("omic")


def similarity(labels: pd.Series, scores: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Compute the cosine similarity between samples in one omic.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    scores : DataFrame of shape (n_omic_samples, n_components)
        The omic's principal component scores.
    seed : int, default=0
        Seeds the sampling.

    Returns
    -------
    DataFrame
        A square matrix of at most about 300 samples, stratified by subtype and in its order.
    """
    samples = _select_displayed_samples(labels, scores.index, seed)
    points = scores.loc[samples].to_numpy(float)
    points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-30)
    return pd.DataFrame(points @ points.T, samples, samples)


def sample_matrix(labels: pd.Series, matrix: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return a stratified sample of a connectivity matrix, by subtype and then from its core to its margin."""
    samples = _select_displayed_samples(labels, matrix.index, seed)
    matrix, codes = matrix.loc[samples, samples], align_codes(as_subtypes(labels), samples)
    order = np.lexsort([-np.nansum(matrix.to_numpy() * (codes[:, None] == codes), axis=1), codes])
    return matrix.iloc[order, order]


def _select_displayed_samples(labels: pd.Series, samples: pd.Index, seed: int) -> pd.Index:
    return sample_for_display(select_samples(as_subtypes(labels), samples), MAX_MATRIX_SAMPLES, seed).index
