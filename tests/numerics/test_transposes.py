import numpy as np
import pytest

from wavesim.numerics import transposes


def registers(items, bits):
    """Each lane's list of items, packed into registers of one wave."""
    joined = [sum(item << bits * n for n, item in enumerate(lane)) for lane in items]
    count = len(items[0]) * bits // 32
    return [np.array([[x >> 32 * r & 0xFFFFFFFF for x in joined]], np.uint32) for r in range(count)]


@pytest.mark.parametrize("lanes", [32, 64])
@pytest.mark.parametrize("bits", [8, 16])
def test_rdna4_turns_runs_of_rows_into_runs_of_k(bits, lanes):
    matrix = np.random.default_rng(0).integers(0, 2**bits, (16, 16))
    loaded = [
        matrix[lane & 8 :, lane // 16 % 2 * 8 + lane % 8][:8].tolist() for lane in range(lanes)
    ]
    loaded[32:] = [[0] * 8] * (lanes - 32)
    starts = [0, 8] if lanes == 32 else [0, 8, 4, 12]
    expected = [
        matrix[lane % 16, starts[lane // 16] :][: 256 // lanes].tolist() for lane in range(lanes)
    ]
    found = transposes.transpose_eights(bits, lanes, registers(loaded, bits))
    np.testing.assert_array_equal(found, registers(expected, bits))


@pytest.mark.parametrize(("bits", "items"), [(16, 4), (8, 8), (6, 16), (4, 16)])
def test_cdna4_gives_each_lane_a_column_of_what_its_sixteen_lanes_loaded(bits, items):
    tiles = np.random.default_rng(0).integers(0, 2**bits, (4, items, 16))
    loaded = tiles.reshape(64, items).tolist()
    expected = tiles.swapaxes(1, 2).reshape(64, items).tolist()
    found = transposes.transpose_sixteens(bits, registers(loaded, bits))
    np.testing.assert_array_equal(found, registers(expected, bits))
