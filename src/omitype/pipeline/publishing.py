"""Assess a labelling and publish it. A failed assessment never costs the labels."""

import shutil
import warnings
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import pandas as pd

from omitype import assess, io
from omitype.base.result import Result
from omitype.clinical import Clinical
from omitype.data import Cohort
from omitype.exceptions import AnalysisFailedWarning, Diagnostic, InputError
from omitype.pipeline import summary as summaries
from omitype.pipeline.output import OutputDirectory
from omitype.pipeline.summary import Summary
from omitype.preprocessing import PreprocessedOmic
from omitype.report.rendering import use_figure_process
from omitype.runtime import memory_budget, progress

FIGURE_PROCESS_MIN_MEMORY = 4_000 * memory_budget.MB
# Most figures are sent the labels of all samples.
FIGURE_PROCESS_MAX_SAMPLES = 50_000


class AssessmentInputs(NamedTuple):
    """What a labelling is assessed against."""

    cohort: Cohort | None
    prepared: Mapping[str, PreprocessedOmic]
    clinical: Clinical | None
    mutations: pd.DataFrame | None
    gene_sets: Mapping[str, Collection[str]] | None
    options: assess.AssessOptions
    seed: int


def start_figure_process(sample_count: int, *, report: bool, command: str | None) -> AbstractContextManager[None]:
    """Give the report of a command a second process, if there is a core and memory for it.

    A Python program gets none, since its Matplotlib settings would not reach that process.
    """
    has_resources = (
        memory_budget.get_thread_count() > 1 and memory_budget.get_memory_limit() >= FIGURE_PROCESS_MIN_MEMORY
    )
    is_eligible = report and command is not None and sample_count <= FIGURE_PROCESS_MAX_SAMPLES
    return use_figure_process() if has_resources and is_eligible else nullcontext()


def assess_and_publish(
    output: OutputDirectory, result: Result, inputs: AssessmentInputs, *, report: bool, command: str | None
) -> Summary:
    """Write the summary and the report beside the staged files, and publish them all."""
    summary = (
        summaries.summarize_cohort(inputs.cohort, inputs.prepared)
        | summaries.summarize_labels(result.labels, result.method, result.settings, command)
        | summaries.summarize_evidence(result)
    )
    if result.outlier is not None:
        summary["n_outliers"] = result.outlier.sum()
    if inputs.cohort is None and inputs.clinical is not None:
        summary["clinical"] = io.describe_clinical(inputs.clinical)
    diagnostics = [*result.diagnostics, *summaries.list_input_diagnostics(inputs.cohort, inputs.clinical)]
    staged_results = set(output.staged.iterdir())
    try:
        with progress.enter_phase(progress.Phase.ASSESSMENT):
            if report:
                from omitype.report import write_report

                assessment = assess.assess(result, **inputs._asdict())
                diagnostics += assessment.diagnostics
                summary |= {"survival": assessment.headline} | summaries.summarize_diagnostics(diagnostics, command)
                write_report(output.staged, result, assessment, summary | assessment.summary())
                summary |= assessment.summary()  # now with any figure that failed
            else:
                summary["survival"] = assess.headline_survival(
                    result.labels, inputs.clinical, inputs.options, inputs.seed
                )
                diagnostics += assess.diagnose(result, inputs.cohort, inputs.clinical)
    except Exception as error:
        if not staged_results:
            raise
        progress.logger.debug("The report failed.", exc_info=True)
        for entry in set(output.staged.iterdir()) - staged_results:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        message = (
            f"The labels are saved, but the report failed: {error if isinstance(error, InputError) else repr(error)}"
        )
        diagnostics.insert(0, Diagnostic("report_failed", "warning", message))
        if not isinstance(error, InputError):
            warnings.warn(message, AnalysisFailedWarning, stacklevel=1)
    return output.publish(summary | summaries.summarize_diagnostics(diagnostics, command))
