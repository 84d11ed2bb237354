"""`omitype info`: describe the inputs and their preprocessing."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from omitype import pipeline
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import format_inputs, format_warnings
from omitype.cli.options import add_options, get_parameters
from omitype.methods import get_method
from omitype.preprocessing.options import PreprocessOptions

MAX_PATTERNS = 20


def add_arguments(parser: ArgumentParser) -> None:
    shared_arguments.add_input_arguments(parser, None)
    add_options(parser, PreprocessOptions)
    shared_arguments.add_method_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    estimator = get_method(arguments.method)(**get_parameters(arguments, PreprocessOptions))
    summary = pipeline.info(shared_arguments.build_inputs(arguments), estimator)
    if arguments.json:
        return json.dumps(summary, indent=2).splitlines()
    return [*format_inputs(summary), "", *_format_availability(summary), *format_warnings(summary)]


def _format_availability(summary: dict[str, Any]) -> list[str]:
    """Tabulate the number of samples with each combination of omics."""
    lines = ["  ".join([f"{'samples':>9}", *summary["omics"]])]
    for pattern in summary["patterns"][:MAX_PATTERNS]:
        cells = [("x" if name in pattern["omics"] else "-").center(len(name)) for name in summary["omics"]]
        lines.append("  ".join([f"{pattern['n_samples']:>9,}", *cells]).rstrip())
    if remaining_count := sum(pattern["n_samples"] for pattern in summary["patterns"][MAX_PATTERNS:]):
        lines.append(f"{remaining_count:>9,}  in rarer combinations")
    return [*lines, f"{summary['n_samples']:>9,}  in total"]
