"""How the waves at one address part."""

from __future__ import annotations

import numpy as np

from wavesim.isa.registers import NEW_MODE
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array
from wavesim.state import Scalar


def follow(waves: Waves, target: Scalar | None) -> list[Waves]:
    """The groups that waves form after a jump or, with no target, after a change of MODE."""
    parts = split(waves, waves.s.pop(NEW_MODE) if target is None else target)
    for value, part in parts:
        setattr(part, "mode" if target is None else "pc", value)
    return [part for _, part in parts]


def split(waves: Waves, values: Scalar) -> list[tuple[int, Waves]]:
    """The waves in groups that agree on a value, each with that value."""
    if not isinstance(values, np.ndarray):
        return [(values, waves)]
    flat: Array = values.ravel()
    first = flat.item(0)
    differs = flat != first
    (rest,) = differs.nonzero()
    if not rest.size:
        return [(first, waves)]
    others, groups = flat.take(rest), [(~differs).nonzero()[0], rest]
    if np.count_nonzero(others != others.item(0)):  # one sort serves any number of ways
        order = others.argsort(kind="stable")
        groups[1:] = np.split(rest[order], np.flatnonzero(np.diff(others[order])) + 1)
    return [(flat.item(chosen[0]), waves.subset(chosen)) for chosen in groups]
