"""Choosing checks, and how their findings reach the user."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build
from tests.observers.checks.kernels import blamed
from wavesim.cli import main

TWO_BUGS = "ds_load_b32 v2, v1 offset:256; v_mov_b32 v3, v2"
RACY = """#include "prelude.h"
kernel void racy(global uint *out) {
    local uint tile[64];
    tile[get_local_id(0)] = out[0];
    out[get_local_id(0) + 1] = tile[63 - get_local_id(0)]; // <script>
}"""


@pytest.mark.parametrize(
    ("check", "kinds"),
    [
        ("all", ["bounds", "waits"]),
        ("waits, bounds", ["bounds", "waits"]),
        (["bounds"], ["bounds"]),
        ("races", []),
        (None, []),
    ],
)
def test_only_the_chosen_checks_report(check, kinds):
    assert [kind for kind, *_ in blamed(TWO_BUGS, check)] == kinds


@pytest.mark.parametrize("check", ["wait", "", 3, [None], b"all"])
def test_an_unknown_check_is_refused_before_anything_runs(check):
    wave = wavesim.Wave()
    with pytest.raises(wavesim.UsageError, match="waits, hazards, races, uninitialised, bounds"):
        wave.run("s_mov_b32 s0, 1", check=check)
    assert wave.sgpr[0] == 0


def test_a_place_in_a_loop_is_reported_once():
    loop = "s_mov_b32 s6, 5; top: ds_store_b32 v1, v0 offset:256;"
    loop += "s_sub_u32 s6, s6, 1; s_cbranch_scc0 top"
    assert len(blamed(loop, grid=3, block=64)) == 1


def test_findings_have_source_lines_and_the_results_are_still_written():
    kernel, out = wavesim.load(build(RACY, flags=["-g"]))["racy"], np.arange(7, 72, dtype=np.uint32)
    with pytest.raises(wavesim.CheckFailed) as failure:
        kernel.launch(1, 64, [out], check="all", trace=True)
    (finding,) = failure.value.findings
    assert (finding.source.line, finding.other.source.line) == (5, 4)
    assert (out == 7).all()
    assert len(failure.value.traces) == 1


def test_the_users_text_stays_text_in_html():
    with pytest.raises(wavesim.CheckFailed) as failure:
        wavesim.Wave().run(
            "ds_load_b32 v2, v1\nv_mov_b32 v3, (1<2)\nv_lshlrev_b32 v3, (1<<2), v2", check="all"
        )
    for page in failure.value._repr_html_(), failure.value.findings[0]._repr_html_():
        assert "1&lt;&lt;2" in page and "1<<2" not in page


def test_the_command_prints_findings_and_fails(capsys):
    command = ["run", str(build(RACY, flags=["-g"])), "zeros:u32:65", "--block", "64"]
    assert main([*command, "--check"]) == 1
    assert "races: a wave reads byte" in capsys.readouterr().err
    assert main([*command, "--check", "waits,bounds"]) == 0


def test_a_grid_too_large_to_finish_is_checked_as_far_as_it_runs():
    with pytest.raises(wavesim.Trap):
        blamed("s_trap 2", grid=(1 << 24, 65535, 255))
