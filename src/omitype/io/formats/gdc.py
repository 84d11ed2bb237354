"""A GDC cart: one file for each aliquot, and a sample sheet that names its case."""

from pathlib import Path

import pandas as pd

from omitype.formatting import format_examples
from omitype.identifiers import barcodes
from omitype.io import files
from omitype.io.contents import Contents
from omitype.io.errors import make_file_error
from omitype.io.formats.sample_files import read_sample_files
from omitype.io.inference import measurements
from omitype.io.options import ReadOptions
from omitype.io.text import dialect, metadata

# By the sheet's data type: the omic's name, its column of feature ids and its default measurement.
_DATA_TYPES = {
    "Gene Expression Quantification": ("mrna", "gene_id", "unstranded"),
    "miRNA Expression Quantification": ("mirna", "miRNA_ID", "read_count"),
    "Methylation Beta Value": ("methylation", "Composite Element REF", "Beta_value"),
    "Gene Level Copy Number": ("cnv", "gene_id", "copy_number"),
    "Protein Expression Quantification": ("protein", "peptide_target", "protein_expression"),
}
_REQUIRED_COLUMNS = ["File ID", "File Name", "Data Type", "Case ID", "Sample ID"]


def is_sample_sheet(path: Path) -> bool:
    is_candidate = path.is_file() and "sheet" in path.name.lower() and path.suffix == ".tsv"
    return is_candidate and next(files.iter_lines(path), "").lstrip('"').startswith("File ID")


def read_cart(sheet_paths: list[Path], options: ReadOptions) -> tuple[Contents, set[Path]]:
    """Return an omic for each data type, and the paths that the sample sheets account for."""
    contents, origin, directory = Contents(), str(sheet_paths[0]), sheet_paths[0].parent
    sheets = [metadata.read_metadata_table(dialect.read_preview(path)).cells for path in sheet_paths]
    listing = pd.concat(sheets, ignore_index=True).astype(object).fillna("")
    if absent_columns := [name for name in _REQUIRED_COLUMNS if name not in listing]:
        raise make_file_error(origin, f"it lacks the columns {format_examples(absent_columns)}. Download it again.")
    listing = listing.drop_duplicates("File ID")
    listed_paths = {*sheet_paths, *(directory / name for name in (*listing["File ID"], *listing["File Name"]))}
    roots = [directory, *sorted(entry for entry in directory.iterdir() if entry.is_dir() and entry not in listed_paths)]
    for data_type, rows in listing.groupby("Data Type"):
        if data_type not in _DATA_TYPES:
            contents.notes.append(f"{len(rows):,} files of {origin} are skipped: {data_type!r} is not read as an omic.")
            continue
        name, id_header, default_measurement = _DATA_TYPES[data_type]
        requested = options.get_value("measurement", name)
        workflows = _get_workflows(rows)
        case_counts = rows.groupby(workflows)["Case ID"].nunique().sort_values(ascending=False, kind="stable")
        requested_workflow = requested if measurements.find_measurement(case_counts.index, requested) else None
        choice = measurements.choose_measurement(
            list(case_counts.index), requested_workflow, origin, case_counts.index[0]
        )
        samples, notes = _choose_files(rows[workflows == choice.name], tumors_only=options.tcga_samples != "all")
        paths = [
            _find_file(roots, rows.at[index, "File ID"], rows.at[index, "File Name"], origin) for index in samples.index
        ]
        table = read_sample_files(
            paths,
            samples.to_list(),
            name,
            f"{origin} ({name})",
            None if requested_workflow else requested,
            default_measurement,
            id_header,
        )
        table = measurements.record_choice(table, choice) if len(case_counts) > 1 else table
        contents.tables.append(table.add_note(notes) if notes else table)
    return contents, listed_paths


def _get_workflows(rows: pd.DataFrame) -> pd.Series:
    """Name each file's workflow by the parts of its name that several cases share. Ids and projects have hyphens."""
    parts = rows["File Name"].str.removesuffix(".gz").str.split(".").explode()
    is_shared = rows["Case ID"].reindex(parts.index).groupby(parts.to_numpy()).transform("nunique") > 1
    parts = parts[is_shared.to_numpy() & ~parts.str.contains("-").to_numpy()]
    is_distinctive = parts.map(parts.value_counts()) < len(rows)
    return parts[is_distinctive].groupby(level=0).agg(".".join).reindex(rows.index, fill_value="default")


def _choose_files(rows: pd.DataFrame, *, tumors_only: bool) -> tuple[pd.Series, str]:
    """Return the id for each kept file, and a note. The file of a pair lists several samples; its tumour is first."""
    rows = rows.assign(
        case=rows["Case ID"].str.split(",").str[0],
        sample=rows["Sample ID"].map(lambda ids: min(ids.replace(" ", "").split(","))),
        tissue=rows.get("Tissue Type", rows.get("Sample Type", "")),
        is_secondary=rows.filter(regex="Sample Type|Tumor Descriptor")
        .sum(axis=1)
        .astype(str)
        .str.contains("Metast|Recurr"),
    )
    is_normal = rows["tissue"].str.fullmatch(r"(?i)([^,]*(normal|control)[^,]*,?)+")
    is_normal |= rows["sample"].map(barcodes.is_normal_barcode)
    key = "case" if tumors_only else "sample"
    selected_rows = rows[~is_normal] if tumors_only and not is_normal.all() else rows
    selected_rows = selected_rows.sort_values(["is_secondary", "sample", "File Name"]).drop_duplicates(key)
    dropped = format_examples(sorted(rows["sample"].drop(selected_rows.index)), 1_000)
    rule = "One tumour is kept for each case" if tumors_only else "One file is kept for each sample"
    return selected_rows[
        key
    ], dropped and f"{rule}: primary first, then by sample id and file name. Left out: {dropped}."


def _find_file(roots: list[Path], file_id: str, file_name: str, origin: str) -> Path:
    name, parent = Path(file_name).name, Path(file_id).name
    for root in roots:
        for path in (root / parent / name, root / name):
            if path.is_file():
                return path
    raise make_file_error(origin, f"it lists {parent}/{name}, which is not beside it. Download it, or delete that row.")
