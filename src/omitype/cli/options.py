"""Convert the options of a dataclass into command-line arguments, and parsed arguments back into its parameters."""

from argparse import SUPPRESS, Action, ArgumentError, Namespace, _ActionsContainer
from collections.abc import Collection
from typing import Any

from omitype.options import Option, get_flag, get_options


class OptionAction(Action):
    """Parse `[name=]value`. Repeated flags accumulate into a mapping by omic, a tuple, or a mapping of tuples."""

    def __init__(self, *args: Any, option: Option, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.option = option

    def __call__(self, parser: Any, namespace: Namespace, text: Any, option_string: str | None = None) -> None:
        name, text = text.rsplit("=", 1) if self.option.per_omic and "=" in text else ("*", text)
        previous = getattr(namespace, self.dest, {})
        by_omic = dict(previous) if isinstance(previous, dict) else {"*": previous}
        if self.option.multiple:
            items = filter(None, map(str.strip, text.split(","))) if self.option.comma_separated else [text]
            by_omic[name] = (*by_omic.get(name, ()), *map(self._convert_item, items))
        else:
            by_omic[name] = self._convert_item(text)
        setattr(namespace, self.dest, by_omic["*"] if by_omic.keys() == {"*"} else by_omic)

    def _convert_item(self, text: str) -> Any:
        if choices := self.option.choices:
            if text.lower() not in choices:
                raise ArgumentError(self, f"expected one of {', '.join(choices)}, got {text!r}.")
            return text.lower()
        try:
            return self.option.type(text)
        except ValueError:
            expected = "an integer" if self.option.type is int else "a number"
            raise ArgumentError(self, f"expected {expected}, got {text!r}.") from None


def add_options(group: _ActionsContainer, dataclass_type: Any, excluded: Collection[str] = ()) -> None:
    """Add an argument for each option of a dataclass, except those in `excluded` and those that the parser has."""
    for name, option in get_options(dataclass_type).items():
        # Every option that was added has the default SUPPRESS.
        if name in excluded or group.get_default(name) is SUPPRESS:
            continue
        settings: dict[str, Any] = {"dest": name, "default": SUPPRESS, "help": option.help.replace("%", "%%")}
        if option.type is bool:
            group.add_argument(get_flag(name), action="store_true", **settings)
        else:
            metavar = f"[NAME=]{option.metavar}" if option.per_omic else option.metavar
            group.add_argument(get_flag(name), action=OptionAction, option=option, metavar=metavar, **settings)


def get_parameters(arguments: Namespace, dataclass_type: Any) -> dict[str, Any]:
    """Return the options of a dataclass that the command line sets."""
    return {name: getattr(arguments, name) for name in get_options(dataclass_type) if name in arguments}
