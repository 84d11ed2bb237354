"""Stack the parts of one omic: files that hold different samples and the same features."""

from collections import defaultdict
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from omitype.data import LazyMatrix, Omic
from omitype.exceptions import Diagnostic
from omitype.formatting import format_examples
from omitype.identifiers.connectivity import get_id_forms
from omitype.identifiers.headers import mask_digits
from omitype.identifiers.matching import find_common_prefix
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.inference.assays import get_assay

# Parts share at least this fraction of their features, and less than this fraction of their samples.
MIN_SHARED_FRACTION = 0.5


def stack_omics(tables: list[RawMatrix], omics: list[Omic]) -> dict[str, Omic]:
    """Return the omic of each name. Parts have the same name, or names that differ only by a number or qualifier."""
    groups: dict[str, list[tuple[RawMatrix, Omic]]] = defaultdict(list)
    for table, omic in zip(tables, omics, strict=True):
        groups[table.name].append((table, omic))
    stacked = {}
    for name, group in groups.items():
        parts = [omic for _, omic in group]
        if _are_parts(parts):
            stacked[name] = _stack_parts(parts)
        elif len({table.qualified_name for table, _ in group} - {None}) == len(group):
            stacked |= {str(table.qualified_name): omic for table, omic in group}
        else:
            raise make_file_error(
                parts[1].origin,
                f"it and {parts[0].origin} would both be the omic {name!r}, but they are not different samples with "
                "the same features. Leave one out, or give them different names as name=path.",
            )
    return (
        stacked if any(table.is_validated or table.rows is None for table in tables) else _stack_related_names(stacked)
    )


def _stack_related_names(omics: dict[str, Omic]) -> dict[str, Omic]:
    """Stack `mrna_2019` with `mrna_2020`, and `array1` with `array2` if no other omic could connect them."""
    groups = defaultdict(list)
    for name in omics:
        groups[get_assay(name) or mask_digits(name)].append(name)
    for names in groups.values():
        parts = [omics[name] for name in names]
        is_related = len(names) > 1 and (get_assay(names[0]) or len(names) == len(omics))
        if is_related and _are_parts(parts) and set.intersection(*(get_id_forms(part.samples) for part in parts)):
            name = find_common_prefix(names).rstrip(" _.-0123456789") or names[0]
            omic = _stack_parts(parts)
            message = (
                f"{format_examples(names, 12)} have different samples and the same features, so they "
                f"are read as the one omic {name!r}."
            )
            omic = replace(omic, diagnostics=(*omic.diagnostics, Diagnostic("files_stacked", "warning", message)))
            if name in names or name not in omics:
                omics = {key: value for key, value in omics.items() if key not in names} | {name: omic}
    return omics


def _are_parts(parts: list[Omic]) -> bool:
    if len(parts) == 1:
        return True
    feature_count = len(reduce(pd.Index.intersection, (part.features for part in parts)))
    samples = parts[0].samples.append([part.samples for part in parts[1:]])
    repeat_count = 0 if isinstance(parts[0].samples, pd.RangeIndex) else samples.duplicated().sum()
    has_shared_features = feature_count >= MIN_SHARED_FRACTION * min(part.shape[1] for part in parts)
    return has_shared_features and repeat_count < MIN_SHARED_FRACTION * min(part.shape[0] for part in parts)


def _stack_parts(parts: list[Omic]) -> Omic:
    """Keep the features that all parts have, since a block of missing features would separate the parts."""
    if len(parts) == 1:
        return parts[0]
    first = parts[0]
    is_shared = np.logical_and.reduce([first.features.isin(part.features) for part in parts])
    features, origins = first.features[is_shared], [part.origin for part in parts]
    keep_sparse = all(part.matrix.is_sparse for part in parts)
    dtype = np.result_type(*(part.matrix.dtype for part in parts))
    blocks = []
    for part in parts:
        rows, take = (
            part.matrix.by_rows(keep_sparse=keep_sparse),
            partial(_take_columns, indices=part.features.get_indexer(features), dtype=dtype),
        )
        blocks.append(
            rows.map_blocks(take, chunks=(rows.chunks[0], (len(features),)), dtype=dtype, meta=rows._meta.astype(dtype))
        )
    matrix, samples = LazyMatrix(da.concatenate(blocks)), first.samples.append([part.samples for part in parts[1:]])
    samples = pd.RangeIndex(len(samples)) if isinstance(first.samples, pd.RangeIndex) else samples
    codes, is_first = np.repeat(np.arange(len(parts)), [part.shape[0] for part in parts]), ~samples.duplicated()
    notes = [f"Stacked from {', '.join(origins)}, on the {len(features):,} features that all have."]
    if not is_first.all():
        notes.append(f"Samples in several files are read from the first: {format_examples(samples[~is_first], 12)}.")
        matrix, samples, codes = matrix.select(is_first), samples[is_first], codes[is_first]
    return Omic(
        matrix,
        samples,
        features,
        ", ".join(origins),
        tuple(dict.fromkeys([*notes, *(note for part in parts for note in part.notes)])),
        None if first.symbols is None else first.symbols[is_shared],
        tuple(diagnostic for part in parts for diagnostic in part.diagnostics),
        pd.Series(pd.Categorical.from_codes(codes, origins), samples),
    )


def _take_columns(block: Any, *, indices: np.ndarray, dtype: np.dtype) -> Any:
    return block[:, indices].astype(dtype, copy=False)
