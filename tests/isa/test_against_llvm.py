"""Seeded comparisons of the decoder, the disassembler and the assembler with llvm-mc 22."""

import re
from contextlib import suppress
from random import Random

import pytest

from scripts.generate_tables import SOURCES
from scripts.tablegen.llvm import PROGRAM, Llvm
from scripts.tablegen.relatives import UNKNOWN_TO_LLVM
from tests.isa.llvm_exceptions import LLVM_CANNOT_READ_OURS, WE_READ_LLVMS_DIFFERENTLY
from tests.llvm_tools import tool
from wavesim import AssemblyError
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import TARGETS
from wavesim.toolchain.asm.instructions import build_instruction

MACHINES = [(arch, size) for arch in SOURCES for size in TARGETS[arch].wave_sizes]


def our_reading(line, tables):
    try:
        return build_instruction(line, tables).code
    except AssemblyError as error:
        return error.message


def agree(ours, theirs):
    return ours == theirs or not (isinstance(ours, bytes) or isinstance(theirs, bytes))


def llvm_lines(llvm, codes):
    """What LLVM prints for each, less its remarks on invalid operands."""
    texts = dict.fromkeys(llvm.disassemble(codes))
    return [re.sub(r"/\*.*?\*/|;.*", "", text) for text in texts if text]


def unexplained_readings(llvm, tables, lines, excuses=WE_READ_LLVMS_DIFFERENTLY):
    """The lines that LLVM and we assemble differently, or that only one of us refuses."""
    unexplained, mended = [], []
    excuses = [each for each in excuses if each.generation in (None, tables.target.generation)]
    for line, theirs in zip(lines, llvm.diagnose(lines), strict=True):
        if not agree(ours := our_reading(line, tables), theirs):
            excuse = next((each for each in excuses if each.covers(line, ours, theirs)), None)
            if excuse is None or (excuse.mend and not re.search(excuse.mend[0], line)):
                unexplained.append((line, ours, theirs))
            elif excuse.mend:
                mended.append(re.sub(*excuse.mend, line))
    return unexplained + (mended and unexplained_readings(llvm, tables, mended, excuses))


def shortest(instruction, tables):
    """Its bytes, or for a VOPD3 those of a VOPD with the same operands: text cannot say which."""
    if instruction.partner and len(instruction.code) == 12:
        other = build_instruction(format_instruction(instruction, tables.target), tables)
        first, second = (
            [(half.mnemonic, half.operands, half.modifiers) for half in (each, each.partner)]
            for each in (instruction, other)
        )
        if first == second and len(other.code) == 8:
            return other.code
    return instruction.code


def compare_valid(tables, forms, seed):
    """Check both directions on an instruction of each form. Returns how many agree."""
    tool(PROGRAM)
    target, llvm = tables.target, Llvm(tables.target.name, tables.wave_size)
    sampler = Sampler(tables, Random(seed))
    instructions = [sampler.of_form(form) for form in forms]
    codes = {format_instruction(each, target): shortest(each, tables) for each in instructions}
    assert [line for line, code in codes.items() if our_reading(line, tables) != code] == []
    pairs = zip(codes.items(), llvm.assemble(list(codes)), strict=True)
    refused = [line for (line, code), theirs in pairs if theirs != code]
    assert unexplained_readings(llvm, tables, refused, LLVM_CANNOT_READ_OURS) == []
    assert unexplained_readings(llvm, tables, llvm_lines(llvm, list(codes.values()))) == []
    print(f"{target.name}: {len(codes) - len(refused)} of {len(codes)} agree")
    return len(codes) - len(refused)


def compare_damaged(tables, forms, seed):
    """Flip bits, and break rules between operands. Returns how many lines LLVM refuses."""
    tool(PROGRAM)
    random, llvm = Random(seed), Llvm(tables.target.name, tables.wave_size)
    sampler, codes = Sampler(tables, random), []
    for form in forms:
        with suppress(ValueError):  # an image's modifiers that do not go together
            code = sampler.candidate(form)
            word = int.from_bytes(code, "little")
            for _ in range(random.randrange(3)):
                word ^= 1 << random.randrange(len(code) * 8 - 32)
            if not crashes_llvm(form, word):
                codes.append(word.to_bytes(len(code), "little"))
    lines = llvm_lines(llvm, codes)
    assert unexplained_readings(llvm, tables, lines) == []
    return llvm.assemble(lines).count(None)


def crashes_llvm(form, word):
    """Each crash costs many runs to find, so leave out the kinds that are known."""
    sdwa = [each for each in form.modifiers if each.syntax in ("select", "dst_unused")]
    return "f8f6f4" in form.mnemonic or not all(each.allows(each.get(word)) for each in sdwa)


@pytest.mark.thorough
@pytest.mark.parametrize("arch", SOURCES)
def test_a_sample_of_forms_agrees_with_llvm(arch):
    tables = load_tables(TARGETS[arch])
    forms = Random(1).sample(list(tables.all_forms()), 500)
    assert compare_valid(tables, forms, seed=1) > 450
    assert compare_damaged(tables, forms[:300], seed=1) > 5


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "wave_size"), MACHINES)
def test_every_form_agrees_with_llvm(arch, wave_size):
    tables = load_tables(TARGETS[arch], wave_size)
    forms = list(tables.all_forms())
    wanted = 50_000 if wave_size == TARGETS[arch].wave_sizes[0] else 5_000
    assert compare_valid(tables, forms * (wanted * 11 // 10 // len(forms) + 1), seed=2) >= wanted


@pytest.mark.slow
@pytest.mark.parametrize("arch", SOURCES)
def test_we_accept_and_reject_what_llvm_does(arch):
    tables = load_tables(TARGETS[arch])
    assert compare_damaged(tables, list(tables.all_forms()) * 4, seed=3) > 200


@pytest.mark.parametrize(
    "arch", [a for a in SOURCES if not a.startswith("gfx10")]
)  # these have none
def test_older_mnemonics_mean_what_they_do_to_llvm(arch):
    tool(PROGRAM)
    tables = load_tables(TARGETS[arch])
    sampler, lines = Sampler(tables, Random(4), classes="vs"), []
    for alias, mnemonic in tables.aliases.items():
        form = next(form for form in tables.forms(mnemonic) if "dpp" not in form.suffix)
        lines.append(
            format_instruction(sampler.of_form(form), tables.target).replace(mnemonic, alias)
        )
    assert lines
    assert unexplained_readings(Llvm(arch, tables.wave_size), tables, lines) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "arch", [name for name in TARGETS if name not in {*SOURCES, *UNKNOWN_TO_LLVM}]
)
def test_a_sibling_has_the_instructions_that_llvm_gives_it(arch):
    tool(PROGRAM)
    tables, model = load_tables(TARGETS[arch]), load_tables(TARGETS[TARGETS[arch].tables])
    sampler = Sampler(model, Random(5), classes="vs")
    lines = [format_instruction(sampler.of_form(form), model.target) for form in model.all_forms()]
    assert unexplained_readings(Llvm(arch, tables.wave_size), tables, lines) == []
