"""A directory of omic files with their clinical tables, such as a cBioPortal study or a GDC cart."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from omitype.clinical.table import MetadataTable
from omitype.io import files, limits
from omitype.io.contents import Contents
from omitype.io.errors import NotAnOmicError, make_file_error
from omitype.io.formats import (
    cbioportal,
    cell_ranger,
    detect_format,
    gdc,
    read_metadata_tables,
    read_path,
    sample_files,
)
from omitype.io.inference.table_type import CLINICAL_NAME
from omitype.io.options import ReadOptions
from omitype.storage import zarr_group

_NON_DATA_NAME = re.compile(
    r"(?i)(readme|licen[cs]e|manifest|changelog|citation|notes?\b|makefile|meta_|annotations\.txt|md5|sha\d+sum|thumbs\.db).*"
    r"|data_(timeline|resource|gene_panel|sv\b|fusions|mutations|gistic_genes|mutsig).*"
    r"|.*\.(md|rst|pdf|png|jpe?g|svg|tiff?|html?|json|ya?ml|toml|xml|ini|log|out|err|py|r|rmd|qmd|sh|sbatch|ipynb|summary"
    r"|docx?|pptx?|bak|tmp|md5|gmt|gmx|cls|maf|seg|vcf|bed|gtf|gff3?|ba[mi]|fastq|fa)(\.gz)?"
)
_NON_OMIC_STEM = re.compile(
    r"(?i)(.*(?<!with)[._ -])?(labels?|truth|subtypes?|clusters?|outcomes?|metadata|coldata|sample_?(map|sheet|info))"
)


def read_directory(path: Path, name: str, options: ReadOptions, depth: int = 0) -> Contents:
    limits.check_nesting(path, depth)
    entries = list_entries(path)
    sheet_paths = list(filter(gdc.is_sample_sheet, entries))
    contents, read_paths = gdc.read_cart(sheet_paths, options) if sheet_paths else (Contents(), set())
    read_paths |= {companion for entry in entries for companion in cell_ranger.find_companions(entry)}
    entries = [entry for entry in entries if entry not in read_paths]
    skip_reasons, selections = cbioportal.select_profiles(entries, options)
    skip_reasons |= {entry: reason for entry in entries if (reason := _get_skip_reason(entry, options))}
    contents.notes += [f"{entry} is skipped: {skip_reasons[entry]}." for entry in entries if entry in skip_reasons]
    entries = [entry for entry in entries if entry not in skip_reasons]

    for group in () if sheet_paths else _find_sample_file_groups(entries)[:1]:
        requested, ids = options.get_value("measurement", name), sample_files.get_sample_ids(group)
        contents.tables.append(sample_files.read_sample_files(group, ids, name, str(path), requested))
        # Other files of the same samples hold other quantifications, logs or indices.
        entries = [
            entry for entry in entries if not re.match(rf"({'|'.join(map(re.escape, ids))})($|[\W_])", entry.name)
        ]
    subdirectories = []
    for entry in entries:
        stem = files.get_stem(entry)
        if CLINICAL_NAME.fullmatch(stem):
            contents.metadata_tables += read_metadata_tables(entry)
        elif _is_nested_input(entry):
            subdirectories.append(entry)
        elif _is_prose(entry):
            contents.notes.append(f"{entry} is skipped: it is no table of numbers.")
        else:
            try:
                entry_contents = read_path(entry, name if stem == "matrix" and ".mtx" in entry.name else stem, options)
            except NotAnOmicError as error:
                contents.notes.append(error.skip_note)
                continue
            if entry in selections:
                matched_options = frozenset([selections[entry]])
                entry_contents.tables = [
                    replace(table, matched_options=matched_options) for table in entry_contents.tables
                ]
            contents.extend(entry_contents)
    if not contents.tables and len(subdirectories) == 1 and subdirectories[0].is_dir():
        contents.extend(read_directory(subdirectories[0], name, options, depth + 1))
    elif not sheet_paths:
        contents.notes += [f"{entry} is skipped: name it as an input to read it." for entry in subdirectories]
    if not contents.tables and not depth:
        problem = "the directory holds no omic. Add one, or name the files."
        raise make_file_error(path, " ".join([problem, *contents.notes[:8]]))
    return contents


def read_directory_metadata(path: Path, depth: int = 0) -> list[MetadataTable]:
    limits.check_nesting(path, depth)
    entries = list_entries(path)
    if len(entries) == 1 and entries[0].is_dir():
        return read_directory_metadata(entries[0], depth + 1)
    entries = [entry for entry in entries if CLINICAL_NAME.fullmatch(files.get_stem(entry))]
    return [
        table for entry in entries if not _NON_DATA_NAME.fullmatch(entry.name) for table in read_metadata_tables(entry)
    ]


def list_entries(path: Path) -> list[Path]:
    """Return the sorted entries of a directory, without hidden and temporary files."""
    try:
        return sorted(entry for entry in path.iterdir() if not entry.name.startswith((".", "~$", "__")))
    except OSError as error:
        raise make_file_error(path, f"it cannot be listed ({error.strerror}). Check its permissions.") from None


def _find_sample_file_groups(entries: list[Path]) -> list[list[Path]]:
    """Look among the files, and then in subdirectories such as `S1/quant.sf`. Groups of genes come first."""
    groups = sample_files.group_sample_files(entries)
    directories = [entry for entry in entries if entry.is_dir() and detect_format(entry) == "directory"]
    if not groups and len(directories) >= sample_files.MIN_FILE_COUNT:
        for name in (entry.name for entry in list_entries(directories[0]) if not _NON_DATA_NAME.fullmatch(entry.name)):
            groups += sample_files.group_sample_files([directory / name for directory in directories])
    return sorted(groups, key=lambda group: ("gene" not in group[0].name.lower(), -len(group)))


def _is_nested_input(entry: Path) -> bool:
    """Firehose packs each matrix in an archive of its own, and GEO compresses each file."""
    is_archive = detect_format(entry) == "archive" and re.search(r"\.(zip|tar|tgz)\b", entry.name)
    return bool(detect_format(entry) == "directory" or is_archive) and not entry.name.startswith("gdac.")


def _is_prose(entry: Path) -> bool:
    if entry.suffix not in ("", ".txt") or detect_format(entry) != "text":
        return False
    text = "".join(line[:2_000] for line in islice(files.iter_lines(entry), 100))
    return "\t" not in text and 4 * len(re.findall(r"(?<![\w.])\d", text)) <= len(re.findall(r"[^\s,;]+", text))


def _get_skip_reason(entry: Path, options: ReadOptions) -> str | None:
    if _NON_DATA_NAME.fullmatch(entry.name):
        return "by its name it is no omic"
    if _NON_OMIC_STEM.fullmatch(files.get_stem(entry)):
        return "by its name it is no omic. If it describes the samples, give it as `clinical`"
    if entry.is_dir() and (zarr_group.read_format_metadata(entry) or (entry / "summary.json").exists()):
        return "omitype wrote it"
    if options.sample_map and entry.resolve() == Path(options.sample_map).resolve():
        return "it is the sample map"
    return None
