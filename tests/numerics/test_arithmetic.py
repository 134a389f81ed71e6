import itertools
from functools import cache

import numpy as np
import pytest

from tests.numerics import reference as ref
from wavesim.numerics import arithmetic
from wavesim.numerics.formats import FORMATS

NAMES = ["f16", "f32", "f64"]
OPERATIONS = ["add", "sub", "mul", "div", "fma"]


@cache
def sample(name, operation):
    cases = ref.Cases(name + operation)
    return [cases.operands(ref.BY_NAME[name], operation) for _ in range(2100)]


def check(name, operation, rows, mode, chunk=None):
    fmt = ref.BY_NAME[name]
    sources = ref.columns(fmt, rows)
    want = [ref.arithmetic(fmt, operation, row, mode) for row in rows]
    function = getattr(arithmetic, operation)
    got = function(FORMATS[name], *sources, mode)
    assert got.dtype == fmt.dtype
    ref.assert_bits(got, want, *sources)
    if chunk:  # with no awkward neighbour to send it the long way, a lane must still be right
        starts = range(0, len(rows), chunk)
        parts = [
            function(FORMATS[name], *(s[i : i + chunk] for s in sources), mode) for i in starts
        ]
        ref.assert_bits(np.concatenate(parts), want, *sources)


# Each is rounded wrongly by way of float64, or must be flushed.
AWKWARD_FMAS = {
    "halfway": ((0x3F800001, 0x337FFFFE, 0x3F800001), 0x3F0),
    "halfway among denormals": ((0x1A000001, 0x19FFFFFE, 0x00400001), 0x3F0),
    "flushed": ((0x1E000000, 0x1E000000, 0), 0x3C0),
}


@pytest.mark.parametrize("sign", [0, 1 << 31])
@pytest.mark.parametrize(("row", "mode"), AWKWARD_FMAS.values(), ids=AWKWARD_FMAS)
def test_one_awkward_lane_of_a_large_fma_is_found(row, mode, sign):
    a, b, c = row
    rows = [(0x3F800000, 0x40000000, 0x40400000)] * 1100
    rows[777] = (a | sign, b, c | sign)
    check("f32", "fma", rows, mode)


@pytest.mark.parametrize("name", [*NAMES, "bf16"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_rounding_mode_equals_mpfr(name, operation):
    rows = sample(name, operation)
    check(name, operation, rows, ref.DEFAULT_MODE, chunk=3)
    for mode in ref.ROUNDING_MODES[1:]:
        check(name, operation, rows[:500], mode)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_flushing_quieting_and_saturation_follow_mode(name, operation):
    for index, mode in enumerate(ref.ODD_MODES):
        check(name, operation, sample(name, operation)[150 * index :][:250], mode)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_zeros_infinities_and_nans_combine_by_the_rules(name, operation):
    fmt = ref.BY_NAME[name]
    sizes = (0, 1, fmt.one, fmt.inf - 1, fmt.inf)
    special = [*sizes, *(size | fmt.sign for size in sizes), fmt.inf + 5, fmt.nan + 9]
    rows = list(itertools.product(special, repeat=3 if operation == "fma" else 2))
    for mode in (ref.DEFAULT_MODE, 0x0FA, 0x800000):
        check(name, operation, rows, mode)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("mode", [ref.DEFAULT_MODE, 0x300, 0x3FA])
def test_operands_broadcast_in_any_layout_and_stay_unchanged(name, mode):
    fmt = ref.BY_NAME[name]
    edges = np.array(ref.edges(fmt), fmt.dtype)
    edges.flags.writeable = False
    shapes = [edges.reshape(6, 5).T, edges[::6, None], edges[None, ::5], edges[None, 9:10]]
    for sources in itertools.permutations(shapes, 3):
        for operation, count in (("fma", 3), ("mul", 2), ("add", 2)):
            flat = [x.ravel().tolist() for x in np.broadcast_arrays(*sources[:count])]
            want = [ref.arithmetic(fmt, operation, row, mode) for row in zip(*flat, strict=True)]
            got = getattr(arithmetic, operation)(FORMATS[name], *sources[:count], mode)
            ref.assert_bits(got, want, *flat)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("mode", [ref.DEFAULT_MODE, 0x300, 0x3FA])
def test_no_lanes_give_no_results(name, mode):
    empty = np.zeros((0, 32), ref.BY_NAME[name].dtype)
    assert arithmetic.add(FORMATS[name], empty, empty, mode).shape == (0, 32)
    assert arithmetic.fma(FORMATS[name], empty, empty, empty, mode).shape == (0, 32)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("operation", ["add", "mul", "fma"])
def test_a_million_boundary_cases_equal_mpfr_in_every_rounding_mode(name, operation):
    cases = ref.Cases(f"{name} {operation} million")
    for block in range(10):
        rows = [cases.operands(ref.BY_NAME[name], operation) for _ in range(100_000)]
        for mode in ref.ROUNDING_MODES:
            check(name, operation, rows, mode, chunk=1 if block == 0 and mode & 15 == 0 else None)
