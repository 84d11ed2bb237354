"""The values that the user has typed for options. Each belongs to the files for which it was chosen."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from omitype.exceptions import InputError
from omitype.options import Option

ALL_OMICS = "*"


@dataclass(frozen=True)
class Setting:
    parameter: str
    omic: str  # or ALL_OMICS
    texts: list[str]  # one for each occurrence of the flag
    fingerprints: list[str]  # of the files that it belongs to


class Settings:
    def __init__(self, settings: Iterable[Setting] = ()) -> None:
        self._settings = {(setting.parameter, setting.omic): setting for setting in settings}

    def to_list(self) -> list[Setting]:
        return list(self._settings.values())

    def get_texts(self, parameter: str, omic: str = ALL_OMICS) -> list[str]:
        setting = self._settings.get((parameter, omic))
        return setting.texts if setting else []

    def set_text(self, parameter: str, omic: str, index: int, text: str, fingerprints: Iterable[str]) -> None:
        """Replace or append the text at `index`. An empty text deletes it."""
        previous_texts = self.get_texts(parameter, omic)
        if texts := list(filter(None, [*previous_texts[:index], text.strip(), *previous_texts[index + 1 :]])):
            self._settings[parameter, omic] = Setting(parameter, omic, texts, sorted(fingerprints))
        else:
            self._settings.pop((parameter, omic), None)

    def discard_settings(self, predicate: Callable[[Setting], bool]) -> list[str]:
        """Delete the settings that satisfy `predicate`, and return their parameter names."""
        return [
            self._settings.pop(key).parameter for key, setting in list(self._settings.items()) if predicate(setting)
        ]

    def parse_parameters(self, options: Mapping[str, Option], omics: Collection[str]) -> dict[str, Any]:
        """Return the JSON values of the settings among `options`. Raise `InputError` for an invalid text."""
        values: dict[str, dict[str, Any]] = {}
        for (parameter, omic), setting in sorted(self._settings.items()):
            if parameter in options and (omic == ALL_OMICS or omic in omics):
                values.setdefault(parameter, {})[omic] = _parse_texts(parameter, options[parameter], setting.texts)
        return {
            name: by_omic[ALL_OMICS] if by_omic.keys() == {ALL_OMICS} else by_omic for name, by_omic in values.items()
        }


def _parse_texts(parameter: str, option: Option, texts: list[str]) -> Any:
    if option.comma_separated:
        texts = [item.strip() for text in texts for item in text.split(",") if item.strip()]
    values = [_parse_text(parameter, option, text) for text in texts]
    return values if option.multiple else values[0]


def _parse_text(parameter: str, option: Option, text: str) -> Any:
    try:
        return option.type(text)
    except ValueError:
        expected = "an integer" if option.type is int else "a number"
        raise InputError(f"`{parameter}` must be {expected}, got {text}.", parameter=parameter) from None
