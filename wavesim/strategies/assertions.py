"""Comparisons that show what differs, lane by lane."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.matrix.causes import explain
from wavesim.matrix.comparison import Compare, judge
from wavesim.matrix.datatypes import Array, Port, Value, find_dtype
from wavesim.matrix.inputs import as_bits

_SHOWN = 4  # lanes


def assert_same_bits(
    actual: object,
    expected: object,
    *,
    inputs: Array | Sequence[Array] | Mapping[str, Array] = (),
    compare: Compare | None = None,
) -> None:
    """Raise AssertionError, with each wrong lane in hex and as a value, unless all bits agree.

    `expected` is taken as `wavesim.op` takes arguments: values of the same dtype, raw unsigned
    bits, or Python numbers. `inputs` are shown beside each lane, and help to name the cause.
    `compare` loosens the comparison.
    """
    __tracebackhide__ = True
    if not isinstance(actual, np.ndarray | np.generic):
        raise UsageTypeError(f"actual must be a NumPy array or scalar, not {type(actual).__name__}")
    port = Port("actual", find_dtype(actual.dtype))
    ours, theirs = as_bits(actual, port), as_bits(expected, Port("expected", port.dtype))
    if theirs.ndim and theirs.shape != ours.shape:
        raise AssertionError(f"the shape is {ours.shape}, and {theirs.shape} was expected")
    if not ours.size:
        raise AssertionError("the arrays are empty, so there is nothing to compare")
    if not isinstance(inputs, Mapping):
        arrays = [inputs] if isinstance(inputs, np.ndarray | np.generic) else inputs
        inputs = {f"input {n}": array for n, array in enumerate(arrays)}
    columns = [_column(name, array, ours.shape) for name, array in inputs.items()]
    theirs = np.broadcast_to(theirs, ours.shape)
    if text := differences(port, ours, theirs, compare, lambda at: [c(at) for c in columns]):
        raise AssertionError(text)


Index = tuple[int, ...]


def _column(name: str, array: object, shape: Index) -> Callable[[Index], Value]:
    """An input's value at each place of the result. Either of the two may be packed."""
    array = np.asarray(array)
    dtype, shared = find_dtype(array.dtype), min(array.ndim, len(shape))
    count = array.shape[-1] if array.ndim > shared else None
    if array.ndim > shared + 1 or array.shape[:shared] != shape[:shared]:
        raise UsageError(f"{name} has the shape {array.shape}, and the result {shape}")
    return lambda at: Port(name, dtype, count).value(array[at[:shared]])


def differences(
    port: Port,
    actual: Array,
    expected: Array,
    compare: Compare | None,
    inputs_at: Callable[[Index], Iterable[Value]],
) -> str:
    """An account of the lanes that differ, or nothing if none does."""
    if compare is not None and not isinstance(compare, Compare):
        raise UsageTypeError(f"compare must be a wavesim.matrix.Compare, not {compare!r}")
    if np.array_equal(actual, expected):
        return ""
    wrong: Any = judge(compare or Compare(), port.dtype, actual.ravel(), expected.ravel())[0]
    wrong = wrong.reshape(actual.shape)
    wrong = wrong.any(-1) if port.count else wrong
    if not (count := int(np.count_nonzero(wrong))):
        return ""
    lines = [f"{count:,} of {wrong.size:,} lanes differ{'s' * (count == 1)}"] * bool(wrong.ndim)
    for at in map(tuple, np.argwhere(wrong)[:_SHOWN].tolist()):
        inputs, ours, theirs = list(inputs_at(at)), port.value(actual[at]), port.value(expected[at])
        place = f"lane {', '.join(map(str, at))}: " if at else ""
        rows = [*((x.name, x) for x in inputs), ("actual", ours), ("expected", theirs)]
        lines += [place + explain(inputs, ours, theirs), *(f"  {k:<8} {v}" for k, v in rows)]
    return "\n".join(lines + [f"and {count - _SHOWN:,} more"] * (count > _SHOWN))
