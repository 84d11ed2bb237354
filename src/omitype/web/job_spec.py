"""The specification of a job. Both the pipeline call and the command that repeats it derive from it."""

import shlex
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from omitype.options import format_arguments

# The roles other than "omic" that each command reads. Each is named after its option.
SIDE_ROLES = {
    "run": ("clinical", "mutations", "gene_sets", "sample_map"),
    "evaluate": ("clinical", "mutations", "gene_sets", "sample_map", "labels"),
    "compare": ("clinical", "sample_map", "labels"),
    "train": ("clinical", "sample_map", "labels"),
    "validate": ("clinical", "sample_map"),
    "predict": ("clinical", "sample_map"),
}
# A downloaded result unpacks to this name, so commands refer to their source result by it.
RESULTS_DIRECTORY_NAME = "omitype-results"
OUTPUT_DIRECTORY_NAMES = {
    "run": RESULTS_DIRECTORY_NAME,
    "evaluate": "omitype-evaluation",
    "compare": "omitype-comparison",
    "train": "omitype-model",
    "validate": "omitype-validation",
    "predict": "omitype-new-labels",
}


@dataclass(frozen=True)
class JobSpec:
    """Every field holds JSON values, so that a saved spec equals the one that it was saved from."""

    command: str  # a key of SIDE_ROLES, or "import"
    paths: dict[str, list[str]] = field(default_factory=dict)  # by role
    fingerprints: dict[str, str] = field(default_factory=dict)  # by file name
    parameters: dict[str, Any] = field(default_factory=dict)
    source_id: str | None = None  # of the saved result that supplies the model or the labels
    overrides: dict[str, Any] = field(default_factory=dict)  # parameters of this job alone

    @property
    def effective_parameters(self) -> dict[str, Any]:
        return {name: value for name, value in (self.parameters | self.overrides).items() if value is not None}

    def get_source_argument(self, source_directory: str) -> str | None:
        """Return the command's MODEL or LABELS argument, if it has one."""
        if self.command in ("predict", "validate"):
            return source_directory
        if self.command in ("train", "evaluate"):
            return f"{source_directory}/labels.csv" if self.source_id else self.paths["labels"][0]
        return None

    def list_option_arguments(self) -> list[str]:
        """Return the command-line arguments that set the parameters."""
        return _list_arguments(dict(sorted(self.effective_parameters.items())))

    def format_command(self) -> str:
        """Return the command line that repeats the job, quoted for a POSIX shell."""
        source = self.get_source_argument(RESULTS_DIRECTORY_NAME)
        flag_roles = [role for role in SIDE_ROLES[self.command] if role != "labels" or source is None]
        arguments = ["omitype", self.command, *filter(None, [source]), *self.paths["omic"]]
        arguments += _list_arguments({role: self.paths.get(role, []) for role in flag_roles})
        return shlex.join([*arguments, *self.list_option_arguments(), "--out", OUTPUT_DIRECTORY_NAMES[self.command]])


def _list_arguments(parameters: dict[str, Any]) -> list[str]:
    arguments: list[str] = []
    for name, value in parameters.items():
        for flag, *texts in batched(format_arguments(name, value), 2, strict=False):
            # The parser would take a separate argument with a leading dash for another option.
            arguments += [f"{flag}={texts[0]}"] if texts and texts[0].startswith("-") else [flag, *texts]
    return arguments
