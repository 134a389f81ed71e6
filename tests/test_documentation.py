"""The examples in the README and the docs run as they stand, and what they name exists."""

import re
import tomllib

import pytest

from tests.doc_blocks import ROOT, Reader, blocks
from tests.llvm_tools import need_module
from wavesim.cli import COMMANDS, command_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CLIENTS = ("triton", "iree")
GENERATED = "coverage.md"  # its blocks are lists, and tests/cli compares the whole page


def is_example(block):
    return "diagram" not in block.tags and "pip install" not in block.text


def readings():
    """Each page without its slow blocks and, if it has any, whole."""
    for page in PAGES:
        whole = [] if page.name == GENERATED else list(filter(is_example, blocks(page)))
        quick = [block for block in whole if "slow" not in block.tags]
        marks = [pytest.mark.clients] if page.stem in CLIENTS else []
        if quick:
            yield pytest.param(page, quick, id=page.name, marks=marks)
        if quick != whole:
            yield pytest.param(page, whole, id=f"all of {page.name}", marks=pytest.mark.slow)


@pytest.mark.parametrize(("page", "examples"), list(readings()))
def test_the_examples_of_a_page_run_in_order(page, examples, monkeypatch, tmp_path, capfd):
    monkeypatch.chdir(tmp_path)
    if page.stem in CLIENTS:
        need_module(page.stem)
    reader = Reader(capfd)
    for block in examples:
        reader.follow(block)


def test_ci_runs_the_readmes_commands_that_install():
    commands = [block.text for block in blocks(PAGES[0]) if "pip install" in block.text]
    assert commands and all(re.fullmatch(r"python3 -m venv .*\n", text) for text in commands)
    assert "grep '^python3 -m venv ' README.md" in (ROOT / ".ci" / "run").read_text()


def mentions(pattern):
    return {found for page in PAGES for found in re.findall(pattern, page.read_text("utf-8"))}


def test_the_extras_that_the_pages_name_are_those_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lists = mentions(r"pip install.* '\.\[([\w,-]+)\]'") | mentions(r"`\[([a-z-]+)\]`")
    assert set(",".join(lists).split(",")) == set(project["optional-dependencies"])


def test_the_files_that_the_pages_name_exist():
    paths = mentions(r"[` ]((?:wavesim|tests|scripts|benchmarks|examples|\.ci)/[\w./-]*)[` ]")
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_the_flags_that_the_pages_give_a_command_exist_and_each_is_described(name):
    flags = set(re.findall(r"--[\w-]+", command_parser(name).format_help())) - {"--help"}
    used = re.findall(r"--[\w-]+", " ".join(mentions(rf"`wavesim {name} ([^`]*)`")))
    assert set(used) <= flags
    assert flags <= set(
        re.findall(r"--[\w-]+", (ROOT / "docs/reference/cli.md").read_text("utf-8"))
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([\w./-]+\.md|LICENSE)(?:#[\w-]*)?\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_headings_lead_to_headings(page):
    links = re.findall(r"\]\(([\w./-]+\.md)?#([\w-]+)\)", page.read_text("utf-8"))
    assert [x for x in links if x[1] not in anchors(page.parent / (x[0] or page.name))] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [
        page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme
    ] == []
