"""Argument groups that several commands share, and their conversion into the pipeline's parameters."""

from argparse import ArgumentParser, Namespace, _ActionsContainer

from omitype.assess import AssessOptions
from omitype.cli.options import add_options, get_parameters
from omitype.io.options import ReadOptions
from omitype.methods import DEFAULT_METHOD, METHODS
from omitype.options import get_options
from omitype.pipeline import Inputs

INPUT_HELP = "an omic's table, .npy or Zarr array (also NAME=PATH), a container or store of several, or a directory"
SURVIVAL_OPTIONS = {"endpoint", "horizon", "time_unit", "figure_formats"}


def add_model_argument(parser: ArgumentParser) -> None:
    """Add MODEL."""
    parser.add_argument("model", metavar="MODEL", help="a model.zarr, or the output directory of run or train")


def add_input_arguments(
    parser: ArgumentParser, output_help: str | None, *, requires_omics: bool = True, reads_labels: bool = False
) -> None:
    """Add INPUT, --clinical, the read options and, if `output_help` is given, --out."""
    parser.add_argument("inputs", nargs="+" if requires_omics else "*", default=[], metavar="INPUT", help=INPUT_HELP)
    if output_help:
        parser.add_argument("--out", required=True, metavar="PATH", help=output_help)
    parser.add_argument("--clinical", action="append", metavar="FILE", help="survival and other variables; repeatable")
    add_options(parser.add_argument_group("input files"), ReadOptions, () if reads_labels else ["label_column"])


def add_method_argument(parser: ArgumentParser) -> None:
    """Add --method."""
    help_text = f"the clustering method (default: {DEFAULT_METHOD})"
    parser.add_argument("--method", type=str.lower, choices=METHODS, default=DEFAULT_METHOD, help=help_text)


def add_report_arguments(parser: ArgumentParser) -> None:
    """Add the options of the assessment and its report."""
    group = parser.add_argument_group("report")
    add_no_report_argument(group)
    group.add_argument("--mutations", metavar="MAF", help="somatic mutations, to test by subtype")
    group.add_argument("--gene-sets", metavar="GMT", help="pathways, to test by subtype")
    add_options(group, AssessOptions)


def add_survival_arguments(parser: ArgumentParser) -> None:
    """Add the options of a report that uses only survival from the clinical table."""
    group = parser.add_argument_group("report")
    add_no_report_argument(group)
    add_options(group, AssessOptions, get_options(AssessOptions).keys() - SURVIVAL_OPTIONS)


def add_no_report_argument(group: _ActionsContainer) -> None:
    """Add --no-report."""
    group.add_argument("--no-report", action="store_true", help="omit report.html, figures/ and tables/")


def add_seed_argument(parser: ArgumentParser) -> None:
    """Add --seed."""
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="the random seed (default: 0)")


def add_resource_arguments(parser: ArgumentParser) -> None:
    """Add --memory, --workers and --scheduler."""
    group = parser.add_argument_group("memory and clusters")
    group.add_argument("--memory", metavar="2GB", help="the memory limit of the whole job on this machine")
    group.add_argument("--workers", type=int, metavar="N", help="start a local cluster of N processes")
    group.add_argument("--scheduler", "--scheduler-file", metavar="ADDRESS", help="join a cluster by address or file")


def build_inputs(arguments: Namespace) -> Inputs:
    """Collect the input files and the read options."""
    mutations, gene_sets = (getattr(arguments, name, None) for name in ("mutations", "gene_sets"))
    read_options = ReadOptions(**get_parameters(arguments, ReadOptions))
    return Inputs(arguments.inputs, arguments.clinical, mutations, gene_sets, read_options)


def build_assess_options(arguments: Namespace) -> AssessOptions:
    """Collect the options of the assessment."""
    return AssessOptions(**get_parameters(arguments, AssessOptions))
