"""Derive the page's form controls from the option definitions that the command uses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from omitype.options import Option, get_flag
from omitype.pipeline import inspection
from omitype.web import messages
from omitype.web.analysis import Analysis
from omitype.web.file_set import FileSet
from omitype.web.settings import ALL_OMICS
from omitype.web.worker import TaskError

SURVIVAL_PARAMETERS = ("time_column", "event_column", "event_value", "time_unit")
# The options whose values refer to a clinical table, besides those that take a column.
CLINICAL_PARAMETERS = (*SURVIVAL_PARAMETERS, "endpoint")


@dataclass(frozen=True)
class Control:
    file_set: str
    parameter: str
    omic: str
    option: Option
    texts: list[str]
    choices: list[str]  # offered in a select element
    suggestions: list[str]  # offered beside a text input
    error: TaskError | None

    @property
    def title(self) -> str:
        return messages.get_parameter_title(self.parameter)

    @property
    def flag(self) -> str:
        return get_flag(self.parameter)

    @property
    def input_texts(self) -> list[str]:
        """The text of each input. A repeatable option has an empty input for one more value."""
        is_repeatable = self.option.multiple and not self.option.comma_separated
        return [*self.texts, ""] if is_repeatable or not self.texts else self.texts


class ControlFactory:
    """Creates the controls of one file set."""

    def __init__(self, analysis: Analysis, file_set: FileSet) -> None:
        self.analysis, self.file_set = analysis, file_set
        self.error = analysis.get_error(file_set)
        self.description: Mapping[str, Any] = (analysis.description if file_set is analysis.cohort else None) or {}
        columns = [column for file in file_set.used_files for column in file.inspection.columns]
        self.columns = list(dict.fromkeys((self.description.get("clinical") or {}).get("columns", columns)))

    def create_controls(self, parameters: Iterable[str], command: str, omic: str = ALL_OMICS) -> list[Control]:
        """Return the controls of those `parameters` that `command` takes, for one omic or for all."""
        options = self.analysis.get_options(command)
        names = [name for name in parameters if name in options and (omic == ALL_OMICS or options[name].per_omic)]
        return [self._create_control(name, options[name], omic) for name in names]

    def _create_control(self, parameter: str, option: Option, omic: str) -> Control:
        is_column = option.metavar == "COLUMN" and not option.multiple and parameter != "label_column"
        if "=" in option.metavar and _takes_column(option):
            suggestions = [
                f"{name}={level}" for name, levels in self.description.get("levels", {}).items() for level in levels
            ]
        else:
            keywords = [word for word in option.metavar.split("|") if word.islower()]
            suggestions = [*keywords, *self.columns] if _takes_column(option) else keywords
        choices = list(option.choices) or (self.columns if is_column else [])
        error = self.error if self.error and self.error.parameter == parameter else None
        texts = self.file_set.settings.get_texts(parameter, omic)
        return Control(self.file_set.name, parameter, omic, option, texts, choices, suggestions, error)


def get_owner_role(parameter: str) -> str:
    """Return the role of the files that a setting of `parameter` belongs to."""
    option = inspection.get_command_options("run").get(parameter)
    if parameter in CLINICAL_PARAMETERS or (option and _takes_column(option)):
        return "clinical"
    return "labels" if parameter == "label_column" else "omic"


def _takes_column(option: Option) -> bool:
    return "COLUMN" in option.metavar
