"""Labels as ordered categories, and the alignment, counting and sampling that all analyses share."""

import numpy as np
import pandas as pd

from omitype.base.validation import MAX_CLUSTERS
from omitype.clinical.categories import as_categories
from omitype.data.sample_ids import get_indices
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.numeric.metrics import compute_contingency_table
from omitype.numeric.sampling import sample_stratified

# Passes over all samples handle this many at a time, which bounds their temporary arrays.
CHUNK_SIZE = 1_000_000
# scikit-learn's label for a sample in no cluster.
NOISE_LABELS = (-1, "-1")
# Simulated labels often come from the plain stream of a small seed, with which the sampling must not correlate.
SAMPLING_STREAM = 0x5A3D1E


def as_subtypes(labels: pd.Series) -> pd.Series:
    """Return the labels as categories in natural order (2 before 10), without missing and noise labels.

    Existing categories are kept, so that a subtype has the same index and color in every subset.
    """
    if not labels.index.is_unique:
        duplicates = format_examples(labels.index[labels.index.duplicated()])
        raise InputError(f"The labels repeat the ids {duplicates}. Keep one of each.")
    subtypes = as_categories(labels)
    if len(subtypes.cat.categories) > MAX_CLUSTERS:
        raise InputError(
            f"The labels have {len(subtypes.cat.categories):,} different values, and at most {MAX_CLUSTERS} subtypes "
            "can be assessed. Check that the column holds subtypes, not ids or scores."
        )
    if noise_labels := [label for label in subtypes.cat.categories if label in NOISE_LABELS]:
        subtypes = subtypes.cat.remove_categories(noise_labels)
    return (subtypes.dropna() if subtypes.hasnans else subtypes).rename("subtype")


def count_subtypes(subtypes: pd.Series) -> pd.Series:
    """Return the size of each category, in order."""
    return pd.Series(_count_codes(subtypes.cat.codes.to_numpy(), len(subtypes.cat.categories)), subtypes.cat.categories)


def sum_by_subtype(subtypes: pd.Series, values: pd.Series) -> np.ndarray:
    """Return the sum of `values` in each category, in order. Missing values count as 0."""
    codes, sums = align_codes(subtypes, values.index), np.zeros(len(subtypes.cat.categories) + 1)
    for start in range(0, len(codes), CHUNK_SIZE):
        rows = slice(start, start + CHUNK_SIZE)
        sums += np.bincount(codes[rows].astype(np.intp) + 1, values.iloc[rows].to_numpy(float, na_value=0), len(sums))
    return sums[1:]


def find_indices(index: pd.Index, samples: pd.Index) -> np.ndarray:
    """Return each sample's index in `index`, or -1, without a hash table of a large ascending index."""
    is_large = len(index) > CHUNK_SIZE and not isinstance(index, pd.RangeIndex)
    if is_large and index.dtype.kind == samples.dtype.kind == "i" and index.is_monotonic_increasing:
        indices = index.searchsorted(samples).clip(max=len(index) - 1)
        return np.where(index.to_numpy()[indices] == samples, indices, -1)
    return get_indices(index, samples)


def align_codes(categorical: pd.Series, samples: pd.Index) -> np.ndarray:
    """Return the category code of each of `samples`, or -1."""
    codes = categorical.cat.codes.to_numpy()
    if categorical.index.equals(samples):
        return codes
    lookup = np.append(codes, np.int8(-1))
    starts = range(0, max(len(samples), 1), CHUNK_SIZE)
    return np.concatenate([lookup[find_indices(categorical.index, samples[i : i + CHUNK_SIZE])] for i in starts])


def align_rows[T: (pd.Series, pd.DataFrame)](values: T, samples: pd.Index) -> T:
    """Return the rows of `samples`, with missing values for those that `values` lacks."""
    if values.index.equals(samples):
        return values
    indices = find_indices(values.index, samples)
    is_present = indices >= 0
    return values.iloc[indices[is_present]].set_axis(samples[is_present]).reindex(samples)


def count_code_pairs(row_codes: np.ndarray, column_codes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the contingency table of the samples whose codes are both non-negative."""
    table = np.zeros(shape, np.intp)
    for start in range(0, len(row_codes), CHUNK_SIZE):
        rows, columns = row_codes[start : start + CHUNK_SIZE], column_codes[start : start + CHUNK_SIZE]
        if (is_complete := (rows >= 0) & (columns >= 0)).any():
            counts = compute_contingency_table(rows[is_complete], columns[is_complete])
            table[: counts.shape[0], : counts.shape[1]] += counts
    return table


def drop_empty_margins(table: np.ndarray) -> np.ndarray:
    return table[table.any(axis=1)][:, table.any(axis=0)]


def sample_rows(codes: np.ndarray, size: int, seed: int = 0, *, min_count: int = 10) -> np.ndarray:
    """Return the ascending indices of about `size` rows, stratified by code. Rows with code -1 are never drawn.

    Each code has at least `min_count` rows, unless that exceeds its size or an equal share of `size`.
    """
    rng, n_codes = np.random.default_rng([seed, SAMPLING_STREAM]), int(codes.max(initial=0)) + 1
    min_count = max(min(min_count, size // n_codes), 1)
    if len(codes) <= max(size, CHUNK_SIZE):
        return sample_stratified(codes, size, min_count, rng)
    # Independent draws avoid a shuffle and a sort of all rows. The last probability is that of code -1.
    counts = np.maximum(_count_codes(codes, n_codes), 1)
    probabilities = np.append(np.maximum(size / counts.sum(), min_count / counts), 0)
    chunks = ((start, codes[start : start + CHUNK_SIZE]) for start in range(0, len(codes), CHUNK_SIZE))
    return np.concatenate([i + np.flatnonzero(rng.random(len(chunk)) < probabilities[chunk]) for i, chunk in chunks])


def sample_subtypes(subtypes: pd.Series, size: int, seed: int = 0, *, min_count: int = 10) -> pd.Series:
    """Return the rows of `subtypes` that `sample_rows` draws."""
    if len(subtypes) <= size:
        return subtypes
    return subtypes.iloc[sample_rows(subtypes.cat.codes.to_numpy(), size, seed, min_count=min_count)]


def sample_for_display(subtypes: pd.Series, size: int, seed: int = 0) -> pd.Series:
    """Return a stratified sample in order of subtype, and in random order within each."""
    return sample_subtypes(subtypes, size, seed).sample(frac=1, random_state=seed).sort_values(kind="stable")


def select_samples(subtypes: pd.Series, samples: pd.Index) -> pd.Series:
    """Return the subtypes of those of `samples` that have one, with the ids as `samples` spells them."""
    codes = align_codes(subtypes, samples)
    selected = pd.Series(pd.Categorical.from_codes(codes, dtype=subtypes.dtype), samples, name=subtypes.name)
    return selected[codes >= 0] if (codes < 0).any() else selected


def _count_codes(codes: np.ndarray, n_codes: int) -> np.ndarray:
    counts = np.zeros(n_codes + 1, np.intp)
    for start in range(0, len(codes), CHUNK_SIZE):
        counts += np.bincount(codes[start : start + CHUNK_SIZE].astype(np.intp) + 1, minlength=n_codes + 1)
    return counts[1:]
