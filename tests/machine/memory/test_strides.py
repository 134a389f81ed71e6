"""A slice stands in for a gather only where both give the same."""

import numpy as np
import pytest

from wavesim.machine.memory import strides as module
from wavesim.machine.memory.strides import find_strides


@pytest.fixture(autouse=True)
def however_few_lanes(monkeypatch):
    monkeypatch.setattr(module, "FEWEST_LANES", 2)


def counted(start, *axes):
    """Nested loops of (length, stride), the outermost first."""
    numbers = [start]
    for length, stride in axes:
        numbers = [number + step * stride for number in numbers for step in range(length)]
    return np.array(numbers, np.int64).astype(np.uint32).reshape(-1, 32)


REGULAR = {
    "contiguous": counted(7, (96, 1)),
    "one element": counted(7, (64, 0)),
    "rows of a tile": counted(0, (3, 200), (2, 0), (4, 20), (8, 0)),
    "columns of a tile": counted(5, (3, 0), (5, 16), (2, 0), (16, 1)),
    "transposed": counted(0, (8, 1), (12, 8)),
    "overlapping": counted(0, (6, 3), (16, 2)),
}


@pytest.mark.parametrize("index", REGULAR.values(), ids=REGULAR)
def test_strides_read_what_the_index_does(index):
    elements, strides = np.arange(index.max() + 1, dtype=np.uint32) * 3, find_strides(index)
    assert strides.read(elements).ravel().tolist() == (index.ravel() * 3).tolist()
    assert strides.pattern.distinct == (len(set(index.flat)) == index.size)
    with pytest.raises(IndexError):
        strides.read(elements[:-1])


@pytest.mark.parametrize("index", REGULAR.values(), ids=REGULAR)
def test_any_one_lane_out_of_step_is_noticed(index):
    for lane in range(index.size):
        changed = index.copy()
        changed.flat[lane] += 1
        assert find_strides(changed) is None


@pytest.mark.parametrize(
    "index",
    [counted(2**32 - 40, (64, 1)), counted(0, (4, 3 << 29), (16, 1)), counted(99, (64, -1))],
    ids=["wraps in a run", "wraps between runs", "descends"],
)
def test_an_index_that_wraps_or_descends_is_left_to_the_gather(index):
    assert find_strides(index) is None
