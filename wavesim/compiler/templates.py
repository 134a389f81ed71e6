"""An instruction with blanks for its numbers, so that one compilation serves all of its form.

The numbers are those of its general registers, its integer constants and literals, and its offsets.
Special registers, inline floats and the other modifiers change what is computed, so they stay, as
does a 64-bit literal, which no blank can hold.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from wavesim.compiler.effects import Event, Service
from wavesim.compiler.liveness import Flow
from wavesim.compiler.lower.registers import Live
from wavesim.compiler.lower.segment import Segment
from wavesim.isa.encoding.forms import type_bits
from wavesim.isa.instruction import VCC, Inline, Instruction, Literal, Operand, Register
from wavesim.isa.registers import number_of
from wavesim.isa.targets import Target
from wavesim.pcode.nodes import BLANK_REGISTERS, Ops, reachable

Blanks = dict[str, int]  # where, among the numbers, an operand's or a modifier's constant is

_OFFSETS = ("offset", "offset0", "offset1")
_WORD = 0xFFFFFFFF
_NOTHING: dict[type, Inline | Literal | int] = {Inline: Inline(0), Literal: Literal(0), int: 0}


def halves(instruction: Instruction) -> tuple[Instruction, ...]:
    return (instruction, instruction.partner) if instruction.partner else (instruction,)


def _numbers(operand: Operand, target: Target) -> Sequence[int]:
    """What an operand gives its blanks: none, a constant, or each register's number."""
    value = operand.value
    if type(value) is Register:
        if value.file == "s" and value.index >= VCC:
            return ()
        first = number_of(value, target)
        return range(first, first + value.count)
    if type(value) is Literal:
        return () if value.wide else (value.word,)
    if type(value) is Inline:
        # A matrix's addend has the constant in every element, which is best worked out once.
        is_wide = operand.type != "mask" and type_bits(operand.type) > 64
        return () if is_wide or isinstance(value.value, float) else (value.value & _WORD,)
    return (value,) if type(value) is int else ()


def _offsets(instruction: Instruction) -> tuple[str, ...]:
    return () if instruction.encoding.startswith(("VOP", "SOP")) else _OFFSETS


def split(instruction: Instruction, target: Target) -> tuple[Hashable, list[int]]:
    """All that an instruction shares with those of its form, and the numbers that it does not."""
    form: list[object] = [len(instruction.code)]
    numbers: list[int] = []
    for half in halves(instruction):
        form += half.mnemonic, half.encoding
        for operand in half.operands:
            value, own = operand.value, _numbers(operand, target)
            numbers += own
            kind: object = type(value) if own else value
            if own and type(value) is Register:
                kind = value.file, value.count, value.half
            elif type(value) is Inline:
                kind = kind, type(value.value)  # 1 and 1.0 are equal, but their bits are not
            form += operand.role, operand.type, kind, operand.neg, operand.abs, operand.sext
        offsets = _offsets(half)
        numbers += [half.modifier(name) & _WORD for name in offsets]
        form += [item for item in half.modifiers.items() if item[0] not in offsets]
    return tuple(form), numbers


def blanked(instruction: Instruction, target: Target) -> tuple[Instruction, list[Blanks]]:
    """With a register of its own in each blank for one, and where each half's constants are."""
    made, blanks, position = [], [], 0
    for half in halves(instruction):
        operands, constants = [], {}
        for operand in half.operands:
            value, count = operand.value, len(_numbers(operand, target))
            if count and isinstance(value, Register):
                index = BLANK_REGISTERS + position - number_of(replace(value, index=0), target)
                value = replace(value, index=index)
            elif count and value is not None:
                constants[operand.role], value = position, _NOTHING[type(value)]
            operands.append(replace(operand, value=value))
            position += count
        for name in _offsets(half):
            constants[name], position = position, position + 1
        modifiers = {name: x for name, x in half.modifiers.items() if name not in _offsets(half)}
        made.append(replace(half, operands=tuple(operands), modifiers=modifiers))
        blanks.append(constants)
    return replace(made[0], partner=made[1] if made[1:] else None), blanks


def holds_for_all(segment: Segment) -> bool:
    """Whether what was lowered with blanks is right, with the same traits, whatever fills them.

    It is not if the definition counts from a register's number, or if a constant may decide where
    waves go, whether they stop, their MODE, or whether the result is a guess.
    """
    effects = segment.graph.effects
    if segment.names_registers or segment.traits.alone or segment.traits.event is Event.MODE:
        return False
    if any(effect.service is Service.APPROXIMATE for effect in effects):
        return False
    decisions = [effect for effect in effects if effect.service is Service.STOP]
    needed = reachable([*decisions, *filter(None, [segment.next_pc])])
    return not any(node.op is Ops.BLANKS for node in needed)


def filled(number: int, numbers: Sequence[int]) -> int:
    """The register that one of a template stands for."""
    return number if number < BLANK_REGISTERS else numbers[number - BLANK_REGISTERS]


def written_blanks(registers: Iterable[int]) -> list[int]:
    return [number - BLANK_REGISTERS for number in registers if number >= BLANK_REGISTERS]


def filled_flow(flow: Flow, numbers: Sequence[int]) -> Flow:
    def registers(template: int) -> int:
        blanks = template >> BLANK_REGISTERS
        result = template ^ blanks << BLANK_REGISTERS
        while blanks:
            position = blanks.bit_length() - 1
            result, blanks = result | 1 << numbers[position], blanks ^ 1 << position
        return result

    return flow._replace(
        reads=Live(*map(registers, flow.reads)),
        scalars_written=registers(flow.scalars_written),
        vectors_written=registers(flow.vectors_written),
    )
