"""Train a model from files of labels and omics."""

from dataclasses import asdict
from pathlib import Path

from omitype import io, transfer
from omitype.base import persistence
from omitype.exceptions import Diagnostic
from omitype.pipeline.inputs import Inputs
from omitype.pipeline.output import open_output_directory
from omitype.pipeline.prediction import summarize_prediction
from omitype.pipeline.summary import Summary, summarize_cohort
from omitype.pipeline.transfer_report import publish_with_report, reserve_report_memory
from omitype.transfer.options import TrainOptions


def train(
    labels: str | Path,
    inputs: Inputs,
    out: str | Path,
    *,
    options: TrainOptions | None = None,
    report: bool = True,
    command: str | None = None,
) -> Summary:
    """Train a classifier of any labelling, and write its model, panel, labels, summary and report.

    Parameters
    ----------
    labels : str or path-like
        A table of sample ids and labels, or the output directory of a run.
    inputs : Inputs
        The files. Their read options may name the ``label_column``.
    out : str or path-like
        The output directory.
    options : TrainOptions, optional
        The panel size, the preprocessing and the seed.
    report : bool, default=True
        Whether to write ``report.html``, ``figures/`` and ``tables/``.
    command : str, optional
        The command line to record in the summary.

    Returns
    -------
    dict
        The contents of ``summary.json``.
    """
    options = options or TrainOptions()
    with open_output_directory(out, "train") as output:
        cohort = inputs.read()
        subtypes = io.read_labels(labels, cohort.samples, inputs.options)
        diagnostics = [Diagnostic("unlabelled_samples", "warning", note) for note in subtypes.attrs.pop("notes")]
        with reserve_report_memory(cohort, report):
            training = transfer.train_model(cohort, subtypes, options)
            training.model.save(output.staged / persistence.MODEL_DIRECTORY_NAME)
            training.write_panel(output.staged / "panel.csv")
            prediction = training.model.predictor_.predict_training_cohort(cohort)
            output.write_labels(prediction.table)
            settings, all_diagnostics = asdict(options) | asdict(inputs.options), [*training.diagnostics, *diagnostics]
            summary = summarize_prediction(training.model, cohort, prediction, all_diagnostics, settings, command)
            summary |= summarize_cohort(cohort, training.prepared)
            summary |= {"n_features": len(training.panel), "cross_validation": training.summarize()}
            return publish_with_report(output, summary, training if report else None)
