"""Recognise the assay that a file name mentions."""

import re

from omitype.identifiers.headers import split_words

# The first match counts: `phosphoprotein` and `mirna` also contain later words.
_ASSAY_PATTERNS = {
    "phospho": r"phospho|acetyl|ubiquit|glyco",
    "rppa": r"rppa",
    "mirna": r"\bmi(cro)? ?rna|\bmir\b",
    "methylation": r"\bmeth|\bdnam\b",
    "cnv": r"\b(s?cn[av]|copy ?number|gistic)",
    "mutation": r"\bmut(ations?)?\b|\bsnv",
    "protein": r"\bprot(ein|eom|\b)|\badt\b|olink",
    "metabolite": r"metabol[io]",
    "lipid": r"lipid",
    "atac": r"atac",
    "microbiome": r"microbio",
    "mrna": r"rna|expression|\bexpr?\b|\bgex\b|transcriptom",
}


def get_assay(name: str) -> str | None:
    """Return the assay that a name mentions, such as "mrna" for `RNASeq_counts`."""
    words = split_words(name)
    return next((assay for assay, pattern in _ASSAY_PATTERNS.items() if re.search(pattern, words)), None)
