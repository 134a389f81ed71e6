"""One instruction as a broadcasting array function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wavesim.compiler.steps import Step, compiler_for
from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.dtypes import element_count, numpy_dtype, to_bits
from wavesim.isa.instruction import EXEC, Instruction
from wavesim.isa.mode import Mode
from wavesim.isa.registers import SCC
from wavesim.isa.semantics import Semantics, chosen_semantics
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import DEFAULT_ARCH, Target, find_target
from wavesim.isa.vgpr_msbs import msb_bits
from wavesim.machine.batch import Batch
from wavesim.machine.memory.space import AddressSpace
from wavesim.machine.waves import Waves
from wavesim.numerics.lanes import Array, keep_freed_memory
from wavesim.pcode.library import Evidence
from wavesim.runtime.interactive.packing import read_binding, write_binding
from wavesim.runtime.interactive.signature import Binding, signature_of
from wavesim.support import approximations
from wavesim.support.displayed import Displayed
from wavesim.support.host_floats import host_floats
from wavesim.toolchain.asm.examples import one_instruction

PIECE = 1 << 15  # elements at a time, so that temporaries stay in the cache
_SLOTS = np.arange(PIECE)


class OperandInfo(NamedTuple):
    """An argument or a result of an `Op`. `shape` is `(2,)` for a packed pair, and else `()`."""

    name: str
    type: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def op(
    instruction: str | Instruction,
    *,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    semantics: object = None,
) -> Op:
    """A scalar or vector ALU instruction, by its mnemonic or as a whole line with modifiers."""
    target = find_target(arch)
    if not isinstance(instruction, str | Instruction):
        raise UsageTypeError(f"op takes a mnemonic or a line of assembly, not {instruction!r}")
    return _cached_op(instruction, target, target.wave_size(wave_size), chosen_semantics(semantics))


@lru_cache(maxsize=4096)
def _cached_op(
    source: str | Instruction, target: Target, wave_size: int, semantics: Semantics
) -> Op:
    return Op(one_instruction(source, target, wave_size), target, wave_size, semantics)


class Op(Displayed):
    """One instruction as an array function. Made by `wavesim.op`.

    Arguments are the distinct source registers in assembly order, then any accumulator, VCC and
    SCC. Results are the destination, then any carry or SCC.
    """

    def __init__(
        self, instruction: Instruction, target: Target, wave_size: int, semantics: Semantics
    ) -> None:
        self._instruction, self._target = instruction, target
        self._compiler = compiler_for(target, wave_size, semantics)
        self._signature = signature_of(instruction, target, wave_size, semantics)
        self._batch = Batch(target, wave_size, (0, 1), target.vgpr_count, AddressSpace())

    @property
    def mnemonic(self) -> str:
        return self._instruction.mnemonic

    @property
    def arch(self) -> str:
        return self._target.arch

    @property
    def wave_size(self) -> int:
        return self._compiler.wave_size

    @property
    def text(self) -> str:
        """The instruction that is run."""
        return format_instruction(self._instruction, self._target)

    @property
    def inputs(self) -> tuple[OperandInfo, ...]:
        return tuple(map(_described, self._signature.inputs))

    @property
    def outputs(self) -> tuple[OperandInfo, ...]:
        return tuple(map(_described, self._signature.outputs))

    @property
    def pseudocode(self) -> str:
        """The definition, which may be that of a whole family."""
        return self._compiler.semantics.pseudocode(self.mnemonic, self._target)

    @property
    def evidence(self) -> str:
        """Where the behaviour comes from: "hardware", "manual" or "approximate"."""
        if self.approximate:
            return str(Evidence.APPROXIMATE)
        return str(self._compiler.semantics.evidence(self.mnemonic, self._target))

    @property
    def approximate(self) -> frozenset[str]:
        """As `Run.approximate`: its mnemonic, if its bits are a guess on this target."""
        return self._step(None).traits.approximate

    def numpy_source(self, *, mode: int | None = None) -> str:
        """The Python that the instruction compiles to under a MODE."""
        step = self._step(mode)
        scalars = () if self._signature.by_lane else range(SCC + 1)
        return step.source([i for i in scalars if i not in (EXEC, EXEC + 1)], lone=False)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(
                f"{binding.name}: {'bool' if binding.type.width == 1 else binding.type}"
                for binding in bindings
            )
            for bindings in (self._signature.inputs, self._signature.outputs)
        )
        return f"<op {self.text} on {self.arch}: ({inputs}) -> ({outputs})>"

    def __reduce__(self) -> tuple[Any, ...]:
        compiler = self._compiler
        return _rebuilt, (self.text, self.arch, compiler.wave_size, compiler.semantics)

    def _step(self, mode: int | None) -> Step:
        bits = self._target.default_mode if mode is None else int(Mode(mode))
        bits &= ~msb_bits(self._target)  # which registers hold the arguments is nothing to it
        return self._compiler.step(self._instruction.code, 0, bits)

    def __call__(self, *arguments: object, mode: int | None = None) -> Any:
        """Run it. An array of an operand's dtype is values, and an unsigned one raw bits."""
        step, inputs, outputs = self._step(mode), self._signature.inputs, self._signature.outputs
        if len(arguments) != len(inputs):
            message = f"{self.mnemonic} takes {len(inputs)} arguments, not {len(arguments)}"
            raise UsageTypeError(message, hint=f"it is {self!r}")
        arrays = [
            to_bits(x, binding.type, binding.name)
            for x, binding in zip(arguments, inputs, strict=True)
        ]
        shape = _common_shape(arrays, inputs)
        results = [_allocate(shape, binding) for binding in outputs]
        approximations.note(step.traits.approximate)
        keep_freed_memory()
        with host_floats():
            columns = (
                _pieces(array, shape, _axis(binding))
                for array, binding in zip(arrays, inputs, strict=True)
            )
            for start, *pieces in zip(range(0, prod(shape), PIECE), *columns, strict=True):
                self._run(step, pieces, [result[start : start + PIECE] for result in results])
        shaped = [result.reshape((*shape, *result.shape[1:]))[()] for result in results]
        return shaped[0] if len(shaped) == 1 else tuple(shaped)

    def _run(self, step: Step, pieces: Sequence[Array], results: Sequence[Array]) -> None:
        """Elements fill the lanes of waves, or, where scalars take part, one lane of each."""
        size, count = self._batch.wave_size, len(results[0])
        lanes = size if self._signature.by_lane else 1
        waves = Waves(self._batch, _SLOTS[: -(-count // lanes)], 0, step.mode)
        waves.s[EXEC] = waves.s[EXEC + 1] = 0xFFFFFFFF
        for binding, piece in zip(self._signature.inputs, pieces, strict=True):
            if len(piece) > 1 and count % lanes:
                piece = np.concatenate(
                    [piece, np.zeros((-count % lanes, *piece.shape[1:]), piece.dtype)]
                )
            write_binding(waves, binding, piece, lanes if len(piece) > 1 else 1)
        step.run(waves, 0)
        for binding, result in zip(self._signature.outputs, results, strict=True):
            read_binding(waves, binding, result, lanes)


def _rebuilt(text: str, arch: str, wave_size: int, semantics: Semantics) -> Op:
    return op(text, arch=arch, wave_size=wave_size, semantics=semantics)


def _axis(binding: Binding) -> tuple[int, ...]:
    count = element_count(binding.type)
    return (count,) if count else ()


def _described(binding: Binding) -> OperandInfo:
    name = "bool" if binding.type.width == 1 else binding.type.name
    return OperandInfo(binding.name, name, numpy_dtype(binding.type), _axis(binding))


def _common_shape(arrays: Sequence[Array], bindings: Sequence[Binding]) -> tuple[int, ...]:
    shapes = [
        a.shape[: a.ndim - len(_axis(binding))] for a, binding in zip(arrays, bindings, strict=True)
    ]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise UsageError(f"the shapes {', '.join(map(str, shapes))} do not broadcast") from None


def _allocate(shape: tuple[int, ...], binding: Binding) -> Array:
    try:
        return np.empty((prod(shape), *_axis(binding)), numpy_dtype(binding.type))
    except (MemoryError, ValueError):
        message = f"the arguments broadcast to {shape}, and that result does not fit in memory"
        raise UsageError(message, hint="pass them in parts") from None


def _pieces(array: Array, shape: tuple[int, ...], axis: tuple[int, ...]) -> Iterator[Array]:
    """Runs of the broadcast array, which is never built whole. A lone value stays lone."""
    total, each = prod(shape), prod(axis)
    full = np.broadcast_to(array, (*shape, *axis))
    flat = full.reshape(-1) if full.flags.c_contiguous else full.flat
    for start in range(0, total, PIECE):
        piece = array if array.size == each else flat[start * each : (start + PIECE) * each]
        yield piece.reshape(-1, *axis)
