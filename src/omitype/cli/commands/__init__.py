"""The registry of commands. A new command is one module in this package and one line in `COMMANDS`."""

import importlib
from argparse import ArgumentParser, Namespace
from typing import NamedTuple, Protocol, cast


class CommandModule(Protocol):
    """The functions that the module of a command defines."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the command's arguments to its parser."""

    def execute_command(self, arguments: Namespace) -> list[str]:
        """Run the command and return the lines of its closing message."""


class Command(NamedTuple):
    """A registry entry. Its module is imported only when selected, so `omitype --help` imports no library."""

    module_name: str
    summary: str
    is_resumable: bool = False

    def import_module(self) -> CommandModule:
        """Import the command's implementation."""
        return cast(CommandModule, importlib.import_module(self.module_name, __name__))


COMMANDS = {
    "demo": Command(".demo", "simulate a small cohort, subtype it and write the report"),
    "run": Command(".run", "find subtypes, and write labels, a model and a report", is_resumable=True),
    "ingest": Command(".ingest", "convert files once into a store, to run many times"),
    "info": Command(".info", "show what is read, inferred and dropped"),
    "predict": Command(".predict", "assign new samples to saved subtypes"),
    "validate": Command(".validate", "test whether saved subtypes replicate in another cohort"),
    "train": Command(".train", "build a model, or a small panel, from any labelling"),
    "compare": Command(".compare", "compare every method, and other tools' labels"),
    "evaluate": Command(".evaluate", "assess any labelling, also another tool's"),
    "simulate": Command(".simulate", "write a cohort of any size with known subtypes"),
    "serve": Command(".serve", "start the web app"),
}
