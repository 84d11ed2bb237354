"""Categories from labels or clinical values."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

# Shorter values may differ by letter case on purpose, as the genotypes AA and Aa do.
MIN_CASELESS_LENGTH = 4


def as_categories(values: pd.Series) -> pd.Series:
    """Return `values` as a categorical Series whose categories are in natural order."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    codes, levels = pd.factorize(values)
    if levels.dtype.kind == "f" and (levels == np.round(levels)).all() and (abs(levels) < 1e15).all():
        levels = levels.astype(int)
    categories = pd.Categorical.from_codes(codes, levels).reorder_categories(sort_naturally(levels))
    return pd.Series(categories, values.index, name=values.name)


def sort_naturally(levels: Iterable[Any]) -> list[Any]:
    """Sort numbers first, then text with its digit runs compared by value: `C2` precedes `C10`."""

    def get_sort_key(level: Any) -> tuple:
        if not isinstance(level, str) and np.isreal(level):
            return (0, level)
        parts = re.split(r"([0-9]{1,18})", str(level))
        return (1, [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)], str(level))

    return sorted(levels, key=get_sort_key)


def merge_case_variants(levels: pd.Index, counts: np.ndarray) -> np.ndarray:
    """Return for each level the most frequent spelling that differs from it only by letter case."""
    keys = [
        unicodedata.normalize("NFKC", level).casefold() if len(level) >= MIN_CASELESS_LENGTH else level
        for level in levels
    ]
    spelling_by_key = {key: level for _, level, key in sorted(zip(counts.tolist(), levels, keys, strict=True))}
    return np.array([spelling_by_key[key] for key in keys], object)
