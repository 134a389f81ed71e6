"""How MODE bears on gfx950's conversions to 16 bits, and which results are marked as guesses."""

import pytest

import wavesim

PLAIN, OVFL = 0x3F0, 0x3F0 | 1 << 23
TIE, LARGEST, INFINITY, SIGN = 0x3F80_3000, 0x7F7F_FFFF, 0x7F80_0000, 1 << 31


@pytest.mark.parametrize(
    ("name", "mode", "a", "b", "expected", "is_guess"),
    [
        # The four roundings are rocjitsu's figures.
        ("pk_f16", PLAIN, TIE, TIE | SIGN, 0xBC02_3C02, False),
        ("pk_f16", PLAIN | 0x5, TIE, TIE | SIGN, 0xBC01_3C02, True),
        ("pk_f16", PLAIN | 0xA, TIE, TIE | SIGN, 0xBC02_3C01, True),
        ("pk_f16", PLAIN | 0xF, TIE, TIE | SIGN, 0xBC01_3C01, True),
        ("pk_bf16", PLAIN | 0xF, LARGEST, INFINITY, 0x7F80_7F80, False),
        ("pk_bf16", OVFL, LARGEST, INFINITY, 0x7F80_7F7F, True),
        ("sr_f16", PLAIN, INFINITY, 0, 0x7C00, True),
        ("sr_f16", OVFL, INFINITY, 0, 0x7BFF, True),
        ("sr_bf16", OVFL, LARGEST, 0xFFFF_FFFF, 0x7F7F, True),
        ("sr_bf16", OVFL, INFINITY, 0, 0x7F80, True),
    ],
)
def test_rounding_and_overflow(name, mode, a, b, expected, is_guess):
    wave = wavesim.Wave(arch="gfx950")
    wave.mode, wave.v[1].u32, wave.v[2].u32 = mode, a, b
    run = wave.run(f"v_cvt_{name}_f32 v0, v1, v2")
    assert (wave.v[0].u32[0], bool(run.approximate)) == (expected, is_guess)
