"""The examples in the README and the docs run as they stand, and links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.toolchain import need_any_clang, need_module

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CLIENTS = ("triton", "iree")


def examples(page):
    """A block marked `python notest` needs something that tests do not have."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def marked(page):
    return pytest.param(page, marks=[pytest.mark.clients] if page.stem in CLIENTS else [])


@pytest.mark.parametrize(
    "page", list(map(marked, filter(examples, PAGES))), ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_in_order(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if page.stem in CLIENTS:
        need_module(page.stem)
    namespace = {}
    for number, example in enumerate(examples(page)):
        if "wavesim.compile(" in example:
            need_any_clang()
        file = tmp_path / f"example_{number}.py"  # Triton reads a kernel's source
        file.write_text(example, "utf-8")
        exec(compile(example, file, "exec"), namespace)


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
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
