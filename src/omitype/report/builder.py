"""Build the report of an assessment from the registered sections."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from omitype.assess.assessment import Assessment
from omitype.assess.runner import Labelling, as_result
from omitype.report.page import Page
from omitype.report.sections import SECTIONS
from omitype.report.sections.overview import format_title
from omitype.runtime import progress


def write_report(
    output_directory: str | PathLike[str],
    result: Labelling,
    assessment: Assessment,
    summary: Mapping[str, Any] | None = None,
) -> Path:
    """Write ``report.html``, ``figures/`` and ``tables/``.

    Parameters
    ----------
    output_directory : str or path-like
        Created if it does not exist. The files of a previous report in it are replaced.
    result : Estimator, Result or Series
        The labelling that was assessed.
    assessment : Assessment
        From `omitype.assess.assess`. The cause of each figure or section that fails is added to its ``left_out``.
    summary : mapping, optional
        The run's ``summary.json``. If it has a ``command``, the page names flags instead of parameters.

    Returns
    -------
    Path
        The page.

    Warns
    -----
    AnalysisFailedWarning
        If a figure or section raises an unexpected exception. The others are still written.
    """
    summary = summary or {}
    result = replace(as_result(result), labels=assessment.subtypes, scores=assessment.result.scores)
    assessment = replace(assessment, result=result)
    page = Page(
        output_directory,
        assessment.options.figure_formats,
        use_flags=bool(summary.get("command")),
        skip_reasons=assessment.left_out,
    )
    with progress.track_stage("Writing the report") as advance:
        for n_done, (key, section) in enumerate(SECTIONS.items(), 1):
            with page.add_section(key, section.TITLE):
                section.build_section(page, assessment, summary)
            advance(n_done / len(SECTIONS))
        return page.write(format_title(assessment))
