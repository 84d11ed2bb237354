"""`omitype run`: find subtypes."""

from argparse import ArgumentParser, Namespace

from omitype import pipeline
from omitype.base.estimator import Estimator
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import format_run_summary
from omitype.cli.options import add_options, get_parameters
from omitype.exceptions import InputError
from omitype.methods import METHODS, get_method
from omitype.options import format_parameter


def add_arguments(parser: ArgumentParser) -> None:
    shared_arguments.add_input_arguments(parser, "the output directory")
    shared_arguments.add_method_argument(parser)
    add_options(parser, Estimator)
    shared_arguments.add_report_arguments(parser)
    for name, method in METHODS.items():
        add_options(parser.add_argument_group(f"for --method {name}"), method)
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    summary = pipeline.run(
        shared_arguments.build_inputs(arguments),
        arguments.out,
        _build_estimator(arguments),
        report=not arguments.no_report,
        options=shared_arguments.build_assess_options(arguments),
        command=arguments.command_line,
    )
    return format_run_summary(summary, arguments.out)


def _build_estimator(arguments: Namespace) -> Estimator:
    method = get_method(arguments.method)
    parameters = get_parameters(arguments, method)
    for other_name, other_method in METHODS.items():
        if parameter := min(get_parameters(arguments, other_method).keys() - parameters, default=None):
            remedy = format_parameter("method", other_name)
            raise InputError(
                f"`{parameter}` is not an option of {arguments.method}. Set {remedy}.", parameter=parameter
            )
    return method(**parameters)
