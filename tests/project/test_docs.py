"""The manual's commands run, its links lead somewhere, and generated files are current."""

import re
import shutil
import subprocess
import sys

import pytest

from benchmarks.yardstick import ROWS
from devtools import make_grammar, make_operations_page
from devtools.programs import ROOT
from lowtide.target.profile import CONSUMER_GAPS, parse_profile

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    return re.findall(rf"(?ms)^```({'|'.join(languages)})\n(.*?)^```", page.read_text())


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@each_page([page for page in PAGES if blocks(page, "sh", "python")])
def test_commands_run(page, tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for language, text in blocks(page, "sh", "python"):
        prelude = "from __future__ import annotations\n"
        command = (
            ["sh", "-ec", text] if language == "sh" else [sys.executable, "-c", prelude + text]
        )
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{text}\n{done.stderr}"


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert not [page for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()]


def test_the_page_on_profiles_is_complete_and_its_example_loads():
    page = ROOT / "docs" / "profiles.md"
    assert not [gap for gap in CONSUMER_GAPS if f"`{gap}`" not in page.read_text()]
    ((_, text),) = blocks(page, "toml")
    assert parse_profile(text, "example").storage_widths == {16, 32}


@each_page([ROOT / "README.md", ROOT / "docs" / "benchmarks.md"])
def test_printed_costs_are_current(page):
    printed = dict(re.findall(r"(?m)^\| `(.*?)`.*?\| \*\*(\d+)\*\*", page.read_text()))
    assert printed
    assert printed == {row.name: str(row.cost()[0]) for row in ROWS if row.name in printed}


@pytest.mark.parametrize("generator", [make_grammar, make_operations_page])
def test_generated_files_are_current(generator):
    assert generator.OUTPUT.read_text() == generator.render()
