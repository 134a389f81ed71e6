"""The examples in the README and the docs run as they stand, and what they name exists."""

import re
import tomllib

import pytest

from tests.doc_blocks import ROOT, Reader, blocks
from wavesim.cli import COMMANDS, command_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CLIENTS = ("triton", "iree")
BY_SECTION = "clients.md"  # each of its sections needs other tools
GENERATED = "coverage.md"  # its blocks are lists, and tests/cli compares the whole page


def is_example(block):
    return "diagram" not in block.tags and "pip install" not in block.text


def parts():
    """The texts that a reader follows from the top, by name."""
    for page in PAGES:
        text = page.read_text("utf-8")
        if page.name == BY_SECTION:
            for section in re.split(r"^## ", text, flags=re.MULTILINE)[1:]:
                yield f"{page.name} on {section.split()[0].strip('`')}", section
        elif page.name != GENERATED:
            yield page.name, text


def readings():
    """Each part without its slow blocks and, if it has any, whole."""
    for name, text in parts():
        whole = list(filter(is_example, blocks(text)))
        quick = [block for block in whole if "slow" not in block.tags]
        is_client = any(block.tags.get("needs") in CLIENTS for block in whole)
        if quick:
            yield pytest.param(quick, id=name, marks=[pytest.mark.clients] if is_client else [])
        if quick != whole:
            yield pytest.param(whole, id=f"all of {name}", marks=pytest.mark.slow)


@pytest.mark.parametrize("examples", list(readings()))
def test_the_examples_of_a_page_run_in_order(examples, monkeypatch, tmp_path, capfd):
    monkeypatch.chdir(tmp_path)
    reader = Reader(capfd)
    for block in examples:
        reader.follow(block)


def test_ci_runs_the_readmes_commands_that_install():
    readme = blocks(PAGES[0].read_text("utf-8"))
    commands = [block.text for block in readme if "pip install" in block.text]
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


def test_the_pages_that_the_code_names_exist():
    files = [
        file
        for folder in ("wavesim", "scripts", "benchmarks", "examples", "tests")
        for suffix in ("py", "pcode", "ipynb")
        for file in (ROOT / folder).rglob(f"*.{suffix}")
    ]
    named = {
        path for file in files for path in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))
    }
    assert named and [path for path in named if not (ROOT / path).exists()] == []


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
