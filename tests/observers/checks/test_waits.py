"""A register must not be used while a load into it is outstanding."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build
from tests.observers.checks.kernels import blamed, findings
from tests.observers.tracing.kernels import SAMPLE

A, B = "global_load_b32 v2, v1, s[4:5];", "global_load_b32 v3, v1, s[4:5];"
OLD_A, OLD_B = A.replace("b32", "dword"), B.replace("b32", "dword")
STORE, OLD_STORE = "global_store_b32 v1, v0, s[4:5];", "global_store_dword v1, v0, s[4:5];"
SCALAR, DS = "s_load_b32 s6, s[4:5], 0;", "ds_load_b32 v2, v1;"
USE = "v_mov_b32 v9, v2"


def run(text, arch="gfx1100", **options):
    wave = wavesim.Wave(arch=arch, **options)
    address = wave.map(np.zeros(64, np.uint32))
    wave.s[4:5].u64 = wave.v[10:11].u64 = address
    try:
        wave.run(text.replace(";", "\n"), check="all")
    except wavesim.CheckFailed as failure:
        return failure.findings
    return ()


@pytest.mark.parametrize(
    ("arch", "text", "enough", "too_little"),
    [
        ("gfx1100", A + B + "{};" + USE, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)"),
        ("gfx1151", A + "{};" + USE, "s_waitcnt_vmcnt null, 0", "s_waitcnt lgkmcnt(0)"),
        ("gfx1100", A + STORE + "{};" + USE, "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)"),
        ("gfx1030", OLD_A + OLD_STORE + "{};" + USE, "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)"),
        ("gfx942", OLD_A + OLD_STORE + "{};" + USE, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(2)"),
        ("gfx1100", DS + SCALAR + "{};" + USE, "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(1)"),
        ("gfx1201", DS + SCALAR + "{};" + USE, "s_wait_dscnt 0", "s_wait_kmcnt 0"),
        (
            "gfx1201",
            A + B + "{};" + USE,
            "s_wait_loadcnt_dscnt 0x100",
            "s_wait_loadcnt_dscnt 0x200",
        ),
        ("gfx1201", A + "{};" + USE, "s_wait_idle", "s_wait_storecnt_dscnt 0"),
        ("gfx1100", A + "{}; v_mov_b32 v2, 0", "s_waitcnt vmcnt(0)", "s_nop 0"),
        ("gfx1100", A + "{};" + DS, "s_waitcnt vmcnt(0)", "s_nop 0"),
        ("gfx1100", "flat_load_b32 v2, v[10:11]; {};" + USE, "s_waitcnt 0", "s_waitcnt vmcnt(0)"),
        (
            "gfx950",
            "flat_load_dword v2, v[10:11];" + OLD_B + "{};" + USE,
            "s_waitcnt vmcnt(0) lgkmcnt(0)",
            "s_waitcnt vmcnt(1) lgkmcnt(0)",
        ),
        (
            "gfx1100",
            SCALAR + "s_load_b32 s7, s[4:5], 0; {}; s_mov_b32 s8, s6",
            "s_waitcnt lgkmcnt(0)",
            "s_waitcnt lgkmcnt(1)",
        ),
        (
            "gfx1100",
            "s_load_b32 vcc_lo, s[4:5], 0; {}; s_cbranch_vccz on; s_nop 0; on:",
            "s_waitcnt lgkmcnt(0)",
            "s_nop 0",
        ),
        (
            "gfx1100",
            "global_atomic_add_u32 v2, v1, v0, s[4:5] glc; {};" + USE,
            "s_waitcnt vmcnt(0)",
            "s_waitcnt_vscnt null, 0",
        ),
        (
            "gfx1100",
            "buffer_atomic_add_u32 v2, off, s[12:15], 0 glc; {};" + USE,
            "s_waitcnt vmcnt(0)",
            "s_waitcnt_vscnt null, 0",
        ),
        (
            "gfx942",
            "global_load_dword a2, v1, s[4:5]; {}; v_accvgpr_read_b32 v0, a2",
            "s_waitcnt vmcnt(0)",
            "s_nop 0",
        ),
    ],
)
def test_a_wait_must_cover_the_load(arch, text, enough, too_little):
    assert not run(text.format(enough), arch)
    assert [finding.kind for finding in run(text.format(too_little), arch)] == ["waits"]


@pytest.mark.parametrize(
    "text",
    [
        A + A,
        A + "v_mov_b32 v1, 0",
        STORE + "v_mov_b32 v0, 0",
        A + B * 63 + USE,
        "global_load_d16_hi_b16 v2, v1, s[4:5]; v_add_f16 v3.l, v2.l, v2.l",
    ],
)
def test_what_hardware_orders_needs_no_wait(text):
    assert not run(text)


def test_a_finding_names_both_instructions_and_the_wait_to_add():
    (finding,) = run(A + B + USE + ";" + USE)
    assert finding.message == "v2 is read while a load into it is outstanding"
    assert finding.hint == "wait for vmcnt(1) first"
    assert (finding.location, finding.other.location) == ("0x10", "0x0")
    assert (finding.source.line, finding.source.text) == (3, USE)


def test_only_the_waves_that_skip_the_wait_are_blamed():
    wave = wavesim.Wave(batch=4)
    wave.sgpr[:, 0] = [0, 0, 1, 0]
    text = "ds_load_b32 v2, v1\ns_cmp_eq_u32 s0, 1\ns_cbranch_scc1 on\ns_waitcnt 0\non: " + USE
    with pytest.raises(wavesim.CheckFailed) as failure:
        wave.run(text, check="waits")
    assert [finding.wave for finding in failure.value.findings] == [2]


SWAP = "v_xor_b32 v3, 128, v1;"


@pytest.mark.parametrize(
    ("arch", "store", "wait", "load"),
    [
        ("gfx1100", "ds_store_b32 v1, v0;", "s_waitcnt lgkmcnt(0)", "ds_load_b32 v2, v3"),
        ("gfx1100", STORE, "s_waitcnt_vscnt null, 0", "global_load_b32 v2, v3, s[4:5]"),
        ("gfx1201", STORE, "s_wait_storecnt 0", "global_load_b32 v2, v3, s[4:5]"),
        ("gfx1030", "ds_add_u32 v1, v0;", "s_waitcnt lgkmcnt(0)", "ds_read_b32 v2, v3"),
        (
            "gfx942",
            "s_mov_b32 m0, 0; v_cmpx_gt_u32 vcc, 64, v0; global_load_lds_dword v1, s[4:5];"
            "s_mov_b64 exec, -1;",
            "s_waitcnt vmcnt(0)",
            "v_mov_b32 v3, 0; ds_read_b32 v2, v3",
        ),
    ],
)
def test_a_store_that_another_wave_reads_must_land_before_the_barrier(arch, store, wait, load):
    barrier = "s_barrier_signal -1; s_barrier_wait -1;" if arch == "gfx1201" else "s_barrier;"
    options = {"arch": arch, "block": 128 if arch == "gfx942" else 64, "check": "waits,races"}
    assert not blamed(f"{SWAP}{store}{wait};{barrier}{load}", **options)
    assert [f[0] for f in blamed(f"{SWAP}{store}{barrier}{wait};{load}", **options)] == ["waits"]


def test_a_store_that_only_its_own_wave_reads_may_pass_a_barrier():
    assert not blamed("ds_store_b32 v1, v0; s_barrier; ds_load_b32 v2, v1", block=64)


def test_waves_of_one_compute_unit_need_not_wait_for_global_stores():
    text = SWAP + STORE + "s_barrier; global_load_b32 v2, v3, s[4:5]"
    assert not blamed(text, block=64, workgroup_processor_mode=0)
    old = text.replace("store_b32", "store_dword").replace("load_b32", "load_dword")
    assert not blamed(old.replace("128", "256"), block=128, arch="gfx942")
    assert blamed(old.replace("128", "256"), block=128, arch="gfx942", tg_split=1)


INDEXED = "s_set_gpr_idx_on m0, gpr_idx({}); {}; s_set_gpr_idx_off"


@pytest.mark.parametrize(
    ("arch", "text", "message"),
    [
        ("gfx1100", A + "v_movrels_b32 v9, v0", "v2 is read"),
        ("gfx1100", A + "v_movreld_b32 v0, 7", "v2 is overwritten"),
        ("gfx1201", A + "v_movrelsd_b32 v20, v0", "v2 is read"),
        ("gfx1030", OLD_A + "v_swaprel_b32 v20, v0", "v2 is read"),
        ("gfx1100", SCALAR + "s_movrels_b32 s20, s4", "s6 is read"),
        ("gfx1100", SCALAR + "s_movreld_b64 s[4:5], 0", "s6 is overwritten"),
        ("gfx942", OLD_A + INDEXED.format("SRC1", "v_add_f32 v9, v8, v0"), "v2 is read"),
        ("gfx942", OLD_A + INDEXED.format("DST", "v_mov_b32 v0, 7"), "v2 is overwritten"),
    ],
)
def test_a_register_that_m0_selects_must_be_waited_for(arch, text, message):
    (finding,) = run(f"s_mov_b32 m0, 2; {text}", arch)
    assert finding.message.startswith(message)
    assert not run(f"s_mov_b32 m0, 4; {text}", arch)


@pytest.mark.parametrize(
    ("arch", "text"),
    [
        ("gfx1100", A + "v_movrels_b32 v9, v2"),
        ("gfx1100", A + "v_movreld_b32 v2, 7"),
        ("gfx942", OLD_A + INDEXED.format("SRC0", "v_mov_b32 v9, v2")),
    ],
)
def test_the_register_from_which_m0_counts_need_not_be_waited_for(arch, text):
    assert run(f"s_mov_b32 m0, 0; {text}", arch) and not run(f"s_mov_b32 m0, 1; {text}", arch)


def test_each_wave_selects_with_its_own_m0():
    text = f"s_mov_b32 m0, s2; {A} v_movrels_b32 v9, v0"
    assert not findings(text, "waits", grid=2)
    (finding,) = findings(text, "waits", grid=4)
    assert (finding.workgroup, finding.hint) == ((2, 0, 0), "wait for vmcnt(0) first")


PICK = """#include "prelude.h"
kernel void pick(global uint16 *data, global uint *out, uint i) {
    uint16 a = data[get_local_id(0)];
    a[i] = data[64 + get_local_id(0)].s3;
    out[get_local_id(0)] = a[i / 2] + a[i];
}"""


@pytest.mark.parametrize("arch", SAMPLE)
def test_a_compiler_that_indexes_registers_raises_no_alarm(arch):
    kernel, data = wavesim.load(build(PICK, arch))["pick"], np.arange(2048, dtype=np.uint32)
    for i in (1, 6, 14):
        run = kernel.launch(1, 64, [data, out := np.zeros(64, np.uint32), i], check="all", trace=0)
        assert out.tolist() == [32 * n + 1024 + 3 + i // 2 for n in range(64)]
        assert any("movrel" in name or "gpr_idx" in name for name in run.trace.mix)


@pytest.mark.parametrize("arch", ["gfx1201", "gfx1250"])
def test_two_loads_into_one_register_can_land_in_either_order(arch):
    (finding,) = run(A + B + A, arch)
    assert finding.message.startswith("v2 is overwritten")
    assert finding.hint == "wait for loadcnt(1) first"
    assert not run(A + B + "s_wait_loadcnt 1;" + A, arch) and not run(DS + DS, arch)


@pytest.mark.parametrize(
    ("value", "constant", "is_enough"),
    [(1, 0, True), (2, 0, False), (1, 1, False), (64, 1, True), (63, 1, True), (63, 3, False)],
)
def test_a_count_in_a_register_is_added_in_six_bits(value, constant, is_enough):
    text = f"s_mov_b32 s6, {value}; {OLD_A}{OLD_B} s_waitcnt_vmcnt s6, {constant}; {USE}"
    assert bool(run(text, "gfx1030")) != is_enough


def test_each_wave_waits_for_its_own_count():
    text = f"{OLD_A}{OLD_B} s_waitcnt_vmcnt s2, 0; {USE}"
    assert not findings(text, "waits", grid=2, arch="gfx1030")
    (finding,) = findings(text, "waits", grid=3, arch="gfx1030")
    assert finding.workgroup == (2, 0, 0)


def test_a_prefetch_raises_no_counter():
    text = STORE + "global_prefetch_b8 v1, s[4:5]; s_wait_storecnt {};" + SCALAR
    assert run(text.format(1), "gfx1250") and not run(text.format(0), "gfx1250")


@pytest.mark.parametrize("arch", ["gfx1201", "gfx1250"])
def test_whether_a_wave_signalled_first_is_known_only_after_a_wait(arch):
    text = "s_barrier_signal_isfirst -1; {}; s_cselect_b32 s0, 1, 0"
    (finding,) = run(text.format("s_wait_dscnt 0"), arch)
    assert finding.message.startswith("scc is read") and "kmcnt(0)" in finding.hint
    assert not run(text.format("s_wait_kmcnt 0"), arch)
    assert not run(text.format("s_barrier_wait -1"), arch)
