"""Operations on sample ids whose cost does not grow with a range of positional ids."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd


def make_positional_ids(count: int) -> pd.Index:
    """Return the ids of samples that have none."""
    return pd.RangeIndex(count)


def make_positional_features(count: int) -> pd.Index:
    """Return the names of features that have none. Unlike sample ids, feature names are always strings."""
    return _format_indices(count).view()


def are_positional_features(features: pd.Index) -> bool:
    """Return whether the features have no names but their indices."""
    return features[-1] == str(len(features) - 1) and features.equals(make_positional_features(len(features)))


def convert_to_strings(ids: pd.Index) -> pd.Index:
    """Return the ids as strings, which is how ids of different types are compared."""
    return ids if ids.inferred_type == "string" else ids.map(str).astype(object)


def get_indices(samples: pd.Index, ids: pd.Index) -> np.ndarray:
    """Return the index of each of `ids` in the unique `samples`, or -1."""
    if samples.inferred_type == "integer" and ids.inferred_type == "string":
        is_integer = np.asarray(ids.str.fullmatch(r"0|-?[1-9]\d{0,17}"), bool)
        return np.where(is_integer, samples.get_indexer(ids.where(is_integer, "0").astype(np.int64)), -1)
    if samples.inferred_type != ids.inferred_type:
        samples, ids = convert_to_strings(samples), convert_to_strings(ids)
    return samples.get_indexer(ids)


def merge_ids(id_lists: Sequence[pd.Index]) -> pd.Index:
    """Return the union of lists of unique ids, in order of first appearance."""
    first, *others = id_lists
    others = [ids for ids in others if not ids.equals(first)]
    return first.append(others).unique() if others else first


def sort_ids(ids: pd.Index) -> pd.Index:
    """Sort ids as strings, so that their type has no effect on a fit."""
    return ids[convert_to_strings(ids).argsort()]


def draw_indices(ids: pd.Index, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the indices of `size` random ids. Which ids are drawn depends on neither their order nor their type."""
    ranks = rng.choice(len(ids), min(size, len(ids)), replace=False)
    if isinstance(ids, pd.RangeIndex) and ids.step > 0:
        return ranks
    import pyarrow as pa
    import pyarrow.compute as pc

    keys = pa.array(ids if ids.inferred_type == "integer" else convert_to_strings(ids))
    order = pc.sort_indices(keys)
    with suppress(pa.ArrowInvalid):  # strings of digits are ranked as the integers that they spell
        order = order.take(pc.sort_indices(keys.cast(pa.int64()).take(order)))
    return order.to_numpy()[ranks].astype(np.intp)


@lru_cache(maxsize=1)
def _format_indices(count: int) -> pd.Index:
    """Views of the cached index share its identity, so `equals` need not compare their values."""
    return pd.Index(list(map(str, range(count))), dtype=object)
