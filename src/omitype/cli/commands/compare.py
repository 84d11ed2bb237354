"""`omitype compare`: every method, and other tools' labels, side by side."""

from argparse import ArgumentParser, Namespace

from omitype import pipeline
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import format_summary, format_table
from omitype.cli.options import add_options, get_parameters

HEADINGS = {
    "n_clusters": "subtypes",
    "stability": "stability",
    "silhouette": "silhouette",
    "mean_agreement": "agreement",
    "survival_p_value": "survival p",
}


def add_arguments(parser: ArgumentParser) -> None:
    shared_arguments.add_input_arguments(parser, "the output directory", reads_labels=True)
    parser.add_argument("--labels", action="append", default=[], metavar="FILE", help="another tool's; repeatable")
    add_options(parser, pipeline.CompareOptions)
    shared_arguments.add_survival_arguments(parser)
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    summary = pipeline.compare(
        shared_arguments.build_inputs(arguments),
        arguments.out,
        labels=arguments.labels,
        settings=pipeline.CompareOptions(**get_parameters(arguments, pipeline.CompareOptions)),
        report=not arguments.no_report,
        options=shared_arguments.build_assess_options(arguments),
        command=arguments.command_line,
    )
    return format_summary(summary, format_table("labelling", summary["comparison"], HEADINGS), arguments.out)
