"""Buffer rules that random cases seldom or never reach, each with values worked out by hand."""

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.buffer_model import descriptor_words
from tests.isa.semantics.memory_cases import selector_bits

FLOAT_32, UINT_32_32, UINT_32_32_32_32 = 22, 48, 61  # as RDNA3 and RDNA4 number them


def wave_with(array, arch="gfx1100", selectors="XYZW", **fields):
    """Lane 0 alone is active, and s[4:7] describe the array."""
    wave = wavesim.Wave(arch=arch)
    usual = {"base": wave.map(array), "records": array.nbytes, "format": 20, "check": 3}
    wave.sgpr[4:8] = descriptor_words(arch, selectors=selector_bits(selectors), **usual | fields)
    wave.exec = 1
    return wave


@pytest.mark.parametrize(("arch", "name"), [("gfx1100", "b128"), ("gfx950", "dwordx4")])
def test_a_wide_load_gives_the_dwords_that_end_in_range_after_the_scalar_offset(arch, name):
    wave = wave_with(np.arange(1, 9, dtype=np.uint32), arch, records=15)
    wave.v[0:3].u32 = 99
    wave.run(f"buffer_load_{name} v[0:3], off, s[4:7], 4")
    assert wave.vgpr[0, :4].tolist() == [2, 3, 0, 0]


def test_the_vector_and_immediate_offsets_wrap_at_32_bits():
    wave = wave_with(np.arange(1, 9, dtype=np.uint32))
    wave.v[1].i32 = -8
    wave.run("buffer_load_b32 v0, v1, s[4:7], 0 offen offset:16")
    assert wave.vgpr[0, 0] == 3


def test_an_offset_of_two_gigabytes_masks_a_lane_as_triton_expects():
    data = np.arange(32, dtype=np.uint32)
    wave = wave_with(data, records=2**31 - 2)
    wave.exec, wave.v[0].u32 = -1, 7
    wave.v[1].u32 = [4 * lane if lane % 2 else 2**31 for lane in range(32)]
    wave.run("buffer_load_b32 v2, v1, s[4:7], 0 offen\nbuffer_store_b32 v0, v1, s[4:7], 0 offen")
    assert wave.v[2].u32.tolist() == [lane * (lane % 2) for lane in range(32)]
    assert data.tolist() == [7 if lane % 2 else lane for lane in range(32)]


def test_a_store_that_is_split_by_dword_faults_before_it_writes():
    data = np.zeros(2, np.uint32)
    wave = wave_with(data, records=12)
    wave.v[0:3].u32 = 5
    with pytest.raises(wavesim.MemoryFault, match="past the end of buffer"):
        wave.run("buffer_store_b128 v[0:3], off, s[4:7], 0")
    assert not data.any()


@pytest.mark.parametrize(
    ("arch", "format", "selectors", "stored"),
    [
        ("gfx1201", UINT_32_32, "XYZW", [1, 4, 0, 0]),
        ("gfx1201", UINT_32_32, "X000", [1, 4, 0, 0]),
        ("gfx1201", FLOAT_32, "Y000", [4, 0, 0, 0]),
        ("gfx1201", UINT_32_32_32_32, "XYZ1", [1, 2, 3, 1]),
        ("gfx1201", UINT_32_32_32_32, "YZWX", [4, 1, 2, 3]),
        ("gfx1030", 62, "XYZW", [1, 4, 0, 0]),
        ("gfx1030", 62, "YXZW", [4, 1, 0, 0]),
        ("gfx1030", 62, "YX01", [2, 1, 0, 0]),
        ("gfx942", 11 + 4 * 16, "XYZW", [1, 2, 0, 0]),
    ],
)
def test_a_formatted_store_routes_unusual_selectors(arch, format, selectors, stored):
    data = np.zeros(4, np.uint32)
    wave = wave_with(data, arch, selectors, format=format)
    wave.v[0:3].u32 = [1, 2, 3, 4]
    wave.run("buffer_store_format_xyzw v[0:3], off, s[4:7], s8")
    assert data.tolist() == stored


@pytest.mark.parametrize(("arch", "format"), [("gfx1030", 78), ("gfx1030", 100), ("gfx942", 4)])
def test_a_reserved_format_is_refused(arch, format):
    wave = wave_with(np.zeros(4, np.uint32), arch, format=format)
    with pytest.raises(wavesim.UnsupportedInstruction, match="reserved"):
        wave.run("buffer_load_format_x v0, off, s[4:7], 0")


# The next three were measured on a gfx1036 by https://github.com/bridge-mind/leonida.
@pytest.mark.parametrize(
    ("line", "fields", "offsets"),
    [
        ("dword v8, v1, s[4:7], 0 offen offset:11", {"swizzle": 0}, [0]),
        ("dword v8, v1, s[4:7], 0 offen offset:14", {"check": 1}, [0x10]),
        ("dword v8, v1, s[4:7], 0 idxen", {"swizzle": 0, "stride": 4, "add_tid": 1}, [8]),
        ("dwordx4 v[8:11], off, s[4:7], 0", {"add_tid": 1}, [0x08, 0x28, 0x48, 0x68]),
        ("dwordx4 v[8:11], off, s[4:7], 0", {"add_tid": 1, "stride": 8}, [0x08, 0x28, 0, 0]),
        ("dwordx4 v[8:11], v1, s[4:7], 0 idxen", {}, [0x08, 0x0C, 0x10, 0x14]),
        ("format_xyzw v[8:11], v1, s[4:7], 0 idxen", {"format": 75}, [0x08, 0x0C, 0x10, 0x14]),
        ("format_xyzw v[8:11], off, s[4:7], 0", {"format": 75, "add_tid": 1}, [0, 0, 0, 0]),
        ("format_xy v[8:9], off, s[4:7], 0", {"add_tid": 1}, [8, 8]),
    ],
)
def test_rdna2_loads_from_the_offsets_that_were_measured(line, fields, offsets):
    fields = {"swizzle": 1, "stride": 16, "records": 4, "check": 0} | fields
    wave = wave_with(np.arange(0, 1024, 4, dtype=np.uint32), "gfx1030", **fields)
    wave.exec, wave.v[1].u32, wave.v[8:11].u32 = 1 << 2, 2, 99
    wave.run(f"buffer_load_{line}")
    assert wave.vgpr[2, 8 : 8 + len(offsets)].tolist() == offsets


def test_rdna2_drops_a_wide_atomic_that_is_swizzled_by_lane():
    data = np.ones(64, np.uint32)
    wave = wave_with(data, "gfx1030", swizzle=1, stride=16, add_tid=1, check=2)
    wave.v[0:1].u32 = 7
    wave.run("buffer_atomic_swap_x2 v[0:1], off, s[4:7], 0 glc")
    assert wave.vgpr[0, :2].tolist() == [0, 0]
    assert (data == 1).all()


@pytest.mark.parametrize(
    ("format", "value", "stored"),
    [(13, 0x3EFFFFFF, 0x37FF), (13, 0x7F800001, 0x7C01), (36, 0x47800000, 0x7BF)],
)
def test_a_store_truncates_narrow_floats_and_keeps_a_signalling_nan(format, value, stored):
    data = np.zeros(1, np.uint32)
    wave = wave_with(data, "gfx1030", format=format)
    wave.v[0].u32 = value
    wave.run("buffer_store_format_x v0, off, s[4:7], 0")
    assert data[0] == stored


def test_rdna2_reads_a_16_bit_element_at_an_odd_offset_as_zero():
    wave = wave_with(np.full(4, 0x0707, np.uint16), "gfx1030", format=11)
    wave.exec, wave.v[1].u32 = 15, list(range(32))
    wave.run("buffer_load_format_x v0, v1, s[4:7], 0 offen")
    assert wave.v[0].u32[:4].tolist() == [0x0707, 0, 0x0707, 0]


def test_the_data_format_extends_the_stride_of_a_cdna_buffer_that_adds_the_lane():
    wave = wave_with(np.arange(8192, dtype=np.uint32), "gfx942", stride=8, format=1, add_tid=1)
    wave.exec = 3
    wave.run("buffer_load_dword v0, off, s[4:7], 0")
    assert wave.v[0].u32[:2].tolist() == [0, (2**14 + 8) // 4]


@pytest.mark.parametrize("size", [32, 64])
@pytest.mark.parametrize("frames", [[16, 16], [0, 32]])
def test_rdna2_reaches_scratch_through_a_swizzled_descriptor_with_no_base(size, frames):
    wave = wavesim.Wave(arch="gfx1030", wave_size=size, batch=2)
    fields = {"records": 2**32 - 1, "format": 20, "swizzle": 1, "add_tid": 1, "check": 2}
    wave.sgpr[:, :4] = descriptor_words("gfx1030", group=2 + size // 64, **fields)
    wave.s[4].u32, wave.s[5].u32 = [frame * size for frame in frames], frames
    values = np.arange(4 * size, dtype=np.uint32).reshape(2, size, 2)
    wave.v[0:1].u32, wave.v[2].u32 = values, 8
    wave.run("""
        buffer_store_dwordx2 v[0:1], v2, s[0:3], s4 offen offset:4
        scratch_load_dwordx2 v[4:5], off, s5 offset:12
        buffer_load_dword v6, off, s[0:3], s4 offset:16
    """)
    assert np.array_equal(wave.v[4:5].u32, values)
    assert np.array_equal(wave.v[6].u32, values[..., 1])
