import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import wavesim
from tests.notebook.hostile import MARKUP, hostile_kernel
from tests.observers.tracing.kernels import COUNT, assembled
from tests.targets import ARCHS
from wavesim.debug import Debugger
from wavesim.errors import UsageError
from wavesim.notebook import show


class Page(HTMLParser):
    """Tables as rows of cells, with a star for <b> and a tilde for <i>."""

    def __init__(self, thing):
        super().__init__()
        self.tags, self.text, self.rows, self.in_cell = set(), "", [], False
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True
        elif self.in_cell:
            self.rows[-1][-1] += {"b": "*", "i": "~"}[tag]

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data


@pytest.mark.parametrize("arch", ARCHS)
def test_a_wave_shows_registers_in_use_with_changes_marked_and_inactive_lanes_dimmed(arch):
    wave = wavesim.Wave(arch=arch)
    wave.v[7].f32, wave.exec = 1.5, 0b10
    wave.run("v_add_f32 v2, v7, v7")
    rows = Page(wave).rows
    assert rows[:3] == [
        ["lane", "v2", "v7"],
        ["~(0)", "~00000000", "~3fc00000"],
        ["1", "*40400000", "3fc00000"],
    ]
    assert sum(row[0] != "lane" for row in rows) == wave.wave_size
    text = wave._repr_mimebundle_()["text/plain"]
    assert ["1", "40400000*", "3fc00000"] in [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    ("format", "heading", "value"),
    [
        ("u32", "v0.u32", "3221240832"),
        ("i32", "v0.i32", "-1073726464"),
        ("f16", "v0.f16", "1.0"),
        ("f16x2", "v0.f16x2", "1.0, -2.0"),
        ("bf16", "v0.bf16", "0.007812"),
        ("f32", "v0.f32", "-2.003662"),
        ("u64", "v[0:1].u64", str(0x3FF8_0000_C000_3C00)),
        ("f64", "v[0:1].f64", str(1.5 + 0xC000_3C00 / 2**52)),
    ],
)
def test_registers_show_in_each_format(format, heading, value):
    wave = wavesim.Wave()
    wave.v[0].u32, wave.v[1].u32 = 0xC000_3C00, 0x3FF8_0000
    for choice in (format, {"v0": format}):
        assert [row[1] for row in Page(show(wave, format=choice)).rows[:2]] == [heading, value]


def test_a_state_of_a_batch_and_some_registers_can_be_chosen():
    wave = wavesim.Wave(arch="gfx942", batch=2, lds_size=0)
    wave.vgpr, wave.a[3].u32, wave.s[4].i32 = 1, [[5], [6]], [-1, -2]
    assert "225 more are in use" in Page(wave).text
    page = Page(show(wave, state=1, registers=["a3", "s4"], format="i32"))
    assert page.rows[:2] == [["lane", "a3.i32"], ["0", "6"]] and "s4\xa0-2" in page.text


def everything(kernel):
    run = kernel.launch(1, 32, trace=True)
    debugger = Debugger(kernel, 1, 32)
    with pytest.raises(wavesim.StepLimitExceeded) as caught:
        kernel.launch(1, 32, max_steps=1, trace=True)
    return [kernel, kernel._module, run.trace, run.trace.state(1), debugger, caught.value]


def test_names_and_comments_that_hold_html_stay_text():
    with pytest.raises(wavesim.AssemblyError) as caught:
        wavesim.assemble(f"v_mov_b32 {MARKUP}")
    program = wavesim.Program(code=bytes(4), arch="gfx1100", wave_size=32, labels={MARKUP: 0})
    wave = wavesim.Wave()
    wave.load(program)
    for thing in [*everything(hostile_kernel()), caught.value, program, wave]:
        page = Page(thing)
        assert MARKUP in page.text and not page.tags & {"img", "script"}
        assert MARKUP in thing._repr_mimebundle_()["text/plain"]


def test_each_view_says_what_its_object_is():
    kernel = assembled(COUNT)
    expected = {
        "s_cbranch_scc1 65532  // to 0x4": wavesim.assemble(COUNT),
        "again:": kernel,
        "28 wave-instructions": kernel.launch(1, 64),
        "fma(": wavesim.op("v_fma_f32"),
        "try this": UsageError("wrong", hint="try this"),
    }
    for text, thing in expected.items():
        assert text in Page(thing).text and text in repr(show(thing))


def test_a_wrong_option_is_refused():
    for options in ({"format": "f8"}, {"registers": ["x1"]}, {"state": 1}, {"format": {"v0": 1}}):
        with pytest.raises(UsageError):
            show(wavesim.Wave(), **options)
    with pytest.raises(UsageError, match="must be names"):
        show(wavesim.Wave(), registers=5)
    with pytest.raises(UsageError, match="picks one of a Wave's batch"):
        show(wavesim.Wave().run("s_nop 0", trace=True).trace, state=1)
    with pytest.raises(UsageError, match="no view"):
        show(np.zeros(1))


def test_only_a_widget_or_a_plot_needs_the_extra_and_says_so():
    script = """
import sys, wavesim
sys.modules.update(dict.fromkeys(["IPython", "anywidget", "matplotlib", "traitlets"]))
wave = wavesim.Wave()
wave.run("s_nop 0")
assert not {"wavesim.debug", "wavesim.notebook"} & set(sys.modules)
run = wave.run("s_nop 0", trace=True)
wave._repr_html_(), wavesim.notebook.player.page(run.trace)
for function in (wavesim.notebook.play, wavesim.notebook.plot_mix):
    try:
        function(run)
    except wavesim.UsageError as error:
        print(error.hint)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "pip install 'wavesim[notebook]'\n" * 2, done.stderr


def test_findings_are_shown_with_their_error_and_are_not_typeset():
    with pytest.raises(wavesim.CheckFailed) as caught:
        wavesim.Wave().run("$a$: ds_load_b32 v1, v0 \n v_mov_b32 v2, v1", check="waits")
    for thing in (caught.value, caught.value.findings[0]):
        assert "$a$+0x8: v_mov_b32" in repr(show(thing))
        assert "mathjax_ignore" in thing._repr_html_()


def test_in_wave32_vcc_hi_shows_as_a_register_of_its_own():
    wave = wavesim.Wave()
    wave.run("s_mov_b32 vcc_hi, 5")
    assert {"vcc=00000000", "vcc_hi=00000005*"} <= set(repr(show(wave)).split())


def test_a_pair_does_not_run_on_into_another_kind_of_register():
    wave = wavesim.Wave()
    wave.m0 = 7
    assert repr(show(wave, registers=["m0"], format="u64")).endswith("\nm0=7")


@pytest.mark.parametrize(
    "options",
    [
        {"format": "f64"},
        {"format": {"v[0:1]": "f64", "v[1:2]": "f64"}},
        {"format": "f64", "registers": ["v[0:1]", "v[1:2]"]},
    ],
)
def test_pairs_may_overlap(options):
    wave = wavesim.Wave()
    wave.run("v_cvt_f64_u32 v[0:1], 3 \n v_cvt_f64_u32 v[1:2], 5")
    rows = [line.replace("*", "").split() for line in repr(show(wave, **options)).splitlines()]
    assert rows[rows.index(["lane", "v[0:1].f64", "v[1:2].f64"]) + 1] == ["0", "0.0", "5.0"]
