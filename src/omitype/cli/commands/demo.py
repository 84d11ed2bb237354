"""`omitype demo`: simulate a small cohort and analyze it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from omitype import pipeline
from omitype.cli.messages import format_run_summary
from omitype.methods import DEFAULT_METHOD, get_method


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", default="demo", metavar="DIR", help="for the files and results/ (default: demo)")


def execute_command(arguments: Namespace) -> list[str]:
    *omic_paths, clinical_path = pipeline.write_example(arguments.out)
    inputs, output_directory = pipeline.Inputs(omic_paths, clinical_path), Path(arguments.out, "results")
    summary = pipeline.run(inputs, output_directory, get_method(DEFAULT_METHOD)(), command=arguments.command_line)
    heading = f"Simulated a cohort with four subtypes in {arguments.out}."
    return [heading, *format_run_summary(summary, output_directory)]
