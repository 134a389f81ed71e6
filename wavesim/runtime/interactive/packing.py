"""Moves the elements of an `Op`'s arrays into the registers of waves, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesim.isa.dtypes import is_sub_byte, pack_codes, unpack_codes
from wavesim.isa.registers import SCC
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array, ballot
from wavesim.runtime.interactive.signature import Binding


def write_binding(waves: Waves, binding: Binding, piece: Array, lanes: int) -> None:
    """Put elements in a binding's registers, `lanes` of them in each wave."""
    if binding.index == SCC and binding.file == "s":
        waves.s[SCC] = piece.reshape(-1, 1)
        return
    if binding.file == "mask":
        piece = ballot(piece.reshape(-1, lanes), waves.batch.wave_size)
        lanes = 1
    file = waves.v if binding.file == "v" else waves.s
    rows = np.ascontiguousarray(piece).reshape(len(piece), -1)
    if binding.type.element and is_sub_byte(binding.type):
        rows = pack_codes(rows, binding.type.element.width)
    if (width := rows.shape[1] * rows.itemsize * 8) < 32:
        # Repeating a narrow value serves whichever field op_sel picks.
        factor = 0xFFFFFFFF // ((1 << width) - 1) if binding.low is None else 1 << binding.low
        word = rows.view(f"u{width // 8}").reshape(-1, lanes) * np.uint32(factor)
        file[binding.index] = word | file[binding.index] if binding.index in file else word
        return
    for i, word in enumerate(rows.view(np.uint32).T):
        file[binding.index + i] = np.ascontiguousarray(word).reshape(-1, lanes)


def read_binding(waves: Waves, binding: Binding, result: Array, lanes: int) -> None:
    """Fill `result` from a binding's registers, with `lanes` elements from each wave."""
    if binding.type.element and is_sub_byte(binding.type):
        octets = np.empty((len(result), binding.type.width // 8), np.uint8)
        _read_bits(waves, binding, octets, lanes)
        codes = unpack_codes(octets, binding.type.element.width, result.shape[1])
        result[...] = codes.view(result.dtype)
    else:
        _read_bits(waves, binding, result, lanes)


def _read_bits(waves: Waves, binding: Binding, result: Array, lanes: int) -> None:
    def column(value: Any) -> Array:
        value = np.asarray(value, bool if binding.type.width == 1 else np.uint32)
        if value.shape != (waves.size, lanes):
            value = np.broadcast_to(value[:, :lanes] if value.ndim else value, (waves.size, lanes))
        flat: Array = value.reshape(-1)[: len(result)]
        return flat

    file = waves.v if binding.file == "v" else waves.s
    if binding.file == "mask":
        mask = waves.active(*(file[binding.index + i] for i in range(binding.count)))
        result[...] = column(mask.bits)
    elif binding.type.width == 1:
        result[...] = column(file[binding.index])
    elif binding.type.width < 32:
        word = column(file[binding.index])
        narrow = result.reshape(len(result), -1).view(f"u{binding.type.width // 8}")
        narrow[:, 0] = word >> binding.low if binding.low else word
    else:
        for i, words in enumerate(result.reshape(len(result), -1).view(np.uint32).T):
            words[...] = column(file[binding.index + i])
