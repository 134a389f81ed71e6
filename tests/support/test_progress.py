"""Every call that takes `progress=` takes the same values."""

import sys

import pytest

import wavesim
from tests.llvm_tools import build
from tests.manual.books import CHAPTER, code, make_pdf
from wavesim.matrix import Matrix, Random


@pytest.fixture(params=["launch", "matrix", "manual"])
def call(request, tmp_path, monkeypatch):
    if request.param == "launch":
        kernel = wavesim.load(build("kernel void idle() {}"))["idle"]
        return lambda progress: kernel.launch(3, 1, progress=progress)
    if request.param == "matrix":
        return lambda progress: Matrix("v_add_f32", inputs=Random(10)).run(progress=progress)
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path))
    monkeypatch.setattr(wavesim.limits, "MANUAL_FEWEST_ENTRIES", 1)
    path = tmp_path / "manual.pdf"
    path.write_bytes(make_pdf([[CHAPTER, ("heading", "V_PAIR 3"), *code("D0 = S0 + S1")]]))
    return lambda progress: wavesim.read_manual(path, progress=progress)


def test_a_function_is_told_when_all_is_done(call):
    steps = []
    call(lambda done, total: steps.append((done, total)))
    assert steps == sorted(steps) and steps[-1][0] == steps[-1][1] > 0


def test_its_exception_stops_the_work_unchanged(call):
    with pytest.raises(ZeroDivisionError):
        call(lambda done, total: done / 0)


@pytest.mark.parametrize(
    ("progress", "terminal", "quiet_seconds", "drawn"),
    [
        (True, False, 1000, True),
        (False, True, 0, False),
        (None, True, 0, True),
        (None, True, 1000, False),
        (None, False, 0, False),
    ],
)
def test_a_bar_is_drawn_on_request_or_for_long_work_in_a_terminal(
    call, progress, terminal, quiet_seconds, drawn, capsys, monkeypatch
):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr("wavesim.support.progress._QUIET_SECONDS", quiet_seconds)
    call(progress)
    printed = capsys.readouterr()
    assert ("%" in printed.err, printed.out) == (drawn, "")


@pytest.mark.parametrize("progress", ["yes", 1])
def test_anything_else_is_refused(call, progress):
    with pytest.raises(wavesim.WavesimError, match="progress must be True, False, None or a"):
        call(progress)
