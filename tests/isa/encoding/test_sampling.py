"""The generator of random instructions. test_against_llvm shows that they are valid."""

from random import Random

import pytest

from wavesim import UsageError
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Register
from wavesim.isa.targets import TARGETS

TABLES = load_tables(TARGETS["gfx1100"])


def draw(count, mnemonic=None, seed=0, **limits):
    sampler = Sampler(TABLES, Random(seed), **limits)
    return [sampler.instruction(mnemonic) for _ in range(count)]


def test_a_seed_decides_the_instructions():
    assert draw(30) == draw(30) != draw(30, seed=1)


def test_every_encoding_and_modifier_of_a_mnemonic_comes_up():
    adds = draw(300, "v_add_f32")
    assert {(add.encoding, len(add.code)) for add in adds} >= {
        ("VOP2", 4),
        ("VOP2", 8),
        ("VOP3", 12),
    }
    assert {name for add in adds for name in add.modifiers} == {
        "clamp", "omod", "dpp_ctrl", "dpp8", "row_mask", "bank_mask", "bound_ctrl", "fi",
    }  # fmt: skip


def test_operands_keep_to_the_classes_and_registers_asked_for():
    for fma in draw(100, "v_fma_f64", classes="vs", registers=8):
        for operand in fma.operands:
            assert isinstance(operand.value, Register)
            assert operand.value.index + operand.value.count <= 8


def test_an_unknown_mnemonic_is_refused():
    with pytest.raises(UsageError, match="no v_add_f33"):
        draw(1, "v_add_f33")
