"""The page's titles and messages."""

import textwrap
from datetime import datetime

from omitype.formatting import format_count
from omitype.options import render_flags
from omitype.web.worker import TaskError
from omitype.web.workspace import SavedResult

MAX_LISTING_LENGTH = 70
ANALYSIS_DELETED = "This analysis was deleted. Choose New analysis to start another."
RESULT_DELETED = "This result was deleted."
FILES_LOCKED = "A job is reading the files. Wait for it, or cancel it."

ROLE_TITLES = {
    "omic": "Omic data",
    "clinical": "Clinical table",
    "mutations": "Mutations (MAF)",
    "gene_sets": "Gene sets (GMT)",
    "sample_map": "Sample map",
    "labels": "Labels",
    "result": "Model or result",
    "unused": "Leave out",
}
# Other options are titled after their parameter names.
PARAMETER_TITLES = {
    "n_clusters": "Number of subtypes",
    "random_state": "Random seed",
    "samples_in": "Samples are in",
    "preprocess": "Values are",
    "measurement": "Layer or column",
    "decimal": "Decimal mark",
    "tcga_samples": "TCGA barcodes",
    "batch": "Batch column",
    "adjust": "Adjust for",
    "known": "Known classifications",
    "rescale": "They are on another scale",
}
JOB_TITLES = {
    "run": "Run",
    "evaluate": "Assessment of labels",
    "compare": "Comparison of methods",
    "train": "Trained model",
    "validate": "Validation",
    "predict": "New samples",
    "model": "Model",
}


def get_parameter_title(parameter: str) -> str:
    return PARAMETER_TITLES.get(parameter, parameter.replace("_", " ").capitalize())


def format_error(error: TaskError) -> str:
    """Return the command's message. One about a setting alone names its control instead of its flag."""
    if error.parameter and not error.path:
        return render_flags(error.message.replace(f"`{error.parameter}`", f"“{get_parameter_title(error.parameter)}”"))
    return render_flags(error.message)


def format_headline(result: SavedResult) -> str:
    overview = result.overview
    if not overview.has_labels:
        return f"A model of {format_count(overview.n_clusters, 'subtype')}"
    samples = format_count(overview.n_samples, "sample")
    if overview.n_clusters > 1:
        return f"{overview.n_clusters} subtypes in {samples}"
    return (
        f"No subtypes in {samples}"
        if overview.job == "run" and not overview.has_fixed_count
        else f"One group of {samples}"
    )


def format_result_title(result: SavedResult) -> str:
    headline, overview = format_headline(result), result.overview
    if overview.job == "run":
        return f"{headline} ({overview.method})"
    return f"{JOB_TITLES.get(overview.job, overview.job)}: {headline}" if overview.has_labels else headline


def format_result_inputs(result: SavedResult) -> str:
    """Return the file names and options that tell a result from the others."""
    parts = ", ".join(result.spec.fingerprints), " ".join(result.spec.list_option_arguments())
    return " · ".join(textwrap.shorten(part, MAX_LISTING_LENGTH, placeholder=" …") for part in parts if part)


def format_timestamp(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp):%Y-%m-%d %H:%M}"


def format_size(n_bytes: int) -> str:
    units = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
    scale, unit = next(((scale, unit) for scale, unit in units if n_bytes >= scale), (1, "bytes"))
    return f"{round(n_bytes / scale, 1):g} {unit}"


def format_size_error(max_bytes: int) -> str:
    return f"it is over the limit of {format_size(max_bytes)}. Compress it, or start omitype serve with --data."
