"""Text as people have it gives the clean result, or an error that names the cause."""

import pytest

import wavesim
from tests.llvm_tools import CORPUS, build, run_tool
from tests.toolchain.asm.test_directives import loaded_sections
from wavesim.toolchain.asm.assembler import assemble_unit
from wavesim.toolchain.asm.program import program_of

CLEAN = """\
; caf\u00e9
start:
 v_add_f32 v0, -|v1|, -1.0 clamp
 global_load_b32 v1, v2, s[4:5] offset:-16 glc
 s_waitcnt vmcnt(0) lgkmcnt(1)
 s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 4)
 v_mov_b32_dpp v0, v1 row_shl:1 row_mask:0xa
 .long 0xBF800001
 s_cbranch_scc1 start
"""
# From llvm-mc.
WORDS = "d5038100 2001e701 dc525ff0 01040002 bf890017 b8801801 7e0002fa af010101 bf800001 bfa2fff6"
CODE = b"".join(bytes.fromhex(word)[::-1] for word in WORDS.split())

VARIANTS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "BOM": "\ufeff" + CLEAN,
    "UTF-8 with BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Latin-1 with hard spaces": CLEAN.replace(" ", "\xa0").encode("latin-1"),
    "Windows-1252 with dashes": CLEAN.replace("-", "\u2013").encode("cp1252"),
    "terminal colours": CLEAN.replace("v0", "\x1b[0;36mv0\x1b[0m"),
    "tabs": CLEAN.replace(" ", "\t"),
    "capitals": CLEAN.upper(),
    "lower case": CLEAN.lower(),
    "hard spaces": CLEAN.replace(" ", "\xa0"),
    "zero-width spaces": CLEAN.replace("_", "_\u200b"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "spaces around punctuation": CLEAN.replace(":", " : ").replace(",", " , "),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_saved_and_pasted_text_gives_the_clean_bytes(text):
    assert bytes(program_of(assemble_unit(text, None, None, None))) == CODE


def test_a_symbol_in_capitals_is_not_taken_for_a_register():
    assert wavesim.assemble("S1 = 7\ns_mov_b32 s0, S1") == wavesim.assemble("s_mov_b32 s0, 7")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.encode("utf-16-le"), "NUL bytes"),
        (CLEAN.encode("utf-16") + b"\n", "UTF-16 is damaged"),
        ("v_mov_b32 v0\uff0c v1", "FULLWIDTH COMMA"),
        ("v_mov_b32 \u03bd0, v1", "GREEK SMALL LETTER NU"),
        ("s_nop 0 /* open", r"has no \*/"),
    ],
)
def test_text_that_cannot_be_mended_is_refused_with_its_cause(text, cause):
    with pytest.raises(wavesim.AssemblyError, match=cause):
        program_of(assemble_unit(text, None, None, None))


@pytest.mark.parametrize("flags", [[], ["--symbolize-operands"]])
@pytest.mark.parametrize("name", ["calls", "switch"])
def test_an_objdump_listing_gives_back_the_code_it_lists(name, flags):
    path = build(CORPUS / f"{name}.cl")
    listing = run_tool("llvm-objdump-22", "-d", *flags, path).decode()
    program = wavesim.assemble(listing)
    assert bytes(program) == loaded_sections(path.read_bytes())[".text"]
    assert any(name in label for label in program.labels)


def test_a_listing_keeps_small_literals_and_skipped_zeros_but_takes_edits():
    listing = """
0000000000001600 <k>:
    s_addc_u32 s1, s1, 0     // 000000001600: 8201FF01 00000000
        ...
    s_mov_b32 s0, 2          // 000000001610: BE8000FF 00001234
    """
    assert bytes(wavesim.assemble(listing)).hex() == "01ff0182" + "00" * 12 + "820080be"
