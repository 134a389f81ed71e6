"""Planted faults are found, shrunk to one lane and explained."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings

import wavesim
from wavesim import strategies as ws

RULES = {
    "unfused multiply-add": (
        "v_fma_f32 v3, v0, v1, v2",
        "v_mul_f32 v3, v0, v1\nv_add_f32 v3, v3, v2",
        dict.fromkeys(["v0", "v1", "v2"], "f32"),
        "this multiply-add is not fused",
    ),
    "flushed denormal": (
        "v_mul_f32 v3, v0, v1",
        "s_denorm_mode 0\nv_mul_f32 v3, v0, v1",
        {"v0": "f32", "v1": "f32"},
        "denormal",
    ),
    "signed shift": (
        "v_lshrrev_b32 v3, v0, v1",
        "v_ashrrev_i32 v3, v0, v1",
        {"v0": "u32", "v1": "u32"},
        "a signed shift for an unsigned one",
    ),
    "folded zero": (
        "v_add_f32 v3, 0, v0",
        "v_mov_b32 v3, v0",
        {"v0": "f32"},
        "the zeros differ in sign",
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_wrong_rule_shrinks_to_one_lane(rule):
    original, replacement, inputs, cause = RULES[rule]
    with pytest.raises(AssertionError) as caught:
        ws.assert_equivalent(
            original,
            replacement,
            inputs=inputs,
            outputs={"v3": inputs["v0"]},
            compare=wavesim.matrix.Compare(nans="any"),
        )
    account, _, state = str(caught.value).partition("\nfrom ")
    assert "1 of 32 lanes differs" in account
    assert cause in account
    assert len({part.partition(":")[0] for part in state.split("lane ")[1:]}) == 1


def falsified(strategy, check):
    """The example that Hypothesis ends with."""
    seen = []

    @settings(phases=[Phase.generate, Phase.shrink])
    @given(strategy)
    def search(example):
        seen.append(example)
        check(example)

    with pytest.raises(AssertionError):
        search()
    return seen[-1]


@pytest.mark.slow
def test_operands_shrink_to_one_element():
    fma, mul, add = (wavesim.op(f"v_{name}_f32") for name in ("fma", "mul", "add"))

    def check(abc):
        ws.assert_same_bits(add(mul(*abc[:2]), abc[2]), fma(*abc), inputs=abc)

    assert [len(array) for array in falsified(ws.operands(fma), check)] == [1, 1, 1]


def test_lanes_shrink_to_zeros_and_the_one_value_that_matters():
    def check(x):
        x = np.where(np.isnan(x), np.float32(0), x)
        ws.assert_same_bits(x, wavesim.op("v_add_f32")(x, 0.0))

    bits = falsified(ws.lanes("f32"), check).view(np.uint32)
    assert bits[bits != 0].tolist() == [0x80000000]


def test_a_program_shrinks_to_the_instruction_that_matters():
    def check(text):
        assert "v_mul_f32" not in text

    text = falsified(ws.programs(["v_add_f32", "v_mul_f32", "s_not_b32"]), check)
    assert len(text.splitlines()) == 1
