import numpy as np
import pytest

import wavesim

GLOBAL = [
    (32, "b128 v[4:7]", "u2"),
    (64, "b128 v[4:5]", "u2"),
    (32, "b64 v[4:5]", "u1"),
    (64, "b64 v4", "u1"),
]


def column_major(lanes, dtype):
    """A wave whose first 32 lanes point at eight rows of one column each, and the matrix."""
    matrix = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (16, 16)).astype(dtype)
    wave = wavesim.Wave(arch="gfx1201", wave_size=lanes)
    address = wave.map(matrix.T.copy())
    wave.sgpr[0:2] = address & 0xFFFFFFFF, address >> 32
    lane = np.arange(32)
    wave.vgpr[:, 0] = 1 << 30  # where lanes 32-63 would fault
    wave.vgpr[:32, 0] = ((lane // 16 * 8 + lane % 8) * 16 + (lane & 8)) * matrix.itemsize
    return wave, matrix


@pytest.mark.parametrize(("lanes", "form", "dtype"), GLOBAL)
def test_global_load_tr_leaves_part_of_a_row_in_each_lane(lanes, form, dtype):
    wave, matrix = column_major(lanes, dtype)
    wave.run(f"global_load_tr_{form}, v0, s[0:1]")
    held = 256 // lanes
    expected = [matrix[lane % 16, (0, 8, 4, 12)[lane // 16] :][:held] for lane in range(lanes)]
    found = np.ascontiguousarray(wave.vgpr[:, 4:8]).view(dtype)
    np.testing.assert_array_equal(found[:, :held], expected)
    assert not found[:, held:].any()


def test_a_transposing_load_does_nothing_with_no_lanes_and_is_refused_with_some():
    wave, _ = column_major(32, "u2")
    wave.exec = 0
    wave.run("global_load_tr_b128 v[4:7], v0, s[0:1]")
    assert not wave.vgpr[:, 4:8].any()
    wave.exec = 0xFFFF
    with pytest.raises(wavesim.UnsupportedInstruction, match="unless all lanes are active"):
        wave.run("global_load_tr_b128 v[4:7], v0, s[0:1]")


@pytest.mark.parametrize(("bits", "size"), [(16, 64), (8, 64), (6, 96), (4, 64)])
def test_ds_read_tr_leaves_a_column_in_each_lane(bits, size):
    tiles = np.random.default_rng(0).integers(0, 2, (4, size // bits, 16, bits), np.uint8)
    wave = wavesim.Wave(arch="gfx950")
    pieces = np.packbits(tiles, bitorder="little").reshape(64, -1)
    wave.lds[32 : 32 + 1024].reshape(64, 16)[:, : size // 8] = pieces
    wave.vgpr[:, 0] = 16 * np.arange(64)
    wave.run(f"ds_read_b{size}_tr_b{bits} v[4:{3 + size // 32}], v0 offset:32")
    expected = np.packbits(tiles.swapaxes(1, 2), bitorder="little").view(np.uint32)
    np.testing.assert_array_equal(wave.vgpr[:, 4 : 4 + size // 32].ravel(), expected)
