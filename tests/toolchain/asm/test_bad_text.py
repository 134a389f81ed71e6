"""Bad text raises AssemblyError: no other exception, no hang and no wrong bytes."""

import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from tests.toolchain.asm.test_directives import TEXTS, kernel
from tests.toolchain.asm.test_instructions import ACCEPTED
from tests.toolchain.asm.test_program import KERNEL
from wavesim import limits
from wavesim.toolchain.asm.code_object import assemble_code_object

REGISTERS = ("next_free_vgpr 1", "next_free_sgpr 1")
METADATA = ".amdgpu_metadata\n{}\n.end_amdgpu_metadata"
REFUSED = {
    ".lnog 1": "did you mean .long",
    "a:\na:": "already defined",
    "a:\na = 1": "not a variable",
    "loop: s_branch lop": "'lop' is not defined[^$]*did you mean loop",
    "s_branch 1f": "'1f' is not defined",
    "a = b\nb = a\n.long a": "in terms of itself",
    ".rept n\n.endr\nn = 1": "not defined yet",
    ".long 1/0": "division by zero",
    ".long 08": "octal",
    ".long 1.5": "use .float",
    "v_mov_b32 v0, 1.0+1": "not floating-point",
    "v_mov_b32 v0, 2*1.0": "not floating-point",
    ".byte 256": "does not fit",
    ".byte b-a\na: .zero 256\nb:": "does not fit",
    ".quad 0x10000000000000000": "64 bits",
    "a: .long a*2": "cannot be applied to an address",
    "s_add_u32 s0, a, b\na = 1\nb = 2": "only one literal",
    "s_branch a\n.zero 0x20000\na:": "beyond the reach",
    "s_branch a\n.data\na:": "its own section",
    ".byte 1\ns_nop 0": "multiple of 4",
    ".data\ns_nop 0": "put .text before it",
    '.ascii "a': "no closing quote",
    ".macro m\n": "no .endm",
    ".macro m a\n.endm\nm 1, 2": "too many arguments",
    ".macro m a:req\n.endm\nm": "needs a value for a",
    ".macro m r\nv_mov_b32 \\r, 0\n.endm\nm s0": r"called on line 4[^$]*line 2[^$]*v_mov_b32 s0",
    "#if 0\ns_nop 0\n#endif": "C preprocessor",
    "kernel.s": "path to wavesim.load",
    "v_mov_b32 v0, 1.0f": "not a valid number",
    "s_waitcnt vmcnt(0": "incomplete",
    ".if 1": "no .endif",
    ".if 1\n.else\n.else\n.endif": "no .if before",
    ".endr": "no block to end",
    '.error "mine"': "mine",
    '.amdgcn_target "amdgcn-amd-amdhsa--gfx803"': "no target",
    ".amd_kernel_code_t": "version 2",
    kernel("next_free_vgpr 1"): "needs .amdhsa_next_free_sgpr",
    kernel(*REGISTERS, "ieee_mode 2"): "from 0 to 1",
    kernel(*REGISTERS, "iee_mode 1"): "did you mean .amdhsa_ieee_mode",
    kernel(*REGISTERS, "accum_offset 4"): "gfx1100 has no",
    kernel(*REGISTERS, "user_sgpr_dispatch_ptr 1", "user_sgpr_count 1"): "at least the 2",
    kernel(*REGISTERS, *REGISTERS): "given twice",
    METADATA.format("a: [1"): "not valid YAML",
    METADATA.format("a: &x 1\nb: *x"): "aliases",
    METADATA.format("{" * 40 + "a" + ": b}" * 40): "words as keys",
    METADATA.format("[" * 1000): "nests too deeply",
    ".long " + "(" * 1000: "nest at most",
    ".long " + "max(1||1&&1<1+1|1*" * 1000: "nest at most",
    ".macro m\nm\n.endm\nm": "nest at most",
    ".macro m a\nm \\a\\a\n.endm\nm xx": "characters",
    ".rept 1<<60\ns_nop 0\n.endr": "lines",
    ".rept 1000\n.rept 1000\n.rept 1000\ns_nop 0\n.endr\n.endr\n.endr": "lines",
    ".zero 1<<50": "bytes",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=[t[:40] for t in REFUSED])
def test_bad_text_is_refused_with_its_cause_and_place(text, message):
    with pytest.raises(wavesim.AssemblyError, match=message) as caught:
        assemble_code_object(text, filename="k.s")
    assert caught.value.filename == "k.s"
    assert 1 <= caught.value.line <= text.count("\n") + 1


def test_a_program_refuses_an_absolute_address():
    with pytest.raises(wavesim.AssemblyError, match="absolute address"):
        wavesim.assemble("a: .quad a")


def test_long_chains_of_late_symbols_resolve():
    text = "a = late\n" + "a = (a + a) / 2 + 1\n" * 5000 + ".long a\nlate = 0"
    assert bytes(wavesim.assemble(text)) == (5000).to_bytes(4, "little")


def test_nesting_up_to_the_limit_works():
    depth = limits.ASSEMBLY_EXPRESSION_DEPTH
    assert (
        bytes(wavesim.assemble(".byte " + "max(1||1&&1<1+1|1*" * depth + "1" + ")" * depth))
        == b"\1"
    )


SEEDS = [("gfx1100", text) for text in (*TEXTS.values(), METADATA.format("a:\n - .b: 1"))]
SEEDS += [("gfx1151", KERNEL)]
SEEDS += [(arch, line) for (arch, _), text in ACCEPTED.items() for line in text.splitlines()]
PIECE = re.compile(r"\w+|\W")
PIECES = sorted({piece for _, text in SEEDS for piece in PIECE.findall(text)})


@st.composite
def mutated_texts(draw):
    arch, text = draw(st.sampled_from(SEEDS))
    pieces = PIECE.findall(text)
    others = st.sampled_from(PIECES) | st.text(max_size=2) | st.integers().map(str)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(pieces)))
        pieces[at : at + draw(st.integers(0, 2))] = draw(st.lists(others, max_size=2))
    return arch, "".join(pieces)


@pytest.mark.thorough
@settings(max_examples=400)
@given(mutated_texts())
def test_mutated_text_assembles_or_raises_assembly_error(case):
    arch, text = case
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "EXPANDED_LINES", 1000)
        patch.setattr(limits, "ASSEMBLED_BYTES", 1 << 20)
        with contextlib.suppress(wavesim.AssemblyError):
            assemble_code_object(text, arch=arch)
        with contextlib.suppress(wavesim.AssemblyError):
            program = wavesim.assemble(text, arch=arch)
            assert program.instructions.keys() == program.lines.keys()
