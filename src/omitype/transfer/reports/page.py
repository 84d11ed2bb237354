"""What the three reports share."""

from collections.abc import Mapping
from typing import Any

from omitype import report


def add_provenance(page: report.Page, summary: Mapping[str, Any]) -> None:
    """Add the inputs, the command and the version of omitype."""
    page.add_notes(
        f"{name}: {omic['n_samples']:,} samples × {omic['n_features']:,} features, from {omic['origin']}."
        for name, omic in summary["omics"].items()
    )
    page.add_notes([f"omitype {summary['versions']['omitype']}"])
    if summary["command"]:
        page.add_code(summary["command"])
