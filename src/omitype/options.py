"""Options that Python, the command and the web app share: their definition, validation and spelling in messages.

A message names a parameter in backticks, as Python spells it: `n_clusters`, `samples_in="rows"`, `rescale=True` or
`samples_in={"mrna": "rows"}`. The command and the web app pass messages through `render_flags`.
"""

import ast
import json
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from omitype.exceptions import InputError
from omitype.formatting import format_examples

_IRREGULAR_FLAGS = {"n_clusters": "--clusters", "random_state": "--seed"}
_PARAMETER_REFERENCE = re.compile(r"`([a-z][a-z_]*)(?:=([^`]+))?`")


@dataclass(frozen=True)
class Option:
    """How a dataclass field appears on the command line and in the web app."""

    help: str
    metavar: str
    type: type
    choices: tuple[str, ...]
    per_omic: bool  # the value may be a mapping by omic name, in which "*" is the default
    multiple: bool  # the value may be a sequence
    comma_separated: bool  # one argument may hold several items of that sequence


def define_option(
    default: Any,
    help: str,
    metavar: str = "",
    *,
    type: type = str,
    choices: Collection[str] = (),
    per_omic: bool = False,
    multiple: bool = False,
    comma_separated: bool = False,
) -> Any:
    """Return a dataclass field that is also an option of the command and the web app."""
    metavar = metavar or "|".join(choices)
    option = Option(help, metavar, type, tuple(choices), per_omic, multiple or comma_separated, comma_separated)
    return field(default=default, metadata={"option": option})


def get_options(dataclass_type: Any) -> dict[str, Option]:
    """Return the options among the fields of a dataclass, by parameter name."""
    return {member.name: member.metadata["option"] for member in fields(dataclass_type) if "option" in member.metadata}


def get_flag(parameter: str) -> str:
    """Return the command-line flag of a parameter."""
    return _IRREGULAR_FLAGS.get(parameter, "--" + parameter.replace("_", "-"))


def format_parameter(parameter: str, value: Any) -> str:
    """Format an assignment for a message, so that it can be pasted into Python or rendered as a flag."""
    literal = repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False, default=str)
    return f"`{parameter}={literal}`"


def format_arguments(parameter: str, value: Any) -> list[str]:
    """Return the command-line arguments that assign `value` to `parameter`."""

    def list_items(items: Any) -> list[Any]:
        return list(items) if isinstance(items, list | tuple) else [items]

    if isinstance(value, bool):
        return [get_flag(parameter if value else f"no_{parameter}")]
    by_omic = value if isinstance(value, Mapping) else {"*": value}
    texts = [f"{item}" if name == "*" else f"{name}={item}" for name in by_omic for item in list_items(by_omic[name])]
    return [argument for text in texts for argument in (get_flag(parameter), text)]


def render_flags(message: str) -> str:
    """Spell the parameters that a message names as command-line flags, quoted for a POSIX shell."""

    def render_reference(reference: re.Match[str]) -> str:
        parameter, literal = reference.groups()
        if literal is None:
            return get_flag(parameter)
        with suppress(ValueError, SyntaxError):
            return shlex.join(format_arguments(parameter, ast.literal_eval(literal)))
        return reference[0]

    return _PARAMETER_REFERENCE.sub(render_reference, message)


def check_choices(options: Any) -> None:
    """Raise `InputError` if an option of a dataclass instance has a value outside its choices."""
    for name, option in get_options(options).items():
        setting = getattr(options, name)
        for value in setting.values() if isinstance(setting, Mapping) else [setting]:
            for item in value if isinstance(value, list | tuple) else [value]:
                if option.choices and item is not None and item not in option.choices:
                    message = f"`{name}` must be one of {', '.join(option.choices)}, got {item!r}."
                    raise InputError(message, parameter=name)


def check_integer(parameter: str, value: Any, minimum: int, maximum: int, context: str = "") -> None:
    """Raise `InputError` unless `value` is an integer in the closed range. `context` says what sets the range."""
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        message = f"`{parameter}` must be an integer from {minimum:,} to {maximum:,}{context}, got {value}."
        raise InputError(message, parameter=parameter)


def resolve_per_omic[T](
    setting: T | Mapping[str, T], omics: Collection[str], default: T, parameter: str
) -> dict[str, T]:
    """Expand one value for all omics, or a mapping in which "*" is the default, into a value for each omic."""
    if not isinstance(setting, Mapping):
        return dict.fromkeys(omics, setting)
    if unknown := [name for name in setting if name != "*" and name not in omics]:
        message = f"`{parameter}` names {format_examples(unknown)}, but the omics are {format_examples(omics, 20)}."
        raise InputError(message, parameter=parameter)
    return {name: setting.get(name, setting.get("*", default)) for name in omics}


def parse_assignments(parameter: str, assignments: Any) -> dict[str, list[Any]]:
    """Return the values of each name, from a mapping or from one or more strings like ``"NAME=VALUE"``."""
    if isinstance(assignments, Mapping):
        return {
            str(name): list(value) if isinstance(value, list | tuple | set) else [value]
            for name, value in assignments.items()
        }
    values: dict[str, list[Any]] = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments or ():
        name, separator, value = str(assignment).partition("=")
        if not separator:
            raise InputError(f"`{parameter}` must be written as NAME=VALUE, got {assignment!r}.", parameter=parameter)
        values.setdefault(name.strip(), []).append(value.strip())
    return values
