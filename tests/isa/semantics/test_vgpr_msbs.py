"""gfx1250's 1,024 VGPRs, whose top two bits are in MODE."""

import re
from itertools import accumulate
from random import Random

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import assemble_with_llvm, build, run_tool
from tests.observers.checks.kernels import kernel
from wavesim.compiler import blocks
from wavesim.debug import Debugger
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Register
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import TARGETS
from wavesim.isa.vgpr_msbs import with_msbs

ARCH = "gfx1250"


def msbs(dst=0, src0=0, src1=0, src2=0):
    return f"s_set_vgpr_msb {dst << 6 | src2 << 4 | src1 << 2 | src0}"


def numbered(arch=ARCH, **options):
    """Each register has its own number."""
    wave = wavesim.Wave(arch=arch, **options)
    wave.vgpr = np.arange(1024, dtype=np.uint32)
    return wave


def changes(wave):
    first = wave.vgpr.reshape(-1, 1024)[0]
    return {int(n): int(first[n]) for n in np.flatnonzero(first != np.arange(1024))}


@pytest.mark.thorough
@pytest.mark.parametrize("fields", [(1, 2, 3, 0), (0, 1, 2, 3)])
def test_each_operand_of_each_form_takes_the_field_that_llvm_gives_it(fields, tmp_path):
    tables, (dst, src0, src1, src2) = load_tables(TARGETS[ARCH]), fields
    sampler = Sampler(tables, Random(dst), classes="v", registers=64)
    names = [name for name in tables.mnemonics if not name.startswith(("s_", "v_wmma_ld_"))]
    instructions = [sampler.of_form(form) for name in names for form in tables.forms(name)[:2]]
    lines = [f"{msbs(*fields)}\n.byte {str(list(each.code))[1:-1]}" for each in instructions]
    (path := tmp_path / "all.o").write_bytes(assemble_with_llvm("\n".join(lines), ARCH))
    listing = run_tool("llvm-objdump-22", "-d", path, text=True)
    texts = {int(at, 16): text for text, at in re.findall(r"\t(.*)// (\w+):", listing)}
    mode, wrong = dst << 12 | src0 << 14 | src1 << 16 | src2 << 18, []
    addresses = accumulate((4 + len(each.code) for each in instructions), initial=4)
    for instruction, line in zip(instructions, map(texts.get, addresses), strict=False):
        real = with_msbs(instruction, mode, TARGETS[ARCH])
        values = [o.value for half in (real, real.partner) if half for o in half.operands]
        ours = {x.index for x in values if isinstance(x, Register) and x.index > 255}
        if not line.startswith(".long") and ours != set(
            map(int, re.findall(r"/\*v\[?(\d+)", line))
        ):
            wrong.append(line)
    assert wrong == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v_add3_u32 v1, v2, v3, v4", {257: 514 + 771 + 4}),
        ("v_subrev_nc_u32 v1, v2, v4", {257: 772 - 514}),
        ("v_add_nc_u32 v1, 7, v3", {257: 778}),
        ("v_dual_mov_b32 v0, v2 :: v_dual_add_nc_u32 v1, v5, v3", {256: 514, 257: 517 + 771}),
        ("v_swap_b32 v1, v2", {257: 514, 514: 257}),
        ("v_mov_b16 v1.h, v2.l", {257: 514 << 16 | 257}),
        ("v_writelane_b32 v1, 9, 0", {257: 9}),
        ("s_mov_b32 m0, 300\nv_movrelsd_b32 v1, v2", {557: 814}),
        ("s_mov_b32 m0, 0x20001\nv_swaprel_b32 v1, v2", {259: 515, 515: 259}),
        ("s_mov_b32 m0, 800\nv_movreld_b32 v1, v2", {}),
        ("ds_store_b32 v0, v1\nds_load_b32 v2, v0", {258: 769}),
    ],
)
def test_instructions_use_the_registers_that_mode_selects(text, expected):
    wave = numbered()
    wave.run(f"{msbs(1, 2, 3, 0)}\n{text}")
    assert changes(wave) == expected


def test_a_tuple_may_cross_into_the_next_256_but_not_past_the_last():
    wave, load = numbered(), "ds_load_b128 v[254:257], v0"
    wave.run(f"{msbs(dst=1)}\n{load}")
    assert changes(wave) == dict.fromkeys(range(510, 514), 0)
    with pytest.raises(wavesim.UnsupportedInstruction, match=r"v\[1022:1025\]"):
        wave.run(f"{msbs(dst=3)}\n{load}")


def test_mode_shows_the_fields_and_keeps_them_between_runs():
    wave = numbered()
    wave.run(f"{msbs(1, 2, 3, 0)}\ns_denorm_mode 15\ns_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE)")
    assert wave.mode == wave.sgpr[0] == 0x390F0
    wave.run("v_mov_b32 v0, v0")
    assert changes(wave) == {256: 512}


def test_states_with_different_fields_part():
    wave = numbered(batch=4)
    wave.sgpr[:, 0] = [0, 4, 8, 12]
    wave.run("s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 12, 8), s0\nv_mov_b32 v1, v2")
    assert wave.vgpr[:, 0, 1].tolist() == [2, 258, 514, 770]


@pytest.mark.parametrize(("arch", "written"), [("gfx1250", 768), ("gfx1251", 256)])
def test_a_literal_for_another_field_sets_them_on_gfx1250_alone(arch, written):
    wave = numbered(arch)
    wave.run(
        f"{msbs(1)}\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), 0x3001\nv_mov_b32 v0, 5"
    )
    assert (changes(wave), wave.mode & 15) == ({written: 5}, 1)


def test_a_register_for_another_field_is_a_guess_where_it_might_set_them():
    text = "s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), s0"
    assert not numbered().run(text).approximate
    assert numbered().run(f"{msbs(1)}\n{text}").approximate == {"s_setreg_b32"}


def test_op_is_the_same_function_whatever_they_are():
    assert wavesim.op("v_sub_nc_u32", arch=ARCH)(5, 3, mode=0x390F0) == 2


def test_matrices_are_packed_where_the_instruction_will_read_them():
    wave, (a, b) = numbered(), np.arange(128, dtype=np.float32).reshape(2, 16, 4)
    wave.run(msbs(1, 2, 3, 1))
    line = wavesim.pack_matrices(wave, "v_wmma_f32_16x16x4_f32", a, b.T)
    wave.run(line)
    assert (wavesim.unpack_matrix(wave, line) == a @ b.T).all()
    assert {number // 256 for number in changes(wave)} == {1, 2, 3}


@pytest.fixture(params=[1, 10**9], ids=["fused", "single"])
def fusing(request, monkeypatch):
    monkeypatch.setattr(blocks, "FUSE_AFTER", request.param)


def test_a_fault_leaves_the_mode_of_its_instruction_and_names_the_real_registers(fusing):
    wave = numbered()
    with pytest.raises(wavesim.MemoryFault) as caught:
        wave.run(
            f"{msbs(1)}\nv_mov_b32 v0, 1\n{msbs(2, 3)}\nglobal_load_b32 v1, v[2:3], off\n{msbs()}"
        )
    assert caught.value.instruction == "global_load_b32 v513, v[770:771], off"
    assert (changes(wave), wave.mode >> 12) == ({256: 1}, 14)


def test_a_loop_may_come_round_in_another_mode(fusing):
    wave = numbered()
    wave.run(f"""top: v_add_nc_u32 v1, 1, v1
        {msbs(dst=1, src1=1)}
        s_add_co_u32 s0, s0, 1
        s_cmp_lt_u32 s0, 5
        s_cbranch_scc1 top""")
    assert changes(wave) == {1: 2, 257: 261}


HIGH = f"""
    v_lshlrev_b32 v1, 2, v0; {msbs(dst=2)}; v_add_nc_u32 v1, 7, v0; v_mov_b32 v2, 1
    {msbs(dst=1)}; v_mov_b32 v1, 0; {msbs(src1=2)}; s_cbranch_execz 1; s_nop 0
    global_store_b32 v1, v1, s[4:5]; {msbs()}"""


def test_they_end_no_block_and_hide_nothing_from_liveness(fusing):
    loaded, out = kernel(HIGH, ARCH, next_free_vgpr=520), np.zeros(32, np.uint32)
    loaded.launch(1, 32, [out])
    assert out.tolist() == list(range(7, 39))
    first, second, *_ = loaded._code.known_blocks(built_in()).values()
    if first.live:
        assert first.live.in_active_lanes == 1 << 1 | 1 << 513
    assert second.steps[0].mode >> 12 == 2 << 4


def test_traces_and_the_debugger_see_the_real_registers():
    loaded, arguments = kernel(HIGH, ARCH, next_free_vgpr=520), [np.zeros(32, np.uint32)]
    last = loaded.launch(1, 32, arguments, trace=True, check="all").trace.state()
    assert [last.v[n].u32[3] for n in (1, 257, 513)] == [12, 0, 10]
    debugger = Debugger(loaded, 1, 32, arguments)
    debugger.watch("v513")
    stop = debugger.resume()
    assert (stop.state.v[513].u32[3], stop.state.mode >> 12) == (10, 2)


@pytest.mark.parametrize(
    ("body", "kind", "register"),
    [
        (f"v_mov_b32 v1, 0; {msbs(src1=1)}; global_store_b32 v1, v1, s[4:5]", "uninitialised", 257),
        (f"{msbs(dst=3)}; v_mov_b32 v1, 0", "bounds", 769),
        (f"{msbs(dst=1)}; ds_load_b32 v1, v0; {msbs(src0=1)}; v_mov_b32 v2, v1", "waits", 257),
    ],
)
def test_checks_see_the_real_registers(body, kind, register):
    loaded = kernel(body, ARCH, next_free_vgpr=520)
    with pytest.raises(wavesim.CheckFailed, match=f"v{register}"):
        loaded.launch(1, 1, [np.zeros(32, np.uint32)], check=kind, shared_memory=4)


def test_findings_traces_and_listings_name_the_real_registers():
    body = f"{msbs(dst=1)}; ds_load_b32 v1, v0; {msbs(src0=1)}; v_mov_b32 v2, v1"
    with pytest.raises(wavesim.CheckFailed) as caught:
        kernel(body, ARCH, next_free_vgpr=520).launch(1, 1, [None], check="waits", trace=True)
    (finding,), (trace,) = caught.value.findings, caught.value.traces
    load, move = "ds_load_b32 v257, v0", "v_mov_b32_e32 v2, v257"
    assert (finding.other.instruction, finding.instruction) == (load, move)
    assert (trace.last_write("v257").instruction, trace.state(-3).instruction) == (load, move)
    assert "v2, v1 /*v257*/" in [x.annotated[14:] for x in trace._listing.around(finding.pc, 0)]


def test_a_load_into_another_256_is_no_hazard():
    body = f"v_mov_b32 v1, 0; {msbs(dst=1)}; ds_load_b32 v1, v0; {msbs()}; v_mov_b32 v2, v1"
    loaded = kernel(body, ARCH, next_free_vgpr=520)
    assert loaded.launch(1, 1, [None], check="waits", shared_memory=4).instructions


@pytest.mark.thorough
def test_rules_are_about_the_real_registers():
    pytest.importorskip("z3")
    from wavesim.strategies import assert_equivalent

    def high(text, **fields):
        return f"{msbs(**fields)}\n{text}\n{msbs()}"

    doubled = high("v_add_nc_u32 v1, v2, v2", dst=1, src0=2, src1=2)
    assert assert_equivalent(
        doubled, high("v_lshlrev_b32 v1, 1, v2", dst=1, src1=2), arch=ARCH
    ).proved
    for wrong in {"dst": 1, "src1": 3}, {"dst": 2, "src1": 2}:
        with pytest.raises(AssertionError):
            assert_equivalent(doubled, high("v_lshlrev_b32 v1, 1, v2", **wrong), arch=ARCH)
    with pytest.raises(wavesim.UsageError, match="neither snippet writes v1,"):
        assert_equivalent(doubled, doubled, outputs=["v1"], arch=ARCH)


CROWDED = """
kernel __attribute__((reqd_work_group_size(32, 1, 1))) void k(global uint16 *data, int rounds) {
    uint16 x[N];
    uint lane = __builtin_amdgcn_workitem_id_x();
    #pragma unroll
    for (int i = 0; i < N; i++) x[i] = data[i * 32 + lane];
    for (int round = 0; round < rounds; round++) {
        #pragma unroll
        for (int i = 0; i < N; i++) x[i].s29 += (x[(i + 1) % N].s92 ^ x[(i + 19) % N].s2f) >> 1;
    }
    #pragma unroll
    for (int i = 0; i < N; i++) data[i * 32 + lane] = x[i];
}"""


@pytest.mark.thorough
@pytest.mark.parametrize("check", [None, "all"])
def test_a_compiled_kernel_keeps_800_values_in_registers(check, fusing):
    count = 50
    loaded = wavesim.load(build(f"#define N {count}\n{CROWDED}", ARCH, clang=22))["k"]
    assert loaded._descriptor.vgpr_count > 800
    data = np.random.default_rng(0).integers(0, 2**32, (count, 32, 16), np.uint32)
    expected = data.copy()
    for i in 2 * list(range(count)):
        near, far = expected[(i + 1) % count], expected[(i + 19) % count]
        expected[i][:, [2, 9]] += (near[:, [9, 2]] ^ far[:, [2, 15]]) >> 1
    loaded.launch(1, 32, [data, 2], check=check)
    assert (data == expected).all()
