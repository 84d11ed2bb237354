"""The functions that tasks call, each in its own process."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from omitype import pipeline
from omitype.exceptions import InputError
from omitype.options import get_options
from omitype.pipeline import inspection, results
from omitype.pipeline.results import ResultOverview
from omitype.web import samples
from omitype.web.job_spec import JobSpec
from omitype.web.workspace import OUTPUT_NAME, SavedResult


def check_inputs(spec: JobSpec) -> dict[str, Any]:
    return inspection.describe_inputs(build_inputs(spec), build_estimator(spec))


def run_job(
    spec: JobSpec, source: SavedResult | None, expected_sizes: list[int] | None, staged_directory: Path
) -> ResultOverview:
    """Run `spec`, and leave its output in `staged_directory`.

    `source` supplies the model or the labels. `expected_sizes` are those of a runner-up count that the page showed.
    """
    source_argument = spec.get_source_argument(str(source.output_directory) if source else "")
    subtypes = source.overview.subtypes if source else []
    overview = _stage_output(partial(_call_pipeline, spec, source_argument or ""), staged_directory, subtypes)
    if expected_sizes and expected_sizes != sorted(overview.sizes.values(), reverse=True):
        sizes = ", ".join(map(str, expected_sizes))
        warning = f"The method was fitted again, and its subtypes differ from those that were shown ({sizes} samples)."
        return replace(overview, warnings=[warning, *overview.warnings])
    return overview


def import_result(path: str, staged_directory: Path) -> ResultOverview:
    """Copy the model or the result at `path` to `staged_directory`."""
    with results.report_invalid_result(path):
        return _stage_output(partial(results.copy_result, path), staged_directory, [])


def build_inputs(spec: JobSpec) -> pipeline.Inputs:
    def get_single_path(role: str) -> str | None:
        first_path, *other_paths = spec.paths.get(role) or [""]
        if other_paths:
            message = f"{other_paths[0]}: {first_path} is already given as `{role}`. Merge them, or leave one out."
            raise InputError(message, path=other_paths[0])
        return first_path or None

    options = _build_options(spec, inspection.ReadOptions, sample_map=get_single_path("sample_map"))
    mutations, gene_sets = get_single_path("mutations"), get_single_path("gene_sets")
    return pipeline.Inputs(spec.paths["omic"], spec.paths.get("clinical"), mutations, gene_sets, options)


def build_estimator(spec: JobSpec) -> Any:
    return _build_options(spec, _build_options(spec, inspection.MethodOptions).get_estimator_type())


def _call_pipeline(spec: JobSpec, source: str, out: Path) -> None:
    inputs, command = build_inputs(spec), spec.format_command()
    options = _build_options(spec, inspection.AssessOptions)
    seed = spec.effective_parameters.get("random_state", 0)
    match spec.command:
        case "run":
            pipeline.run(inputs, out, build_estimator(spec), options=options, command=command)
        case "evaluate":
            preprocessing = _select_parameters(spec, inspection.PreprocessOptions)
            pipeline.evaluate(source, inputs, out, options=options, seed=seed, command=command, **preprocessing)
        case "compare":
            labels, settings = spec.paths.get("labels", []), _build_options(spec, pipeline.CompareOptions)
            pipeline.compare(inputs, out, labels=labels, settings=settings, options=options, command=command)
        case "train":
            pipeline.train(source, inputs, out, options=_build_options(spec, pipeline.TrainOptions), command=command)
        case "validate":
            pipeline.validate(source, inputs, out, options=options, seed=seed, command=command)
        case "predict":
            pipeline.predict(source, inputs, out, command=command, **_select_parameters(spec, pipeline.PredictOptions))


def _select_parameters(spec: JobSpec, options_type: type) -> dict[str, Any]:
    """Return the parameters that `options_type` takes, with tuples for sequences as the command passes them."""

    def convert_lists(value: Any) -> Any:
        if isinstance(value, dict):
            return {omic: convert_lists(omic_value) for omic, omic_value in value.items()}
        return tuple(value) if isinstance(value, list) else value

    parameters = spec.effective_parameters
    return {name: convert_lists(parameters[name]) for name in get_options(options_type) if name in parameters}


def _build_options[T](spec: JobSpec, options_type: type[T], **fixed_parameters: Any) -> T:
    return options_type(**_select_parameters(spec, options_type), **fixed_parameters)


def _stage_output(
    write_output: Callable[[Path], None], staged_directory: Path, subtypes: Sequence[str]
) -> ResultOverview:
    # The pipeline keeps its scratch files in the output directory, and a workspace often has a quota.
    directory = inspection.create_scratch_directory()
    write_output(directory / OUTPUT_NAME)
    overview = results.read_overview(directory / OUTPUT_NAME)
    if overview.has_labels:
        table, alternatives = results.read_sample_tables(directory / OUTPUT_NAME)
        samples.write_samples(directory / samples.FILE_NAME, table, alternatives, subtypes or overview.subtypes)
    shutil.move(directory, staged_directory)
    return overview
