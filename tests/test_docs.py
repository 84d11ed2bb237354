"""The manual's examples run, its links resolve, and its API reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from omitype.cli import main
from omitype.pipeline import write_example

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def iter_examples(page):
    """Yield Python blocks as source code, and omitype commands as lists of arguments, in the page's order."""
    for language, block in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield block
        elif language == "sh":
            commands = (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
            yield from (command[1:] for command in commands if command[:1] == ["omitype"] and command[1] != "serve")


def read_prose(page):
    return CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return the fragment identifiers that GitHub derives from the headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_link_valid(page, target):
    relative_path, _, anchor = target.partition("#")
    path = page.parent / relative_path if relative_path else page
    return path.exists() and (not anchor or anchor in list_anchors(path))


@pytest.mark.parametrize("page", [page for page in PAGES if any(iter_examples(page))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_example("demo")
    namespace = {"__name__": "__main__"}
    for example in iter_examples(page):
        if isinstance(example, str):
            exec(example, namespace)
        else:
            assert main(example) == 0, example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:)([^)]+)", read_prose(page))
    assert [target for target in targets if not is_link_valid(page, target)] == []


def test_api_reference_is_current():
    expected = runpy.run_path(str(ROOT / "docs/generate_api.py"))["render_api_page"]()
    if (ROOT / "docs/api.md").read_text(encoding="utf-8") != expected:
        pytest.fail("docs/api.md differs from the docstrings. Run `make api`.")
