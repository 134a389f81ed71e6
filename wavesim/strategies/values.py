"""Bit patterns, arrays of them, masks and MODEs.

An array costs Hypothesis a few choices, whatever its size: NumPy fills it from a seed, and the
other choices blank out lanes and bits. Shrinking those leaves one lane with few bits set.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from hypothesis import strategies as st

from wavesim.isa.mode import DENORMALS, ROUNDINGS, Mode
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix.datatypes import Array, Port
from wavesim.matrix.patterns import edges, weighted
from wavesim.runtime.interactive.function import Op, op
from wavesim.support.options import one_of, whole

_LARGEST = 1 << 20  # elements
_SEEDS = st.integers(0, 2**32 - 1)


@cache
def amounts(most: int, least: int) -> st.SearchStrategy[int]:
    """Nearly always `most`, yet shrinking towards `least` by bisection."""
    return st.integers(least, 16 * most).map(lambda amount: min(amount, most))


def ends_kept(width: int, high: int, low: int) -> int:
    """A mask of so many bits at each end."""
    return (1 << high) - 1 << width - high | (1 << low) - 1


class Filler:
    """Draws arrays of `size` that share a seed, and a `window` of lanes that are not blank."""

    def __init__(self, draw: st.DrawFn, size: int) -> None:
        self._draw, self._size = draw, size
        # The window closes in from the right, and then from the left.
        stop = draw(amounts(size, 1))
        self.window = slice(max(stop - draw(amounts(size, 1)), 0), stop)
        self._random = np.random.PCG64(draw(_SEEDS))

    def lanes(self, port: Port) -> Array:
        full = self._values(port, self._size)
        bits = np.zeros_like(full)
        bits[self.window] = full[self.window]
        return bits

    def scalar(self, port: Port) -> Array:
        return self._values(port, 1).reshape(port.axis)

    def _values(self, port: Port, count: int) -> Array:
        width = port.dtype.width
        # Bits are kept at both ends. Alone, either end would grow to cover for the other.
        both, high, low = (self._draw(amounts(width, 0)) for _ in range(3))
        kept = ends_kept(width, min(both, high), min(both, low))
        bits: Array = weighted(port.dtype, self._random, count * (port.count or 1)) & kept
        return bits.reshape(count, *port.axis)


def bit_patterns(dtype: object) -> st.SearchStrategy[int]:
    """The bits of one value: often a zero, a denormal, a tie, a limit or a NaN with a payload."""
    port = Port.parse("", dtype)
    found = port.dtype
    element = st.one_of(
        st.integers(0, 2 * found.sign - 1),
        st.sampled_from(edges(found, False).tolist()),
        st.sampled_from(edges(found).tolist()),
        _SEEDS.map(lambda seed: int(weighted(found, np.random.PCG64(seed), 1)[0])),
    )
    if port.count is None:
        return element
    elements = st.tuples(*[element] * port.count)
    return elements.map(lambda parts: sum(x << found.width * n for n, x in enumerate(parts)))


def lanes(dtype: object, *, size: int = 32) -> st.SearchStrategy[Array]:
    """An array of the dtype, weighted as `bit_patterns` is. It shrinks to zeros and one lane."""
    port, count = Port.parse("", dtype), whole("size", size, 1, _LARGEST)

    @st.composite
    def lanes(draw: st.DrawFn) -> Array:
        return Filler(draw, count).lanes(port).view(port.dtype.numpy)

    return lanes()


def operands(
    instruction: str | Op, *, arch: str = DEFAULT_ARCH, max_size: int = 256
) -> st.SearchStrategy[tuple[Array, ...]]:
    """An array for each argument of `wavesim.op(instruction)`. They shrink to one element each."""
    function = instruction if isinstance(instruction, Op) else op(instruction, arch=arch)
    ports = [Port.parse(each.name, each.type) for each in function.inputs]
    size = whole("max_size", max_size, 1, _LARGEST)

    @st.composite
    def operands(draw: st.DrawFn) -> tuple[Array, ...]:
        filler = Filler(draw, size)
        return tuple(filler.lanes(port)[filler.window].view(port.dtype.numpy) for port in ports)

    return operands()


def exec_masks(*, wave_size: int = 32) -> st.SearchStrategy[int]:
    """Full, empty, single lanes, runs, halves, rows and ragged masks. They shrink to full."""
    one_of("wave_size", wave_size, (32, 64))
    full, lane = (1 << wave_size) - 1, st.integers(0, wave_size - 1)
    stripes = [full // ((1 << run) + 1) for run in (1, 2, 4, 8, 16, 32) if run < wave_size]
    return st.one_of(
        st.just(full),
        lane.map(lambda n: full ^ 1 << n),
        lane.map(lambda n: 1 << n),
        lane.map(lambda n: full >> n),
        st.sampled_from([0, *stripes, *(full ^ stripe for stripe in stripes)]),
        st.binary(min_size=8, max_size=8).map(lambda off: full & ~int.from_bytes(off)),
    )


def modes(*, arch: str = DEFAULT_ARCH) -> st.SearchStrategy[Mode]:
    """Every setting of the float fields that a target has. They shrink to its default."""
    target = find_target(arch)
    flags: Sequence[str] = ("ieee", "dx10_clamp") if target.ieee_mode_bits else ()
    rounding, denormals = st.sampled_from(ROUNDINGS), st.sampled_from(DENORMALS[::-1])
    return st.builds(
        Mode,
        st.just(target.default_mode),
        rounding_f32=rounding,
        rounding_f16_f64=rounding,
        denormals_f32=denormals,
        denormals_f16_f64=denormals,
        fp16_overflow=st.booleans(),
        **{flag: st.sampled_from([True, False]) for flag in flags},
    )
