"""Conventions of the source that neither ruff nor mypy checks."""

import ast
import doctest
import graphlib
import inspect
import re
import runpy
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

import grimp
import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

ROOT = Path(__file__).parents[1]
SOURCE_FILES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "src/omitype").rglob("*.py"))
}
# A summary, known sections in order, and every parameter with a type and a description, and the return type.
NUMPYDOC_CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR04", "PR07", "RT01"}
# `options` converts parameter names to flags for the other two.
MODULES_WITH_FLAGS = ("omitype.cli", "omitype.web", "omitype.options")
FLAG_PATTERN = re.compile(r"(?<![\w(-])--[a-z][a-z-]*+(?!:)")  # but not the custom properties of CSS


def list_public_objects():
    generator = runpy.run_path(str(ROOT / "docs/generate_api.py"))
    objects = [member for section in generator["collect_public_objects"]().values() for member in section.values()]
    methods = [method for owner in objects for _, method in generator["iter_public_methods"](owner)]
    return objects + methods


def iter_docstring_errors(member):
    checks, name = NUMPYDOC_CHECKS, f"{member.__module__}.{member.__qualname__}"
    docstring = NumpyDocString(inspect.getdoc(member) or "")
    if is_dataclass(member) and not docstring["Parameters"]:  # the fields of a result are its attributes
        checks = checks - {"PR01"}
        documented = {name for attribute in docstring["Attributes"] for name in attribute.name.split(", ")}
        if undocumented := {field.name for field in fields(member)} - documented:
            yield f"{name}: fields {undocumented} not documented"
    yield from (f"{name}: {message}" for code, message in validate(name)["errors"] if code in checks)


def test_public_docstrings_follow_numpydoc():
    errors = [error for member in list_public_objects() for error in iter_docstring_errors(member)]
    assert not errors, "\n".join(errors)


@pytest.mark.parametrize("module_name", [name for name, path in SOURCE_FILES.items() if b">>> " in path.read_bytes()])
def test_docstring_examples_run(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(import_module(module_name), optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert results.attempted > 0
    assert results.failed == 0


def test_only_the_command_and_the_web_app_spell_flags():
    occurrences = [
        f"{module_name}:{node.lineno}: {flag}"
        for module_name, path in SOURCE_FILES.items()
        if not module_name.startswith(MODULES_WITH_FLAGS)
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for flag in FLAG_PATTERN.findall(node.value)
    ]
    assert not occurrences, "\n".join(occurrences)


def test_imports_have_no_cycle():
    graph = grimp.build_graph("omitype", exclude_type_checking_imports=True, cache_dir=None)
    dependencies = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(dependencies).static_order())) == len(dependencies)
