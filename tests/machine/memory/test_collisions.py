"""Where the stores of lanes overlap, each byte is the last lane's."""

import numpy as np
import pytest

import wavesim

WIDTHS = {1: "b8", 2: "b16", 4: "b32", 8: "b64", 12: "b96", 16: "b128"}
STORES = {
    "global": "global_store_{} v0, {}, s[0:1]",
    "flat": "flat_store_{} v[2:3], {}",
    "buffer": "buffer_store_{} {}, v0, s[0:3], 0 offen",
    "lds": "ds_store_{} v0, {}",
    "flat lds": "flat_store_{} v[2:3], {}",
}


def run_store(wave, kind, size, base, offsets):
    """Gives the 256 bytes that lanes would leave by storing one after another."""
    data = np.random.default_rng(0).integers(1, 256, (32, 16), np.uint8)
    wave.v[0].u32, wave.v[2:3].u64 = offsets, [base + offset for offset in offsets]
    wave.vgpr[:, 4:8], wave.s[0:1].u64 = data.view(np.uint32), base
    wave.run(STORES[kind].format(WIDTHS[size], f"v[4:{4 + (size - 1) // 4}]"))
    expected = bytearray(256)
    for offset, row in zip(offsets, data, strict=True):
        expected[offset : offset + size] = row[:size].tobytes()
    return expected


@pytest.mark.parametrize("stride", [1, 4, 8])
@pytest.mark.parametrize("size", WIDTHS)
@pytest.mark.parametrize("kind", STORES)
def test_the_last_lane_wins_each_byte(kind, size, stride):
    wave, array = wavesim.Wave(lds_size=256), np.zeros(256, np.uint8)
    base = 1 << 48 if "lds" in kind else wave.map(array)
    wave.s[2:3].u32 = [256, 0x31014000]
    expected = run_store(wave, kind, size, base, [lane * 7 % 19 * stride for lane in range(32)])
    assert (wave.lds if "lds" in kind else array).tobytes() == expected


def test_the_last_lane_wins_through_arrays_that_alias():
    wave, array = wavesim.Wave(), np.zeros(256, np.uint8)
    base = wave.map(array[:64])
    wave.map(array[32:])
    expected = run_store(wave, "global", 8, base, [56, 60] * 15 + [60, 56])
    assert array.tobytes() == expected


@pytest.mark.parametrize("size", [8, 12, 16])
def test_the_last_lane_wins_where_a_buffers_range_cuts_some_stores(size):
    wave, array = wavesim.Wave(), np.zeros(256, np.uint8)
    wave.s[2:3].u32 = [64, 0x31014000]
    offsets = [lane * 7 % 19 * 4 for lane in range(32)]
    expected = run_store(wave, "buffer", size, wave.map(array), offsets)
    assert array.tobytes() == expected[:64] + bytes(192)
