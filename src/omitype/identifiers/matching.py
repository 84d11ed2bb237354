"""Determine which ids in two files name the same sample."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import product, takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omitype.identifiers import barcodes

type SampleMap = Mapping[str, str]  # from a normalized id to its patient
ZERO_PADDED_PATTERN = r"^X?0\d+$"
_INTEGER_PATTERN = r"^X?\d{1,18}$"
_SEPARATORS = r"[\W_]"


def as_index(ids: Iterable[object]) -> pd.Index:
    """Return an Index unchanged, and any other ids as an Index of text."""
    return ids if isinstance(ids, pd.Index) else as_ids(ids)


def as_ids(ids: Iterable[object]) -> pd.Index:
    """Return the ids as an Index of text."""
    if isinstance(ids, pd.Index) and ids.inferred_type == "string":
        return ids
    return pd.Index(list(map(str, ids)), dtype=object)


def match_pattern(ids: pd.Index, pattern: str) -> np.ndarray:
    """Return a mask of the ids that contain the regular expression. Ids that are not text never match."""
    if ids.inferred_type != "string":
        return np.zeros(len(ids), bool)
    return pc.match_substring_regex(_to_arrow(ids), pattern).to_numpy(zero_copy_only=False)


def has_barcodes(ids: pd.Index) -> bool:
    """Return whether any id starts like a TCGA or TARGET barcode."""
    return bool(match_pattern(ids, barcodes.PREFIX_PATTERN).any())


def make_r_name(text: str) -> str:
    """Return what R's name repair makes of a column name: `1007-a` becomes `X1007.a`."""
    return re.sub(r"[^\w.]", ".", text if re.match(r"[^\W\d_]|\.(?!\d)", text) else f"X{text}")


def expand_scientific_id(text: str) -> str:
    """Return a round number that R printed in scientific notation as digits: `1e+05` gives `100000`."""
    match = re.fullmatch(r"X?(\d(?:\.\d+)?)e[+.](0[5-9]|1[0-4])", text)
    return f"{float(f'{match[1]}e{match[2]}'):.0f}" if match else text


def normalize_id(text: str) -> str:
    """Return the id without what R, letter case and Unicode forms can change."""
    return make_r_name(unicodedata.normalize("NFKC", expand_scientific_id(text))).lower()


def normalize_unpadded_id(text: str) -> str:
    """Return the normalized id without the leading zeros that a spreadsheet drops from `007`."""
    return re.sub(r"^x0+(?=\d+$)", "x", normalize_id(text))


def get_normalizers(*id_lists: pd.Index) -> list[Callable[[str], str]]:
    """Return the functions under which to compare these ids, the stricter first."""
    has_padding = any(match_pattern(ids, ZERO_PADDED_PATTERN).any() for ids in id_lists)
    return [normalize_id, normalize_unpadded_id] if has_padding else [normalize_id]


def apply_sample_map(ids: pd.Index, sample_map: SampleMap) -> pd.Index:
    """Replace each id that `sample_map` lists by its patient."""
    return pd.Index([sample_map.get(normalize_id(text), text) for text in ids], dtype=object) if sample_map else ids


def find_common_prefix(texts: list[str]) -> str:
    """Return the longest prefix that all texts share."""
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(min(texts), max(texts), strict=False))
    return "".join(character for character, _ in pairs)


def strip_common_affixes(ids: pd.Index, reference_ids: pd.Index) -> pd.Index | None:
    """Remove the directories, prefix and suffix that make most of `ids` differ from `reference_ids`.

    `aligned/P1.bam` thus becomes `P1`. Return None if no such removal leaves distinct ids that match.
    """
    if len(ids) < 2 or not match_pattern(ids[:2], _SEPARATORS).all():
        return None
    names = [re.split(r"[/\\]", text)[-1] for text in ids]
    prefix, suffix = find_common_prefix(names), find_common_prefix([name[::-1] for name in names])[::-1]
    starts = [0, *(separator.end() for separator in re.finditer(_SEPARATORS, prefix))]
    suffix_lengths = [0, *(len(suffix) - separator.start() for separator in re.finditer(_SEPARATORS, suffix))]
    reference_keys = set(map(normalize_id, reference_ids))
    for start, suffix_length in sorted(product(starts, suffix_lengths), key=sum):
        stems = pd.Index([name[start : len(name) - suffix_length] for name in names], dtype=object)
        # Without its prefix, `Sample_7` would match any row number.
        if stems.has_duplicates or (start and stems[0].isdigit() and prefix[start - 1] != " "):
            continue
        if 2 * sum(normalize_id(stem) in reference_keys for stem in stems) > min(len(ids), len(reference_ids)):
            return stems
    return None


def match_id_indices(query_ids: pd.Index, candidate_ids: pd.Index, sample_map: SampleMap | None = None) -> np.ndarray:
    """Return for each query id the index of the same sample among the distinct candidate ids, or -1.

    The order of precedence is: equal ids, unambiguous other spellings, `sample_map`, barcode levels, common affixes.
    """
    if query_ids.equals(candidate_ids):
        return np.arange(len(query_ids))
    if not sample_map and "integer" in (query_ids.inferred_type, candidate_ids.inferred_type):
        return _match_integer_ids(query_ids, candidate_ids)
    query_ids, candidate_ids = as_ids(query_ids), as_ids(candidate_ids)
    indices = candidate_ids.get_indexer(query_ids)
    if (indices >= 0).all() or not len(candidate_ids):
        return indices

    def match_remaining(get_key: Callable[[str], str | None], index_by_key: Mapping[str | None, int]) -> None:
        for position in np.flatnonzero(indices < 0):
            if (key := get_key(query_ids[position])) is not None:
                indices[position] = index_by_key.get(key, -1)

    def index_candidates(get_key: Callable[[str], str | None]) -> dict[str | None, int]:
        return {get_key(candidate_ids[index]): index for index in candidate_ids.argsort()[::-1]}

    for normalize in get_normalizers(query_ids, candidate_ids):
        if len(unused := np.flatnonzero(np.bincount(indices + 1, minlength=len(candidate_ids) + 1)[1:] == 0)):
            keys, query_keys = (ids.map(normalize) for ids in (candidate_ids[unused], query_ids[indices < 0].unique()))
            is_unambiguous = ~keys.duplicated(keep=False) & ~keys.isin(query_keys[query_keys.duplicated()])
            match_remaining(normalize, dict(zip(keys[is_unambiguous], unused[is_unambiguous], strict=True)))
    if sample_map:

        def get_patient_key(text: str) -> str:
            return normalize_id(sample_map.get(normalize_id(text), text))

        match_remaining(get_patient_key, index_candidates(get_patient_key))
    if has_barcodes(candidate_ids):
        match_remaining(_get_sample_key, index_candidates(_get_sample_key))
        match_remaining(_get_tumor_key, index_candidates(_get_tumor_key))
        match_remaining(barcodes.get_patient_id, index_candidates(_get_sample_key))
    if (indices < 0).all():
        if (stems := strip_common_affixes(query_ids, candidate_ids)) is not None and not stems.equals(query_ids):
            return match_id_indices(stems, candidate_ids)
        if (stems := strip_common_affixes(candidate_ids, query_ids)) is not None and not stems.equals(candidate_ids):
            return match_id_indices(query_ids, stems)
    return indices


def _match_integer_ids(query_ids: pd.Index, candidate_ids: pd.Index) -> np.ndarray:
    """Match by value, so that positional ids are never converted to text."""
    (query_values, query_positions), (values, positions) = _parse_integers(query_ids), _parse_integers(candidate_ids)
    indices = np.full(len(query_ids), -1)
    if isinstance(query_values, pd.RangeIndex):  # lookup in a range needs no hash table
        targets = query_values.get_indexer(values)
        indices[targets[targets >= 0]] = positions[targets >= 0]
    elif len(values):
        targets = values.get_indexer(query_values)
        indices[query_positions] = np.where(targets >= 0, positions[targets], -1)
    return indices


def _parse_integers(ids: pd.Index) -> tuple[pd.Index, np.ndarray]:
    """Return the ids that are integers, and their positions. Beside `7`, the id `007` is another sample."""
    if ids.inferred_type == "integer":
        return ids, np.arange(len(ids))
    ids = as_ids(ids)
    positions = np.flatnonzero(match_pattern(ids, _INTEGER_PATTERN))
    values = pd.Index(pc.utf8_ltrim(_to_arrow(ids[positions]), "X").cast(pa.int64()).to_numpy())
    is_kept = ~(values.duplicated(keep=False) & match_pattern(ids[positions], r"^(X|0\d)"))
    return values[is_kept], positions[is_kept]


def _to_arrow(ids: pd.Index) -> pa.Array | pa.ChunkedArray:
    return pa.array(ids.to_numpy() if ids.dtype == object else ids.array, pa.large_string(), from_pandas=True)


def _get_sample_key(text: str) -> str | None:
    barcode = barcodes.parse_barcode(text)
    return barcode.sample if barcode else None


def _get_tumor_key(text: str) -> str | None:
    barcode = barcodes.parse_barcode(text)
    return barcode.patient if barcode and barcode.is_tumor else None
