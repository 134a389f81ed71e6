"""`wavesim explain`: an instruction's operands, its definition and the NumPy that it becomes."""

from __future__ import annotations

import argparse
from contextlib import suppress
from textwrap import indent

from wavesim.cli.flags import add_target
from wavesim.compiler.steps import compiler_for
from wavesim.errors import UsageError
from wavesim.isa.semantics import chosen_semantics
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.runtime.interactive.function import OperandInfo, op
from wavesim.toolchain.asm.examples import one_instruction


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "instruction", metavar="INSTRUCTION", help="a mnemonic, or a whole line in quotes"
    )
    add_target(parser, from_input=False)


def run(options: argparse.Namespace) -> None:
    target, semantics = find_target(options.arch or DEFAULT_ARCH), chosen_semantics(None)
    wave_size = target.wave_size(options.wave_size)
    instruction = one_instruction(options.instruction, target, wave_size)
    print(format_instruction(instruction, target))
    print(f"  encoding  {instruction.encoding} on {target.name}: {instruction.code.hex(' ')}")
    step = compiler_for(target, wave_size, semantics).step(instruction.code, 0, target.default_mode)
    with suppress(UsageError):  # only ALU instructions are functions
        function = op(instruction, arch=target.name, wave_size=wave_size)
        print(f"  takes     {_listed(function.inputs)}\n  gives     {_listed(function.outputs)}")
    if step.traits.approximate:
        print("  evidence  approximate: the bits of this form are a guess")
    for half in filter(None, [instruction, instruction.partner]):
        if definition := semantics.definition(half.mnemonic, target):
            print(f"\nDefinition, from {definition.source.origin}:")
            print(indent(semantics.pseudocode(half.mnemonic, target).rstrip(), "  "))
    print(f"\nNumPy, in MODE {target.default_mode:#x}:")
    print(indent(step.source().rstrip(), "  "))


def _listed(operands: tuple[OperandInfo, ...]) -> str:
    return ", ".join(f"{operand.name}: {operand.type}" for operand in operands) or "nothing"
