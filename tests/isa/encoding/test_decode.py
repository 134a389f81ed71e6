"""What the decoder makes of bytes. The encodings here are llvm-mc's."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts.generate_tables import SOURCES
from wavesim import DecodeError
from wavesim.isa.encoding.decode import decode
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import EXEC, M0, NULL, VCC, Inline, Literal, Register, Special
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import TARGETS


def decoded(digits, arch="gfx1100", wave_size=None):
    target = TARGETS[arch]
    return decode(bytes.fromhex(digits), 0, target, target.wave_size(wave_size))


def values(instruction):
    return {operand.role: operand.value for operand in instruction.operands}


def v(index, count=1, half=None):
    return Register("v", index, count, half)


def s(index, count=1):
    return Register("s", index, count)


def test_a_literal_is_part_of_the_instruction():
    add = decoded("ff020006 0000c03f 000080bf")  # v_add_f32 v0, 1.5, v1; s_nop 0
    assert (add.mnemonic, add.encoding, len(add.code)) == ("v_add_f32", "VOP2", 8)
    assert values(add) == {"vdst": v(0), "src0": Literal(0x3FC00000), "src1": v(1)}


def test_decoding_starts_at_the_offset():
    data = bytes.fromhex("000080bf 0000b0bf")
    assert decode(data, 4, TARGETS["gfx1100"], 32).mnemonic == "s_endpgm"


@pytest.mark.parametrize("wave_size", [32, 64])
def test_an_implied_vcc_is_an_operand_as_wide_as_the_wave(wave_size):
    carry = s(VCC, wave_size // 32)
    add = decoded("01050040", wave_size=wave_size)  # v_add_co_ci_u32 v0, vcc, v1, v2, vcc
    assert values(add) == {"vdst": v(0), "sdst": carry, "src0": v(1), "src1": v(2), "src2": carry}


def test_both_encodings_of_a_half_give_the_same_operands():
    short, long = decoded("81050065"), decoded("004832d5 01050200")  # v_add_f16 v0.h, v1.h, v2.l
    assert (
        values(short)
        == values(long)
        == {"vdst": v(0, 1, 1), "src0": v(1, 1, 1), "src1": v(2, 1, 0)}
    )


def test_a_16_bit_result_is_half_a_register_except_on_cdna():
    assert values(decoded("01050064", "gfx1030"))["vdst"] == v(0, 1, 0)
    assert values(decoded("0105003e", "gfx942"))["vdst"] == v(0)


@pytest.mark.parametrize(
    ("arch", "digits", "source"),
    [
        ("gfx1100", "7d02007e", s(M0)),
        ("gfx1030", "7c02007e", s(M0)),
        ("gfx942", "7c02007e", s(M0)),
        ("gfx1100", "7c02007e", s(NULL)),
        ("gfx1030", "7d02007e", s(NULL)),
        ("gfx1100", "7f02007e", s(EXEC + 1)),
        ("gfx1100", "d002007e", Inline(-16)),
        ("gfx1100", "f702007e", Inline(-4.0)),
        ("gfx1100", "fd02007e", Special("scc")),
        ("gfx942", "fb02007e", Special("vccz")),
        *((arch, "fe02007e", Special("lds_direct")) for arch in ("gfx908", "gfx1010", "gfx1030")),
    ],
)
def test_sources_are_alike_whatever_a_generations_codes(arch, digits, source):
    assert values(decoded(digits, arch))["src0"] == source


def test_offsets_are_signed_where_the_hardwares_are():
    load = decoded("ff1f52dc 01007c00")  # global_load_b32 v0, v[1:2], off offset:-1
    assert values(load) == {"vdst": v(0), "vaddr": v(1, 2), "saddr": None}
    assert load.modifiers == {"offset": -1}
    assert decoded("ffffd8d8 01000000").modifiers == {"offset": 65535}  # ds_load_b32


def test_dpp_and_sdwa_keep_their_controls_at_zero():
    assert decoded("fa02007e 01000000").modifiers == {"dpp_ctrl": 0}
    assert decoded("e902007e 01000000").modifiers == {"dpp8": 0}
    assert decoded("f902007e 01000000", "gfx1030").modifiers == {"dst_sel": 0, "src0_sel": 0}


def test_a_pair_shares_its_literal_and_has_destinations_of_either_parity():
    pair = decoded(
        "ff0200ca ff040200 78563412"
    )  # v_dual_mov_b32 v0, K :: v_dual_fmac_f32 v3, K, v2
    assert values(pair) == {"vdst": v(0), "src0": Literal(0x12345678)}
    assert values(pair.partner) == {"vdst": v(3), "src0": Literal(0x12345678), "src1": v(2)}


def test_one_bit_makes_a_matrix_instructions_result_and_addend_agprs():
    assert values(decoded("0080c2d3 01051204", "gfx942"))["src2"] == Register("a", 4, 4)
    assert values(decoded("0080c2d3 0105ca03", "gfx942"))["src2"] == Inline(1.0)


def test_an_unused_operand_field_is_ignored():
    assert values(decoded("000003d5 01050202")) == values(decoded("000003d5 01050200"))


def test_bits_that_the_manual_says_are_ignored_are():
    plain, scaled_and_clamped = decoded("00001bd5 01050200"), decoded("00801bd5 01050208")
    assert (scaled_and_clamped.operands, scaled_and_clamped.modifiers) == (plain.operands, {})


def test_a_move_has_neg_and_abs():
    source = decoded("000181d5 01010020").operand("src0")
    assert (source.neg, source.abs) == (True, True)


def test_a_sparse_index_key_is_wider_in_wave64():
    digits = "005850cc 0411421c"  # v_swmmac_f32_16x16x32_f16
    assert decoded(digits, "gfx1201", 64).modifiers == {"index_key": 3}


def test_what_the_hardware_takes_decodes_though_llvm_22_would_not_assemble_it():
    scaled = decoded("0000acd3 81040000 0008add3 04195204", "gfx950")
    assert (values(scaled)["src3"], values(scaled)["src4"]) == (Inline(1), s(2))


@pytest.mark.parametrize(
    ("digits", "arch", "wave_size", "reason"),
    [
        ("", "gfx1100", 32, "the code ends here"),
        ("ff020006 0000", "gfx1100", 32, "ends inside a v_add_f32 of 8 bytes"),
        ("ffffffff", "gfx1100", 32, "no format starts with these bits"),
        ("0000ffbf", "gfx1100", 32, "SOPP has no opcode 127"),
        ("ff0200ca ff040200 78563412", "gfx1100", 64, "no opcode 8 in wave64"),
        ("00001bd5 01050220", "gfx1100", 32, "v_and_b32 cannot have this value in NEG"),
        ("000003d7 01050220", "gfx1100", 32, "v_add_nc_u16 cannot have this value in NEG"),
        ("000832d5 01050200", "gfx1030", 32, "v_add_f16 cannot have this value in OPSEL"),
        ("7c0088d4 01050200", "gfx1030", 64, "sdst is 2 registers, so it cannot be m0"),
        ("e002007e", "gfx1100", 32, "reserved operand code 224"),
        ("010180be", "gfx1100", 32, "src0 must start at a multiple of 2"),
        ("ff07007e", "gfx1100", 32, "runs past the last register"),
        ("0107007e", "gfx942", 64, "src0 must start at a multiple of 2"),
        ("fa02007e 010001ff", "gfx1100", 32, "cannot have dpp_ctrl 0x100"),
        ("01a9007e", "gfx9-4-generic", 64, "VOP1 has no opcode 84"),
    ],
)
def test_an_error_says_why_bytes_are_no_instruction(digits, arch, wave_size, reason):
    with pytest.raises(DecodeError, match=reason) as caught:
        decoded(digits, arch, wave_size)
    assert caught.value.offset == 0


@pytest.mark.parametrize("offset", [-4, 4, 2**70])
def test_an_offset_outside_the_code_is_a_decode_error(offset):
    with pytest.raises(DecodeError):
        decode(bytes.fromhex("000080bf"), offset, TARGETS["gfx1100"], 32)


def decodes_or_is_refused(data, target, wave_size):
    try:
        instruction = decode(data, 0, target, wave_size)
    except DecodeError:
        return False
    assert data.startswith(instruction.code)
    assert decode(instruction.code, 0, target, wave_size) == instruction
    assert format_instruction(instruction, target).startswith(instruction.mnemonic)
    return True


@settings(max_examples=500)
@given(st.sampled_from(list(TARGETS.values())), st.binary(max_size=24), st.data())
def test_random_bytes_decode_or_raise_decode_error(target, data, more):
    decodes_or_is_refused(data, target, more.draw(st.sampled_from(target.wave_sizes)))


@pytest.mark.parametrize("count", [1500, pytest.param(60_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("arch", SOURCES)
def test_damaged_instructions_decode_or_raise_decode_error(arch, count):
    """Random bytes seldom reach the rarer formats; valid ones with a few bits flipped do."""
    random, tables = Random(0), load_tables(TARGETS[arch])
    sampler, decoded_count = Sampler(tables, random), 0
    for _ in range(count // 10):
        word = int.from_bytes(sampler.instruction().code + random.randbytes(8), "little")
        for _ in range(10):
            word ^= 1 << random.randrange(96)
            data = word.to_bytes(28, "little")
            decoded_count += decodes_or_is_refused(data, tables.target, tables.wave_size)
    assert count // 4 < decoded_count < count
