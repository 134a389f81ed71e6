"""An instruction must not follow another sooner than the hardware allows."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build
from tests.observers.checks import hazard_rows as rows
from tests.observers.checks.kernels import findings
from tests.observers.checks.sequences import breaches
from wavesim import limits
from wavesim.isa.targets import GENERATIONS, find_target
from wavesim.observers.checks.hazards.check import TABLES

ROWS = [
    (arch, text, cure)
    for text, cures in (rows.ORDINARY | rows.MATRIX | rows.RDNA).items()
    for arch, cure in cures.items()
]
DPP, WRITE = rows.DPP, "v_mov_b32 v1, 0;"


def home(arch):
    name, _, size = arch.partition("/")
    return name, find_target(name).wave_size(int(size) if size else None)


def run(text, arch="gfx942", s0=(0,)):
    name, size = home(arch)
    wave = wavesim.Wave(arch=name, wave_size=size, batch=len(s0))
    wave.s[4:5].u64 = wave.v[40:41].u64 = wave.map(np.zeros(64, np.uint32))
    wave.sgpr[:, 0] = s0
    try:
        wave.run(text.replace(";", "\n"), check="hazards")
    except wavesim.CheckFailed as failure:
        return failure.findings
    return ()


def hints(*arguments, **options):
    found = run(*arguments, **options)
    return [finding.hint.removeprefix("put ").partition(" before it")[0] for finding in found]


def nops(count):
    return [f"s_nop {count - 1}"] * (count > 0) if count <= 16 else ["s_nop 15", *nops(count - 16)]


@pytest.mark.parametrize(
    ("arch", "text", "cure"),
    [
        pytest.param(*row, marks=pytest.mark.thorough if n % 12 else ())
        for n, row in enumerate(ROWS)
    ],
)
def test_a_row_is_reported_with_its_cure_and_no_less_will_do(arch, text, cure):
    if isinstance(cure, int):
        hint, enough, too_little = " and ".join(nops(cure)), nops(cure), nops(cure - 1)
    else:
        count, _, line = cure.rpartition(" x ")
        hint, enough = cure, [line] * int(count or 1)
        too_little = ["s_nop 15"] * (arch != "gfx1030") + enough[1:]
    assert hints(text.replace("@", ""), arch) == [hint]
    assert run(text.replace("@", ";".join([*too_little, ""])), arch)
    assert not run(text.replace("@", ";".join([*enough, ""])), arch)


@pytest.mark.thorough
def test_every_row_of_every_generation_has_a_sequence():
    broken = set()
    for arch, text, _ in ROWS:
        name, size = home(arch)
        lines = text.replace("@", "").replace("branch on; on:", "branch 0;").strip(";").split(";")
        found = breaches(name, size, lines, expert=rows.EXPERT in text)
        broken |= {(find_target(name).generation, breach.pending.rule) for breach in found}
    rules = {(generation, rule) for generation in GENERATIONS for rule in TABLES[generation].rules}
    # What it takes to break this one is a change of MODE, so it has only a sequence that runs.
    assert {(g, rule.text) for g, rule in rules - broken if "VSKIP" not in rule.text} == set()


def test_every_generation_has_a_table():
    assert set(TABLES) == set(GENERATIONS)


@pytest.mark.parametrize(
    ("arch", "text"),
    [
        ("gfx942", rows.X() * 2),
        ("gfx942", "v_dot2c_f32_f16 v0, v1, v2;" * 2),
        ("gfx942", "v_rcp_f32 v1, v0; v_sqrt_f32 v2, v1"),
        ("gfx942", "v_add_co_u32 v0, vcc, v1, v2; v_addc_co_u32 v3, vcc, v4, v5, vcc"),
        ("gfx942", "v_cmp_eq_u32 s[0:1], v0, v1; v_cndmask_b32 v0, v1, v2, s[0:1]"),
        ("gfx942", "v_mov_b32 v2, 0; v_add_f32_dpp v2, v1, v2 row_shr:1"),
        ("gfx942", "s_mov_b32 m0, 0; buffer_load_dword off, s[8:11], 0 lds"),
        ("gfx942", "v_readfirstlane_b32 s0, v0; s_not_b32 s0, s0; v_mov_b32 v1, s0"),
        ("gfx942", "global_store_dwordx2 v9, v[0:1], s[4:5]; v_mov_b32 v0, 0"),
        ("gfx942", "s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0x3f0; v_mov_b32 v0, 0"),
        ("gfx90a", "buffer_store_dwordx3 v[0:2], off, s[8:11], s0; v_mov_b32 v1, 0"),
        ("gfx1151", "v_rcp_f32 v1, v0; v_mov_b32 v2, v1"),
        ("gfx1100", "v_rcp_f32 v1, v0;" + "v_mov_b32 v3, 0;" * 6 + "v_mov_b32 v2, v1"),
        ("gfx1100", "v_rcp_f32 v1, v0;" + "v_rcp_f32 v3, v0;" * 2 + "v_mov_b32 v2, v1"),
        ("gfx1100", "v_mov_b32 v0, 0; s_mov_b32 exec_lo, 1; v_mov_b32 v1, 0; v_or_b32 v2, v0, v1"),
        ("gfx1201", "v_mov_b32 v0, s2; s_mov_b32 s0, 66; s_mov_b32 s2, s0"),
        ("gfx1201", "v_mov_b32 v0, 0; ds_store_b32 v9, v0; v_mov_b32 v0, 1"),
        ("gfx1201", rows.EXPERT + "ds_store_b32 v9, v0; s_wait_dscnt 0; v_mov_b32 v0, 1"),
        ("gfx1201", rows.EXPERT + "v_exp_f32 v0, v1; v_mov_b32 v2, v0; ds_store_b32 v9, v0"),
        ("gfx1201", rows.EXPERT + "v_exp_f32 v0, v1;" + "v_nop;" * 64 + "ds_store_b32 v9, v0"),
        ("gfx1010", "ds_write_b32 v9, v0; global_load_dword v0, v9, s[4:5]"),
    ],
)  # fmt: skip
def test_what_hardware_handles_is_clean(arch, text):
    assert not run(text, arch)


def test_a_finding_names_both_instructions_and_the_cure():
    (finding,) = run(rows.X() + "s_mov_b32 s1, 0;" + rows.READ + ";" + rows.READ)
    assert finding.message == (
        "a matrix instruction writes a0, and the VALU reads it after 1 of 7 wait states"
    )
    assert (finding.kind, finding.hint) == ("hazards", "put s_nop 5 before it")
    assert (finding.location, finding.other.location) == ("0xc", "0x0")


def test_s_nop_counts_only_its_low_four_bits():
    assert hints(WRITE + "s_nop 16;" + DPP) == ["s_nop 0"]


SKIP = "s_cmp_eq_u32 s0, 1;" + WRITE + "s_cbranch_scc1 on; s_nop 0; on:" + DPP


def test_only_the_waves_that_jump_over_the_cure_are_blamed():
    assert not run(SKIP, s0=[0, 0])
    assert [finding.wave for finding in run(SKIP, s0=[0, 0, 1, 0, 1])] == [2]


def test_waves_that_merge_keep_their_own_pasts():
    """Only one side reads the pair, long before a write that all the waves make together."""
    text = (
        "s_cmp_eq_u32 s0, 1; s_cbranch_scc0 on; v_mov_b32 v0, s3; on: s_cmp_eq_u32 s0, 2;"
        "s_cbranch_scc1 end; s_mov_b32 s2, 0; s_mov_b32 s6, s2; end:"
    )
    assert not run(text, "gfx1201", s0=[0, 2, 0])
    assert [finding.wave for finding in run(text, "gfx1201", s0=[2, 0, 0, 1, 2])] == [3]


def test_a_hazard_goes_round_a_loop():
    loop = f"top: {rows.READ}; {rows.X()} s_sub_u32 s0, s0, 1; s_cbranch_scc0 top"
    assert not run(loop, s0=[0])
    assert hints(loop, s0=[100]) == ["s_nop 4"]


def test_the_cure_is_enough_for_the_shortest_path():
    text = f"s_cmp_eq_u32 s0, 1; {rows.X()} s_cbranch_scc1 on; s_nop 1; on: {rows.READ}"
    assert hints(text, s0=[0]) == ["s_nop 3"]
    assert hints(text, s0=[0, 1]) == hints(text, s0=[1, 0]) == ["s_nop 5"]


def test_the_register_that_m0_selects_is_the_one_that_counts():
    text = "s_mov_b32 m0, s0; v_rcp_f32 v3, v0; v_movrels_b32 v9, v1"
    assert [finding.wave for finding in run(text, "gfx1100", s0=[0, 1, 2, 3])] == [2]


def test_expert_scheduling_mode_is_each_waves_own_and_can_be_left():
    enter, use = "s_setreg_b32 hwreg(26, 0, 2), s0;", "v_mov_b32 v0, 0; ds_store_b32 v9, v0"
    assert [finding.wave for finding in run(enter + use, "gfx1201", s0=[0, 0, 2])] == [2]
    assert not run(rows.EXPERT + enter + use, "gfx1201")


MOVE, RCP = "v_mov_b32 v{0}, 0", "v_rcp_f32 v{0}, v50"
DOT = "v_dot4_u32_u8 v{0}, v50, v51, v52"
WIDE = "v_wmma_f32_16x16x32_f16 v[{0}:{0}+7], v[48:55], v[48:55], 0"
NARROW = "v_wmma_f16_16x16x32_f16 v[{0}:{0}+3], v[48:55], v[48:55], 0"
SCALED = "v_wmma_scale_f32_16x16x128_f8f6f4 v[{0}:{0}+7], v[48:63], v[48:63], 0, v64, v65"
OF_F32 = "v_wmma_f32_16x16x4_f32 v[{0}:{0}+7], v[48:49], v[48:49], 0"
OF_RDNA4 = "v_wmma_f32_16x16x16_f16 v[{0}:{0}+7], v[48:51], v[48:51], 0"
ADD_F64, TO_F64 = "v_add_f64 v[{0}:{0}+1], 1.0, v[50:51]", "v_cvt_f64_f32 v[{0}:{0}+1], v50"


@pytest.mark.parametrize(
    ("arch", "first", "second", "may_be_left"),
    [
        ("gfx1250", WIDE, MOVE, 1), ("gfx1250", MOVE, WIDE, 1), ("gfx1250", WIDE, NARROW, 1),
        ("gfx1250", NARROW, MOVE, 0), ("gfx1250", MOVE, NARROW, 0), ("gfx1250", WIDE, RCP, 0),
        ("gfx1250", MOVE, OF_F32, 1), ("gfx1250", NARROW, OF_F32, 0), ("gfx1250", WIDE, SCALED, 2),
        ("gfx1250", ADD_F64, MOVE, 0), ("gfx1250", TO_F64, MOVE, 1),
        ("gfx1201", OF_RDNA4, MOVE, 0), ("gfx1201", OF_RDNA4, DOT, 1), ("gfx1201", DOT, MOVE, 0),
    ],
)  # fmt: skip
def test_an_expert_wait_may_leave_only_what_completes_later(arch, first, second, may_be_left):
    def found(count):
        wait = f"s_wait_alu depctr_va_vdst({count})"
        lines = [first.format(0), second.format(16), wait, "ds_store_b32 v9, v0"]
        return breaches(arch, 32, lines, expert=True)

    assert not found(may_be_left) and found(may_be_left + 1)


def test_a_full_cache_of_paths_loses_no_finding(monkeypatch):
    monkeypatch.setattr(limits, "CACHED_HAZARDS", 10)
    assert hints(rows.X() + "s_mov_b32 s1, 7;" * 6 + rows.READ) == ["s_nop 0"]


def test_a_launch_finds_it_again_and_within_all():
    text = "v_readfirstlane_b32 s6, v0;"
    for _ in range(2):
        (finding,) = findings("v_mov_b32 v0, 0;" + text, arch="gfx950", grid=3, block=128)
        assert (finding.kind, finding.workgroup, finding.wave) == ("hazards", (0, 0, 0), 0)


LOOP = "kernel void k(global int *p, int n) { for (int i = 0; i < n; i++) p[i] += i * n; }"


def test_only_a_clang_from_before_an_erratum_is_excused_from_it():
    elf, arguments = build(LOOP, "gfx1201", clang=19).read_bytes(), [np.zeros(9, np.int32), 9]
    wavesim.load(elf)["k"].launch(1, 1, arguments, check="hazards")
    newer = wavesim.load(elf.replace(b"clang version 19", b"clang version 20"))
    with pytest.raises(wavesim.CheckFailed, match="s_wait_alu depctr_sa_sdst"):
        newer["k"].launch(1, 1, arguments, check="hazards")
