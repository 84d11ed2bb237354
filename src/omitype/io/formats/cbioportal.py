"""A cBioPortal study: its `meta_*.txt` files say which data files are omics, and which repeat one assay."""

import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

from omitype.io import files
from omitype.io.inference.assays import get_assay
from omitype.io.options import ReadOptions, get_values_by_omic

MAX_META_LINES = 100
_ASSAY_BY_ALTERATION_TYPE = {
    "COPY_NUMBER_ALTERATION": "cnv",
    "MRNA_EXPRESSION": "mrna",
    "METHYLATION": "methylation",
    "PROTEIN_LEVEL": "protein",
}
_DERIVED_PROFILE = re.compile(r"(?i)z-?_?score|outlier")
_NORMAL_PROFILE = re.compile(r"(?i)_normals?$|normal_samples(?!.*zscore)$")


def read_key_values(path: Path) -> dict[str, str]:
    """Read a file of `key: value` lines, such as a meta file, a case list or a gene panel."""
    pairs = (line.partition(":") for line in islice(files.iter_lines(path), MAX_META_LINES))
    return {key.strip(): value.strip() for key, separator, value in pairs if separator}


def select_profiles(entries: list[Path], options: ReadOptions) -> tuple[dict[Path, str], dict[Path, str]]:
    """Return the reason to skip each data file that is not read, and the files that `measurement` selected."""
    metadata = [read_key_values(path) for path in entries if path.name.startswith("meta_") and path.is_file()]
    metadata_by_name = {meta.get("data_filename"): meta for meta in metadata}
    requested = {value for values in get_values_by_omic(options, "measurement").values() for value in values}
    skip_reasons, selections, profiles = dict[Path, str](), dict[Path, str](), defaultdict(list)
    for path in entries:
        meta, stem = metadata_by_name.get(path.name, {}), files.get_stem(path)
        if not (meta or stem.startswith("data_")) or not path.is_file() or "clinical" in stem:
            continue
        alteration_type = meta.get("genetic_alteration_type")
        assay = get_assay(f"{meta.get('generic_assay_type', '')} {stem}")
        if alteration_type in _ASSAY_BY_ALTERATION_TYPE:
            assay = assay if assay in ("mirna", "phospho", "rppa") else _ASSAY_BY_ALTERATION_TYPE[alteration_type]
        elif alteration_type and (alteration_type != "GENERIC_ASSAY" or not assay or "armlevel" in stem):
            skip_reasons[path] = f"its meta file declares {meta.get('generic_assay_type', alteration_type)}"
            continue
        is_text = path.suffix == ".txt"
        header = next(files.iter_lines(path), "") if is_text else ""
        if header.startswith("ENTITY_STABLE_ID") and (not assay or "armlevel" in stem):
            skip_reasons[path] = "it is a generic assay that names no omic"
        elif assay and (meta or re.match(r"(?i)hugo_symbol|entrez_gene|composite.element|entity_stable", header)):
            names = requested & {stem, stem.removeprefix("data_"), meta.get("stable_id")}
            selections |= dict.fromkeys([path] if names else [], min(names, default=""))
            is_derived = bool(_DERIVED_PROFILE.search(f"{stem} {meta.get('datatype', '')}"))
            rank = (not names, bool(_NORMAL_PROFILE.search(stem)), is_derived, -header.count("\t") // 10, len(stem))
            profiles[assay].append((rank, path))
    for candidates in profiles.values():
        selected_path, *others = (path for _, path in sorted(candidates))
        for path in others:
            skip_reasons[path] = (
                f"it repeats the assay of {selected_path.name}, and `measurement` selects it by its name"
            )
    return skip_reasons, selections
