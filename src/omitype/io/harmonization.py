"""Give each patient one sample in an omic, and one spelling across omics."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from omitype.data import Omic
from omitype.formatting import format_examples
from omitype.identifiers import barcodes, matching
from omitype.identifiers.matching import SampleMap

MAX_LISTED_IDS = 1_000


def find_normal_samples(samples_by_omic: list[pd.Index]) -> list[np.ndarray]:
    """Return for each omic a mask of its normal and control barcodes. A cohort without tumours has none."""
    masks = [matching.match_pattern(samples, barcodes.PREFIX_PATTERN).copy() for samples in samples_by_omic]
    barcode_count = sum(mask.sum() for mask in masks)
    for mask, samples in zip(masks, samples_by_omic, strict=True):
        mask[mask] = list(map(barcodes.is_normal_barcode, samples[mask]))
    has_tumors = sum(mask.sum() for mask in masks) < barcode_count
    return [mask & has_tumors for mask in masks]


def select_patient_samples(omic: Omic, is_normal: np.ndarray, sample_map: SampleMap, *, by_barcode: bool) -> Omic:
    """Drop the normal samples, apply `sample_map`, and keep one sample of each patient, whatever the file's order."""
    by_barcode = by_barcode and matching.has_barcodes(omic.samples)
    if not (sample_map or by_barcode):
        return omic
    samples, is_kept, notes = matching.apply_sample_map(omic.samples, sample_map), ~is_normal, []
    if is_normal.any():
        notes.append(f"Normal and control samples are left out: {_format_ids(omic.samples[is_normal])}.")

    def get_sort_key(index: int) -> tuple[str, str]:
        barcode = barcodes.parse_barcode(omic.samples[index]) if by_barcode else None
        return barcode.text if barcode else "", omic.samples[index]

    indices = np.array(sorted(np.flatnonzero(is_kept).tolist(), key=get_sort_key))
    patients = samples[indices].map(barcodes.get_patient_id) if by_barcode else samples[indices]
    if len(repeats := indices[patients.duplicated()]):
        is_kept[repeats] = False
        rule = barcodes.SELECTION_RULE if by_barcode else "the first id in alphabetical order"
        notes.append(f"One sample is kept for each patient, {rule}. Left out: {_format_ids(omic.samples[repeats])}.")
    if linked_count := int((samples != omic.samples).sum()):
        notes.append(f"The sample map links {linked_count:,} of {len(samples):,} ids to patients.")
    return _rename_samples(omic.select(is_kept), samples[is_kept], notes)


def harmonize_sample_ids(omics: dict[str, Omic], *, by_barcode: bool) -> dict[str, Omic]:
    """Rename the samples that omics spell differently, where only one reading is possible."""
    first, *others = (omic.samples for omic in omics.values())
    if all(map(first.equals, others)):
        return omics
    all_ids = matching.as_ids(first.append(others).unique())
    if any(len(omic.samples) == len(all_ids) for omic in omics.values()):
        return omics
    spellings: dict[str, str] = {}
    for normalize in matching.get_normalizers(all_ids):
        spellings |= _choose_spellings(all_ids, omics.values(), normalize)
    if by_barcode and matching.has_barcodes(all_ids):
        spellings |= _shorten_barcodes(all_ids)
    omics = {
        name: _respell_sample_ids(omic, omic.samples.map(lambda text: spellings.get(text, text)))
        for name, omic in omics.items()
    }
    for name, omic in omics.items():
        other_ids = pd.Index(np.concatenate([other.samples for other in omics.values() if other is not omic])).unique()
        if not omic.samples.isin(other_ids).any():
            stems = matching.strip_common_affixes(matching.as_ids(omic.samples), matching.as_ids(other_ids))
            omics[name] = omic if stems is None else _respell_sample_ids(omic, stems)
    return omics


def _rename_samples(omic: Omic, samples: pd.Index, notes: list[str]) -> Omic:
    source_files = None if omic.source_files is None else omic.source_files.set_axis(samples)
    return replace(omic, samples=samples, notes=(*omic.notes, *notes), source_files=source_files)


def _respell_sample_ids(omic: Omic, samples: pd.Index) -> Omic:
    if not len(indices := np.flatnonzero(samples != omic.samples)):
        return omic
    example = f"{omic.samples[indices[0]]!r} as {samples[indices[0]]!r}"
    return _rename_samples(
        omic, samples, [f"{len(indices):,} ids are respelt to match the other omics, such as {example}."]
    )


def _choose_spellings(all_ids: pd.Index, omics: Iterable[Omic], normalize: Callable[[str], str]) -> dict[str, str]:
    keys = pd.Series(list(map(normalize, all_ids)), all_ids, dtype=object)
    keys = keys[keys.duplicated(keep=False)]
    use_counts: Counter[str] = Counter()
    for omic in omics:
        omic_keys = keys[keys.index.isin(omic.samples)]
        keys = keys[~keys.isin(omic_keys[omic_keys.duplicated()])]  # ids that one file distinguishes stay distinct
        use_counts.update(omic_keys.index)
    variants_by_key = defaultdict(list)
    for text, key in keys.items():
        variants_by_key[key].append(text)
    spellings: dict[str, str] = {}
    for variants in variants_by_key.values():
        unrepaired = [
            text
            for text in variants
            if matching.make_r_name(text) != text
            and matching.expand_scientific_id(text) == text
            and unicodedata.is_normalized("NFKC", text)
        ]
        # `a-1` and `a+1` both become `a.1` in R, and are different samples.
        if len({text.lower().lstrip("0") for text in unrepaired}) < 2:
            padded = [text for text in unrepaired if re.match(matching.ZERO_PADDED_PATTERN, text)]
            best = min(padded or unrepaired or variants, key=lambda text: (-use_counts[text], len(text), text))
            spellings |= dict.fromkeys(variants, best)
    return spellings


def _shorten_barcodes(all_ids: pd.Index) -> dict[str, str]:
    """Shorten all barcodes to the finest level at which the omics agree."""
    barcode_by_id = {text: barcode for text in all_ids if (barcode := barcodes.parse_barcode(text))}
    levels = [
        {text: getattr(barcode, level) for text, barcode in barcode_by_id.items()}
        for level in ("text", "sample", "patient")
    ]
    key_by_id = next(keys for keys in levels if len(set(keys.values())) == len(set(levels[-1].values())))
    # Capitals and hyphens sort first.
    spelling_by_key = {key: text[: len(key)] for text, key in sorted(key_by_id.items(), reverse=True)}
    return {text: spelling_by_key[key] for text, key in key_by_id.items()}


def _format_ids(ids: Iterable[str]) -> str:
    return format_examples(sorted(ids), MAX_LISTED_IDS)
