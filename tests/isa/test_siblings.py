"""Against other LLVMs: the siblings that LLVM 22 does not know, and encodings that have changed."""

import io
import re
from importlib import import_module
from random import Random

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import wavesim
from scripts.tablegen import llvm
from tests.llvm_tools import build, need_module, run_tool, tool
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import TARGETS
from wavesim.toolchain.asm.examples import example_instruction

ELF_MACHINE = 48  # the low byte of e_flags
_DROPPED = re.compile(r"v_wmma_\w+_16x16x16_|v_swmmac_\w+_16x16x32_|v_s?w?mma\w+_iu4")


def a_line_of_each_form(arch):
    tables = load_tables(TARGETS[arch])
    sampler = Sampler(tables, Random(5), classes="vs")
    return [format_instruction(sampler.of_form(form), tables.target) for form in tables.all_forms()]


@pytest.mark.parametrize("arch", ["gfx940", "gfx941"])
def test_code_for_an_early_cdna3_runs(arch):
    tool("clang-19")
    source = "kernel void k(global int *o) { o[__builtin_amdgcn_workitem_id_x()] *= 3; }"
    module, out = wavesim.load(build(source, arch, clang=19)), np.arange(64, dtype=np.int32)
    module["k"].launch(1, 64, [out])
    assert module.arch == arch and out.tolist() == list(range(0, 192, 3))


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["gfx940", "gfx941"])
def test_llvm_19_encodes_an_early_cdna3_as_gfx942(arch, monkeypatch):
    tool("llvm-mc-19")
    monkeypatch.setattr(llvm, "PROGRAM", "llvm-mc-19")
    lines = a_line_of_each_form("gfx942")
    codes = llvm.Llvm(arch, 64).assemble(lines)
    assert codes == llvm.Llvm("gfx942", 64).assemble(lines)
    assert sum(map(bool, codes)) > 0.9 * len(lines)
    command = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-filetype=obj"]
    assert run_tool("llvm-mc-19", *command, input=b"")[ELF_MACHINE] == TARGETS[arch].elf_machine


@pytest.mark.clients
def test_tritons_llvm_encodes_gfx1154_as_gfx1153():
    need_module("triton")
    tool(llvm.PROGRAM)
    assemble = import_module("triton.backends.amd.compiler").assemble_amdgcn
    lines = a_line_of_each_form("gfx1153")
    codes = llvm.Llvm("gfx1153", 32).assemble(lines)
    text = "\n".join(line for line, code in zip(lines, codes, strict=True) if code)
    old, new = (bytearray(assemble(text, arch, "+real-true16")) for arch in ("gfx1153", "gfx1154"))
    assert new[ELF_MACHINE] == TARGETS["gfx1154"].elf_machine
    new[ELF_MACHINE] = old[ELF_MACHINE]
    assert new == old and len(new) > 4 * 0.9 * len(lines)


@pytest.mark.clients
def test_what_tritons_llvm_encodes_for_gfx1250_decodes_to_the_same_text():
    """It fills unused fields otherwise than LLVM 22, and has dropped what the hardware lacks."""
    need_module("triton")
    assemble = import_module("triton.backends.amd.compiler").assemble_amdgcn
    target = TARGETS["gfx1250"]
    names = [name for name in load_tables(target).mnemonics if not _DROPPED.match(name)]
    lines = [format_instruction(example_instruction(name, target), target) for name in names]
    data = assemble("\n".join(lines), "gfx1250", "+real-true16")
    code = ELFFile(io.BytesIO(data)).get_section_by_name(".text").data()
    assert wavesim.disassemble(code, arch="gfx1250").splitlines() == lines
