"""Typed errors, warnings and diagnostics. Code branches on their types and attributes, never on their messages."""

from dataclasses import dataclass
from os import PathLike
from typing import Literal

type Severity = Literal["info", "warning"]


class InputError(ValueError):
    """Invalid input or parameters. The command exits with status 2.

    Parameters
    ----------
    message : str
        Names the file, the cause and the remedy.
    path : str or path-like, optional
        The input that is at fault.
    parameter : str, optional
        The parameter that is invalid, or that resolves the error.

    Examples
    --------
    >>> from omitype import InputError
    >>> InputError("`n_clusters` must be at least 1, got 0.", parameter="n_clusters").parameter
    'n_clusters'
    """

    def __init__(self, message: str, *, path: str | PathLike[str] | None = None, parameter: str | None = None) -> None:
        super().__init__(message)
        self.path = None if path is None else str(path)
        self.parameter = parameter


class MemoryLimitError(InputError):
    """A job requires more memory than the budget allows."""


class OmitypeWarning(UserWarning):
    """A diagnostic of severity ``"warning"``, emitted by a call that has no other means to return it."""


class AnalysisFailedWarning(OmitypeWarning):
    """One analysis or figure raised an unexpected exception, and the results were written without it."""


@dataclass(frozen=True)
class Diagnostic:
    """A statement about the input or the result.

    Attributes
    ----------
    code : str
        A stable identifier of the kind of statement, in snake case.
    severity : {"info", "warning"}
        A warning must be checked before the result is trusted.
    message : str
        The statement for people. Its wording may change between releases.
    """

    code: str
    severity: Severity
    message: str
