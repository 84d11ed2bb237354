"""Read somatic mutations, and which genes were tested in which samples."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from omitype.data import LazyMatrix
from omitype.formatting import format_examples
from omitype.identifiers import barcodes, headers
from omitype.identifiers.matching import as_ids, as_index
from omitype.io import files
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.io.file_roles import open_role_file
from omitype.io.formats.cbioportal import read_key_values
from omitype.io.options import ReadOptions
from omitype.io.sample_map import match_ids
from omitype.io.text import dialect
from omitype.io.text.metadata import read_metadata_table
from omitype.storage.paths import PathArgument

_HEADERS = {
    "sample": ("tumorsamplebarcode", "sampleid", "sample"),
    "gene": ("hugosymbol", "gene", "symbol"),
    "effect": ("variantclassification", "effect", "consequence"),
    "status": ("mutationstatus",),
}
# MAF classes and Sequence Ontology terms, normalized. A variant counts if any of its terms is not among these.
_NON_CODING_EFFECT = re.compile(
    r"silent|igr|(linc)?rna|.*(intron|utr|flank|stream|intergenic|noncoding|retained|mirna|regulatory|tfb).*"
    r"|synonymous.*|nmdtranscript.*|splice(region|polypyrimidine|donor(region|5th)).*|codingtranscriptvariant"
)
_NON_SOMATIC_STATUSES = ("germline", "wildtype", "loh", "none")


def read_mutations(
    path: PathArgument, samples: Iterable[object] | None = None, options: ReadOptions | None = None
) -> pd.DataFrame:
    """Read the somatic mutations in a MAF that can change a protein.

    A sample is sequenced if it is in the file, in its ``#sequenced_samples`` line, or in cBioPortal's case list or
    panel matrix beside it. Any other sample is untested, not wild type.

    Parameters
    ----------
    path : str or path-like
        The MAF, or a directory or archive that holds one.
    samples : iterable of ids, optional
        If given, the result has their spelling and no other ids.
    options : ReadOptions, optional
        Its `sample_map` applies.

    Returns
    -------
    pandas.DataFrame
        The columns ``sample``, ``gene``, ``effect`` and ``panel``. A sequenced sample without a mutation has one row
        with no gene. ``panel`` is missing where all genes were tested, and ``.attrs["panels"]`` has each panel's genes.
    """
    with open_role_file(path, "mutations") as file_path:
        preview = dialect.read_preview(file_path)
        names = list(map(headers.normalize_header, preview.header))
        indices = {key: names.index(name) for key in _HEADERS for name in _HEADERS[key][::-1] if name in names}
        if "sample" not in indices or "gene" not in indices:
            raise make_file_error(
                path, "it lacks the columns Hugo_Symbol and Tumor_Sample_Barcode. Supply a MAF.", "mutations"
            )
        table = read_metadata_table(preview, list(indices.values())).cells.set_axis(list(indices), axis=1)
        table = table.astype(object).reindex(columns=list(_HEADERS), fill_value="")
        panel_by_id, panels = _read_panels(file_path.parent, table)
        listed_ids = [*table["sample"].unique(), *_read_sequenced_ids(preview), *panel_by_id]
    ids = as_ids(listed_ids).unique().drop("", errors="ignore")
    samples = ids if samples is None else as_index(samples)
    sample_by_id = _select_matching_barcodes(match_ids(ids, samples, options).dropna())
    if sample_by_id.empty:
        raise make_file_error(
            path,
            f"none of its ids ({format_examples(ids)}) names a sample ({format_examples(samples)}). "
            "Check that it is the right file, or link the ids with `sample_map`.",
            "mutations",
        )
    is_coding = table["effect"].map({effect: _is_coding(effect) for effect in table["effect"].unique()})
    is_somatic = ~table["status"].str.lower().isin(_NON_SOMATIC_STATUSES)
    table = table[
        table["sample"].isin(sample_by_id.index) & ~table["gene"].isin(["", "Unknown"]) & is_coding & is_somatic
    ]
    table = table.drop(columns="status").assign(sample=table["sample"].map(sample_by_id))
    unmutated = pd.DataFrame({"sample": sorted(set(sample_by_id) - set(table["sample"]))}, dtype=object)
    table = pd.concat([table.where(table != ""), unmutated], ignore_index=True)
    panel_by_sample = {
        sample_by_id[key]: panel for key, panel in panel_by_id.items() if key in sample_by_id and panel in panels
    }
    table["panel"] = table["sample"].map(panel_by_sample).astype(object)
    table.attrs["panels"] = panels
    return table


def read_mutation_matrix(path: PathArgument, name: str) -> RawMatrix:
    """Read a MAF as a binary matrix of sequenced samples × genes, with NaN for genes outside a sample's panel."""
    from scipy import sparse

    table = read_mutations(path)
    (rows, samples), (columns, genes) = pd.factorize(table["sample"], sort=True), pd.factorize(table["gene"], sort=True)
    is_mutation = columns >= 0
    counts = sparse.csr_array(
        (np.ones(is_mutation.sum()), (rows[is_mutation], columns[is_mutation])), (len(samples), len(genes))
    )
    values = (counts > 0).astype(np.float32)
    if table["panel"].notna().any():
        values = values.toarray()
        for panel, panel_genes in table.attrs["panels"].items():
            values[np.ix_(np.unique(rows[table["panel"] == panel]), ~genes.isin(panel_genes))] = np.nan
    notes = ("It is a list of mutations. A gene is 1 in a sample with a somatic mutation that can change the protein.",)
    return RawMatrix(name, str(path), LazyMatrix(values), samples, genes, samples_in="rows", notes=notes)


def _is_coding(effect: str) -> bool:
    terms = map(headers.normalize_header, re.split(r"[;,&]", effect))
    return not all(map(_NON_CODING_EFFECT.fullmatch, terms))


def _select_matching_barcodes(sample_by_id: pd.Series) -> pd.Series:
    """Of a patient's barcodes, keep those of the sample's own type, or else of the lowest."""

    def get_type(sample_id: object) -> str:
        barcode = barcodes.parse_barcode(str(sample_id))
        return barcode.sample_type if barcode else ""

    types, sample_types = sample_by_id.index.to_series().map(get_type), sample_by_id.map(get_type)
    lowest_types = types.mask(types == "", "~").groupby(sample_by_id).transform("min")
    return sample_by_id[(types == "") | (types == sample_types.mask(sample_types == "", lowest_types))]


def _read_sequenced_ids(preview: dialect.TablePreview) -> list[str]:
    ids = []
    for path in (preview.path, preview.path.parent / "case_lists" / "cases_sequenced.txt"):
        for line in islice(files.iter_lines(path), preview.header_line_count + 20) if path.is_file() else ():
            if line.startswith(("#sequenced_samples:", "case_list_ids:")):
                ids += line.partition(":")[2].split()
    return ids


def _read_panels(directory: Path, mutations: pd.DataFrame) -> tuple[dict[str, str], dict[str, frozenset[str]]]:
    """Return each id's panel in cBioPortal's panel matrix, and the genes of each panel that is not genome-wide."""
    if not (matrix_path := directory / "data_gene_panel_matrix.txt").is_file():
        return {}, {}
    cells = read_metadata_table(dialect.read_preview(matrix_path)).cells.astype(str)
    column = cells.get("mutations", ())
    panel_by_id = {key: panel for key, panel in zip(cells.iloc[:, 0], column, strict=False) if panel not in ("", "NA")}
    definitions = [read_key_values(path) for path in directory.glob("data_gene_panel_*") if path != matrix_path]
    panels = {
        entry["stable_id"]: frozenset(entry["gene_list"].split())
        for entry in definitions
        if {"stable_id", "gene_list"} <= entry.keys()
    }
    # Studies often omit the definitions. A panel is then known to cover only the genes that it reported.
    if len(names := set(panel_by_id.values())) > 1:
        reported_genes = mutations.groupby(mutations["sample"].map(panel_by_id))["gene"].agg(frozenset)
        panels = {
            name: reported_genes.get(name, frozenset()) for name in names if not re.fullmatch(r"(?i).*w[egx]s.*", name)
        } | panels
    return panel_by_id, panels
