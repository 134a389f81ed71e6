"""Atomics in which every lane takes effect, in order, however many share an address."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavesim.compiler.effects import Combine
from wavesim.machine.memory.access import Atomic, Picked, Update, Words
from wavesim.numerics.arithmetic import add
from wavesim.numerics.encoding import has_nan
from wavesim.numerics.formats import F32, F64
from wavesim.numerics.lanes import Array
from wavesim.numerics.mode import DEFAULT

_ADDRESSES_PER_ROUND = 16  # a round costs about as much as summing this many, one at a time

_COMBINE: dict[Combine, np.ufunc] = {
    Combine.ADD: np.add,
    Combine.AND: np.bitwise_and,
    Combine.OR: np.bitwise_or,
    Combine.XOR: np.bitwise_xor,
    **dict.fromkeys([Combine.UMIN, Combine.SMIN], np.minimum),
    **dict.fromkeys([Combine.UMAX, Combine.SMAX], np.maximum),
}


def apply_in_lanes(view: Array, index: Array, picked: Picked, atomic: Atomic) -> Array:
    """As `apply_atomic`, from and to the arrays of whole waves."""
    places = picked.take(index)
    values = [
        np.broadcast_to(operand[0], places.shape) if operand.size == 1 else picked.take(operand)
        for operand in atomic.operands
    ]
    found = apply_atomic(view, places, atomic.update, values, atomic.returns)
    return picked.put(found) if atomic.returns else found


def apply_atomic(
    view: Array, index: Array, update: Update, operands: Words, returns: bool
) -> Array:
    """Update `view[index]`, lane by lane. Gives what each lane found there, if it `returns`."""
    if not index.size:
        return view[:0]
    if update is Combine.SUB:
        update, operands = Combine.ADD, [-operands[0]]
    kind = view.dtype
    if update in (Combine.SMIN, Combine.SMAX):
        view, operands = view.view(f"i{kind.itemsize}"), [operands[0].view(f"i{kind.itemsize}")]
    if isinstance(update, Combine) and update is not Combine.FADD and not returns:
        if update is Combine.SWAP:
            view[index] = operands[0]
        else:
            _COMBINE[update].at(view, index, operands[0])
        return operands[0].view(kind)
    order = np.argsort(index, kind="stable")
    index, operands = index[order], [operand[order] for operand in operands]
    starts = np.flatnonzero(np.concatenate([[True], index[1:] != index[:-1]]))
    ends = np.append(starts[1:], index.size)
    if update is Combine.FADD:
        found, final = _summed(view[index[starts]], starts, ends, operands[0], returns)
    elif isinstance(update, Combine):
        found, final = _scanned(view[index[starts]], starts, ends, update, operands[0])
    else:
        found, final = _in_rounds(view[index[starts]], starts, ends, update, operands)
    view[index[starts]] = final
    result = np.empty_like(found)
    result[order] = found
    return result.view(kind)


def _scanned(
    first: Array, starts: Array, ends: Array, name: Combine, values: Array
) -> tuple[Array, Array]:
    """An associative update: a running total over each address's lanes, by doubling."""
    if name is not Combine.SWAP:
        combine, lengths = _COMBINE[name], ends - starts
        rank = np.arange(values.size) - np.repeat(starts, lengths)
        values[starts] = combine(first, values[starts])
        for distance in (1 << i for i in range(int(lengths.max() - 1).bit_length())):
            earlier, later = values[:-distance], values[distance:]
            values[distance:] = np.where(
                rank[distance:] >= distance, combine(earlier, later), later
            )
    found = np.roll(values, 1)
    found[starts] = first
    return found, values[ends - 1]


def _summed(
    first: Array, starts: Array, ends: Array, values: Array, returns: bool
) -> tuple[Array, Array]:
    """IEEE addition. The host gives the same sums in the same order, but not the same NaNs."""
    kind, lengths = f"f{first.itemsize}", ends - starts
    final, addends = first.view(kind).copy(), values.view(kind)
    np.add.at(final, np.repeat(np.arange(starts.size), lengths), addends)
    if has_nan(final) or (returns and starts.size > _ADDRESSES_PER_ROUND * lengths.max()):
        fmt = F32 if first.itemsize == 4 else F64
        return _in_rounds(first, starts, ends, lambda a, b: add(fmt, a, b, DEFAULT), [values])
    found = np.roll(addends, 1)
    found[starts] = first.view(kind)
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True) if returns else ():
        found[start:end] = np.add.accumulate(found[start:end])
    return found.view(first.dtype), final.view(first.dtype)


def _in_rounds(
    first: Array, starts: Array, ends: Array, update: Callable[..., Array], operands: Words
) -> tuple[Array, Array]:
    """Any update. Each round tries a window of lanes on each address, up to the first change.

    So thousands of failing compare-and-swaps on one address take a few rounds, not one each.
    """
    found, final = np.empty(ends[-1], first.dtype), first.copy()
    live, position, window = np.arange(starts.size), starts, 1
    while live.size:
        columns, current = np.arange(window), final[live][:, None]
        lanes = position[:, None] + columns
        inside = lanes < ends[live][:, None]
        lanes = np.where(inside, lanes, position[:, None])
        new = np.broadcast_to(
            update(current, *(operand[lanes] for operand in operands)), lanes.shape
        )
        changes = (new != current) & inside
        changed = changes.any(axis=1)
        last = np.where(changed, changes.argmax(axis=1), window - 1)
        done = inside & (columns <= last[:, None])
        found[lanes[done]] = np.broadcast_to(current, lanes.shape)[done]
        final[live[changed]] = new[changed, last[changed]]
        position = position + last + 1
        unfinished = position < ends[live]
        live, position = live[unfinished], position[unfinished]
        window = min(8 * int(last.max() + 1), 1 + 4 * found.size // max(live.size, 1))
    return found, final
