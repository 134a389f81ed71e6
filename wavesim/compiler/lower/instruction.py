"""Adds one instruction to a segment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from wavesim.compiler.lower.machine import InstructionMachine
from wavesim.compiler.lower.operands import Operands
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import UnsupportedInstruction
from wavesim.isa.instruction import Instruction
from wavesim.isa.semantics import UNDEFINED, Semantics
from wavesim.isa.targets import Target
from wavesim.isa.vgpr_msbs import with_msbs
from wavesim.pcode.library import Evidence

# A load that misses the caches on purpose is how a wave watches for another's store.
_COHERENT = ("glc", "dlc", "sc0", "sc1", "scope")
_SKIP_VECTORS = 1 << 28  # in MODE


def lower(
    segment: Segment,
    instruction: Instruction,
    target: Target,
    semantics: Semantics,
    exact: bool = True,
    blanks: Sequence[Mapping[str, int]] = ({}, {}),
) -> InstructionMachine:
    """`exact` may be False if the instruction, lowered alone, was found not to cross lanes.

    `blanks` is for a template: where the constants of each half of the instruction are.
    """
    instruction = with_msbs(instruction, segment.mode, target)
    halves = [instruction, *([instruction.partner] if instruction.partner else [])]
    machines = [
        InstructionMachine(segment, Operands(segment, half, target, exact, constants))
        for half, constants in zip(halves, blanks, strict=False)
    ]
    if machines[0].is_vector and target.vector_modes and segment.mode & _SKIP_VECTORS:
        segment.size += len(instruction.code)
        return machines[0]
    exec_mask = segment.registers.exec()
    # Both halves of a VOPD pair read before either writes.
    results = []
    for machine in machines:
        mnemonic = machine.instruction.mnemonic
        definition = semantics.definition(mnemonic, target)
        if definition is None or definition.source.kind != "op":
            reason = definition.source.note if definition else UNDEFINED
            raise UnsupportedInstruction(f"{mnemonic} is not modelled: {reason}", mnemonic=mnemonic)
        if definition.source.evidence is Evidence.APPROXIMATE:
            segment.traits.approximate |= {mnemonic}
        results.append(semantics.elaborate(definition, segment.graph, target, machine))
    for machine, assigned in zip(machines, results, strict=True):
        machine.store(assigned, exec_mask)
    traits = segment.traits
    traits.crosses_lanes |= segment.graph.crosses_lanes
    traits.polls |= not traits.has_effects and any(map(instruction.modifier, _COHERENT))
    segment.size += len(instruction.code)
    return machines[0]
