"""Draw the bounded sample of a large cohort on which preprocessing and clustering are fitted."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from omitype.data import Cohort
from omitype.data.sample_ids import draw_indices
from omitype.preprocessing.correction.factors import MAX_LEVEL_COUNT, list_audited_columns
from omitype.preprocessing.covariates import find_columns, read_column
from omitype.preprocessing.options import PreprocessOptions, resolve_columns
from omitype.runtime import memory_budget

# Rows larger than this make the sample smaller, down to the fraction below.
FULL_SIZE_ROW_BYTES = 8_000
MIN_SIZE_FRACTION = 0.4
# Each omic, and each overlap of two omics, keeps this fraction of the sample if it has that many samples.
OMIC_QUOTA, OVERLAP_QUOTA = 0.05, 0.01
# Each level of a batch keeps this many samples, so that its effect can be estimated.
LEVEL_QUOTA = 10


def draw_fit_samples(cohort: Cohort, max_samples: int, seed: int, options: PreprocessOptions | None = None) -> pd.Index:
    """Return the ids of all samples, or of a random sample of about `max_samples` that row order does not affect."""
    if len(cohort.samples) <= max_samples:
        return cohort.samples
    row_bytes = max(omic.matrix.nbytes / omic.shape[0] for omic in cohort.values())
    size = round(max_samples * np.clip(FULL_SIZE_ROW_BYTES / row_bytes, MIN_SIZE_FRACTION, 1))
    rng = np.random.default_rng(seed)
    drawn = cohort.samples[draw_indices(cohort.samples, size, rng)]
    for first, second in combinations_with_replacement(sorted(cohort), 2):
        first_ids, second_ids = cohort[first].samples, cohort[second].samples
        quota = round(size * (OMIC_QUOTA if first == second else OVERLAP_QUOTA))
        shortfall = quota - np.count_nonzero((first_ids.get_indexer(drawn) >= 0) & (second_ids.get_indexer(drawn) >= 0))
        if shortfall > 0 and len(candidates := first_ids.intersection(second_ids).difference(drawn, sort=False)):
            drawn = drawn.append(candidates[draw_indices(candidates, shortfall, rng)])
    for values in _iter_batch_values(cohort, options or PreprocessOptions()):
        drawn = drawn.append(_complete_levels(values, drawn, rng))
    return drawn


def _iter_batch_values(cohort: Cohort, options: PreprocessOptions) -> Iterator[pd.Series]:
    """Yield, by sample id, each factor that preprocessing or its audit may remove."""
    batch, adjust = (resolve_columns(getattr(options, name), cohort, name) for name in ("batch", "adjust"))
    declared = {column for columns in (*batch.values(), *adjust.values()) for column in columns}
    columns = {match for column in declared for match in find_columns(cohort, column)}
    if any("none" not in omic_columns for omic_columns in batch.values()):
        columns.update(list_audited_columns(cohort))
    yield from (read_column(cohort, column, cohort.samples, "batch") for column in sorted(columns))
    yield from (files for name in sorted(cohort) if (files := cohort[name].source_files) is not None)


def _complete_levels(values: pd.Series, drawn: pd.Index, rng: np.random.Generator) -> pd.Index:
    """Return further ids that give each level `LEVEL_QUOTA` drawn samples, or all that it has."""
    codes, levels = pd.factorize(values)
    if len(levels) > MAX_LEVEL_COUNT:
        return drawn[:0]
    rows = values.index.get_indexer(drawn)
    drawn_codes = codes[rows[rows >= 0]]
    shortfalls = LEVEL_QUOTA - np.bincount(drawn_codes[drawn_codes >= 0], minlength=len(levels))
    is_candidate = np.append(shortfalls > 0, False)[codes]
    is_candidate[rows[rows >= 0]] = False
    if not len(candidates := np.flatnonzero(is_candidate)):
        return drawn[:0]
    candidates = candidates[draw_indices(values.index[candidates], len(candidates), rng)]
    ranks = pd.Series(candidates).groupby(codes[candidates]).cumcount().to_numpy()
    return values.index[candidates[ranks < shortfalls[codes[candidates]]]]


def load_fit_sample(cohort: Cohort, samples: pd.Index) -> Cohort:
    """Read these samples once, so that fitting makes no further pass over the cohort."""
    sample = cohort.subset(samples)
    fits_memory = sum(omic.matrix.nbytes for omic in sample.values()) <= memory_budget.get_block_memory_budget() // 2
    omics = {
        name: replace(omic, matrix=omic.matrix.load(f"Sampling {name}", in_memory=fits_memory))
        for name, omic in sample.items()
    }
    return Cohort(omics, sample.clinical, sample.notes)
