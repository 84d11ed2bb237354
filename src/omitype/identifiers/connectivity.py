"""Check that shared samples connect all omics."""

import re
from collections.abc import Mapping

import pandas as pd

from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_examples

MAX_COMPARED_IDS = 1_000


def check_connected(samples_by_origin: Mapping[str, pd.Index], min_overlap: float = 0) -> list[Diagnostic]:
    """Raise `InputError` unless shared samples connect all omics, since other samples could never be compared.

    An omic that shares less than the fraction `min_overlap` of its samples gets a warning, or is refused if its other
    ids have a different form.
    """
    pending = dict(sorted(samples_by_origin.items(), key=lambda item: -len(item[1])))
    connected_origins, diagnostics = [next(iter(pending))], []
    connected_ids = pending.pop(connected_origins[0])
    pending = {origin: ids for origin, ids in pending.items() if not ids.equals(connected_ids)}
    while pending:
        masks = {origin: ids.isin(connected_ids) for origin, ids in pending.items()}
        origin = max(masks, key=lambda origin: masks[origin].sum())
        ids, is_shared = pending.pop(origin), masks[origin]
        if is_shared.sum() < max(1, min_overlap * min(len(connected_ids), len(ids))):
            new_ids, other_ids = ids[~is_shared], connected_ids[~connected_ids.isin(ids)]
            message = (
                f"{origin} shares {f'only {is_shared.sum():,}' if is_shared.any() else 'none'} of its {len(ids):,} "
                f"samples with {', '.join(connected_origins)}: it has ids such as {format_examples(new_ids)}, against "
                f"{format_examples(other_ids)}. If these are the same patients, link the ids with `sample_map`, or "
                "check `samples_in`."
            )
            if not is_shared.any() or get_id_forms(new_ids).isdisjoint(get_id_forms(other_ids)):
                raise InputError(
                    f"{message} Groups that no omic connects cannot be compared: run them separately or, if the files "
                    "are parts of one omic, give them one name, as in mrna=a.csv mrna=b.csv.",
                    path=origin,
                    parameter="sample_map",
                )
            diagnostics.append(Diagnostic("low_sample_overlap", "warning", message))
        connected_origins.append(origin)
        connected_ids = connected_ids.append(ids[~is_shared])
    return diagnostics


def get_id_forms(ids: pd.Index) -> set[str]:
    """Return the punctuation patterns of the ids, which distinguish a barcode from a UUID or a number."""
    return {re.sub(r"[^\W_]+", "a", str(text)) for text in ids[:MAX_COMPARED_IDS]}
