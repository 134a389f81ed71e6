"""Valid instructions and straight-line programs, as text."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from random import Random

from hypothesis import strategies as st

from wavesim.compiler.lower.instruction import lower
from wavesim.compiler.lower.segment import Segment
from wavesim.errors import UnsupportedInstruction, UsageError
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import Tables, load_tables
from wavesim.isa.instruction import Instruction
from wavesim.isa.semantics import built_in
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix.options import several, text
from wavesim.runtime.interactive.wave import Wave
from wavesim.support.options import whole

_OPERANDS = ("v", "vs", "vsif", "vsifla")  # classes, simplest first
_ATTEMPTS = 8


def instructions(
    mnemonics: str | Iterable[str] = "*",
    *,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    registers: int = 8,
) -> st.SearchStrategy[str]:
    """Lines that assemble, in every encoding and with modifiers, of mnemonics or globs of them.

    Operands are below `registers` where they fit, so that instructions use each other's results.
    """
    tables = load_tables(find_target(arch), wave_size)
    return _lines(tables, _matching(tables, mnemonics), registers, straight=False)


def programs(
    mnemonics: str | Iterable[str] = "*",
    *,
    arch: str = DEFAULT_ARCH,
    wave_size: int | None = None,
    registers: int = 8,
    min_size: int = 1,
    max_size: int = 20,
) -> st.SearchStrategy[str]:
    """Programs that run from any state: ALU instructions that never branch, trap or use memory."""
    tables = load_tables(find_target(arch), wave_size)
    names = [name for name in _matching(tables, mnemonics) if _is_alu(tables, name)]
    if not any(_line(tables, name, "v", 0, 8, True) for name in names):
        raise UsageError(f"none of {mnemonics!r} can be in a straight-line program")
    least = whole("min_size", min_size)
    lines = _lines(tables, names, registers, straight=True)
    sized = st.lists(lines, min_size=least, max_size=whole("max_size", max_size, least))
    return sized.map("\n".join)


def _matching(tables: Tables, mnemonics: object) -> list[str]:
    names: list[str] = []
    for pattern in several("mnemonics", mnemonics):
        glob = text("a mnemonic", pattern).strip().lower()
        glob = tables.aliases.get(glob, glob)
        found = [name for name in tables.mnemonics if fnmatchcase(name, glob)]
        if not found:
            raise UsageError(f"no instruction of {tables.target.name} matches {pattern!r}")
        names += found
    return list(dict.fromkeys(names))


def _is_alu(tables: Tables, mnemonic: str) -> bool:
    forms = tables.forms(mnemonic)
    return any(
        form.encoding.startswith(("SOP", "VOP")) and form.encoding != "SOPP" for form in forms
    )


def _lines(
    tables: Tables, names: list[str], registers: int, straight: bool
) -> st.SearchStrategy[str]:
    limit = whole("registers", registers, 1, 256)
    choices = st.tuples(st.sampled_from(names), st.sampled_from(_OPERANDS), st.integers(0, 2**24))
    return choices.map(lambda choice: _line(tables, *choice, limit, straight)).filter(bool)


@lru_cache(maxsize=4096)
def _line(
    tables: Tables, mnemonic: str, classes: str, seed: int, registers: int, straight: bool
) -> str:
    """Nothing, if no such instruction turns up."""
    sampler = Sampler(tables, Random(f"{mnemonic} {seed}"), classes, registers)
    for _ in range(_ATTEMPTS):
        try:
            instruction = sampler.instruction(mnemonic)
        except UsageError:
            return ""
        if not straight or _runs_straight(instruction, tables):
            return format_instruction(instruction, tables.target)
    return ""


def _runs_straight(instruction: Instruction, tables: Tables) -> bool:
    segment = Segment(tables.wave_size, tables.target.default_mode, (), lone=True)
    try:
        lower(segment, instruction, tables.target, built_in())
        traits = segment.traits
        if traits.event or traits.may_fault or traits.has_effects or traits.alone:
            return False
        # Some undefined modifiers are refused only when a wave gets there.
        Wave(arch=tables.target.name, wave_size=tables.wave_size).run(instruction.code)
    except UnsupportedInstruction:
        return False
    return True
