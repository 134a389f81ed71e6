"""What needs no browser. test_pages.py and test_lab.py drive the same player in one."""

import json
import re

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_any_clang
from tests.notebook.browsers import ROOT
from tests.notebook.hostile import MARKUP, hostile_kernel
from tests.observers.tracing.kernels import COUNT, DESCRIPTOR
from wavesim import limits
from wavesim.errors import UsageError
from wavesim.notebook import play, save_html
from wavesim.notebook.culprit import launch_traced, run_traced
from wavesim.notebook.player import page, script
from wavesim.notebook.tape import part_around, tape


def data_of(path):
    return json.loads(re.search(r'json">(.*?)</script>', path.read_text("utf-8"))[1])


def test_the_widget_follows_its_step_and_has_a_static_twin():
    player = play(wavesim.Wave().run(COUNT, trace=True), step=6, format="u32")
    assert player.state.v[1].u32[0] == 1
    bundle, _ = player._repr_mimebundle_()
    assert set(bundle) == {"text/plain", "text/html"}
    assert "v1.u32" in bundle["text/html"].partition("<script>")[0]
    for name, value in [("step", 15), ("format", "f8")]:
        with pytest.raises(UsageError):
            setattr(player, name, value)
    player.close()


def test_a_page_holds_names_as_data_and_links_to_nothing(tmp_path):
    save_html(hostile_kernel().launch(1, 32, trace=True), path := tmp_path / "trace.html")
    assert data_of(path)["lines"][0]["labels"] == [MARKUP]
    assert not re.search(r"<img|<link|https?:", path.read_text("utf-8"))


def test_names_cannot_end_the_script_of_an_output():
    player = play(hostile_kernel().launch(1, 32, trace=True))
    html = player._repr_mimebundle_()[0]["text/html"]
    assert html.count("</script") == 1 and "<img" not in html and "<!--" not in html
    player.close()


def test_a_part_counts_the_visits_of_the_whole_trace():
    data = tape(wavesim.Wave().run(COUNT, trace=True).trace, range(3, 7))
    assert [line["visits"] for line in data["lines"]] == [1, 3, 3, 3, 3, 1]
    assert [line["earlier"] for line in data["lines"]] == [1, 1, 1, 0, 0, 0]


def test_the_command_writes_a_page_even_if_the_launch_fails(wavesim_command, tmp_path):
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
    steps = part_around(wavesim.Wave().run(COUNT, trace=True).trace, step)
    assert len(steps) == 4 and steps.start <= step <= steps.stop


def test_the_page_of_a_failed_run_opens_at_the_fault_however_long_it_ran(monkeypatch):
    monkeypatch.setattr(limits, "PLAYED_STEPS", 4)
    text = page(wavesim.Wave().run(COUNT, trace=True).trace, error="a fault")
    assert '"start":0' in text and '"step":14' in text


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
        assert len(tape(trace, range(len(trace)))["lines"]) == count


# Wave 1 fails only if it sees every side effect once: in both aliases, and in the variable.
ONCE = """global uint count;
kernel void once(global uint *a, global uint *alias) {
    if (get_global_id(0) == 40) {
        printf("once\\n");
        *(volatile global uint *)a += 1;
        if (atomic_inc(&count) == 0 && *alias == 1)
            a[1000] = 0;
    }
}"""


def test_the_wave_that_fails_is_traced_and_nothing_happens_twice(capsys):
    need_any_clang()
    kernel, data = wavesim.compile(ONCE)["once"], np.zeros(1, np.uint32)
    with pytest.raises(wavesim.MemoryFault) as caught:
        launch_traced(
            kernel, 1, 64, [data, data], trace=None, max_steps=None, check=None, profile=False
        )
    (trace,) = caught.value.traces
    assert (trace.wave, trace.state().pc) == (1, caught.value.pc)
    assert data.tolist() == [1] and capsys.readouterr().out == "once\n"


def test_the_state_of_a_batch_that_fails_is_traced():
    wave, total = wavesim.Wave(batch=3), np.zeros(1, np.uint32)
    wave.s[0:1].u64, wave.s[2].u32, wave.v[1].u32, wave.exec = wave.map(total), [0, 0, 1], 1, 1
    wave.load(
        "global_atomic_add_u32 v0, v1, s[0:1] \n s_cmp_eq_u32 s2, 0 \n s_cbranch_scc1 end \n"
        "s_trap 2 \n end: s_nop 0"
    )
    with pytest.raises(wavesim.Trap) as caught:
        run_traced(wave)
    assert caught.value.traces[0].wave == 2 and total.tolist() == [3]


@pytest.mark.parametrize(
    ("bug", "options", "wave"),
    [
        ("s_trap 2", [], 1),
        ("s_trap 2", ["--trace-wave", 0], 0),
        ("ds_load_b32 v1, v0 offset:4096", ["--check", "bounds"], 1),
    ],
)
def test_the_page_of_an_error_is_of_its_wave_unless_one_was_asked_for(
    bug, options, wave, wavesim_command, tmp_path
):
    text = "k: v_readfirstlane_b32 s5, v0 \n s_cmp_eq_u32 s5, 0 \n s_cbranch_scc1 end \n"
    (tmp_path / "k.s").write_text(f"{text}{bug} \n end: s_endpgm" + DESCRIPTOR.replace("NAME", "k"))
    assert wavesim_command("run", "k.s", "--block", 64, "--trace", "out.html", *options)[0] == 1
    assert data_of(tmp_path / "out.html")["title"] == f"k: wave {wave} of workgroup (0, 0, 0)"


@pytest.mark.parametrize("name", ["tour", "divergence"])
def test_an_example_is_saved_with_todays_player(name):
    """If not, run the notebook again and save it."""
    notebook = json.loads((ROOT / "examples" / f"{name}.ipynb").read_text("utf-8"))
    outputs = [each for cell in notebook["cells"] for each in cell.get("outputs", [])]
    assert any(script() in "".join(each.get("data", {}).get("text/html", "")) for each in outputs)
