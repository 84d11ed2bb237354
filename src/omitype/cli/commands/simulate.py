"""`omitype simulate`: write a cohort with known subtypes."""

from argparse import ArgumentParser, Namespace

from omitype import io, pipeline
from omitype.cli.arguments import add_resource_arguments

# The default value and the help text of each parameter of `pipeline.simulate`.
PARAMETERS: dict[str, tuple[float, str]] = {
    "samples": (1_000, "the number of samples"),
    "features": (5_000, "the number of features in each omic"),
    "omics": (1, "the number of omics"),
    "clusters": (3, "the number of classes"),
    "missing": (0.2, "the fraction of samples that each omic but the first lacks"),
    "effect": (2.0, "the mean shift of a class on its 100 marker features"),
    "seed": (0, "the random seed"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="STORE", help="the store to write, such as sim.zarr")
    for name, (default, help_text) in PARAMETERS.items():
        help_text = f"{help_text} (default: {default})"
        parser.add_argument(f"--{name}", type=type(default), default=default, metavar="N", help=help_text)
    add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    cohort = pipeline.simulate(**{name: getattr(arguments, name) for name in PARAMETERS})
    io.write_store(cohort, arguments.out)
    return [f"Wrote {arguments.out}, of {arguments.samples:,} samples. Its clinical column 'label' holds the classes."]
