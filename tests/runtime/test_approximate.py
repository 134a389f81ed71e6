"""A run names the instructions that it executed and whose bits are a guess."""

import numpy as np
import pytest

import wavesim
from wavesim.cli import main
from wavesim.debug import Debugger
from wavesim.notebook import show
from wavesim.notebook.tape import tape

DOT = "v_dot2_f32_f16 v0, v1, v2, v0"


@pytest.mark.parametrize(("arch", "named"), [("gfx1030", {"v_dot2_f32_f16"}), ("gfx1100", set())])
def test_the_target_decides_what_is_a_guess(arch, named):
    assert wavesim.Wave(arch=arch).run(f"v_add_f32 v1, v1, v1\n{DOT}").approximate == named
    assert wavesim.op("v_dot2_f32_f16", arch=arch).approximate == named


def test_an_instruction_that_is_jumped_over_is_not_named():
    assert not wavesim.Wave(arch="gfx1030").run(f"s_branch end\n{DOT}\nend: s_nop 0").approximate


def test_a_step_names_only_its_own_instructions():
    wave = wavesim.Wave(arch="gfx1030")
    wave.load(f"s_nop 0\n{DOT}\ns_nop 0")
    assert [bool(wave.step().approximate) for _ in range(3)] == [False, True, False]


@pytest.mark.parametrize("options", [{}, {"trace": True}, {"check": "bounds"}])
@pytest.mark.parametrize(("chosen", "named"), [(0, {"v_dot2_f32_f16"}), (9999, set())])
def test_one_wave_of_a_launch_is_enough(chosen, named, options):
    kernel = wavesim.load(f""".amdgcn_target "amdgcn-amd-amdhsa--gfx1030"
        .p2align 8
        k: s_load_dword s0, s[0:1], 0
        s_waitcnt lgkmcnt(0)
        s_cmp_eq_u32 s0, s2
        s_cbranch_scc0 end
        {DOT}
        end: s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr 8
        .amdhsa_next_free_sgpr 16
        .end_amdhsa_kernel""")["k"]
    run = kernel.launch(5000, 64, [np.uint32(chosen)], **options)
    assert run.approximate == named
    assert ("v_dot2_f32_f16" in str(show(run))) == bool(named)


SINE = """.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
    .p2align 8
    k: v_sin_f16 v0, v0
    s_endpgm
    .rodata
    .p2align 6
    .amdhsa_kernel k
    .amdhsa_next_free_vgpr 8
    .amdhsa_next_free_sgpr 16
    .end_amdhsa_kernel"""
CLAMPED = "v_cvt_pk_rtz_f16_f32_e64 v0, v1, v2 clamp"


def test_a_debugger_names_what_has_run_so_far():
    debugger = Debugger(wavesim.load(SINE)["k"], 1, 32)
    assert not debugger.stop.approximate
    assert debugger.step().approximate == debugger.resume().approximate == {"v_sin_f16"}
    assert "approximate v_sin_f16" in repr(debugger.stop)
    assert "approximate" in str(show(debugger))


def test_the_command_line_names_them(tmp_path, capsys):
    (tmp_path / "k.s").write_text(SINE)
    assert main(["run", str(tmp_path / "k.s"), "--block", "32"]) == 0
    assert "approximate v_sin_f16" in capsys.readouterr().out
    for line in (CLAMPED, CLAMPED.removesuffix(" clamp")):
        assert main(["explain", line]) == 0
        assert ("evidence  approximate" in capsys.readouterr().out) == (line == CLAMPED)


def test_the_player_marks_the_form():
    run = wavesim.Wave().run(f"{CLAMPED.removesuffix(' clamp')}\n{CLAMPED}", trace=True)
    data = tape(run.trace, range(len(run.trace)))
    marked = [form["line"] for form in data["forms"] if form.get("approximate")]
    assert [data["lines"][line]["address"] for line in marked] == ["8"]


def test_the_wave_magic_names_them():
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell()
    shell.run_line_magic("load_ext", "wavesim")
    assert "approximate" in str(shell.run_cell_magic("wave", "", "v_cos_f16 v0, v1"))
    assert "approximate" not in str(shell.run_cell_magic("wave", "", "v_cos_f32 v0, v1"))
