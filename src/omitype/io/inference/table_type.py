"""Recognise the tables that are no matrix of samples and features."""

import re

from omitype.clinical.variables import is_clinical_header, is_survival_column
from omitype.formatting import format_examples
from omitype.identifiers.headers import SAMPLE, find_header, matches_header, normalize_header
from omitype.io.errors import FileRole, NotAnOmicError
from omitype.io.text.dialect import NUMBER, TablePreview

# The names of files, sheets and list elements that hold clinical tables, that describe samples, or that hold no omic.
CLINICAL_NAME = re.compile(
    r"(?i)(data_)?clinical.*|follow_up"
    r"|(.*[._ -])?(clinical(matrix|_?data)?|survival|pheno(types?)?|clin\.merged\.picked)"
)
SAMPLE_TABLE_NAME = re.compile(r"(?i)samples|targets|[cp](ol)?data|sample[ _.]?(meta[ _.]?data|info\w*|annotations?)")
AUXILIARY_NAME = re.compile(r"(?i)design|weights|genes|.*\b(annotations?|tags|key|legend|read ?me|quality control)\b.*")
# With survival, a table of at most this many columns is clinical, however many of them are numeric.
MAX_SURVIVAL_TABLE_WIDTH = 40
MAX_CLINICAL_WIDTH = 2_000
# With a number after it, as in `cluster_1_a`, the word is more likely part of a sample id.
_OUTCOME_WORD = re.compile(r"(?i)(?<![a-z])(label|subtype|cluster|survival)s?(?![a-z]|[\W_]?\d)")

type _Rejection = tuple[str, str, FileRole | None]  # what the table is, the remedy, and its role


def check_header(preview: TablePreview) -> None:
    """Raise `NotAnOmicError` if the header marks another kind of table."""
    has_links = preview.rows and all(len(row) > 2 and row[1].startswith("http") for row in preview.rows)
    if ".gmt" in preview.path.suffixes or has_links:
        raise NotAnOmicError.create(preview.origin, "a list of gene sets (GMT)", "Give it as `gene_sets`.", "gene_sets")
    if len(preview.header) <= MAX_CLINICAL_WIDTH and (rejection := _classify_header(preview.header)):
        raise NotAnOmicError.create(preview.origin, *rejection)


def check_not_clinical(preview: TablePreview) -> None:
    """Raise `NotAnOmicError` if the table holds outcomes or labels."""
    if len(preview.header) <= MAX_CLINICAL_WIDTH and (description := _describe_clinical_table(preview)):
        raise NotAnOmicError.create(preview.origin, description, "Give it as `clinical`.", "clinical")


def _classify_header(header: list[str]) -> _Rejection | None:
    words = " ".join(map(normalize_header, header))
    if re.search(r"\bhugosymbol\b", words) and re.search(r"\btumorsamplebarcode\b", words):
        return "a list of mutations (MAF)", "Give it as `mutations`.", "mutations"
    if re.search(r"\bgene\b.*\beffect\b", words) and find_header(SAMPLE, header[:1]):
        return "a list of mutations", "Give it as `mutations`.", "mutations"
    has_coordinates = re.search(r"\bchr\w* \w*start\w* \w*(end|stop)", words) and find_header(SAMPLE, header)
    if len(header) < 20 and (has_coordinates or re.search(r"\b(segmean|segmentmean|nummark|numprobes)\b", words)):
        return "a copy-number segment file", "Supply copy number by gene and sample, as GISTIC writes it.", None
    if words.startswith(("fileid filename", "id filename md5")) or re.search(r"\bunstranded strandedfirst\b", words):
        return "one file of a GDC download", "Give the directory that holds the sample sheet and its files.", None
    if re.search(r"\b(cases)?caseid (\w+ )*(cases|case)submitterid\b", words):
        return "a clinical table of GDC", "Give it as `clinical`.", "clinical"
    if len(header) < 20 and re.search(r"\b(log2foldchange|logfc)\b.*\b(padj|pvalue|fdr|adjpval)\b", words):
        return "a table of test results", "Supply the matrix that they were computed from.", None
    return None


def _describe_clinical_table(preview: TablePreview) -> str | None:
    header = preview.header
    names, row_ids = header[1:], preview.get_column(0) if len(preview.rows) < MAX_SURVIVAL_TABLE_WIDTH else []
    outcome_columns, outcome_rows = _find_outcomes(names), _find_outcomes(row_ids)
    if len(header) > 4 and not (outcome_columns or outcome_rows):
        return None
    columns = [list(filter(None, preview.get_column(index))) for index in range(1, len(header))]
    text_count = sum(2 * sum(map(_is_word, cells[:20])) > len(cells[:20]) for cells in columns)
    if _are_dominant(outcome_columns, len(names), text_count) or _are_dominant(outcome_rows, len(row_ids), 0):
        return f"a table of outcomes or labels ({format_examples(outcome_columns + outcome_rows)})"
    # Labels are a few small integers; several columns of zeros and ones are more likely mutation calls.
    label = re.compile(r"\d\d?" if len(header) == 2 else r"[1-9]\d?")
    are_labels = all(
        len(cells) > 5 and 2 * len(set(cells)) <= len(cells) and all(map(label.fullmatch, cells)) for cells in columns
    )
    if 1 < len(header) <= 4 and matches_header(SAMPLE, header[0]) and are_labels:
        return f"a list of labels ({format_examples(names)})"
    return None


def _is_word(cell: str) -> bool:
    return not NUMBER.fullmatch(cell) and cell.lower() not in ("na", "nan", "null")


def _find_outcomes(names: list[str]) -> list[str]:
    """Among a few names, one word is enough, as in `nemo_cluster`."""
    is_narrow = len(names) <= MAX_SURVIVAL_TABLE_WIDTH
    return [
        name
        for name in names
        if (is_narrow and _OUTCOME_WORD.search(name)) or (not name[-1:].isdigit() and is_clinical_header(name))
    ]


def _are_dominant(outcomes: list[str], name_count: int, text_count: int) -> bool:
    has_survival = sum(map(is_survival_column, outcomes)) > 1 and name_count <= MAX_SURVIVAL_TABLE_WIDTH
    return has_survival or (bool(outcomes) and 3 * max(len(outcomes), text_count) >= name_count)
