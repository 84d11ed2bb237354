"""The sections of the report. Each is one module and one line of `SECTIONS`."""

from collections.abc import Mapping
from typing import Any, Protocol

from omitype.assess.assessment import Assessment
from omitype.registry import Registry
from omitype.report.page import Page

type Summary = Mapping[str, Any]


class ReportSection(Protocol):
    """The interface of a section's module."""

    TITLE: str

    def build_section(self, page: Page, assessment: Assessment, summary: Summary) -> None:
        """Add blocks to the page. A section without any is omitted."""


# By anchor, in the order of the page.
SECTIONS: Registry[ReportSection] = Registry(
    {
        "answer": "omitype.report.sections.overview",
        "samples": "omitype.report.sections.samples",
        "count": "omitype.report.sections.cluster_count",
        "tree": "omitype.report.sections.tree",
        "separation": "omitype.report.sections.separation",
        "omics": "omitype.report.sections.omics",
        "markers": "omitype.report.sections.markers",
        "survival": "omitype.report.sections.survival",
        "regression": "omitype.report.sections.regression",
        "treatment": "omitype.report.sections.treatment",
        "clinical": "omitype.report.sections.clinical",
        "known": "omitype.report.sections.known",
        "mutations": "omitype.report.sections.mutations",
        "pathways": "omitype.report.sections.pathways",
        "methods": "omitype.report.sections.methods",
    }
)
