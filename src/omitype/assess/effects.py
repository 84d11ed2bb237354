"""Marker features: the effect sizes of each subtype against the other samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr

from omitype.assess.failures import NotApplicableError
from omitype.assess.subtypes import align_codes, as_subtypes, find_indices, sample_rows
from omitype.preprocessing import PreprocessedOmic
from omitype.preprocessing.scale_detection import DISCRETE_DATA_TYPES
from omitype.runtime import blockwise

# One or two samples differ from the rest in arbitrarily many features.
MIN_GROUP_SIZE = 3
# With this many samples, d has a standard error of about 0.02.
MAX_SAMPLES = 20_000
MIN_SAMPLED_PER_SUBTYPE = 200


@dataclass(frozen=True, eq=False)
class EffectSizes:
    """One omic's Cohen's d."""

    cohens_d: pd.DataFrame  # features × the subtypes that have enough samples in the omic
    symbols: pd.Index | None
    sizes: pd.Series  # the samples that were used, by subtype
    n_samples: int


def markers(
    labels: pd.Series, prepared: Mapping[str, PreprocessedOmic], *, top: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Rank each omic's features by Cohen's d of each subtype against the other samples.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id. Above 20,000 samples in an omic, a sample stratified by subtype is used.
    prepared : mapping of str to PreprocessedOmic
        As in a fitted estimator's ``prepared_``.
    top : int, default=100
        The number of features for each omic and subtype.
    seed : int, default=0
        Seeds the sampling.

    Returns
    -------
    DataFrame
        ``omic``, ``subtype``, ``rank``, ``feature``, ``symbol``, ``cohens_d`` and ``descriptive_p_value``. The last is
        a t-test's; it tests no hypothesis if the same data produced the subtypes.
    """
    return rank_markers({name: compute_effect_sizes(labels, omic, seed) for name, omic in prepared.items()}, top)


def compute_effect_sizes(labels: pd.Series, omic: PreprocessedOmic, seed: int = 0) -> EffectSizes:
    """Return Cohen's d of every feature, on the preprocessed values."""
    subtypes = as_subtypes(labels)
    codes, n_subtypes = align_codes(subtypes, omic.samples), len(subtypes.cat.categories)
    if len(codes) > MAX_SAMPLES:
        rows = sample_rows(codes, MAX_SAMPLES, seed, min_count=MIN_SAMPLED_PER_SUBTYPE)
        codes, omic = codes[rows], omic.select(rows) if len(rows) else omic
    sizes = np.bincount(codes[codes >= 0], minlength=n_subtypes)
    n_samples = int(sizes.sum())
    is_compared = np.minimum(sizes, n_samples - sizes) >= MIN_GROUP_SIZE
    if not is_compared.any():
        raise NotApplicableError(
            f"In {omic.name}, no subtype has {MIN_GROUP_SIZE} samples and as many to compare with."
        )
    cohens_d = _compute_cohens_d(*omic.compute_group_sums(codes, n_subtypes), sizes)[is_compared]
    names = subtypes.cat.categories[is_compared]
    table = pd.DataFrame(cohens_d.T, omic.features, names)
    return EffectSizes(table, omic.symbols, pd.Series(sizes[is_compared], names), n_samples)


def _compute_cohens_d(sums: np.ndarray, sums_of_squares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    n_samples, totals = sizes.sum(), sums.sum(axis=0)
    group_sizes, rest_sizes = np.maximum(sizes, 1)[:, None], np.maximum(n_samples - sizes, 1)[:, None]
    differences = sums / group_sizes - (totals - sums) / rest_sizes
    within = sums_of_squares - totals**2 / n_samples - differences**2 * (group_sizes * rest_sizes / n_samples)
    # The lower bound keeps d finite for a feature that is constant within both groups.
    variances = np.maximum(within, 1e-4 * sums_of_squares + 1e-30) / (n_samples - 2)
    return (differences / np.sqrt(variances)).astype(np.float32)


def rank_markers(effects_by_omic: Mapping[str, EffectSizes], max_markers: int = 100) -> pd.DataFrame:
    tables = []
    for name, effects in effects_by_omic.items():
        n_samples = effects.n_samples
        for subtype, cohens_d in effects.cohens_d.items():
            indices = np.argsort(-cohens_d.abs().to_numpy(), kind="stable")[:max_markers]
            size, values = effects.sizes.loc[subtype], cohens_d.to_numpy(float)[indices]
            t_statistics = abs(values) * np.sqrt(size * (n_samples - size) / n_samples)
            columns = {
                "omic": name,
                "subtype": subtype,
                "rank": np.arange(1, len(indices) + 1),
                "feature": cohens_d.index[indices],
                "symbol": None if effects.symbols is None else effects.symbols[indices],
                "cohens_d": values,
                "descriptive_p_value": 2 * stdtr(n_samples - 2, -t_statistics),
            }
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def get_display_names(marker_table: pd.DataFrame) -> pd.Series:
    """Return each marker's gene symbol, or else its id."""
    symbols = marker_table["symbol"]
    return symbols.where(symbols.notna() & (symbols != ""), marker_table["feature"])


def marker_values(omic: PreprocessedOmic, features: pd.Index, samples: pd.Index) -> pd.DataFrame:
    """Read a few features of a few samples.

    Parameters
    ----------
    omic : PreprocessedOmic
        One entry of a fitted estimator's ``prepared_``.
    features : Index
        Ids among ``omic.features``.
    samples : Index
        Sample ids. Those that lack the omic are ignored.

    Returns
    -------
    DataFrame of shape (n_present_samples, n_features)
        The preprocessed values. For binary and ordinal data, the original calls, and ``attrs["is_discrete"]`` is True.
    """
    sample_indices = find_indices(samples, omic.samples)
    rows = np.flatnonzero(sample_indices >= 0)
    is_discrete = omic.data_type in DISCRETE_DATA_TYPES
    if len(rows):
        selected = omic.select(rows)
        matrix = selected.omic.matrix.by_rows() if is_discrete else selected.by_rows()
        columns = (omic.omic.features if is_discrete else omic.features).get_indexer(features)
        take_columns = partial(np.take, indices=columns, axis=1)
        values = blockwise.map_and_concatenate(take_columns, matrix, f"Reading markers in {omic.name}")
    else:
        values = np.zeros((0, len(features)))
    order = np.argsort(sample_indices[rows])
    table = pd.DataFrame(values[order], samples[sample_indices[rows][order]], features)
    table.attrs["is_discrete"] = is_discrete
    return table
