"""Fused code takes the 64-bit sums that compilers write for indexing as plain array indices."""

import numpy as np
import pytest

import wavesim
from wavesim.compiler import blocks

HIGH_WORDS = {
    "zero": "v_mov_b32 v1, 0",
    "sign": "v_ashrrev_i32 v1, 31, v0",
    "register": "",
}
ACCESSES = {1: ("u8", "b8", "v4"), 2: ("u16", "b16", "v4"), 4: ("b32", "b32", "v4")}
ACCESSES |= {8: ("b64", "b64", "v[4:5]"), 16: ("b128", "b128", "v[4:7]")}


def copy_program(high, size):
    load, store, registers = ACCESSES[size]
    return f"""
        {HIGH_WORDS[high]}
        v_lshlrev_b64 v[0:1], {size.bit_length() - 1}, v[0:1]
        v_add_co_u32 v2, vcc_lo, s0, v0
        v_add_co_ci_u32 v3, vcc_lo, s1, v1, vcc_lo
        global_load_{load} {registers}, v[2:3], off
        v_add_co_u32 v2, vcc_lo, s2, v0
        v_add_co_ci_u32 v3, vcc_lo, s3, v1, vcc_lo
        global_store_{store} v[2:3], {registers}, off"""


@pytest.fixture(autouse=True)
def always_fuse(monkeypatch):
    monkeypatch.setattr(blocks, "FUSE_AFTER", 1)


@pytest.mark.parametrize("size", ACCESSES)
@pytest.mark.parametrize("high", HIGH_WORDS)
@pytest.mark.parametrize("skew", [0, 1])
def test_elements_are_copied_in_active_lanes(high, size, skew):
    rng, wave = np.random.default_rng(size), wavesim.Wave(batch=2)
    source = rng.integers(1, 256, 80 * size + skew, np.uint8)
    out, middle = np.zeros_like(source), 0 if high == "zero" else 40
    index, active = rng.permutation(80)[:64].reshape(2, 32), rng.random((2, 32)) < 0.8
    stray = np.where(active | (size == 4), index - middle, 1 << 30)
    wave.v[0:1].i64, wave.exec = stray, active
    wave.s[0:1].u64, wave.s[2:3].u64 = (wave.map(a) + skew + middle * size for a in (source, out))
    wave.run(copy_program(high, size))
    copied = np.isin(np.arange(80), index[active]).repeat(size)
    assert np.array_equal(out[skew:], source[skew:] * copied)


@pytest.mark.parametrize(("high", "index"), [("zero", 8), ("sign", -1), ("register", 1 << 32)])
def test_an_index_outside_the_array_still_faults(high, index):
    wave, out = wavesim.Wave(), np.zeros(8, np.uint32)
    wave.v[0:1].i64 = [0] * 31 + [index]
    wave.s[0:1].u64, wave.s[2:3].u64 = wave.map(np.ones(8, np.uint32)), wave.map(out)
    with pytest.raises(wavesim.MemoryFault) as caught:
        wave.run(copy_program(high, 4))
    assert caught.value.lanes == (31,) and not out.any()


def test_a_32_bit_offset_wraps():
    wave = wavesim.Wave()
    wave.s[0:1].u64, wave.v[0].u32 = wave.map(np.arange(8, dtype=np.uint32)), (1 << 30) + 5
    wave.run("v_lshlrev_b32 v0, 2, v0\nglobal_load_b32 v1, v0, s[0:1]")
    assert wave.v[1].u32[0] == 5


@pytest.mark.parametrize("first", ["s0", "v4", "0xfffffff0"])
@pytest.mark.parametrize("second", ["s1", "v5", "0", "-1"])
def test_halves_added_with_a_carry_are_one_sum(first, second):
    rng, wave = np.random.default_rng(0), wavesim.Wave()
    wave.vgpr[:, :6] = rng.choice(np.array([0, 1, 17, 2**31, 2**32 - 1], np.uint32), (32, 6))
    wave.s[0:1].u32 = [2**32 - 5, 2**32 - 1]
    given = {"s0": 2**32 - 5, "s1": 2**32 - 1, "v4": wave.vgpr[:, 4], "v5": wave.vgpr[:, 5]}
    low, high = (
        np.asarray(given[x] if x in given else int(x, 0) % 2**32, np.uint64)
        for x in (first, second)
    )
    expected = (wave.v[0:1].u64 + (high << np.uint64(32) | low)) >> np.uint64(3)
    wave.run(f"""
        v_add_co_u32 v2, vcc_lo, {first}, v0
        v_add_co_ci_u32 v3, vcc_lo, {second}, v1, vcc_lo
        v_lshrrev_b64 v[2:3], 3, v[2:3]""")
    assert np.array_equal(wave.v[2:3].u64, expected)
