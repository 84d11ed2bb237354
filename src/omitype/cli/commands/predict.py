"""`omitype predict`: label new samples with a saved model."""

from argparse import ArgumentParser, Namespace

from omitype import pipeline
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import format_prediction, format_summary
from omitype.cli.options import add_options, get_parameters


def add_arguments(parser: ArgumentParser) -> None:
    shared_arguments.add_model_argument(parser)
    shared_arguments.add_input_arguments(parser, "the output directory")
    add_options(parser, pipeline.PredictOptions)
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    inputs = shared_arguments.build_inputs(arguments)
    parameters = get_parameters(arguments, pipeline.PredictOptions)
    summary = pipeline.predict(arguments.model, inputs, arguments.out, command=arguments.command_line, **parameters)
    return format_summary(summary, format_prediction(summary), arguments.out)
