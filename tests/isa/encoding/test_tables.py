"""The tables' model, and their agreement with the sources that they are made from."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts.generate_tables import SOURCES, file_text, generate
from scripts.tablegen.layouts import written_fields
from scripts.tablegen.llvm import PROGRAM
from scripts.tablegen.manuals import absent_opcodes, read_tables
from scripts.tablegen.relatives import UNKNOWN_TO_LLVM
from tests.llvm_tools import assemble_with_llvm, tool
from tests.manual.books import real_manual
from wavesim.errors import UsageError
from wavesim.isa.encoding.forms import parse_field, parse_modifier, parse_slot
from wavesim.isa.encoding.tables import DATA, load_tables, read_sections
from wavesim.isa.targets import TARGETS

FROM_MARKDOWN = [arch for arch, source in SOURCES.items() if source.manual.endswith(".md")]


def result_type(form):
    return next((slot.type for slot in form.slots if slot.role == "vdst"), None)


def tables_of(arch, wave_size=None):
    return load_tables(TARGETS[arch], wave_size)


def manual_path(arch):
    return real_manual(SOURCES[arch].manual)


def test_a_field_gathers_runs_of_bits_and_flips_some():
    field = parse_field("7:0+15@9^256")
    assert field.get(0x8005) == 512 + 256 + 5
    assert field.put(0xFFFF, 256 + 5) == 0x7F05
    assert field.holds(256 + 255)
    assert not field.holds(255)


@given(st.integers(0, 2**64 - 1), st.integers(0, 255))
def test_putting_a_field_changes_only_that_field(word, value):
    field = parse_field("63:61+10:8+60:59")
    assert field.get(field.put(word, value)) == value
    assert (field.put(word, value) ^ word) & ~0xF800_0000_0000_0700 == 0


@pytest.mark.parametrize("arch", SOURCES)
def test_slots_and_modifiers_print_as_they_were_read(arch):
    shapes = read_sections(arch)["shapes"].values()
    slots, modifiers = (
        {w for s in shapes for w in s.split("\t")[n].split()} - {"-"} for n in (1, 2)
    )
    assert all(str(parse_modifier(text)) == text for text in modifiers)
    assert all(str(parse_slot(text, 32)) == text for text in slots)


@pytest.mark.parametrize("arch", SOURCES)
def test_no_form_has_two_operands_in_one_role(arch):
    for form in tables_of(arch).all_forms():
        assert len({slot.role for slot in form.slots}) == len(form.slots), form.mnemonic


@pytest.mark.parametrize("arch", SOURCES)
def test_every_dpp_form_with_32_bit_operands_takes_quad_perm(arch):
    for form in tables_of(arch).all_forms():
        if (control := form.modifier("dpp_ctrl")) and all(slot.count == 1 for slot in form.slots):
            # gfx1251 multiplies 32-bit integers in the unit for doubles, which has only row_share.
            is_double = arch == "gfx1251" and re.match(
                r"v_(mul_(lo|hi)|mad)_[iu]32$", form.mnemonic
            )
            assert control.allows(0xE4) != bool(is_double), form.mnemonic


def test_a_mnemonic_lists_its_encodings_shortest_first():
    forms = tables_of("gfx1030").forms("v_add_f32")
    assert forms[0].suffix == "_e32"
    assert {form.suffix for form in forms} == {"_e32", "_e64", "_dpp", "_sdwa"}
    assert tables_of("gfx1030").forms("v_add_f33") == ()


@pytest.mark.parametrize(
    ("arch", "wave_size", "mnemonic", "counts"),
    [
        ("gfx1100", 32, "v_add_co_u32", [1, 1, 1, 1]),
        ("gfx1100", 64, "v_add_co_u32", [1, 2, 1, 1]),
        ("gfx1100", 32, "v_wmma_f32_16x16x16_f16", [8, 8, 8, 8]),
        ("gfx1100", 64, "v_wmma_f32_16x16x16_f16", [4, 8, 8, 4]),
        ("gfx1201", 64, "v_wmma_f16_16x16x16_f16", [2, 2, 2, 2]),
        ("gfx1100", 64, "v_readfirstlane_b32", [1, 1]),
        ("gfx942", 64, "v_mfma_f64_16x16x4_f64", [8, 2, 2, 8]),
    ],
)
def test_register_counts_follow_the_wave_size(arch, wave_size, mnemonic, counts):
    form = tables_of(arch, wave_size).forms(mnemonic)[0]
    assert [slot.count for slot in form.slots] == counts


@pytest.mark.parametrize(
    ("arch", "mnemonic", "types"),
    [
        ("gfx1100", "v_ldexp_f64", "b64 f64 b32"),
        ("gfx1100", "v_cndmask_b16", "b16 b16 b16 mask"),
        ("gfx1100", "v_pk_fmac_f16", "b32 f16x2 f16x2"),
        ("gfx1100", "v_dot2acc_f32_f16", "b32 f16x2 f16x2"),
        ("gfx1100", "v_dual_dot2acc_f32_bf16", "b32 bf16x2 bf16x2"),
        ("gfx1100", "v_fmamk_f16", "b16 f16 f16 f16"),
        ("gfx1151", "s_cmp_lt_f16", "f16 f16"),
        ("gfx1030", "v_mad_u32_u16", "b32 b16 b16 b32"),
        ("gfx1030", "v_cvt_f16_f32", "b16 f32"),
        ("gfx942", "v_add_u16", "b16 b16 b16"),
        ("gfx942", "v_pk_add_f32", "b64 f32x2 f32x2"),
        ("gfx950", "v_cvt_scalef32_pk_fp8_f16", "b32 f16x2 f32"),
        ("gfx1250", "v_cvt_pk_fp8_f16", "b16 f16x2"),
        ("gfx1250", "v_fmamk_f64", "b64 f64 f64 f64"),
        ("gfx1250", "v_dual_fma_f64", "b64 f64 f64 f64"),
        ("gfx1250", "v_wmma_bf16f32_16x16x32_bf16", "b128 b256 b256 f32x8"),
    ],
)
def test_every_form_of_a_mnemonic_has_its_types(arch, mnemonic, types):
    forms = tables_of(arch).forms(mnemonic)
    assert {" ".join(slot.type for slot in form.slots) for form in forms} == {types}


@pytest.mark.parametrize("arch", ["gfx1030", "gfx942", "gfx950"])
def test_older_generations_types_are_those_that_true16_shows(arch):
    """Their 16-bit results are told from the mnemonic; RDNA3.5's are measured."""
    older, newer = tables_of(arch), tables_of("gfx1151")
    for mnemonic in older.mnemonics:
        same = newer.forms(newer.aliases.get(mnemonic, mnemonic))
        if same and mnemonic.startswith("v_") and (result := result_type(same[0])):
            assert result_type(older.forms(mnemonic)[0]) == result, mnemonic


def test_a_generic_target_lacks_what_only_some_of_its_gpus_have():
    assert tables_of("gfx942").forms("v_cvt_f32_fp8")
    assert not tables_of("gfx9-4-generic").forms("v_cvt_f32_fp8")
    assert "v_cvt_f32_fp8" not in tables_of("gfx9-4-generic").mnemonics


def test_a_wave_size_that_the_target_lacks_is_refused():
    with pytest.raises(UsageError, match="gfx942 has 64"):
        tables_of("gfx942", 32)


@pytest.mark.parametrize("arch", [name for name in TARGETS if name not in UNKNOWN_TO_LLVM])
def test_a_targets_elf_number_is_the_one_llvm_writes(arch):
    assert assemble_with_llvm("", arch)[48] == TARGETS[arch].elf_machine


ONLY_IN_MANUALS = [
    ("VOP3", "v_readfirstlane_b32"),
    ("VOP3P", "v_accvgpr_wrfed"),
    ("MIMG", "image_gather4h_pck"),
    ("MIMG", "image_gather8h_pck"),
]


@pytest.mark.parametrize("arch", FROM_MARKDOWN)
def test_the_manuals_opcodes_are_in_the_table(arch):
    manual, tables = read_tables(manual_path(arch)), tables_of(arch)
    assert sum(map(len, manual.opcodes.values())) > 1000
    for name, opcode, mnemonic in absent_opcodes(manual, tables):
        # The CDNA manuals number VOP1's VOP3 forms from 384, but they start at 320.
        misnumbered = name == "VOP3A" and tables.forms(mnemonic)[0].opcode == opcode - 384
        renamed = [form.opcode for form in tables.forms(mnemonic.replace("mad_mix", "fma_mix"))]
        is_fused = "mad_mix" in mnemonic and renamed == [opcode]
        assert misnumbered or is_fused or (name, mnemonic) in ONLY_IN_MANUALS


# Where a manual puts a field elsewhere than LLVM and the hardware do, or gives only part of it.
MISPRINTS = {
    "gfx1201": {"VOP1 op", "FLAT op", "VIMAGE vaddr4"},
    **{arch: {"VOP1 op", "FLAT op"} for arch in ("gfx1250", "gfx1251")},
    "gfx1030": {"DS gds", "DS op", "MTBUF op", "MIMG op"},
    **{arch: {"MTBUF op", "MIMG op"} for arch in ("gfx1010", "gfx1011", "gfx1013")},
}


@pytest.mark.parametrize("arch", FROM_MARKDOWN)
def test_the_written_fields_are_the_manuals(arch):
    printed = read_tables(manual_path(arch)).fields
    names = {
        "VOP3": "VOP3A",
        "VOP3SD": "VOP3B",
        "DPP16": "DPP",
        "EXP": "VEXPORT",
        "LDSDIR": "VDSDIR",
        "TENSOR": "VIMAGE",
    }
    both = [
        (f"{name} {field}", bits, theirs[field])
        for name, fields in written_fields(SOURCES[arch].family).items()
        for field, bits in fields.items()
        if field in (theirs := printed.get(name) or printed.get(names.get(name), {}))
    ]
    assert len(both) > 100
    assert {field for field, ours, theirs in both if ours != theirs} == MISPRINTS.get(arch, set())


@pytest.mark.slow
@pytest.mark.parametrize("arch", SOURCES)
def test_the_committed_table_is_what_the_script_makes(arch):
    tool(PROGRAM)
    folder = Path() if arch in FROM_MARKDOWN else manual_path(arch).parent
    made = file_text(arch, generate(arch, folder)).splitlines()
    assert made == Path(DATA, f"{arch}.txt").read_text().splitlines()
