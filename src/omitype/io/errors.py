"""Errors about input files."""

import os
import re
from typing import Literal

from omitype.exceptions import InputError

type FileRole = Literal["omic", "clinical", "mutations", "gene_sets", "sample_map"]


class NotAnOmicError(InputError):
    """A table is no matrix of samples and features. As an input it is refused; within a container it is skipped."""

    role: FileRole | None = None
    skip_note = ""

    @classmethod
    def create(cls, origin: object, description: str, remedy: str, role: FileRole | None = None) -> NotAnOmicError:
        message = f"{origin}: it is {description}, not a matrix of samples and features. {remedy}"
        error = cls(message, path=get_origin_path(origin))
        error.role, error.skip_note = role, f"{origin} is skipped: it is {description}."
        return error


def make_file_error(origin: object, problem: str, parameter: str | None = None) -> InputError:
    """Return an error whose message starts with `origin`. `parameter` is the option that resolves it."""
    return InputError(f"{origin}: {problem}", path=get_origin_path(origin), parameter=parameter)


def get_origin_path(origin: object) -> str:
    """Return the file of an origin such as `study.xlsx (sheet mrna)`."""
    return str(origin) if os.path.lexists(str(origin)) else re.sub(r" \((?:[^()/]|\([^()]*\))*\)$", "", str(origin))
