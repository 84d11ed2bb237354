"""Label new samples from files with a saved model."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from omitype.base.estimator import Estimator
from omitype.base.predictor import Prediction
from omitype.data import Cohort
from omitype.exceptions import Diagnostic
from omitype.methods import load
from omitype.options import define_option
from omitype.pipeline import summary as summaries
from omitype.pipeline.inputs import Inputs
from omitype.pipeline.output import open_output_directory
from omitype.pipeline.summary import Summary


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """The keyword arguments of `predict` that the command and the web app offer.

    Parameters
    ----------
    rescale : bool, default=False
        Standardize each omic within the cohort, even if it appears to be on the model's platform.
    """

    rescale: bool = define_option(False, "standardize within the cohort, even on the model's platform", type=bool)


def predict(
    model: str | Path, inputs: Inputs, out: str | Path, *, rescale: bool = False, command: str | None = None
) -> Summary:
    """Label new samples, and write ``labels.csv`` and ``summary.json``.

    Parameters
    ----------
    model : str or path-like
        A saved model, as `omitype.load` takes it.
    inputs : Inputs
        The files of the new samples.
    out : str or path-like
        The output directory.
    rescale : bool, default=False
        Standardize each omic within the cohort, even if it appears to be on the model's platform.
    command : str, optional
        The command line to record in the summary.

    Returns
    -------
    dict
        The contents of ``summary.json``.
    """
    estimator = load(model)
    with open_output_directory(out, "predict") as output:
        cohort = inputs.read(estimator.predictor_.features)
        prediction = estimator.assign(cohort, rescale=rescale)
        output.write_labels(prediction.table)
        settings = estimator.get_params() | {"rescale": rescale} | asdict(inputs.options)
        return output.publish(summarize_prediction(estimator, cohort, prediction, (), settings, command))


def summarize_prediction(
    estimator: Estimator,
    cohort: Cohort,
    prediction: Prediction,
    diagnostics: Iterable[Diagnostic],
    settings: dict[str, Any],
    command: str | None,
) -> Summary:
    """Return the entries of summary.json that describe a cohort and its predicted labels."""
    adaptation = prediction.adaptation
    omics = {
        name: {"model_omic": omic.model_name, "mode": omic.mode, "coverage": omic.coverage}
        for name, omic in adaptation.omics.items()
    }
    all_diagnostics = [*diagnostics, *prediction.diagnostics, *summaries.list_input_diagnostics(cohort)]
    return (
        summaries.summarize_cohort(cohort, {})
        | summaries.summarize_labels(prediction.table["subtype"], estimator.name, settings, command)
        | {"n_clusters": estimator.n_clusters_, "n_outliers": prediction.table["outlier"].sum()}
        | {"transfer": {"mode": adaptation.mode, "expected_accuracy": adaptation.expected_accuracy, "omics": omics}}
        | summaries.summarize_diagnostics(all_diagnostics, command)
    )
