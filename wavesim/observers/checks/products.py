"""Which elements of a matrix product come from undefined elements of its factors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from wavesim.compiler.steps import Step
from wavesim.isa.matrix_layout import modifiers_of, operand_layouts, operand_of
from wavesim.numerics.lanes import Array
from wavesim.observers.checks.registers import VECTORS, members, register_set

# The axis along which an operand's elements meet in one result, after those of wave and block.
_SUMMED_AXES = {"A": (3,), "index": (3,), "A scale": (3,), "B": (2,), "B scale": (2,), "C": ()}

Registers = Callable[[int], Array]  # by their numbers in a set


class Product:
    def __init__(self, step: Step) -> None:
        instruction, compiler = step.instruction, step.compiler
        self.layouts = operand_layouts(
            instruction.mnemonic,
            arch=compiler.target.name,
            wave_size=compiler.wave_size,
            modifiers=modifiers_of(instruction),
        )
        operands = {name: operand_of(instruction, name, self.layouts) for name in _SUMMED_AXES}
        self.sources = {
            name: members(register_set(operand, compiler.target))
            for name, operand in operands.items()
            if operand and name in self.layouts and register_set(operand, compiler.target)
        }
        for name, own in self.sources.items():
            if own[0] < VECTORS:  # one byte of a scalar is every scale: an MFMA's is an exponent
                layout, low = self.layouts[name], 23 if "mfma" in instruction.mnemonic else 0
                self.layouts[name] = replace(layout, offset=np.full_like(layout.offset, low))
        # If C is laid out as D, each register of the result simply inherits the shadow of one of C.
        is_alike = self.layouts["C"].bits == self.layouts["D"].bits
        self.addends = self.sources.pop("C", []) if is_alike else []
        self.registers = sum({1 << index for own in self.sources.values() for index in own})
        self.lanes = compiler.wave_size
        # A zero hides a stray integer, but not a float, which may be a NaN.
        self.zeros_settle = "_i32_" in instruction.mnemonic and "index" not in self.layouts

    def _nonzero(self, name: str, registers: Registers, waves: int) -> Array:
        """For each wave and element of an operand."""
        layout, shape = self.layouts[name], (waves, self.lanes)
        words = np.stack([np.broadcast_to(registers(i), shape) for i in self.sources[name]], axis=2)
        bits = np.unpackbits(words.view(np.uint8), axis=2, bitorder="little")
        places = layout.offset[..., None] + np.arange(layout.bits)
        found = np.asarray(bits[:, layout.lane[..., None], places].any(axis=-1))
        if len(layout.lane) > len(self.layouts["D"].lane):  # RDNA3's copies must all be right
            return np.asarray(found.any(axis=1, keepdims=True))
        return found

    def undefined(self, shadows: Registers, values: Registers, waves: int) -> list[Array]:
        """The shadows of the result's registers, but for `addends`."""
        result = self.layouts["D"]
        unset = {name: self._nonzero(name, shadows, waves) for name in self.sources}
        spoilt = np.zeros((waves, *result.lane.shape), bool)
        if self.zeros_settle and len(unset) == 2:
            a, b = (unset[name] | self._nonzero(name, values, waves) for name in "AB")
            spoilt |= (unset["A"] @ b) | (a @ unset["B"])
        else:
            for name, elements in unset.items():
                spoilt |= elements.any(axis=_SUMMED_AXES[name], keepdims=True)
        bits = np.zeros((waves, self.lanes, 32 * result.register_count), bool)
        places = result.offset[..., None] + np.arange(result.bits)
        bits[:, result.lane[..., None], places] = spoilt[..., None]
        words = np.packbits(bits, axis=2, bitorder="little").view(np.uint32)
        return list(np.moveaxis(words, 2, 0))


product_of = lru_cache(maxsize=256)(Product)
