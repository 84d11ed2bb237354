"""`omitype serve`: start the web app."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from omitype import web
from omitype.cli.options import add_options, get_parameters
from omitype.exceptions import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, web.ServeOptions)
    parser.add_argument("--memory", metavar="2GB", help="the memory limit of all jobs together")


def execute_command(arguments: Namespace) -> list[str]:
    if find_spec("shiny") is None:
        raise InputError("The web app requires the extra omitype[web]. In the repository, run: pip install '.[web]'")
    web.serve(**get_parameters(arguments, web.ServeOptions))
    return []
