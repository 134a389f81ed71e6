import json
import runpy
import socket
import sys
from pathlib import Path

import pytest

from tests.llvm_tools import tool
from wavesim.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_an_instruction_passes_and_is_saved_in_each_form(tmp_path, capsys):
    files = [tmp_path / f"report.{suffix}" for suffix in ("json", "HTML", "xml", "txt")]
    assert main(["matrix", "v_floor_f16", "--exhaustive", *(f"-o{file}" for file in files)]) == 0
    shown = capsys.readouterr().out
    assert shown.endswith("1 of 1 cells pass (65,536 cases, 0 mismatches)\n")
    assert json.loads(files[0].read_text())["ok"]
    assert [file.read_text()[:5] for file in files[1:3]] == ["<!DOC", "<?xml"]
    assert files[3].read_text() == shown


def test_a_mismatch_or_a_cell_that_cannot_run_makes_the_status_one(tmp_path, capsys):
    (tmp_path / "m.toml").write_text('subjects = "v_sub_f16"\nreference.numpy = "add"')
    assert main(["matrix", str(tmp_path / "m.toml")]) == main(["matrix", "v_cubeid_f32"]) == 1
    assert {"FAIL", "ERROR"} <= set(capsys.readouterr().out.split())


def test_options_choose_the_cells(capsys):
    arguments = "--select v_add_f16 --arch gfx942 --arch gfx1201 --mode 0xf --list"
    assert main(["matrix", *arguments.split()]) == 0
    assert capsys.readouterr().out == "v_add_f16/gfx942/mode=0xf\nv_add_f16/gfx1201/mode=0xf\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("instrs", "there is no matrix"),
        ("none.toml", "cannot read none.toml"),
        ("checks.py", "not TOML"),
        ("v_mov_b32 -o r.doc", "cannot tell what to write"),
        ("v_mov_b32 -o no/r.json", "cannot write"),
        ("v_mov_b32 -o r.json --checkpoint r.json", "cannot be an output too"),
        ("v_mov_b32 --checkpoint no/run", "cannot write"),
        ("v_mov_b32 --checkpoint .", "not a regular file"),
        ("v_mov_b32 --exhaustive --seed 1", "leaves nothing"),
        ("v_mov_b32 -o r.json -o ./r.json", "as an output twice"),
        ("v_mov_b32 --random -4", "--random must be an integer of at least 1, not -4"),
        ("v_mov_b32 -j 0", "at least 1"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_file(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["matrix", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_scheduler_without_dask_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["matrix", "v_mov_b32", "--scheduler", "unused"]) == 1
    assert "wavesim[dask]" in capsys.readouterr().err


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, capsys):
    monkeypatch.setattr("wavesim.matrix.executors._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["matrix", "v_mov_b32", "--scheduler", address]) == 1
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err


def test_the_toml_example_passes(capsys):
    assert main(["matrix", str(EXAMPLES / "bit_tricks_matrix.toml")]) == 0
    assert "12 of 12 cells pass" in capsys.readouterr().out


@pytest.mark.slow
def test_the_python_example_passes(monkeypatch, capsys):
    monkeypatch.setenv("WAVESIM_CLANG", tool("clang-22"))
    monkeypatch.setattr(sys, "argv", ["example"])
    with pytest.raises(SystemExit, match="False"):
        runpy.run_path(str(EXAMPLES / "dtype_matrix.py"))
    assert "16 of 16 cells pass" in capsys.readouterr().out


def test_a_failed_run_names_the_report_that_it_left_in_place(tmp_path, capsys):
    (old := tmp_path / "old.json").write_text("earlier")
    assert main(["matrix", "nonesuch", "-o", str(old)]) == 1
    assert "old.json was not written" in capsys.readouterr().err
    assert old.read_text() == "earlier"
