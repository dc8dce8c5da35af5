"""The manual's examples run as they stand, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest

from sepset.cli import main
from tests.shared import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The `sepset` commands on the project's own examples that need no running cluster."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    local = [line for line in lines if "examples/" in line and "--address" not in line]
    return [shlex.split(line, comments=True)[1:] for line in local if line.startswith("sepset ")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or commands(p)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    for folder in (EXAMPLES, ROOT / "configs"):
        shutil.copytree(folder, tmp_path / folder.name)
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    for command in commands(page):
        assert main(command) == 0, command


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
