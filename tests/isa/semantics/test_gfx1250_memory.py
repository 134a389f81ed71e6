"""What is new in gfx1250's addresses, beyond the random cases of test_memory.py."""

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.buffer_model import descriptor_words
from tests.llvm_tools import build

LANES = np.arange(32, dtype=np.uint32)


def new_wave(**options):
    return wavesim.Wave(arch="gfx1250", **options)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("global_load_b32 v2, v0, s[0:1] scale_offset", 24),
        ("flat_load_b32 v2, v0, s[0:1] offset:-4 scale_offset", 23),
        ("v_lshlrev_b32 v1, 2, v0\n global_load_b32 v2, v1, s[0:1]", 24),
    ],
)
def test_a_lanes_offset_is_signed_however_hot_its_block_is(text, first):
    wave = new_wave()
    wave.s[0:1].u64, wave.vgpr[:, 0] = wave.map(np.arange(80, dtype=np.uint32)) + 160, LANES - 16
    wave.s[2].u32 = 2000
    wave.run(f"again: {text}\n s_sub_co_u32 s2, s2, 1\n s_cbranch_scc0 again")
    assert wave.vgpr[:, 2].tolist() == list(range(first, first + 32))


def test_a_scaled_index_does_not_wrap_at_32_bits():
    wave = new_wave()
    wave.s[0:1].u64, wave.v[0].u32 = wave.map(np.zeros(4, np.uint32)), 1 << 30
    with pytest.raises(wavesim.MemoryFault, match="past the end"):
        wave.run("global_load_b32 v1, v0, s[0:1] scale_offset")


def test_a_flat_instruction_reaches_lds_from_a_scalar_base():
    wave = new_wave(lds_size=320 << 10)
    wave.vgpr[:, 0] = LANES
    wave.run("""
        s_mov_b64 s[0:1], src_shared_base
        flat_store_b32 v0, v0, s[0:1] offset:327552 scale_offset
    """)
    assert wave.lds[-128:].view(np.uint32).tolist() == LANES.tolist()


def test_m0_reaches_all_of_lds():
    wave = new_wave(lds_size=320 << 10)
    wave.vgpr[:, 0], wave.m0 = LANES, 300 << 10
    wave.run("ds_store_addtid_b32 v0\n ds_append v1")
    assert wave.lds[300 << 10 :][:12].view(np.uint32).tolist() == [32, 1, 2]


@pytest.mark.parametrize(("arch", "address"), [("gfx1250", 2 << 48), ("gfx1201", 1 << 58)])
def test_another_generations_private_aperture_is_unmapped(arch, address):
    wave = wavesim.Wave(arch=arch)
    wave.v[0:1].u64 = address
    with pytest.raises(wavesim.MemoryFault, match="outside every buffer"):
        wave.run("flat_load_b32 v2, v[0:1]")


@pytest.mark.parametrize("name", ["private_base", "private_limit"])
def test_the_older_names_of_the_private_aperture_are_refused(name):
    with pytest.raises(wavesim.UnsupportedInstruction, match=f"{name} is reserved"):
        new_wave().run(f"s_mov_b64 s[0:1], src_{name}")


def test_a_load_that_faults_late_is_shown_with_its_own_registers():
    wave = wavesim.Wave(arch="gfx1250")
    wave.s[0:1].u64 = wave.map(np.zeros(3, np.uint8))
    with pytest.raises(wavesim.MemoryFault, match="ran on") as caught:
        wave.run("""
            s_set_vgpr_msb 0x40
            global_load_b32 v1, v0, s[0:1]
            s_set_vgpr_msb 0
            s_cbranch_scc0 end
            global_atomic_cmpswap_b32 v0, v[2:3], s[0:1]
          end:
            s_endpgm""")
    assert caught.value.instruction == "global_load_b32 v257, v0, s[0:1]"


@pytest.mark.parametrize("beyond", [-4, 1 << 32, 1 << 57])
def test_a_flat_address_in_the_scratch_of_no_wave_faults(beyond):
    wave = new_wave()
    wave.v[0:1].u64 = beyond % 2**64
    wave.run("v_add_nc_u64 v[0:1], src_flat_scratch_base_lo, v[0:1]")
    with pytest.raises(wavesim.MemoryFault):
        wave.run("flat_store_b32 v[0:1], v2")


@pytest.mark.parametrize(
    ("name", "left", "kept"), [("b64", 4, 0), ("b128", 4, 0), ("b128", 8, 1), ("b128", 16, 4)]
)
def test_a_raw_load_that_crosses_the_end_loses_a_dword_more(name, left, kept):
    """These are the cases that rocjitsu reports of a card."""
    wave, last = new_wave(), int(name[1:]) // 32 - 1
    base = wave.map(np.arange(1, 9, dtype=np.uint32))
    wave.sgpr[4:8] = descriptor_words("gfx1250", base=base, records=left)
    run = wave.run(f"buffer_load_{name} v[0:{last}], off, s[4:7], null")
    assert wave.vgpr[0, :4].tolist() == [1, 2, 3, 4][:kept] + [0] * (4 - kept)
    assert bool(run.approximate) == (left < 16)


def test_a_buffers_offsets_do_not_wrap_and_its_size_has_45_bits():
    wave = new_wave()
    base = wave.map(np.uint32([5, 6]))
    wave.v[0].u32, wave.v[1].u32 = 2**32 - 4, 9
    wave.sgpr[4:8] = descriptor_words("gfx1250", base=base, records=8)
    wave.sgpr[8:12] = descriptor_words("gfx1250", base=base - 2**32, records=2**44)
    wave.run("""
        buffer_load_b32 v1, v0, s[4:7], null offen offset:8
        buffer_load_b32 v2, v0, s[8:11], null offen offset:8
    """)
    assert wave.vgpr[0, 1:3].tolist() == [0, 6]


@pytest.mark.parametrize(
    ("address", "message"), [(4, "not a multiple of its size"), (1 << 58, "private memory")]
)
def test_a_monitored_load_has_the_limits_of_an_atomic(address, message):
    wave = new_wave()
    wave.v[0:1].u64 = wave.map(np.zeros(8, np.uint32)) + 4 if address == 4 else address
    wave.run("flat_load_monitor_b32 v2, v[0:1]")
    with pytest.raises(wavesim.MemoryFault, match=message):
        wave.run("flat_load_monitor_b64 v[2:3], v[0:1]")


def test_a_block_with_a_scaled_offset_is_refused():
    with pytest.raises(wavesim.UnsupportedInstruction, match="scaled"):
        new_wave().run("s_mov_b32 m0, 1\n global_load_block v[2:33], v0, s[0:1] scale_offset")


SOURCE = """
#define LANE __builtin_amdgcn_workitem_id_x()
#define SYNC __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \\
    __builtin_amdgcn_s_barrier(); __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")

kernel void lend(global int *out, int n) {
    local ulong lent[64];
    int own[4];
    for (int i = 0; i < 4; i++) own[i] = 1000 * __builtin_amdgcn_workgroup_id_x() + 10 * LANE + i;
    lent[LANE] = (ulong)(int *)own;
    SYNC;
    int *other = (int *)lent[63 - LANE];
    __atomic_fetch_add(other + n, __builtin_amdgcn_is_private(other), __ATOMIC_RELAXED);
    out[64 * __builtin_amdgcn_workgroup_id_x() + LANE] = other[n];
    SYNC;
}

kernel void reverse(global int4 *out, global int4 *x) {
    local int4 tile[32];
    __builtin_amdgcn_global_prefetch(x + LANE + 4096, 0);
    __builtin_amdgcn_global_load_async_to_lds_b128(x + LANE, tile + 31 - LANE, 0, 0);
    __builtin_amdgcn_s_wait_asynccnt(0);
    __builtin_amdgcn_global_store_async_from_lds_b128(out + LANE, tile + LANE, 0, 0);
    __builtin_amdgcn_s_wait_asynccnt(0);
}

kernel void transpose(global short8 *out, global short8 *x) {
    local short8 tile[32];
    out[LANE] = __builtin_amdgcn_global_load_tr16_b128_v8i16(x + LANE);
    tile[LANE] = x[LANE];
    SYNC;
    out[32 + LANE] = __builtin_amdgcn_ds_load_tr16_b128_v8i16(tile + LANE);
}

kernel void claim(global int *out, global int *x, int n) {
    int at = n - LANE, expected = __builtin_amdgcn_global_load_monitor_b32(x + at, 0);
    __atomic_compare_exchange_n(out + at, &expected, at, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

kernel void bounded(global int *out, global int *x, int n) {
    __amdgpu_buffer_rsrc_t range = __builtin_amdgcn_make_buffer_rsrc((int *)x, 0, 4 * n, 0);
    out[LANE] = __builtin_amdgcn_raw_buffer_load_b32(range, 4 * LANE + 8, 0, 0);
}
"""


@pytest.fixture(scope="module", params=["O2", pytest.param("O0", marks=pytest.mark.slow)])
def module(request):
    return wavesim.load(build(SOURCE, "gfx1250", opt=request.param, clang=22))


@pytest.mark.parametrize("check", [None, "uninitialised"])
def test_a_pointer_to_a_private_array_can_be_lent_to_another_wave(module, check):
    out = np.zeros((3, 64), np.int32)
    module["lend"].launch(3, 64, [out, 2], check=check)
    assert out.tolist() == [[1000 * n + 10 * (63 - i) + 3 for i in range(64)] for n in range(3)]


def test_clangs_asynchronous_copies(module):
    x, out = np.arange(128, dtype=np.int32).reshape(32, 4), np.zeros((32, 4), np.int32)
    module["reverse"].launch(1, 32, [out, x])
    assert np.array_equal(out, x[::-1])


def test_clangs_transposing_loads(module):
    x, out = np.arange(256, dtype=np.int16).reshape(4, 8, 8), np.zeros((2, 4, 8, 8), np.int16)
    module["transpose"].launch(1, 32, [out, x])
    assert (out == x.swapaxes(1, 2)).all()


def test_clangs_scaled_compare_and_swap(module):
    x, out = np.arange(32, dtype=np.int32) % 2, np.ones(32, np.int32)
    module["claim"].launch(1, 32, [out, x, 31])
    assert out.tolist() == [n if n % 2 else 1 for n in range(32)]


def test_clangs_buffer_descriptor(module):
    x, out = np.arange(1, 41, dtype=np.int32), np.ones(32, np.int32)
    module["bounded"].launch(1, 32, [out, x, 20])
    assert out.tolist() == [*range(3, 21), *[0] * 14]
