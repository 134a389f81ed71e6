"""Moves the elements of an `Op`'s arrays into the registers of waves, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.compiler.lower.registers import SCC
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array, ballot
from wavesim.runtime.interactive.signature import Port


def write_port(waves: Waves, port: Port, piece: Array, lanes: int) -> None:
    """Put elements in a port's registers, `lanes` of them in each wave."""
    if port.index == SCC and port.file == "s":
        waves.s[SCC] = piece.reshape(-1, 1)
        return
    if port.file == "mask":
        piece = ballot(piece.reshape(-1, lanes), waves.batch.wave_size)
        lanes = 1
    file = waves.v if port.file == "v" else waves.s
    rows = np.ascontiguousarray(piece).reshape(len(piece), -1)
    if (width := rows.shape[1] * rows.itemsize * 8) < 32:
        # Repeating a narrow value serves whichever field op_sel picks.
        factor = 0xFFFFFFFF // ((1 << width) - 1) if port.low is None else 1 << port.low
        word = rows.view(f"u{width // 8}").reshape(-1, lanes) * np.uint32(factor)
        file[port.index] = word | file[port.index] if port.index in file else word
        return
    for i, word in enumerate(rows.view(np.uint32).T):
        file[port.index + i] = np.ascontiguousarray(word).reshape(-1, lanes)


def read_port(waves: Waves, port: Port, result: Array, lanes: int) -> None:
    """Fill `result` from a port's registers, with `lanes` elements from each wave."""

    def column(value: Any) -> Array:
        value = np.asarray(value, bool if port.type.width == 1 else np.uint32)
        if value.shape != (waves.size, lanes):
            value = np.broadcast_to(value[:, :lanes] if value.ndim else value, (waves.size, lanes))
        flat: Array = value.reshape(-1)[: len(result)]
        return flat

    file = waves.v if port.file == "v" else waves.s
    if port.file == "mask":
        mask = waves.active(*(file[port.index + i] for i in range(port.count)))
        result[...] = column(mask.bits)
    elif port.type.width == 1:
        result[...] = column(file[port.index])
    elif port.type.width < 32:
        word = column(file[port.index])
        narrow = result.reshape(len(result), -1).view(f"u{port.type.width // 8}")
        narrow[:, 0] = word >> port.low if port.low else word
    else:
        for i, words in enumerate(result.reshape(len(result), -1).view(np.uint32).T):
            words[...] = column(file[port.index + i])
