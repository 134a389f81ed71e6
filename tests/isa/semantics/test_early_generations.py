"""What sets RDNA1, CDNA1 and CDNA2 apart from the generations after them."""

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import kernel

ONE, TINY = 0x3F800000, 0x00000001


def first_lane(arch, text, *sources):
    wave = wavesim.Wave(arch=arch, lds_size=0)
    wave.vgpr[:, : len(sources)] = sources
    wave.run(text)
    return int(wave.vgpr[0, 0])


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a", "gfx1010"])
def test_mad_rounds_its_product_where_fma_does_not(arch):
    """(1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, and the last term is a tie that rounds away."""
    sources = 0, 0x3F800800, 0xBF801000
    assert first_lane(arch, "v_mad_f32 v0, v1, v1, v2", *sources) == 0
    assert first_lane(arch, "v_fma_f32 v0, v1, v1, v2", *sources) == 0x33800000


@pytest.mark.parametrize("text", ["v_dot2_f32_f16 v0, v1, v2, v0", "v_dot2c_f32_f16 v0, v1, v2"])
@pytest.mark.parametrize(
    ("c", "a", "b", "kept", "flushed"),
    [
        (0, 0x0001_0000, 0x3C00_0000, 0x33800000, 0),
        (0, 0x0000_3C00, 0x0000_0001, 0x33800000, 0),
        (TINY, 0, 0, TINY, 0),
        (ONE, 0x4000_4200, 0x4400_4500, 0x41C00000, 0x41C00000),  # 1 + 2 * 4 + 3 * 5
    ],
)
def test_only_cdna2_flushes_the_denormals_of_a_dot_product(text, c, a, b, kept, flushed):
    assert first_lane("gfx908", text, c, a, b) == kept
    assert first_lane("gfx90a", text, c, a, b) == flushed


@pytest.mark.parametrize(("arch", "want"), [("gfx908", 0), ("gfx90a", 0), ("gfx942", 2)])
def test_an_atomic_add_flushes_before_cdna3_and_that_is_no_guess(arch, want):
    wave, total = wavesim.Wave(arch=arch), np.uint32([TINY])
    wave.s[0:1].u64, wave.v[1].u32, wave.exec = wave.map(total), TINY, 1
    run = wave.run("global_atomic_add_f32 v0, v1, s[0:1]")
    assert (total[0], bool(run.approximate)) == (want, arch == "gfx942")


@pytest.mark.parametrize(("arch", "want"), [("gfx1010", 0), ("gfx1030", 1)])
def test_rdna1_loses_the_offset_of_a_flat_access_to_global_memory(arch, want):
    wave = wavesim.Wave(arch=arch)
    wave.v[2:3].u64 = wave.map(np.uint32([0, 1]))
    assert not wave.run("flat_load_dword v0, v[2:3]").approximate
    run = wave.run("flat_load_dword v0, v[2:3] offset:4")
    assert (wave.vgpr[0, 0], bool(run.approximate)) == (want, arch == "gfx1010")


def test_a_wave_of_rdna1_can_ask_for_its_number():
    body = "s_get_waveid_in_workgroup s6; v_mov_b32 v2, s6; global_store_dword v1, v2, s[4:5]"
    out = np.zeros(96, np.uint32)
    kernel(body, "gfx1010").launch(1, 96, [out])
    assert out.tolist() == [item // 32 for item in range(96)]


def test_only_a_unified_file_needs_its_tuples_aligned():
    text = "v_add_f64 v[1:2], v[3:4], 1.0"
    code = bytes(wavesim.assemble(text, arch="gfx908"))
    with pytest.raises(wavesim.AssemblyError, match="multiple of 2"):
        wavesim.assemble(text, arch="gfx90a")
    with pytest.raises(wavesim.DecodeError):
        wavesim.Wave(arch="gfx90a").run(".long " + ", ".join(map(str, np.frombuffer(code, "<u4"))))


def test_cdna2_broadcasts_doubles_within_each_row():
    wave = wavesim.Wave(arch="gfx90a")
    wave.v[2:3].f64 = np.arange(64) + 0.5
    wave.run("v_floor_f64_dpp v[0:1], v[2:3] row_newbcast:3")
    assert wave.v[0:1].f64.tolist() == [lane // 16 * 16 + 3 for lane in range(64)]


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a"])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("buffer_store_lds_dword s[0:3], 0 lds", "which place in LDS"),
        ("image_load v[0:3], v4, s[0:7] dmask:0xf unorm da", "texture unit"),
    ],
)
def test_what_is_not_modelled_is_refused_for_a_reason(arch, text, reason):
    with pytest.raises(wavesim.UnsupportedInstruction, match=reason):
        wavesim.Wave(arch=arch).run(text)
