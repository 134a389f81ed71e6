"""What needs no browser. test_browser.py drives the same player in Chromium."""

import json
import re

import pytest

import wavesim
from tests.cli.conftest import wavesim_command  # noqa: F401
from tests.debug.kernels import COUNT, DESCRIPTOR
from tests.notebook.hostile import MARKUP, hostile_kernel
from wavesim import limits
from wavesim.errors import UsageError
from wavesim.notebook import play, save_html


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
    save_html(wavesim.Wave().run(COUNT, trace=True), path := tmp_path / "part.html", start=3)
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
