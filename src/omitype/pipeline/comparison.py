"""Compare every method, and other tools' labels, on files."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path, PurePath

import pandas as pd

from omitype import io, transfer
from omitype.assess import AssessOptions
from omitype.exceptions import Diagnostic
from omitype.methods import METHODS
from omitype.pipeline import summary as summaries
from omitype.pipeline.inputs import Inputs
from omitype.pipeline.output import open_output_directory
from omitype.pipeline.summary import Summary
from omitype.pipeline.transfer_report import publish_with_report, reserve_report_memory
from omitype.transfer.options import CompareOptions

RESERVED_COLUMNS = ("sample", "subtype", "confidence", "outlier")


def compare(
    inputs: Inputs,
    out: str | Path,
    *,
    labels: str | Path | Sequence[str | Path] = (),
    settings: CompareOptions | None = None,
    report: bool = True,
    options: AssessOptions | None = None,
    command: str | None = None,
) -> Summary:
    """Fit every method, compare their subtypes with other tools', and write the labels, summary and report.

    Parameters
    ----------
    inputs : Inputs
        The files.
    out : str or path-like
        The output directory.
    labels : str, path-like or a sequence of them, optional
        Tables of other tools' labels. Each is shown under its file name.
    settings : CompareOptions, optional
        The preprocessing, the number of subtypes and the seed.
    report : bool, default=True
        Whether to write ``report.html``, ``figures/`` and ``tables/``.
    options : AssessOptions, optional
        Select the survival endpoint, the horizon and the figure formats.
    command : str, optional
        The command line to record in the summary.

    Returns
    -------
    dict
        The contents of ``summary.json``.
    """
    settings, options = settings or CompareOptions(), options or AssessOptions()
    with open_output_directory(out, "compare") as output:
        cohort, diagnostics = inputs.read(), []
        labellings: dict[str, pd.Series] = {}
        for path in [labels] if isinstance(labels, str | os.PathLike) else labels:
            labelling = io.read_labels(path, cohort.samples, inputs.options)
            diagnostics += [Diagnostic("unlabelled_samples", "warning", note) for note in labelling.attrs.pop("notes")]
            labellings[_choose_name(path, [*RESERVED_COLUMNS, *METHODS, *labellings])] = labelling
        with reserve_report_memory(cohort, report):
            comparison = transfer.compare_methods(cohort, labellings, settings, options)
            result = comparison.model.result_
            output.write_labels(
                pd.concat([result.labels, result.confidence, result.outlier, comparison.labels], axis=1)
            )
            diagnostics += [*comparison.diagnostics, *summaries.list_input_diagnostics(cohort)]
            all_settings = asdict(settings) | asdict(options) | asdict(inputs.options)
            summary = (
                summaries.summarize_cohort(cohort, comparison.model.prepared_)
                | summaries.summarize_labels(result.labels, result.method, all_settings, command)
                | comparison.summarize()
                | summaries.summarize_diagnostics(diagnostics, command)
            )
            return publish_with_report(output, summary, comparison if report else None, options.figure_formats)


def _choose_name(path: str | Path, used_names: Sequence[str]) -> str:
    """Return the file's name without suffixes, with a number if that is in use."""
    name = stem = PurePath(path).name.partition(".")[0] or "labels"
    number = 1
    while name in used_names:
        name = f"{stem}_{(number := number + 1)}"
    return name
