"""What needs no browser. test_browser.py drives the same player in Chromium."""

import json
import re

import pytest

import wavesim
from tests.cli.conftest import wavesim_command  # noqa: F401
from tests.notebook.hostile import MARKUP, hostile_kernel
from tests.observers.tracing.kernels import COUNT, DESCRIPTOR
from wavesim import limits
from wavesim.errors import UsageError
from wavesim.notebook import play, save_html
from wavesim.notebook.player import page, player_data


def data_of(path):
    return json.loads(re.search(r'json">(.*?)</script>', path.read_text("utf-8"))[1])


def test_the_widget_follows_its_step_and_has_a_static_twin():
    player = play(wavesim.Wave().run(COUNT, trace=True), step=6, format="u32")
    assert player.state.v[1].u32[0] == 1
    assert "v1.u32" in player._repr_mimebundle_()[0]["text/html"]
    for name, value in [("step", 15), ("format", "f8")]:
        with pytest.raises(UsageError):
            setattr(player, name, value)
    player.close()


def test_a_page_holds_names_as_data_and_links_to_nothing(tmp_path):
    save_html(hostile_kernel().launch(1, 32, trace=True), path := tmp_path / "trace.html")
    assert data_of(path)["lines"][0]["labels"] == [MARKUP]
    assert not re.search(r"<img|<link|https?:", path.read_text("utf-8"))


def test_a_long_trace_is_played_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PLAYED_STEPS", 4)
    save_html(wavesim.Wave().run(COUNT, trace=True), path := tmp_path / "part.html", step=5)
    data = data_of(path)
    assert (data["start"], data["total"], data["path"]) == (3, 14, [3, 4, 1, 2, 3])


def test_the_command_writes_a_page_even_if_the_launch_fails(wavesim_command, tmp_path):  # noqa: F811
    (tmp_path / "k.s").write_text(COUNT + DESCRIPTOR.replace("NAME", "count"))
    command = ["run", "k.s", "--block", 64, "--trace", "out.html"]
    assert wavesim_command(*command, "--trace-wave", 1)[0] == 0
    assert data_of(tmp_path / "out.html")["title"] == "count: wave 1 of workgroup (0, 0, 0)"
    assert wavesim_command(*command, "--max-steps", 3)[0] == 1
    assert "still running after 3" in data_of(tmp_path / "out.html")["error"]
    assert "at most 1" in wavesim_command(*command, "--trace-wave", 2)[2]
    assert "needs --trace" in wavesim_command(*command[:4], "--trace-wave", 1)[2]


@pytest.mark.parametrize("step", range(15))
def test_the_part_that_is_played_holds_the_step_that_was_asked_for(step, monkeypatch):
    monkeypatch.setattr(limits, "PLAYED_STEPS", 4)
    data = player_data(wavesim.Wave().run(COUNT, trace=True).trace, step)
    assert len(data["path"]) == 5 and data["start"] <= step <= data["start"] + 4


def test_the_page_of_a_failed_run_opens_at_the_fault_however_long_it_ran(monkeypatch):
    monkeypatch.setattr(limits, "PLAYED_STEPS", 4)
    text = page(wavesim.Wave().run(COUNT, trace=True).trace, error="a fault")
    assert '"start": 10' in text and '"step": 14' in text


def test_a_widget_refuses_a_step_that_it_does_not_hold(monkeypatch):
    monkeypatch.setattr(limits, "PLAYED_STEPS", 4)
    player = play(wavesim.Wave().run(COUNT, trace=True), step=-1)
    for step, message in [(3, "holds steps 10 to 14"), (12.5, "an integer")]:
        with pytest.raises(UsageError, match=message):
            player.step = step
    assert player.step == 14
    player.close()


def test_a_long_function_is_cut_to_the_lines_that_ran(monkeypatch):
    trace = wavesim.Wave().run("s_branch end \n s_nop 1 \n end: s_nop 2", trace=True).trace
    for most, count in [(3, 3), (2, 2)]:
        monkeypatch.setattr(limits, "PLAYED_LINES", most)
        assert len(player_data(trace, 0)["lines"]) == count
