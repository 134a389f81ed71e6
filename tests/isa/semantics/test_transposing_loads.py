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


# For each run of result lanes, the lanes whose elements they take in turn, as rocjitsu has them.
HOLDERS = {
    16: [range(0, 8), range(8, 16), range(16, 24), range(24, 32)],
    8: [[n + m for n in (0, 1, 2, 3, 8, 9, 10, 11)] for m in (0, 4, 16, 20)],
    6: [[n + m for n in range(32) if not n & 4] for m in (0, 4)],
    4: [[*range(0, 8), *range(16, 24)], [*range(8, 16), *range(24, 32)]],
}


def gfx1250_wave(bits):
    """Each lane points at a row of its own, in LDS and in memory. Also the registers expected."""
    side = 32 // len(HOLDERS[bits])
    rows = np.random.default_rng(bits).integers(0, 2, (32, side, bits), np.uint8)
    wave, memory = wavesim.Wave(arch="gfx1250", lds_size=1024), np.zeros((32, 16), np.uint8)
    memory[:, : side * bits // 8] = np.packbits(rows, bitorder="little").reshape(32, -1)
    wave.lds[:512], wave.s[0:1].u64 = memory.ravel(), wave.map(memory)
    wave.vgpr[:, 0] = 16 * np.arange(32)
    columns = [rows[list(lanes), column] for lanes in HOLDERS[bits] for column in range(side)]
    return wave, np.packbits(columns, bitorder="little").view(np.uint32).reshape(32, -1)


@pytest.mark.parametrize(("bits", "size"), [(16, 128), (8, 64), (6, 96), (4, 64)])
@pytest.mark.parametrize(("space", "base"), [("ds", ""), ("global", ", s[0:1]")])
def test_gfx1250_leaves_a_column_in_each_lane(space, base, bits, size):
    wave, expected = gfx1250_wave(bits)
    run = wave.run(f"{space}_load_tr{bits}_b{size} v[4:{3 + size // 32}], v0{base}")
    np.testing.assert_array_equal(wave.vgpr[:, 4 : 4 + size // 32], expected)
    assert bool(run.approximate) == (bits == 6 or (space, bits) == ("global", 8))


def test_all_lanes_take_part_in_gfx1250s_load_from_lds_unless_none_is_active():
    wave, expected = gfx1250_wave(16)
    wave.exec = 0
    wave.run("ds_load_tr16_b128 v[4:7], v0")
    assert not wave.vgpr[:, 4:8].any()
    wave.exec = 2
    wave.run("ds_load_tr16_b128 v[4:7], v0")
    np.testing.assert_array_equal(wave.vgpr[:, 4:8], expected)
