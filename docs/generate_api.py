"""Generate docs/api.md from the numpydoc docstrings of the public objects. `make api` runs this script."""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from numpydoc.docscrape import NumpyDocString, Parameter

API_PAGE = Path(__file__).with_name("api.md")
# The functions and classes that these packages export are public.
PACKAGES = ("omitype", "omitype.pipeline", "omitype.io", "omitype.assess", "omitype.report")
# So are these classes, which users subclass or receive as results.
BASE_AND_RESULT_CLASSES = (
    "omitype.base.estimator.Estimator",
    "omitype.base.result.Result",
    "omitype.base.predictor.Prediction",
    "omitype.base.partition.OmicView",
    "omitype.base.partition.Partition",
)
# `omitype.report` exports these modules' objects for the other packages, and not for users.
INTERNAL_MODULES = {f"omitype.report.{name}" for name in ("colors", "export", "formatting", "page", "plots.style")}
TABLE_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
HEADER = """# API reference

`make api` generates this page from the docstrings. Every estimator has the methods of [`Estimator`](#estimator).
[The glossary](glossary.md) defines the terms.
"""


def collect_public_objects() -> dict[str, dict[str, Any]]:
    """Return the public functions and classes by section and qualified name, each under its first name only."""
    sections, seen = {}, set()
    for package_name in PACKAGES:
        package = import_module(package_name)
        members = {f"{package_name}.{name}": getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
        sections[f"`{package_name}`"] = {
            name: member for name, member in members.items() if is_documentable(member) and member not in seen
        }
        seen.update(sections[f"`{package_name}`"].values())
    paths = (name.rpartition(".") for name in BASE_AND_RESULT_CLASSES)
    sections["Base and result classes"] = {
        f"{module}.{name}": getattr(import_module(module), name) for module, _, name in paths
    }
    return sections


def is_documentable(member: Any) -> bool:
    is_code = inspect.isclass(member) or inspect.isfunction(inspect.unwrap(member))
    return is_code and member.__module__ not in INTERNAL_MODULES


def iter_public_methods(owner: Any) -> Iterator[tuple[str, Any]]:
    """Yield the public methods that a class defines itself, and nothing for a function."""
    for name, member in vars(owner).items() if inspect.isclass(owner) else ():
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)):
            yield name, getattr(owner, name)


def list_properties(owner: Any, documented: list[Parameter]) -> list[Parameter]:
    """Return the public properties of a class that have a docstring and are not among its `documented` attributes."""
    names = {name for attribute in documented for name in attribute.name.split(", ")}
    return [
        Parameter(name, "", inspect.cleandoc(member.__doc__).splitlines()[:1])
        for name, member in (vars(owner).items() if inspect.isclass(owner) else ())
        if isinstance(member, property | cached_property) and member.__doc__ and name[0] != "_" and name not in names
    ]


def format_signature(name: str, member: Any) -> str:
    if inspect.isclass(member) and not inspect.isfunction(member.__init__):
        return name
    signature = inspect.signature(member, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"<[^<>]*>", "...", f"{name}{inspect.Signature(parameters)}")  # reprs may hold addresses


def format_text(lines: list[str], separator: str = "\n") -> str:
    return separator.join(lines).strip().replace("``", "`")


def format_table(title: str, entries: list[Parameter]) -> str:
    rows = [(title, "Type", "Description"), ("---",) * 3]
    for name, type_name, description in entries:
        rows.append(
            (f"`{name.replace('\\', '')}`" if name else "", format_text([type_name]), format_text(description, " "))
        )
    return "\n".join(f"| {' | '.join(cell.replace('|', r'\|') for cell in row)} |" for row in rows)


def iter_object_blocks(name: str, member: Any, heading: str) -> Iterator[str]:
    docstring = NumpyDocString(inspect.getdoc(member) or "")
    docstring["Attributes"] += list_properties(member, docstring["Attributes"] + docstring["Parameters"])
    yield heading
    yield f"`{format_signature(name, member)}`"
    yield format_text(docstring["Summary"])
    yield format_text(docstring["Extended Summary"])
    yield from (format_table(section, docstring[section]) for section in TABLE_SECTIONS if docstring[section])
    yield format_text(docstring["Notes"])
    if docstring["References"]:
        yield "References: " + re.sub(r"^\.\. ", "", format_text(docstring["References"]), flags=re.MULTILINE)
    if docstring["Examples"]:
        yield f"```pycon\n{'\n'.join(docstring['Examples']).strip()}\n```"


def render_api_page() -> str:
    """Return the Markdown of the whole page."""
    blocks = [HEADER.strip()]
    for title, members in collect_public_objects().items():
        blocks.append(f"## {title}")
        for name, member in members.items():
            short_name = name.rpartition(".")[2]
            blocks += iter_object_blocks(name, member, f"### {short_name}")
            for method_name, method in iter_public_methods(member):
                blocks += iter_object_blocks(method_name, method, f"#### {short_name}.{method_name}")
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    API_PAGE.write_text(render_api_page(), encoding="utf-8")
