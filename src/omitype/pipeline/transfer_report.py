"""Publish the results of validate, train or compare with their report."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from typing import TYPE_CHECKING

from omitype import assess
from omitype.data import Cohort
from omitype.pipeline.output import OutputDirectory
from omitype.pipeline.summary import Summary
from omitype.runtime import memory_budget, progress

if TYPE_CHECKING:
    from omitype.transfer import Comparison, Training, Validation

# They import Matplotlib, so they are loaded only for a report.
REPORT_MODULES = {
    "validate": "omitype.transfer.reports.validation",
    "train": "omitype.transfer.reports.training",
    "compare": "omitype.transfer.reports.comparison",
}


def reserve_report_memory(cohort: Cohort, has_report: bool) -> AbstractContextManager[None]:
    """Set aside the memory of a report, if there is to be one."""
    required_bytes = assess.estimate_memory(len(cohort.samples), None) if has_report else 0
    return memory_budget.reserve_memory(required_bytes, f"A report on {len(cohort.samples):,} samples")


def publish_with_report(
    output: OutputDirectory,
    summary: Summary,
    result: Comparison | Training | Validation | None,
    figure_formats: Sequence[str] = ("pdf",),
) -> Summary:
    """Write the report of `result`, if there is one, and publish it with the staged files."""
    if result is not None:
        from omitype.report import Page

        with progress.enter_phase(progress.Phase.ASSESSMENT), progress.track_stage("Writing the report"):
            page = Page(output.staged, figure_formats, use_flags=summary["command"] is not None)
            import_module(REPORT_MODULES[output.job]).write_report(page, result, summary)
        summary = summary | {"skipped": page.skip_reasons}
    return output.publish(summary)
