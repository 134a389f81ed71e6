"""What a stray access reports, and that it changes nothing."""

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.buffer_model import descriptor_words

SHARED, PRIVATE = 1 << 48, 2 << 48


def fault(wave, text):
    with pytest.raises(wavesim.MemoryFault) as caught:
        wave.run(text)
    return caught.value


def strided(array, stride=4, **options):
    """s[0:1] and s[4:7] point at the array, and v0 has each lane's offset."""
    wave = wavesim.Wave(**options)
    base = wave.map(array)
    wave.s[0:1].u64 = base
    wave.s[4:7].u32 = descriptor_words(wave.arch, base=base, records=2**31, format=20, check=3)
    wave.v[0].u32 = [stride * lane for lane in range(wave.wave_size)]
    wave.v[4:7].u32 = 0x55
    return wave, base


def test_a_store_past_the_end_names_the_buffer_the_lanes_and_the_bytes():
    wave, base = strided(np.zeros(30, np.uint32))
    error = fault(wave, "s_nop 0\nglobal_store_b32 v0, v4, s[0:1]")
    assert (error.access, error.address, error.buffer) == ("store", base + 120, "array 0")
    assert (error.lanes, error.instruction) == ((30, 31), "global_store_b32 v0, v4, s[0:1]")
    lines = [" ".join(line.split()) for line in str(error).splitlines()]
    assert lines[0] == "2 lanes store past the end of buffer 'array 0' (120 bytes)"
    assert lines[-3:] == [
        "in lanes 30-31",
        "wrote nothing; the lanes asked for bytes 120-127",
        "hint guard the store or enlarge 'array 0'",
    ]
    assert wave.pc == 4


def test_a_load_before_the_start_suggests_a_negative_index():
    wave, base = strided(np.zeros(32, np.uint32))
    error = fault(wave, "global_load_b32 v1, v0, s[0:1] offset:-4")
    assert (error.access, error.address, error.lanes) == ("load", base - 4, (0,))
    for phrase in ("1 lane loads before the start", "bytes -4 to -1", "negative index"):
        assert phrase in str(error)


@pytest.mark.parametrize(
    ("address", "phrase"),
    [(0, "through a null pointer"), (2**46, "outside every buffer"), (2**64 - 2, "outside every")],
)
def test_an_address_near_no_array_blames_the_pointer(address, phrase):
    wave, _ = strided(np.zeros(32, np.uint32))
    wave.v[2:3].u64 = address
    error = fault(wave, "global_load_b32 v1, v[2:3], off")
    assert phrase in str(error)
    assert (error.address, error.buffer) == (address, None)


def test_one_byte_past_the_end_is_a_fault():
    wave, _ = strided(np.zeros(7, np.uint8), stride=0)
    wave.run("global_load_b32 v1, v0, s[0:1] offset:3")
    assert fault(wave, "global_load_b32 v1, v0, s[0:1] offset:4").buffer == "array 0"


def test_an_empty_array_has_no_bytes_to_read():
    wave, base = strided(np.zeros(0, np.uint32))
    assert fault(wave, "global_load_u8 v1, v0, s[0:1]").address == base


def test_inactive_lanes_may_point_anywhere():
    data = np.zeros(1, np.uint32)
    wave, _ = strided(data, stride=1001)
    wave.exec = 1
    wave.run("""
        global_store_b32 v0, v4, s[0:1]
        global_atomic_add_u32 v0, v4, s[0:1]
        global_load_b32 v1, v0, s[0:1]
        s_mov_b32 exec_lo, 0
        global_store_b32 v[8:9], v4, off
    """)
    assert wave.v[1].u32[0] == data[0] == 0xAA


def test_a_fault_in_a_batch_names_the_first_wave_at_fault():
    wave, _ = strided(np.zeros(32, np.uint32), batch=4)
    wave.v[0].u32[2:, 5] = 128
    error = fault(wave, "global_load_b32 v1, v0, s[0:1]")
    assert (error.wave, error.lanes) == (2, (5,))


@pytest.mark.parametrize(
    "text",
    [
        "global_load_b128 v[4:7], v0, s[0:1]",
        "global_store_b128 v0, v[4:7], s[0:1]",
        "global_store_b16 v0, v4, s[0:1] offset:11",
        "global_atomic_add_u32 v5, v0, v4, s[0:1] offset:12 glc",
        "global_atomic_cmpswap_b64 v[4:5], v0, v[4:7], s[0:1] offset:8 glc",
        "buffer_load_b128 v[4:7], v0, s[4:7], 0 offen",
        "buffer_store_b128 v[4:7], v0, s[4:7], 0 offen",
        "buffer_atomic_swap_b32 v4, v0, s[4:7], 12 offen glc",
        "s_load_b128 s[8:11], s[0:1], 496",
        "s_buffer_load_b128 s[8:11], s[4:7], 496",
    ],
)
@pytest.mark.parametrize("batch", [None, 3])
def test_a_faulting_instruction_has_no_effect(text, batch):
    data = np.arange(127, dtype=np.uint32)
    wave, _ = strided(data, stride=16, batch=batch)
    before = [array.copy() for array in (data, wave.vgpr, wave.sgpr)]
    fault(wave, text)
    assert all(map(np.array_equal, before, (data, wave.vgpr, wave.sgpr)))


def test_a_block_store_writes_no_register_if_a_later_one_strays():
    data = np.zeros(31, np.uint32)
    wave, _ = strided(data, stride=0, arch="gfx1201")
    wave.m0 = 1 | 1 << 31
    fault(wave, "global_store_block v0, v[4:35], s[0:1]")
    assert not data.any()
    wave.m0 = 1
    wave.run("global_store_block v0, v[4:35], s[0:1]")
    assert data[0] == 0x55


def test_a_fault_in_a_hot_loop_leaves_the_state_of_its_own_instruction():
    data = np.zeros(500, np.uint32)
    wave, _ = strided(data, stride=0)
    loop = """
    again:
        v_add_nc_u32 v1, 1, v1
        global_load_b32 v2, v0, s[0:1]
        global_store_b32 v0, v1, s[0:1]
        v_add_nc_u32 v0, 4, v0
        s_branch again
    """
    assert fault(wave, loop).access == "load"
    assert (wave.pc, *wave.vgpr[0, :2]) == (4, 2000, 501)
    assert data.tolist() == list(range(1, 501))


@pytest.mark.parametrize("verb", ["store_b32", "atomic_add_u32"])
def test_a_read_only_array_can_be_read_but_not_written(verb):
    data = np.frombuffer(bytes(range(128)), np.uint32)
    wave, _ = strided(data)
    wave.run("global_load_b32 v1, v0, s[0:1]")
    assert np.array_equal(wave.v[1].u32, data)
    assert "into the read-only buffer" in str(fault(wave, f"global_{verb} v0, v4, s[0:1]"))


@pytest.mark.parametrize(
    "text",
    [
        "global_atomic_add_u32 v0, v4, s[0:1] offset:2",
        "global_atomic_add_u64 v0, v[4:5], s[0:1] offset:4",
        "buffer_atomic_add_u32 v4, v0, s[4:7], 1 offen",
        "ds_add_u32 v0, v4 offset:1",
        "ds_add_u64 v0, v[4:5] offset:4",
        "ds_storexchg_2addr_rtn_b64 v[8:11], v1, v[4:5], v[6:7] offset1:1",
    ],
)
def test_a_misaligned_atomic_faults(text):
    data = np.zeros(128, np.uint32)
    wave, _ = strided(data, stride=8)
    wave.v[1].u32 = 4
    error = fault(wave, text)
    assert "is misaligned" in str(error)
    assert error.access == "atomic"
    assert not data.any()
    assert not wave.lds.any()


@pytest.mark.parametrize(
    ("text", "last", "phrase"),
    [
        ("flat_atomic_add_u64 v[2:3], v[4:5]", PRIVATE, "private memory"),
        ("flat_atomic_add_u32 v[2:3], v4", PRIVATE + 2, "misaligned"),
        ("flat_atomic_add_u32 v[2:3], v4", 64, "null pointer"),
        ("flat_store_b32 v[2:3], v4", 64, "null pointer"),
    ],
)
def test_a_flat_access_that_faults_in_one_aperture_spares_the_others(text, last, phrase):
    data = np.zeros(2, np.uint32)
    wave, base = strided(data)
    wave.v[2:3].u64 = [base, SHARED] * 15 + [base, last]
    error = fault(wave, text)
    assert phrase in str(error)
    assert error.lanes == (31,)
    assert not data.any()
    assert not wave.lds.any()


def test_a_flat_offset_cannot_carry_an_address_into_an_aperture():
    wave = wavesim.Wave()
    wave.v[0:1].u64 = SHARED - 4
    assert fault(wave, "flat_load_b32 v2, v[0:1] offset:4").address == SHARED


def test_a_global_access_to_an_aperture_faults():
    wave = wavesim.Wave()
    wave.v[0:1].u64 = SHARED
    assert fault(wave, "global_load_b32 v2, v[0:1], off").address == SHARED


def test_a_dword_that_straddles_the_end_faults():
    wave = wavesim.Wave()
    wave.s[0:1].u64 = wave.map(np.zeros(3, np.float16))
    with pytest.raises(wavesim.MemoryFault, match="load past the end"):
        wave.run("global_load_b32 v1, v0, s[0:1] offset:4")
