import io
import json
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console

from wavesim import UsageError
from wavesim.matrix import Arrays, Compare, Matrix, Snippet

NAME = "<script>&\"'[red]$x^{$\x1b\0é"
SHOWN = "<script>&\"'[red]$x^{$\\x1b\\x00é"


@pytest.fixture(scope="module")
def report():
    cases = Arrays([1.0, 2.0, -0.0], [0.0, 2.0**-22, -0.0])
    first = Snippet("s_nop 0", inputs={"v0": "f32", "v1": "f32"}, outputs={"v0": "f32"}, name=NAME)
    matrix = (
        Matrix("v_add_f32", inputs=cases, name="all")
        + Matrix("v_max_f32", reference=np.add, inputs=cases, compare=Compare(ulps=1), name="all")
        + Matrix(first, reference=np.add, inputs=cases, name="all")
        + Matrix("v_add_bf16", name="all")
    )
    return matrix.run()


def test_the_grid_marks_each_outcome_and_explains_what_failed(report):
    rows = [line.split() for line in repr(report).splitlines()]
    assert rows[:4] == [
        ["gfx1100", "bf16", "f32"],
        ["v_add_*", "ERR", "ok"],
        ["v_max_*", ".", "ok~"],
        [SHOWN, ".", "1"],
    ]
    assert "0x40000001 (2.0000002)" in str(report)
    assert str(report).endswith("2 of 4 cells pass, 1 fail, 1 could not run (9 cases, 1 mismatch)")


def test_rich_shows_the_same_text_in_colour(report):
    console = Console(file=io.StringIO(), force_terminal=True, record=True, soft_wrap=True)
    console.print(report)
    assert console.export_text() == f"{report}\n"
    assert "\x1b[32m" in console.file.getvalue()


@pytest.mark.parametrize("form", ["to_html", "_repr_html_"])
def test_html_stands_alone_and_keeps_users_text_as_text(report, form):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(getattr(report, form)())
    assert SHOWN in texts
    assert not any(tag == "script" or "src" in named for tag, named in tags)
    links = [named["href"] for _, named in tags if "href" in named]
    assert sorted(links) == sorted(f"#{named['id']}" for _, named in tags if "id" in named)
    assert len(set(links)) == 2
    assert report.results[2].failures[0].python in texts
    squares = [
        named["class"] for tag, named in tags if tag == "td" and {"class", "title"} <= set(named)
    ]
    assert squares == ["error", "pass", "pass", "fail"]


def test_junit_has_a_case_for_each_cell(report):
    suite = ElementTree.fromstring(report.to_junit().encode()).find("testsuite")
    counts = {"name": "all", "tests": "4", "failures": "1", "errors": "1"}
    assert suite.attrib.items() >= counts.items()
    cases = suite.findall("testcase")
    assert [case[0].tag for case in cases] == ["system-out", "system-out", "failure", "error"]
    assert cases[2].get("name") == f"{SHOWN}/f32/gfx1100"


def test_junit_tells_apart_cells_that_share_an_id():
    right, wrong = (Matrix("v_add_nc_u32", reference=f) for f in (np.add, np.subtract))
    cases = ElementTree.fromstring((right + wrong).run().to_junit().encode()).iter("testcase")
    assert [(case.get("name"), case[0].tag) for case in cases] == [
        ("v_add_nc_u32/gfx1100", "system-out"),
        ("v_add_nc_u32/gfx1100 (2)", "failure"),
    ]


def test_json_has_a_version_and_the_failing_bits(report):
    saved = json.loads(report.to_json())
    assert (saved["format"], saved["version"], saved["ok"]) == ("wavesim-matrix-report", 1, False)
    cell = saved["cells"][2]
    assert (cell["subject"], cell["ulp_counts"], cell["worst_by_input"]) == (
        NAME,
        {"1": 1},
        {"2.0": 1},
    )
    assert [value["bits"] for value in cell["failures"][0]["inputs"]] == [
        "0x40000000",
        "0x34800000",
    ]


def test_records_make_a_data_frame(report):
    import pandas

    frame = pandas.DataFrame(report.records())
    assert frame.groupby("status").cases.sum().to_dict() == {"error": 0, "fail": 3, "pass": 6}


def test_cells_that_differ_only_in_wave_size_can_be_told_apart():
    usual, wide = (Matrix("v_not_b32", wave_size=size, inputs=Arrays([1])) for size in (None, 64))
    assert [cell.wave_size for cell in (usual + wide).cells] == [32, 64]
    assert [row["wave_size"] for row in (usual + wide).run().records()] == [32, 64]


def test_the_plot_has_each_inexact_cell(report, tmp_path):
    by_input, _ = report.plot().axes
    assert [line.get_xydata().tolist() for line in by_input.lines] == [[[1, 1]]] * 2
    report.save(tmp_path / "errors.svg")
    assert ElementTree.parse(tmp_path / "errors.svg").getroot().tag.endswith("svg")


def test_a_save_that_fails_writes_nothing(report, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    for bad, message in (
        ("b.doc", "cannot tell"),
        ("no/b.xml", "cannot write"),
        ("b.png", "plot]"),
    ):
        with pytest.raises(UsageError, match=message):
            report.save(tmp_path / "a.json", tmp_path / bad)
    assert not list(tmp_path.iterdir())
