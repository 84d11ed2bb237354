"""Recognise the headers of id and annotation columns."""

import re
from collections.abc import Iterable

_ID = r"(id|ids|name|names|no|nr|number|code|barcode|identifier|accession|uuid)?"
PATIENT = re.compile(
    rf"(bcr|cases)?(patient|case|participant|subject|donor|individual)s?(submitter)?{_ID}|submitterid|[pi]id|f?eid"
)
SAMPLE = re.compile(
    rf"(bcr|tumou?r|tcga|parent)?(sample|specimen|aliquot|cell|cellline|barcode|array)s?(submitter)?{_ID}"
    rf"|samid|geoaccession|obsnames|modelid|depmapid|{PATIENT.pattern}"
)
SYMBOL = re.compile(
    r"(hugo|hgnc|mgi|(pr|entrez)?gene|approved)?symbols?|(external)?genenames?|featurename|hugo|(pg)?genes|assay"
)
FEATURE = re.compile(
    r"(ensembl|entrez|ncbi|majority|pg)?(gene|feature|probe|probeset|protein|transcript|mirna|mir|microrna|cpg|cpgsite"
    r"|peptide|metabolite|compound|antibody|analyte|biochemical|locus|entrez|ensembl|uniprot|refseq|otu|taxon|peak)"
    rf"(group)?s?{_ID}|accession|ens[gt]|idref|ilmnid|(target|olink|seq|chem)id|hybridi[sz]ationref|sampleref"
    rf"|compositeelementref|entitystableid|varnames|{SYMBOL.pattern}"
)
# Columns that describe a feature. Many hold numbers, and none is a sample.
ANNOTATION = re.compile(
    rf"{FEATURE.pattern}|(gene|tx|chrom)?(start|end|stop)(pos|position|bp)?|chr|chrom|chromosome(name)?|seqnames?|strand"
    r"|pos|position|mapinfo|genomiccoordinate|(gene|eff|effective|transcript)?length|width|cytoband|band|\w*description"
    r"|(gene|transcript)?biotype|genetype|gccontent|basemean|log2foldchange|logfc|pvalue|padj|fdr|gweight"
)
# These describe a feature only where they stand among samples: MAX is also a gene.
STATISTIC = re.compile(
    r"sd|std|stde?v|var|variance|cv|mad|iqr|min|max|score|qvalues?|\w*gccontent|intensity|ibaq|molweight(kda)?"
    r"|\w*sequence(coverage|length|s)|\w*peptides|msmscount|\w*l?lo[dq]|missing\w*|combined"
)
TOTAL = re.compile(r"(grand|row|column)?totals?|sum|mean|average|median")


def normalize_header(header: str) -> str:
    """Return the lower-case letters and digits, so that `OS.time`, `os_time` and `OS time` compare equal."""
    return re.sub(r"[\W_]", "", header.lower())


def split_words(header: object) -> str:
    """Return the lower-case words of a header, separated by spaces: `plateID_2` gives `plate id`."""
    return re.sub(r"[^a-z]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(header)).lower()).strip()


def matches_header(pattern: re.Pattern[str], header: object) -> bool:
    """Return whether the normalized header matches `pattern` as a whole."""
    # `Sample S` is one of a lettered series, not a plural.
    return pattern.fullmatch(normalize_header(str(header))) is not None and not re.search(r"[\W_][sS]$", str(header))


def find_header(pattern: re.Pattern[str], headers: Iterable[str]) -> str | None:
    """Return the first header that matches `pattern`."""
    return next((header for header in headers if matches_header(pattern, header)), None)


def mask_digits(text: str) -> str:
    """Return the template that the members of a numbered series share: `S12` gives `S#`."""
    return re.sub(r"\d+", "#", text)


def make_names_unique(names: Iterable[str], blank_name: str = "unnamed") -> list[str]:
    """Make names unique as R does: a second `TP53` becomes `TP53.1`."""
    names = [name or blank_name for name in names]
    used_names, repeat_counts = set(names), dict[str, int]()
    for index, name in enumerate(names):
        if name not in repeat_counts:
            repeat_counts[name] = 0
            continue
        while names[index] in used_names:
            repeat_counts[name] += 1
            names[index] = f"{name}.{repeat_counts[name]}"
        used_names.add(names[index])
    return names
