"""What clang -S prints assembles as clang's own assembler does, and launches."""

import io

import pytest
from elftools.elf.elffile import ELFFile

import wavesim
from tests.corpus import check_case
from tests.corpus.cases import CASES
from tests.llvm_tools import NEWER_THAN_CLANG_19, assemble_with_llvm, build, run_tool
from tests.toolchain.asm.test_directives import loaded_sections, metadata
from wavesim.toolchain.asm.code_object import assemble_code_object

# A few builds run by default; between them they use every kind of section and relocation.
QUICK = {
    ("globals", "gfx1100", 32, "O2", 19),
    ("globals", "gfx1201", 32, "O2", 22),
    ("calls", "gfx1100", 64, "O2", 22),
    ("calls", "gfx1030", 32, "O2", 19),
    ("half_math", "gfx1151", 32, "O2", 19),
    ("half_math", "gfx942", 64, "O2", 22),
    ("calls", "gfx90a", 64, "O2", 22),
}


def builds():
    for case in CASES:
        for arch, wave_size in case.targets():
            for key in ((case.name, arch, wave_size, o, c) for o in ("O0", "O2") for c in (19, 22)):
                marks = () if key in QUICK else pytest.mark.slow
                yield pytest.param(case, *key[1:], id="-".join(map(str, key)), marks=marks)


def linked(data, folder):
    """The loaded sections once ld.lld has applied the relocations."""
    source, script, output = folder / "in.o", folder / "script", folder / "out.so"
    source.write_bytes(data)
    names = (".text", ".rodata", ".data", ".bss", ".got")
    places = "".join(f"{name} {n << 20} : {{ *({name}*) }} " for n, name in enumerate(names, 1))
    script.write_text(f"SECTIONS {{ {places} }}")
    run_tool("ld.lld-22", "-shared", "-O0", "-T", script, source, "-o", output)
    sections = loaded_sections(output.read_bytes())
    return {name: sections.get(name) for name in names}


def clang_object(text, arch, wave_size, clang):
    """clang's own reading of its text. Straight from C, it differs in bits that mean nothing."""
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}", "-c", "-x", "assembler"]
    flags += ["-mwavefrontsize64"] * (wave_size == 64)
    name = f"clang-{22 if arch in NEWER_THAN_CLANG_19 else clang}"
    return run_tool(name, *flags, "-", "-o", "-", input=text.encode())


def exported(data):
    table = ELFFile(io.BytesIO(data)).get_section_by_name(".symtab")
    symbols = (
        s for s in table.iter_symbols() if s["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT")
    )
    return {s.name: (s["st_value"], s["st_size"]) for s in symbols if not s.name.startswith(".L")}


@pytest.mark.parametrize(("case", "arch", "wave_size", "opt", "clang"), list(builds()))
def test_clang_text_links_to_the_same_bytes(case, arch, wave_size, opt, clang, tmp_path):
    text = build(case.source, arch, wave_size, opt, clang, ["-S"]).read_text()
    theirs = clang_object(text, arch, wave_size, clang)
    ours = assemble_code_object(text)
    assert linked(ours, tmp_path) == linked(theirs, tmp_path)
    assert metadata(ours) == metadata(theirs)
    assert exported(ours) == exported(theirs)


@pytest.mark.parametrize(("case", "arch", "wave_size", "opt", "clang"), list(builds()))
def test_clang_text_launches_to_the_reference_result(case, arch, wave_size, opt, clang):
    check_case(case, wavesim.load(build(case.source, arch, wave_size, opt, clang, ["-S"])))


@pytest.mark.parametrize("clang", [19, 22])
def test_debug_information_changes_nothing_that_is_loaded(clang, tmp_path):
    case = next(case for case in CASES if case.name == "globals")
    text = build(case.source, clang=clang, flags=["-S", "-g"]).read_text()
    theirs = clang_object(text, "gfx1100", 32, clang)
    assert linked(assemble_code_object(text), tmp_path) == linked(theirs, tmp_path)


def test_each_kind_of_relocation_links_as_llvms_does(tmp_path):
    text = """
        .hidden table, f, later
        .globl table, f, later
        f:  s_add_u32 s0, s0, table@rel32@lo+4
            s_addc_u32 s1, s1, table@rel32@hi+12
            s_add_u32 s0, s0, later@gotpcrel32@lo+4
            s_addc_u32 s1, s1, later@gotpcrel32@hi+12
            s_add_u32 s0, s0, table+4
        .rodata
        table: .long f - table, f + 8 - .
            .quad f@rel64, later - table
        .data
        .quad 0
        later: .quad table + 4
    """
    assert linked(assemble_code_object(text), tmp_path) == linked(
        assemble_with_llvm(text), tmp_path
    )
