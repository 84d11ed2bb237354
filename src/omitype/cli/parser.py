"""Parse the command line."""

import shlex
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence

from omitype import __version__
from omitype.cli.commands import COMMANDS


def parse_arguments(argv: Sequence[str]) -> Namespace:
    """Return the arguments of the selected command, with its name as `command` and all of `argv` as `command_line`."""
    listing = "\n".join(f"  {name:10}{command.summary}" for name, command in COMMANDS.items())
    parser = ArgumentParser(
        "omitype",
        usage="omitype COMMAND ...",
        description=f"Find disease subtypes in multi-omic cohorts.\n\ncommands:\n{listing}",
        epilog="'omitype COMMAND --help' lists a command's options.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"omitype {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    name = parser.parse_args(argv[:1] or ["--help"]).command
    namespace = Namespace(command=name, command_line=shlex.join(["omitype", *argv]))
    return build_command_parser(name).parse_intermixed_args(argv[1:], namespace)


def build_command_parser(name: str) -> ArgumentParser:
    """Build the parser of one command. This imports the libraries that define its options."""
    command = COMMANDS[name]
    description = f"{command.summary[0].upper()}{command.summary[1:]}."
    parser = ArgumentParser(f"omitype {name}", description=description, allow_abbrev=False)
    command.import_module().add_arguments(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    return parser
