"""Where cases come from. Each source numbers its cases, and makes any run of them on demand."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from math import prod

import numpy as np

from wavesim import limits
from wavesim.errors import UsageError
from wavesim.isa.dtypes import to_bits, value_type
from wavesim.matrix import constants, patterns
from wavesim.matrix.datatypes import Array, Port, described
from wavesim.matrix.options import settle
from wavesim.support.options import one_of, whole

CHUNK = 1 << 15  # cases at a time. Random cases depend on it, so it must never change.
_STRIDE = 2654435761  # a prime, so its multiples visit every case of a product once
_RUN = 64  # cases that fill the widest wave


class Inputs(ABC):
    """A source of cases. Its methods are for the runner, and not public."""

    @abstractmethod
    def _total(self, ports: Sequence[Port]) -> int: ...

    @abstractmethod
    def _cases(self, ports: Sequence[Port], start: int, stop: int) -> list[Array]:
        """An array of bits for each port. `start` is a multiple of CHUNK."""

    @abstractmethod
    def _most(self, ports: Callable[[], Sequence[Port]]) -> int:
        """At least `_total`, for planning. Finding the ports takes time, so few ask for them."""

    def _only(self, start: int, stop: int) -> Inputs:
        """What a worker needs in order to make those cases."""
        return self

    def _knowing(self, numbers: tuple[float, ...]) -> Inputs:
        """For a cell whose code names these."""
        return self


@dataclass(frozen=True, kw_only=True)
class Edges(Inputs):
    """Every combination of the operands' edge values, or a spread of `limit` of them."""

    limit: int = 65536

    def __post_init__(self) -> None:
        settle(self, limit=whole("limit", self.limit, 1, 1 << 30))

    def _most(self, ports: Callable[[], Sequence[Port]]) -> int:
        return self.limit

    def _lists(self, ports: Sequence[Port]) -> list[Array]:
        lists = [patterns.edges(port.dtype) for port in ports]
        if prod(map(len, lists)) <= self.limit:
            return lists
        return [patterns.edges(port.dtype, False) for port in ports]

    def _total(self, ports: Sequence[Port]) -> int:
        return min(prod(map(len, self._lists(ports))), self.limit)

    def _cases(self, ports: Sequence[Port], start: int, stop: int) -> list[Array]:
        lists = self._lists(ports)
        total = prod(map(len, lists))
        # Further elements of a packed operand take the combinations in other orders.
        elements = np.arange(max((port.count or 1 for port in ports), default=1))
        index = np.arange(start, stop)[:, None]
        scattered = (index + elements) * _STRIDE
        index = np.where((elements > 0) | (total > self.limit), scattered, index)
        arrays = []
        for position, (port, values) in enumerate(zip(ports, lists, strict=True)):
            # The remainder keeps the digits of a huge product varying within 64 bits.
            digit = index // (prod(map(len, lists[:position])) % _STRIDE) % len(values)
            arrays.append(values[digit[:, : port.count] if port.count else digit[:, 0]])
        return arrays


@dataclass(frozen=True, kw_only=True)
class Constants(Edges):
    """As `Edges`, of the numbers in the code of the subject and the reference, if it has any."""

    limit: int = 16384
    numbers: tuple[float, ...] = ()

    def _knowing(self, numbers: tuple[float, ...]) -> Inputs:
        return replace(self, numbers=numbers)

    def _lists(self, ports: Sequence[Port]) -> list[Array]:
        return [constants.near(self.numbers, port.dtype) for port in ports]

    def _total(self, ports: Sequence[Port]) -> int:
        return super()._total(ports) if self.numbers else 0


@dataclass(frozen=True)
class Random(Inputs):
    """Seeded random bits. `weighted` ones favour zeros, denormals, ties, limits and NaNs."""

    count: int = 10_000
    _: KW_ONLY
    seed: int = 0
    weighted: bool = False

    def __post_init__(self) -> None:
        one_of("weighted", self.weighted, (True, False))
        count = whole("count", self.count, 1, limits.MATRIX_CASES)
        settle(self, count=count, seed=whole("seed", self.seed))

    def _total(self, ports: Sequence[Port]) -> int:
        return self.count

    def _most(self, ports: Callable[[], Sequence[Port]]) -> int:
        return self.count

    def _cases(self, ports: Sequence[Port], start: int, stop: int) -> list[Array]:
        draw = patterns.weighted if self.weighted else patterns.uniform
        arrays = []
        for position, port in enumerate(ports):
            random = np.random.PCG64([self.seed, int(self.weighted), position, start // CHUNK])
            bits = draw(port.dtype, random, (stop - start) * (port.count or 1))
            arrays.append(bits.reshape(-1, *port.axis))
        return arrays


@dataclass(frozen=True)
class Exhaustive(Inputs):
    """Every bit pattern of every operand, in all combinations, or those in `range(start, stop)`.

    Several operands count as one number, with the first in its lowest bits.
    """

    start: int = 0
    stop: int | None = None

    def __post_init__(self) -> None:
        settle(self, start=whole("start", self.start, 0, (1 << 64) - 1))
        if self.stop is not None:
            settle(self, stop=whole("stop", self.stop, self.start + 1, 1 << 64))

    def _total(self, ports: Sequence[Port]) -> int:
        width = sum(port.width for port in ports)
        stop = 1 << width if self.stop is None else self.stop
        if not self.start < stop <= 1 << width:
            beyond = f"stop={stop:#x}" if self.stop else f"start={self.start:#x}"
            raise UsageError(f"{described(ports)} has 2^{width} cases, so {beyond} is too large")
        if (total := stop - self.start) > limits.MATRIX_CASES:
            most = limits.MATRIX_CASES.bit_length() - 1
            size = f"2^{width}" if total == 1 << width else f"a range of {total:,}"
            message = f"{described(ports)} has {size} cases, and the limit is 2^{most}"
            raise UsageError(message, hint="give a range, or use Edges and Random for this cell")
        if stop > 1 << 64:
            raise UsageError("a range must stop by 2^64")
        return total

    def _most(self, ports: Callable[[], Sequence[Port]]) -> int:
        return self._total(ports())

    def _cases(self, ports: Sequence[Port], start: int, stop: int) -> list[Array]:
        total = self._total(ports)
        word: type = np.uint32 if self.start + total <= 1 << 32 else np.uint64
        # Cases count up within a wave, but the waves of a chunk come from all over, so that
        # shuffling it mixes the high bits too.
        firsts = np.arange(start, stop, _RUN, dtype=np.uint64)
        # The stride permutes a power of two, so each binary digit of the total is a block.
        if (block := 1 << (total ^ start).bit_length() - 1) > CHUNK:
            firsts = firsts * _STRIDE % block + start // block * block
        runs: Array = (firsts + self.start).astype(word)[:, None] + np.arange(_RUN, dtype=word)
        index: Array = runs.ravel()[: stop - start]
        arrays = []
        for port in ports:
            elements = []
            for _ in range(port.count or 1):
                elements.append(index.astype(port.dtype.bits) & (1 << port.dtype.width) - 1)
                index = index >> port.dtype.width
            arrays.append(np.stack(elements, -1) if port.count else elements[0])
        return arrays


class Arrays(Inputs):
    """Your own cases: an array or a list for each argument, taken as `wavesim.op` takes them."""

    def __init__(self, *arrays: object) -> None:
        if not arrays:
            raise UsageError("Arrays needs an array for each argument")
        self._arrays = [a if isinstance(a, np.ndarray | np.generic) else _listed(a) for a in arrays]
        lengths = {array.shape[0] for array in self._arrays if array.ndim}
        if len(lengths) > 1:
            raise UsageError(f"the arrays have different lengths: {sorted(lengths)}")
        self._start, self._length = 0, lengths.pop() if lengths else 1

    def __repr__(self) -> str:
        return f"<Arrays of {self._length:,} cases>"

    def _total(self, ports: Sequence[Port]) -> int:
        if len(self._arrays) != len(ports):
            given = f"Arrays has {len(self._arrays)}"
            raise UsageError(f"the subject takes the arguments {described(ports)}, and {given}")
        for array, port in zip(self._arrays, ports, strict=True):
            if array.ndim > 1 + len(port.axis):
                message = f"the array for {port.name} has the shape {array.shape}"
                raise UsageError(message, hint="cases go along the first axis: use .ravel()")
        return self._length

    def _most(self, ports: Callable[[], Sequence[Port]]) -> int:
        return self._length

    def _cases(self, ports: Sequence[Port], start: int, stop: int) -> list[Array]:
        pieces = self._pieces(start, stop)
        arrays = [as_bits(piece, port) for piece, port in zip(pieces, ports, strict=True)]
        shapes = [(stop - start, *port.axis) for port in ports]
        return [np.array(np.broadcast_to(*pair)) for pair in zip(arrays, shapes, strict=True)]

    def _only(self, start: int, stop: int) -> Inputs:
        part = copy.copy(self)
        part._arrays, part._start = self._pieces(start, stop), start
        return part

    def _pieces(self, start: int, stop: int) -> list[Array | np.generic]:
        rows = slice(start - self._start, stop - self._start)
        return [np.asarray(array)[rows] if array.ndim else array for array in self._arrays]


def _listed(value: object) -> Array:
    """Python numbers stay as they are until we know each cell's dtype."""
    try:
        return np.array(value, object)
    except ValueError:
        raise UsageError("an argument of Arrays is not a rectangular list of numbers") from None


def as_bits(value: object, port: Port) -> Array:
    """By the rule of `wavesim.op`: values of the dtype, raw unsigned bits, or Python numbers."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    return to_bits(value, value_type(port.type), port.name).view(port.dtype.bits)


DEFAULT_INPUTS = (Edges(), Random(), Random(weighted=True), Constants())
