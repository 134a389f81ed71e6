import struct

import numpy as np
import pytest

import wavesim


def test_a_program_knows_its_labels_instructions_and_source_lines():
    program = wavesim.assemble(
        ".macro set r\n v_mov_b32 \\r, 99 ; why\n.endm\nfirst: s_nop 0\n.long 0\nlast: set v3"
    )
    assert program.labels == {"first": 0, "last": 8}
    assert program.lines == {0: (4, "first: s_nop 0"), 8: (2, "v_mov_b32 v3, 99")}
    assert [each.mnemonic for each in program.instructions.values()] == ["s_nop", "v_mov_b32"]
    assert program.instructions[8].code == bytes(program)[8:]


def test_data_follows_the_code_where_relative_addresses_find_it():
    program = wavesim.assemble("""
        .rodata
        .p2align 6
        table: .long 7
        .text
        back: s_getpc_b64 s[0:1]
        s_add_u32 s0, s0, table@rel32@lo+4
        s_addc_u32 s1, s1, back@rel32@hi+12
    """)
    _, _, low, _, high = struct.unpack("<5i", bytes(program))
    assert (4 + low, high) == (64, -1)
    assert (program.code + program.data)[64:] == b"\7\0\0\0"


def test_a_symbol_that_is_defined_later_gives_its_value_as_a_literal():
    assert wavesim.assemble("s_mov_b32 s0, n\nn = 1") == wavesim.assemble("s_mov_b32 s0, lit(1)")


def test_one_line_gives_other_bytes_when_its_symbols_change():
    first, second = (wavesim.assemble(f"n = {n}\nv_mov_b32 v[n], n") for n in (1, 2))
    assert first == wavesim.assemble("v_mov_b32 v1, 1")
    assert second == wavesim.assemble("v_mov_b32 v2, 2")


KERNEL = """
.amdgcn_target "amdgcn-amd-amdhsa--gfx1151"
.p2align 8
scale:
    s_load_b64 s[2:3], s[0:1], 0
    s_load_b32 s4, s[0:1], 8
    v_lshlrev_b32 v1, 2, v0
    v_cmp_gt_u32 vcc, 40, v0
    s_and_b64 exec, exec, vcc
    s_waitcnt lgkmcnt(0)
    v_mul_u32_u24 v0, s4, v0
    global_store_b32 v1, v0, s[2:3]
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel scale
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_wavefront_size32 0
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
.end_amdhsa_kernel
"""


def test_the_text_chooses_the_target_and_wave_size():
    program = wavesim.assemble(KERNEL)
    assert (program.arch, program.wave_size) == ("gfx1151", 64)
    with pytest.raises(wavesim.AssemblyError, match="text is for gfx1151"):
        wavesim.assemble(KERNEL, arch="gfx1100")


DESCRIPTOR = """.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 1
.amdhsa_next_free_sgpr 1
.amdhsa_wavefront_size32 {}
.end_amdhsa_kernel
"""


@pytest.mark.parametrize("code", ["s_endpgm", "v_cmp_eq_u32 vcc, 0, v0"])
@pytest.mark.parametrize(
    "descriptor",
    [
        "size = 64\n" + DESCRIPTOR.format("(size == 32) & 1"),
        f".if 0\n{DESCRIPTOR.format(1)}.else\n{DESCRIPTOR.format(0)}.endif",
        '.include "descriptor.inc"',
    ],
    ids=["expression", "condition", "include"],
)
def test_a_wave_size_that_is_not_written_out_is_found(code, descriptor, tmp_path):
    (tmp_path / "descriptor.inc").write_text(DESCRIPTOR.format(0))
    (tmp_path / "k.s").write_text(f"k: {code}\n{descriptor}")
    assert wavesim.load(tmp_path / "k.s")["k"].wave_size == 64


def test_an_error_in_wave64_code_is_reported_rather_than_its_masks():
    text = "k: v_cmp_eq_u32 vcc, 0, v0\ns_ndpgm\n" + DESCRIPTOR.format("1 - 1")
    with pytest.raises(wavesim.AssemblyError, match="did you mean s_endpgm"):
        wavesim.assemble(text)


def test_a_kernel_with_a_stray_nul_is_refused_for_that():
    with pytest.raises(wavesim.AssemblyError, match="NUL bytes"):
        wavesim.load(b"; title\0\n" + KERNEL.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_hand_written_kernel_without_metadata_launches(encoding, tmp_path):
    path = tmp_path / "noyau \u00e0 moi.S"
    path.write_text(KERNEL, encoding=encoding, newline="\r\n")
    out = np.zeros(40, np.uint32)
    wavesim.load(path)["scale"].launch(1, 64, [out, np.uint32(3)])
    assert out.tolist() == list(range(0, 120, 3))


@pytest.mark.parametrize("source", [b"s_nop 0", None, 5, [["s_nop 0"]]])
def test_what_is_neither_text_nor_instructions_is_a_type_error(source):
    with pytest.raises(TypeError, match="instruction"):
        wavesim.assemble(source)
