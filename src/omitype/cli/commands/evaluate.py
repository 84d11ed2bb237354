"""`omitype evaluate`: assess any labelling."""

from argparse import ArgumentParser, Namespace

from omitype import pipeline
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import format_run_summary
from omitype.cli.options import add_options, get_parameters
from omitype.preprocessing.options import PreprocessOptions


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", metavar="LABELS", help="a table of samples and their labels")
    shared_arguments.add_input_arguments(parser, "the output directory", requires_omics=False, reads_labels=True)
    add_options(parser, PreprocessOptions)
    shared_arguments.add_seed_argument(parser)
    shared_arguments.add_report_arguments(parser)
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    summary = pipeline.evaluate(
        arguments.labels,
        shared_arguments.build_inputs(arguments),
        arguments.out,
        report=not arguments.no_report,
        options=shared_arguments.build_assess_options(arguments),
        seed=arguments.seed,
        command=arguments.command_line,
        **get_parameters(arguments, PreprocessOptions),
    )
    return format_run_summary(summary, arguments.out)
