"""Atomics on 8 or 16 bits reach a buffer's last element, and nothing else passes its end."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_any_clang
from tests.sampling import every
from tests.targets import ARCHS

SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define LANE __builtin_amdgcn_workitem_id_x()
#define KERNEL(name, T, statement) kernel void name(global T *x, uint n, global T *other) { \\
    global T *p = x + LANE % n; statement; }
KERNEL(add_half, half, __atomic_fetch_add(p, 1.0h, 0))
KERNEL(add_byte, uchar, __atomic_fetch_add(p, 1, 0))
KERNEL(add_uniform, uchar, __atomic_fetch_add(x + n - 1, 1, 0))
KERNEL(or_byte, uchar, __atomic_fetch_or(p, 8, 0))
KERNEL(and_short, ushort, __atomic_fetch_and(p, 6, 0))
KERNEL(swap_short, ushort, __atomic_exchange_n(p, 9, 0))
KERNEL(add_flat, ushort, ushort *volatile flat = p; __atomic_fetch_add(flat, 1, 0))
"""
# Twelve lanes share three elements that start as 3.
RESULTS = {
    "add_half": (np.float16, [7, 7, 7]),
    "add_byte": (np.uint8, [7, 7, 7]),
    "add_uniform": (np.uint8, [3, 3, 15]),
    "or_byte": (np.uint8, [11, 11, 11]),
    "and_short": (np.uint16, [2, 2, 2]),
    "swap_short": (np.uint16, [9, 9, 9]),
    "add_flat": (np.uint16, [7, 7, 7]),
}


def compiled(arch, level):
    need_any_clang()
    return wavesim.compile(SOURCE, arch=arch, options=[level, "-cl-std=CL2.0"])


@pytest.mark.thorough
@pytest.mark.parametrize(("arch", "level"), every(5, ARCHS, ["-O2", "-O0"]))
def test_narrow_atomics_reach_both_ends_and_spare_the_neighbours(arch, level):
    module = compiled(arch, level)
    for name, (dtype, expected) in RESULTS.items():
        whole = np.full(8, 3, dtype)
        module[name].launch(1, 12, [whole[1:4], 3, None])
        assert whole.tolist() == [3, *expected, 3, 3, 3, 3], name
        # Beside an array that it overlaps, a view keeps its distance and so starts off a dword.
        whole[:] = 3
        module[name].launch(1, 12, [whole[1:4], 3, whole[:2]])
        assert whole.tolist() == [3, *expected, 3, 3, 3, 3], name


def test_the_checks_find_nothing_in_a_widened_atomic():
    module = compiled("gfx1100", "-O2")
    for name, (dtype, expected) in RESULTS.items():
        x = np.full(3, 3, dtype)
        module[name].launch(1, 12, [x, 3, None], check="all")
        assert x.tolist() == expected


@pytest.mark.parametrize("name", RESULTS)
def test_a_narrow_atomic_on_the_element_past_the_end_faults(name):
    whole = np.full(4, 3, RESULTS[name][0])
    with pytest.raises(wavesim.MemoryFault, match="past the end"):
        compiled("gfx1100", "-O2")[name].launch(1, 4, [whole[:3], 4, None])
    assert whole[3] == 3


def wave_on(array, operand, arch="gfx1100"):
    wave = wavesim.Wave(arch=arch)
    wave.s[0:1].u64, wave.v[1].u32, wave.exec = wave.map(array), operand, 1
    return wave


def test_a_packed_atomic_may_add_zero_to_the_half_outside():
    whole, add = np.float16([1, 5]), "global_atomic_pk_add_f16 v0, v1, s[0:1]"
    wave_on(whole[:1], 0x8000_3C00, "gfx942").run(add)
    with pytest.raises(wavesim.MemoryFault):
        wave_on(whole[:1], 0x3C00_3C00, "gfx942").run(add)
    assert whole.tolist() == [2, 5]


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("global_store_b32 v0, v1, s[0:1]", 0),
        ("global_store_b16 v0, v1, s[0:1] offset:2", 0),
        ("global_atomic_swap_b32 v0, v1, s[0:1]", 0),
        ("global_atomic_and_b32 v0, v1, s[0:1]", 0xFFFF),
        ("global_atomic_add_u32 v0, v1, s[0:1]", 0xFFFF),  # it carries
        ("global_atomic_or_b32 v0, v1, s[0:1] offset:4", 0),
        ("global_load_b32 v1, v0, s[0:1]\ns_endpgm", 0),
        ("s_load_b32 s2, s[0:1]\ns_endpgm", 0),
    ],
)
def test_other_accesses_over_the_end_fault_and_change_nothing(text, operand):
    whole = np.uint16([1, 5, 6, 7])
    with pytest.raises(wavesim.MemoryFault, match="past the end"):
        wave_on(whole[:1], operand).run(f"{text}\nglobal_atomic_cmpswap_b32 v0, v[2:3], s[0:1]")
    assert whole.tolist() == [1, 5, 6, 7]


def test_a_load_over_the_end_faults_when_stepped_too_but_not_in_the_next_program():
    wave = wavesim.Wave()
    wave.s[0:1].u64 = wave.map(np.zeros(3, np.uint8))
    swap = "global_atomic_cmpswap_b32 v0, v[2:3], s[0:1]"
    wave.load(f"global_load_b32 v1, v0, s[0:1]\ns_cbranch_scc0 end\n{swap}\nend: s_endpgm")
    wave.step(2)
    with pytest.raises(wavesim.MemoryFault, match="ran on"):
        wave.step()
    assert wave.run("s_endpgm").instructions == 1


def test_a_load_over_the_end_is_not_excused_by_a_swap_elsewhere():
    wave = wave_on(np.uint16([1]), 0)
    wave.s[2:3].u64 = wave.map(total := np.zeros(1, np.uint32))
    with pytest.raises(wavesim.MemoryFault, match="loads past the end of buffer 'array 0'"):
        wave.run("global_load_b32 v2, v0, s[0:1]\nglobal_atomic_cmpswap_b32 v0, v[2:3], s[2:3]")
    assert not total.any()


SWAP = "global_atomic_cmpswap_b32 v0, v[2:3], s[0:1]"
LOAD = "global_load_b32 v3, v0, s[0:1]"


@pytest.mark.parametrize("rounds", [1, 300], ids=["cold", "fused"])
@pytest.mark.parametrize(
    "after",
    [f"s_branch out\n{SWAP}", f"s_cbranch_execnz out\n{SWAP}", f"{LOAD}\nv_mov_b32 v2, v3\n{SWAP}"],
    ids=["no way to the swap", "a swap not taken", "the swap of another load"],
)
def test_a_load_over_the_end_that_no_swap_bears_out_faults_at_the_load(after, rounds):
    wave = wave_on(np.zeros(2 * rounds - 1, np.uint16), 0)
    wave.exec, wave.v[0].u32, wave.s[2].u32 = 0b100, 0xFFFF_FFFC, rounds
    loop = "s_sub_u32 s2, s2, 1\ns_cmp_lg_u32 s2, 0\ns_cbranch_scc1 top"
    with pytest.raises(wavesim.MemoryFault, match="loads past the end") as caught:
        wave.run(f"top: v_add_nc_u32 v0, 4, v0\n{LOAD}\n{loop}\n{after}\nout: s_endpgm")
    assert (caught.value.pc, caught.value.instruction, caught.value.lanes) == (4, LOAD, (2,))


@pytest.mark.parametrize("pair", [[0x7_0001, 0x5_0001], [0x5_0001, 0x5_0001]])
def test_a_swap_past_the_end_faults_although_its_comparison_fails(pair):
    wave = wave_on(np.uint16([1]), 0)
    wave.v[2].u32, wave.v[3].u32 = pair
    with pytest.raises(wavesim.MemoryFault, match="past the end"):
        wave.run(SWAP)
