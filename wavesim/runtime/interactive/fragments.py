"""Whole matrices in the registers of a matrix instruction."""

from __future__ import annotations

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.dtypes import numpy_dtype, to_bits, value_type
from wavesim.isa.instruction import Instruction, Register
from wavesim.isa.matrix_layout import modifiers_of, operand_layouts, operand_of, operand_types
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import find_target
from wavesim.isa.vgpr_msbs import with_msbs
from wavesim.numerics.lanes import Array
from wavesim.numerics.layouts import Layout
from wavesim.pcode.types import Type, integer
from wavesim.runtime.interactive.wave import Wave
from wavesim.toolchain.asm.examples import one_instruction

_E5M3_ONE = 0x78


def pack_matrices(
    wave: Wave,
    instruction: str | Instruction,
    a: object,
    b: object,
    c: object = None,
    *,
    a_scale: object = None,
    b_scale: object = None,
) -> str:
    """Put the matrices of `a @ b + c` where a WMMA or an MFMA reads them, and return its line.

    The instruction is a mnemonic or a whole line. Matrices are taken as `op` takes arguments, after
    any axes for the wave's batch and the instruction's blocks. A sparse `a` is given whole, with at
    most two in each four of a row not zero. `c` is 0 by default, and scales are 1. No dtype has
    e5m3, so such scales are given as their bytes.
    """
    operands = _Operands(wave, instruction)
    given = {"A": a, "B": b, "C": c, "A scale": a_scale, "B scale": b_scale}
    codes = {}
    for name, value in given.items():
        if value is not None or (name in operands.layouts and operands.register(name)):
            codes[name] = operands.codes(name, operands.default(name) if value is None else value)
    if "index" in operands.layouts:
        codes["A"], codes["index"] = _compressed(codes["A"], operands.types["A"])
    # The wave changes only once every matrix is known to fit beside the others.
    files = {"v": wave.vgpr.copy(), "a": wave.agpr.copy()}
    for name, elements in codes.items():
        operands.write(files, name, elements)
    for name, elements in codes.items():
        if (operands.read(files, name) != elements).any():
            message = f"{operands.text} reads two different elements from one place, one of {name}"
            raise UsageError(message, hint="look for shared registers, or for cbsz or blgp")
    wave.vgpr[...], wave.agpr[...] = files["v"], files["a"]
    return operands.text


def unpack_matrix(wave: Wave, instruction: str | Instruction, operand: str = "D") -> Array:
    """A copy of the result of a WMMA or an MFMA, or of its "A", "B", "C", "A scale" or "B scale".

    Its axes are any for the wave's batch and the instruction's blocks, then rows and columns.
    """
    operands = _Operands(wave, instruction)
    files, type = {"v": wave.vgpr, "a": wave.agpr}, operands.type(operand)
    codes = operands.read(files, operand)
    if operand == "A" and "index" in operands.layouts:
        codes = _expanded(codes, operands.read(files, "index"))
    if type.signed and type.width < 8:
        codes = (codes ^ 8) - 8
    codes = codes[..., 0, :, :] if operands.blocks == 1 else codes
    return codes.astype(numpy_dtype(integer("u", type.width))).view(numpy_dtype(type))


class _Operands:
    """Codes are uint64, by the wave's batch if it has one, block, row and column."""

    def __init__(self, wave: Wave, source: str | Instruction) -> None:
        if not isinstance(wave, Wave):
            raise UsageTypeError(f"wave must be a wavesim.Wave, not {wave!r}")
        if not isinstance(source, str | Instruction):
            raise UsageTypeError(f"the instruction must be a mnemonic or a line, not {source!r}")
        target = find_target(wave.arch)
        instruction = one_instruction(source, target, wave.wave_size)
        self.text = format_instruction(instruction, target)
        real = {with_msbs(instruction, mode, target) for mode in np.unique(wave.mode).tolist()}
        if len(real) > 1:
            raise UsageError(f"the states' MODEs give {self.text} different registers")
        self.instruction = real.pop()
        modifiers = modifiers_of(instruction)
        self.layouts = operand_layouts(
            instruction.mnemonic, arch=wave.arch, wave_size=wave.wave_size, modifiers=modifiers
        )
        self.types = operand_types(instruction.mnemonic, target, modifiers)
        self.batch = (wave.batch,) if wave.batch else ()
        self.blocks = len(self.layouts["D"].lane)

    def type(self, name: str) -> Type:
        if not isinstance(name, str) or name not in self.types:
            hint = f"it has {', '.join(self.types)}"
            raise UsageError(f"{self.instruction.mnemonic} has no operand {name!r}", hint=hint)
        return value_type(self.types[name])

    def default(self, name: str) -> int:
        """For C or a scale."""
        return 0 if name == "C" else 1 if self.type(name).is_float else _E5M3_ONE

    def register(self, name: str) -> Register | None:
        """None for a constant or a scalar."""
        operand = operand_of(self.instruction, name, self.layouts)
        value = operand.value if operand else None
        return value if isinstance(value, Register) and value.file in "va" else None

    def codes(self, name: str, value: object) -> Array:
        type, (_, rows, columns) = self.type(name), self.layouts[name].lane.shape
        columns *= 2 if name == "A" and "index" in self.layouts else 1
        shape = (*self.batch, *[self.blocks] * (self.blocks > 1), rows, columns)
        bits = _bits(value, type, name)
        lead = zip(bits.shape[-3::-1], shape[-3::-1], strict=False)
        fits = bits.shape[-2:] == shape[-2:] and all(size in (1, full) for size, full in lead)
        if bits.ndim and not (fits and bits.ndim <= len(shape)):
            message = f"{name} of {self.instruction.mnemonic} has the shape {shape}"
            raise UsageError(f"{message}, not {bits.shape}")
        codes = np.broadcast_to(bits, shape).astype(np.uint64)
        return codes.reshape(*self.batch, self.blocks, rows, columns)

    def _places(self, name: str) -> tuple[str, Layout, Array]:
        """Its file and layout, and the number in a lane's registers of each bit of each element."""
        if not (register := self.register(name)):
            raise UsageError(f"{name} is not in vector registers in {self.text}")
        layout = self.layouts[name]
        places = 32 * register.index + layout.offset[..., None] + np.arange(layout.bits)
        return register.file, layout, places

    def write(self, files: dict[str, Array], name: str, codes: Array) -> None:
        file, layout, places = self._places(name)
        registers = slice(places.min() // 32, places.max() // 32 + 1)
        bits = _unpacked(files[file][..., registers])
        values = _unpacked(codes[..., None])[..., : layout.bits]
        bits[..., layout.lane[..., None], places - 32 * registers.start] = values
        files[file][..., registers] = np.packbits(bits, -1, "little").view(np.uint32)

    def read(self, files: dict[str, Array], name: str) -> Array:
        """Of RDNA3's copies, the first."""
        file, layout, places = self._places(name)
        registers = slice(places.min() // 32, places.max() // 32 + 1)
        bits = _unpacked(files[file][..., registers])
        bits = bits[..., layout.lane[..., None], places - 32 * registers.start]
        octets = np.zeros((*bits.shape[:-1], 8), np.uint8)
        octets[..., : -(-layout.bits // 8)] = np.packbits(bits, -1, "little")
        return octets.view(np.uint64)[..., : self.blocks, :, :, 0]


def _unpacked(words: Array) -> Array:
    return np.unpackbits(np.array(words, order="C").view(np.uint8), -1, bitorder="little")


def _bits(value: object, type: Type, name: str) -> Array:
    if type.is_float or type.width >= 8:
        return to_bits(value, type, name)
    # Integers of 4 bits come as those of 8, or as ml_dtypes has them.
    byte = integer(type.kind, 8)
    if isinstance(value, np.ndarray) and value.dtype.name == ("int4" if type.signed else "uint4"):
        value = value.astype(numpy_dtype(byte))
    numbers = to_bits(value, byte, name).view(numpy_dtype(byte))
    if (outside := (numbers < -8 * type.signed) | (numbers > 15 - 8 * type.signed)).any():
        raise UsageError(f"{name} is {type}, which cannot hold {numbers[outside][0]}")
    return numbers.view(np.uint8) & 15


def _compressed(a: Array, type_name: str) -> tuple[Array, Array]:
    """The two that are stored of each four, and their places, in rising order."""
    type, fours = value_type(type_name), a.reshape(*a.shape[:-1], -1, 4)
    values = fours.astype(numpy_dtype(integer("u", type.width))).view(numpy_dtype(type))
    with np.errstate(invalid="ignore"):
        is_zero = values == 0
    if len(crowded := np.argwhere(is_zero.sum(-1) < 2)):
        row, four = crowded[0, -2:]
        place = f"row {row} has more in columns {4 * four} to {4 * four + 3}"
        raise UsageError(f"a sparse A has two elements in each four that are not zero, but {place}")
    places = np.sort(np.argsort(is_zero, -1, kind="stable")[..., :2], -1)
    stored = np.take_along_axis(fours, places, -1).reshape(*a.shape[:-1], -1)
    return stored, places.reshape(stored.shape).astype(np.uint64)


def _expanded(stored: Array, places: Array) -> Array:
    pairs, places = (x.reshape(*stored.shape[:-1], -1, 2) for x in (stored, places))
    if ((places[..., 0] == places[..., 1]) & pairs.all(-1)).any():
        raise UsageError("two elements of the sparse A have the same index, so it is no one matrix")
    fours = (places[..., None] == np.arange(4)) * pairs[..., None]
    whole: Array = fours.max(-2).reshape(*stored.shape[:-1], -1)
    return whole
