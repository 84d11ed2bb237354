"""`omitype ingest`: convert input files into one store."""

from argparse import ArgumentParser, Namespace

from omitype import pipeline
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import format_inputs


def add_arguments(parser: ArgumentParser) -> None:
    shared_arguments.add_input_arguments(parser, "the store to write, such as cohort.zarr")
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    summary = pipeline.ingest(shared_arguments.build_inputs(arguments), arguments.out)
    return [*format_inputs(summary), f"Wrote {arguments.out}."]
