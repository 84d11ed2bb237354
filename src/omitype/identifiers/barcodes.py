"""TCGA and TARGET barcodes: a patient, then optionally a sample type, a vial and an aliquot."""

import re
from dataclasses import dataclass

PREFIX_PATTERN = r"(?i)^(tcga|target)[-._]"
SELECTION_RULE = "the lowest sample type, then the first barcode in alphabetical order"
_BARCODE = re.compile(
    r"(?i)(TCGA[-._]\w\w[-._]\w{4}|TARGET[-._]\d\d[-._][A-Z\d]+)(?:[-._](\d\d)[A-Z]?(?:[-._][\w.-]*)?)?"
)


@dataclass(frozen=True)
class Barcode:
    """The levels of a barcode, each in capitals and hyphens."""

    text: str
    patient: str
    sample_type: str  # empty in a patient's barcode

    @property
    def sample(self) -> str:
        return f"{self.patient}-{self.sample_type}" if self.sample_type else self.patient

    @property
    def is_tumor(self) -> bool:
        """Types 10–19 are normal tissue and 20–29 controls. A patient's barcode stands for the tumour."""
        return not self.sample_type.startswith(("1", "2"))


def parse_barcode(sample_id: str) -> Barcode | None:
    """Return the levels of a barcode, or None for any other id."""
    if not (match := _BARCODE.fullmatch(sample_id)):
        return None
    text = re.sub(r"[._]", "-", sample_id.upper())
    return Barcode(text, text[: match.end(1)], match[2] or "")


def get_patient_id(sample_id: str) -> str:
    """Return the patient level of a barcode, and any other id unchanged."""
    barcode = parse_barcode(sample_id)
    return barcode.patient if barcode else sample_id


def is_normal_barcode(sample_id: str) -> bool:
    """Return whether an id is the barcode of a normal or control sample."""
    barcode = parse_barcode(sample_id)
    return barcode is not None and not barcode.is_tumor
