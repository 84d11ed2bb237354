"""`omitype validate`: test whether saved subtypes replicate in another cohort."""

from argparse import ArgumentParser, Namespace

from omitype import pipeline
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import Summary, format_prediction, format_summary, format_survival, format_table

HEADINGS = {"n_samples": "samples", "p_value": "p", "marker_agreement": "marker agreement", "replicated": "replicated"}


def add_arguments(parser: ArgumentParser) -> None:
    shared_arguments.add_model_argument(parser)
    shared_arguments.add_input_arguments(parser, "the output directory")
    shared_arguments.add_seed_argument(parser)
    shared_arguments.add_survival_arguments(parser)
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    summary = pipeline.validate(
        arguments.model,
        shared_arguments.build_inputs(arguments),
        arguments.out,
        report=not arguments.no_report,
        options=shared_arguments.build_assess_options(arguments),
        seed=arguments.seed,
        command=arguments.command_line,
    )
    lines = [*format_prediction(summary), *format_table("subtype", summary["replication"], HEADINGS)]
    return format_summary(summary, [*lines, *format_survival(summary), *_format_direction(summary)], arguments.out)


def _format_direction(summary: Summary) -> list[str]:
    survival = summary["survival"] or {}
    if survival.get("trend_p_value") is None:
        return []
    direction = "the same as" if survival["same_direction"] else "opposite to that"
    return [f"Its direction is {direction} at discovery (one-sided p = {survival['trend_p_value']:.2g})."]
