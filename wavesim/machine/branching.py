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
    left = flat != flat[0]
    if not left.any():
        return [(flat.item(0), waves)]
    parts = [(flat.item(0), waves.subset(np.flatnonzero(~left)))]
    while (rest := np.flatnonzero(left)).size:
        same = flat == flat[rest[0]]
        parts.append((flat.item(rest[0]), waves.subset(np.flatnonzero(same))))
        left &= ~same
    return parts
