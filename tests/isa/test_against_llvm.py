"""Seeded comparisons of the decoder, the disassembler and the assembler with llvm-mc 22."""

import re
from contextlib import suppress
from random import Random

import pytest

from scripts.generate_tables import SOURCES
from scripts.tablegen.llvm import PROGRAM, Llvm
from tests.toolchain import tool
from wavesim import AssemblyError
from wavesim.asm.instructions import build_instruction
from wavesim.isa.disassembly import format_instruction
from wavesim.isa.sampling import Sampler
from wavesim.isa.tables import load_tables
from wavesim.isa.targets import TARGETS

MACHINES = [(arch, size) for arch in SOURCES for size in TARGETS[arch].wave_sizes]

# Each is a reason, and a pattern for the lines that it excuses.
LLVM_CANNOT_READ_OURS = {
    "with no literal to fall back on, LLVM refuses 1/(2 pi) for a 16-bit integer or bf16 source":
        r"^v_\w*([iub]16|bf16|ldexp_f16|align)\w* .*0\.15915494",
    "LLVM takes an atomic's hint 3 for BYPASS, and so refuses it at system scope":
        r"TH_ATOMIC_NT_RETURN scope:SCOPE_SYS",
    "LLVM cannot parse sext() around a constant in v_ldexp_f16's SDWA form":
        r"^v_ldexp_f16_sdwa .*sext\((-?\d|lit)",
    "LLVM cannot parse lit() in the 32-bit form of an accumulating dot product":
        r"^v_dot\d(c|acc)_\w+ .*lit\(",
    "LLVM drops sc1 from a returning f64 atomic on AGPRs":
        r"^(flat|global)_atomic_\w+_f64 a.* sc1",
}  # fmt: skip
WE_READ_LLVMS_DIFFERENTLY = {
    "LLVM takes the f16 sources of a scalar compare for integers, so 0x3c00 is never inline":
        r"^s_cmp_\w+_f16 ",
    "LLVM forgets lit() between bars; we keep the literal":
        r"\|lit\(",
    "LLVM cannot read the f64 literal with neg or abs that it prints; we can":
        r"_f64\w* .*(neg\(|\|)(lit\()?0x",
    "LLVM prints s_setreg_imm32_b32's constant as a float, then assembles that to 0":
        r"^s_setreg_imm32_b32 .*, -?\d\.\d+$",
    "LLVM lets scc, vccz, execz and apertures be destinations":
        r"^v_\w+ src_",
    "LLVM lets lds_direct into a VOPD pair on generations that have none":
        r"^v_dual.*src_lds_direct",
    "LLVM encodes a literal that it then leaves out: a second one, or one beside DPP":
        r"^v_cndmask_b16_e64_dpp .*0x[0-9a-f]{4}"
        r"|^v_\w*([iub]16|align)\w* .*(lit\(.*0x[0-9a-f]{4}|0x[0-9a-f]{4}.*lit\()",
    "LLVM ignores a compressed export's second and fourth operands, even to print them":
        r"^exp .* compr",
    **LLVM_CANNOT_READ_OURS,
}  # fmt: skip


def excuse(line, reasons):
    return next((why for why, pattern in reasons.items() if re.search(pattern, line)), None)


def our_bytes(line, tables):
    with suppress(AssemblyError):
        return build_instruction(line, tables).code
    return None


def llvm_lines(llvm, codes):
    """What LLVM prints for each, less its remarks on invalid operands."""
    texts = dict.fromkeys(llvm.disassemble(codes))
    return [re.sub(r"/\*.*?\*/|;.*", "", text) for text in texts if text]


def unexplained_readings(llvm, tables, lines):
    """The lines that LLVM and we assemble differently, or that only one of us refuses."""
    return [
        line
        for line, code in zip(lines, llvm.assemble(lines), strict=True)
        if our_bytes(line, tables) != code and not excuse(line, WE_READ_LLVMS_DIFFERENTLY)
    ]


def compare_valid(tables, forms, seed):
    """Check both directions on an instruction of each form. Returns how many agree."""
    tool(PROGRAM)
    target, llvm = tables.target, Llvm(tables.target.name, tables.wave_size)
    sampler = Sampler(tables, Random(seed))
    instructions = [sampler.of_form(form) for form in forms]
    codes = {format_instruction(each, target): each.code for each in instructions}
    assert [line for line, code in codes.items() if our_bytes(line, tables) != code] == []
    pairs = zip(codes.items(), llvm.assemble(list(codes)), strict=True)
    refused = [line for (line, code), theirs in pairs if theirs != code]
    assert [line for line in refused if not excuse(line, LLVM_CANNOT_READ_OURS)] == []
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


@pytest.mark.parametrize("arch", SOURCES)
def test_older_mnemonics_mean_what_they_do_to_llvm(arch):
    tool(PROGRAM)
    tables = load_tables(TARGETS[arch])
    sampler, lines = Sampler(tables, Random(4), classes="vs"), []
    for alias, mnemonic in tables.aliases.items():
        form = next(form for form in tables.forms(mnemonic) if "dpp" not in form.suffix)
        lines.append(
            format_instruction(sampler.of_form(form), tables.target).replace(mnemonic, alias)
        )
    assert unexplained_readings(Llvm(arch, tables.wave_size), tables, lines) == []


@pytest.mark.slow
@pytest.mark.parametrize("arch", [name for name in TARGETS if name not in SOURCES])
def test_a_sibling_has_the_instructions_that_llvm_gives_it(arch):
    tool(PROGRAM)
    tables, model = load_tables(TARGETS[arch]), load_tables(TARGETS[TARGETS[arch].tables])
    sampler = Sampler(model, Random(5), classes="vs")
    lines = [format_instruction(sampler.of_form(form), model.target) for form in model.all_forms()]
    assert unexplained_readings(Llvm(arch, tables.wave_size), tables, lines) == []
