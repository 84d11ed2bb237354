"""The jobs that fit or assess a labelling, from files to an output directory."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from omitype import assess, io
from omitype.assess import AssessOptions
from omitype.base import memory, persistence, validation
from omitype.base.estimator import Estimator
from omitype.base.fit_sample import draw_fit_samples
from omitype.base.result import Result
from omitype.data import Cohort
from omitype.exceptions import Diagnostic
from omitype.methods import DEFAULT_METHOD, get_method
from omitype.pipeline import summary as summaries
from omitype.pipeline.inputs import Inputs
from omitype.pipeline.output import open_output_directory
from omitype.pipeline.publishing import AssessmentInputs, assess_and_publish, start_figure_process
from omitype.pipeline.summary import Summary
from omitype.runtime import memory_budget, progress
from omitype.storage import checkpoints


def run(
    inputs: Inputs,
    out: str | Path,
    model: Estimator,
    *,
    report: bool = True,
    options: AssessOptions | None = None,
    command: str | None = None,
) -> Summary:
    """Fit a model, and write its labels, summary, model and report. Run again after a fault, it resumes.

    Parameters
    ----------
    inputs : Inputs
        The files.
    out : str or path-like
        The output directory.
    model : Estimator
        The method with its parameters. It is fitted in place.
    report : bool, default=True
        Whether to write ``report.html``, ``figures/`` and ``tables/``.
    options : AssessOptions, optional
        What the report compares the subtypes with.
    command : str, optional
        The command line to record in the summary. Messages then name flags instead of parameters.

    Returns
    -------
    dict
        The contents of ``summary.json``.
    """
    options = options or AssessOptions()
    with open_output_directory(out, "run") as output:
        fingerprint = inputs.compute_fingerprint(output.directory)
        checkpoint_directory = output.create_checkpoint_directory(fingerprint)
        cohort = inputs.read_resumably(checkpoint_directory / "cohort.zarr")
        options.check(cohort.clinical)
        report_bytes = assess.estimate_memory(len(cohort.samples), cohort.clinical, len(cohort)) if report else 0
        job = f"Subtyping {len(cohort.samples):,} samples{' with a report' if report else ''}"
        # One check of the total, so that the amount in a refusal suffices.
        memory_budget.require_memory(model.estimate_memory(cohort) + report_bytes, job)
        extras = inputs.read_extras(cohort.samples)
        with (
            memory_budget.reserve_memory(report_bytes, job),
            start_figure_process(len(cohort.samples), report=report, command=command),
        ):
            with checkpoints.enable_checkpoints(checkpoint_directory, fingerprint):
                result = model.fit(cohort).result_
            with progress.enter_phase(progress.Phase.WRITING), progress.track_stage("Writing results"):
                output.write_labels(pd.concat([result.labels, result.confidence, result.outlier], axis=1, copy=False))
                model.save(output.staged / persistence.MODEL_DIRECTORY_NAME)
            if len(result.labels) < len(cohort.samples):
                cohort = cohort.subset(result.labels.index)
            result = replace(result, settings=result.settings | asdict(options) | asdict(inputs.options))
            assessed = AssessmentInputs(
                cohort, model.prepared_, cohort.clinical, **extras, options=options, seed=model.seed
            )
            return assess_and_publish(output, result, assessed, report=report, command=command)


def evaluate(
    labels: str | Path,
    inputs: Inputs,
    out: str | Path,
    *,
    report: bool = True,
    options: AssessOptions | None = None,
    seed: int = 0,
    command: str | None = None,
    **preprocessing: Any,
) -> Summary:
    """Assess any labelling, and write its summary and report.

    Parameters
    ----------
    labels : str or path-like
        A table of sample ids and labels, from omitype or another tool.
    inputs : Inputs
        The files. They need not include any omic.
    out : str or path-like
        The output directory.
    report : bool, default=True
        Whether to write ``report.html``, ``figures/`` and ``tables/``.
    options : AssessOptions, optional
        What the report compares the subtypes with.
    seed : int, default=0
        The seed of permutation tests and samples.
    command : str, optional
        The command line to record in the summary.
    **preprocessing : dict
        The preprocessing parameters of an estimator.

    Returns
    -------
    dict
        The contents of ``summary.json``.
    """
    options, preprocessor = options or AssessOptions(), Estimator(random_state=seed, **preprocessing)
    validation.check_seed(seed)
    with open_output_directory(out, "evaluate") as output:
        cohort = inputs.read() if inputs.omics else None
        subtypes = io.read_labels(labels, None if cohort is None else cohort.samples, inputs.options)
        diagnostics = tuple(Diagnostic("unlabelled_samples", "warning", note) for note in subtypes.attrs.pop("notes"))
        if cohort is not None:
            cohort = cohort.subset(subtypes.index) if len(subtypes) < len(cohort.samples) else cohort
            clinical = cohort.clinical
        else:
            clinical = io.read_clinical(inputs.clinical, subtypes.index, inputs.options) if inputs.clinical else None
        options.check(clinical)
        extras = inputs.read_extras(subtypes.index)
        settings = {"random_state": seed} | preprocessing | asdict(options) | asdict(inputs.options)
        required_bytes = assess.estimate_memory(len(subtypes), clinical, len(cohort or ())) if report else 0
        required_bytes += _estimate_preprocessing_memory(cohort, preprocessor) if cohort and report else 0
        with (
            memory_budget.reserve_memory(required_bytes, f"Assessing {len(subtypes):,} samples"),
            start_figure_process(len(subtypes), report=report, command=command),
        ):
            prepared = preprocessor.prepare(cohort) if cohort and report else {}
            assessed = AssessmentInputs(cohort, prepared, clinical, **extras, options=options, seed=seed)
            adjustments = tuple(adjustment for omic in prepared.values() for adjustment in omic.adjustments)
            result = Result(subtypes, settings=settings, diagnostics=diagnostics, adjustments=adjustments)
            return assess_and_publish(output, result, assessed, report=report, command=command)


def info(inputs: Inputs, model: Estimator | None = None) -> Summary:
    """Describe what would be read, inferred and dropped.

    Parameters
    ----------
    inputs : Inputs
        The files.
    model : Estimator, optional
        The method whose preprocessing is described. The default is Consensus.

    Returns
    -------
    dict
        The omics, their preprocessing, their overlap, the clinical table and any diagnostics.
    """
    cohort = inputs.read()
    prepared = (model or get_method(DEFAULT_METHOD)()).prepare(cohort)
    diagnostics = summaries.list_input_diagnostics(cohort) + [d for omic in prepared.values() for d in omic.diagnostics]
    return summaries.summarize_cohort(cohort, prepared) | summaries.summarize_diagnostics(diagnostics, None)


def _estimate_preprocessing_memory(cohort: Cohort, preprocessor: Estimator) -> int:
    sample = cohort.subset(draw_fit_samples(cohort, preprocessor.max_fit_samples, preprocessor.seed))
    return memory.estimate_fit_memory(sample, preprocessor.rank, 0) + memory.estimate_labeling_memory(cohort)
