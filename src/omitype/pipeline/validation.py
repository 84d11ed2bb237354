"""Test from files whether a saved model's subtypes replicate."""

from dataclasses import asdict
from pathlib import Path

from omitype import transfer
from omitype.assess import AssessOptions
from omitype.methods import load
from omitype.pipeline.inputs import Inputs
from omitype.pipeline.output import open_output_directory
from omitype.pipeline.prediction import summarize_prediction
from omitype.pipeline.summary import Summary
from omitype.pipeline.transfer_report import publish_with_report, reserve_report_memory


def validate(
    model: str | Path,
    inputs: Inputs,
    out: str | Path,
    *,
    report: bool = True,
    options: AssessOptions | None = None,
    seed: int = 0,
    command: str | None = None,
) -> Summary:
    """Label another cohort, test whether each subtype replicates, and write the labels, summary and report.

    Parameters
    ----------
    model : str or path-like
        A saved model, as `omitype.load` takes it.
    inputs : Inputs
        The files of the validation cohort.
    out : str or path-like
        The output directory.
    report : bool, default=True
        Whether to write ``report.html``, ``figures/`` and ``tables/``.
    options : AssessOptions, optional
        Select the survival endpoint, the horizon and the figure formats.
    seed : int, default=0
        The seed of the simulations.
    command : str, optional
        The command line to record in the summary.

    Returns
    -------
    dict
        The contents of ``summary.json``.
    """
    estimator, options = load(model), options or AssessOptions()
    with open_output_directory(out, "validate") as output:
        cohort = inputs.read(estimator.predictor_.features)
        with reserve_report_memory(cohort, report):
            validation = transfer.validate_model(estimator, cohort, options, seed)
            output.write_labels(validation.prediction.table)
            settings = {"random_state": seed} | asdict(options) | asdict(inputs.options)
            summary = summarize_prediction(
                estimator, cohort, validation.prediction, validation.diagnostics, settings, command
            )
            summary |= validation.summarize()
            return publish_with_report(output, summary, validation if report else None, options.figure_formats)
