"""Which lane's byte scales a block in gfx1250's v_cvt_scale_pk*."""

import numpy as np
import pytest

import wavesim

SCALES = np.arange(64, 192, dtype=np.uint8).reshape(32, 4)
ONES = {"8_f32_fp4 v[0:7], v16": 0x2, "16_f32_fp6 v[0:15], v[16:18]": 0x8}
EIGHT = "8_f32_fp8 v[0:7], v[16:17]"

# By scale_sel: the first lane that holds scales, and the bytes of the lower and the upper lanes.
NARROW = [
    (0, 0, 1),
    (16, 0, 1),
    (0, 2, 3),
    (16, 2, 3),
    (0, 0, 2),
    (16, 0, 2),
    (0, 1, 3),
    (16, 1, 3),
]
BYTES = [(0, 0, 0), (16, 0, 0), (0, 2, 2), (16, 2, 2), (0, 1, 1), (16, 1, 1), (0, 3, 3), (16, 3, 3)]
BYTES += [(0, 0, 1), (0, 0, 1), (16, 2, 3), (16, 2, 3)]


def wave_with(one):
    wave = wavesim.Wave(arch="gfx1250")
    wave.v[16].u32, wave.v[20].u32 = one, SCALES.view(np.uint32)[:, 0]
    return wave


@pytest.mark.parametrize(
    ("form", "one", "select", "choice"),
    [(*pair, n, NARROW[n % 8]) for pair in ONES.items() for n in (*range(8), 13)]
    + [(EIGHT, 0x38, *pair) for pair in enumerate(BYTES)],
)
def test_scale_sel_picks_half_of_the_wave_and_a_byte_for_each_half(form, one, select, choice):
    wave, (first, *places) = wave_with(one), choice
    run = wave.run(f"v_cvt_scale_pk{form}, v20 scale_sel:{select}")
    assert np.array_equal(np.log2(wave.v[0].f32) + 127, SCALES[first : first + 16, places].T.flat)
    assert bool(run.approximate) == (form == EIGHT and select > 8)


def test_a_scalar_scale_has_a_byte_for_each_half_too():
    wave = wave_with(0x2)
    wave.run("v_cvt_scale_pk8_f32_fp4 v[0:7], v16, 0x807f")
    assert wave.v[0].f32.tolist() == [1] * 16 + [2] * 16


def test_a_scale_from_an_inactive_lane_is_a_guess():
    wave = wave_with(0x38)
    wave.exec = 0x10001
    assert not wave.run(f"v_cvt_scale_pk{EIGHT}, v20").approximate
    wave.exec = 0x10000
    assert wave.run(f"v_cvt_scale_pk{EIGHT}, v20").approximate


def test_a_reserved_scale_sel_is_refused():
    with pytest.raises(wavesim.UnsupportedInstruction, match="scale_sel is reserved"):
        wave_with(0x38).run(f"v_cvt_scale_pk{EIGHT}, v20 scale_sel:12")
