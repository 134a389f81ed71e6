"""The default inputs have the numbers that the code on either side names, and those beside them."""

import numpy as np
import pytest

from wavesim.matrix import Expression, Matrix, Snippet

LIMIT = 123_456


def wrong_inputs(subject, reference, **options):
    (result,) = Matrix(subject, reference=reference, **options).run(workers=1).results
    return {failure.inputs[0].value for failure in result.failures}


def below(constant, dtype):
    text = f"v_cmp_gt_{dtype} vcc_lo, {constant}, v0"
    return Snippet(text, inputs={"v0": dtype}, outputs=["vcc"])


@pytest.mark.parametrize(
    ("constant", "dtype", "value"),
    [
        ("1000", "u32", 1000),
        ("-77777", "i32", -77777),
        ("300 * 4111", "u32", 1233300),
        ("12.375", "f32", 12.375),
        ("0x41460000", "f32", 12.375),
    ],
)
def test_a_snippets_bound_is_tried(constant, dtype, value):
    assert wrong_inputs(below(constant, dtype), np.array(value).__ge__) == {value}


def test_an_expressions_bound_is_tried(clang):
    subject = Expression("a < 1000u", result="bool")
    assert wrong_inputs(subject, np.array(1000).__ge__, dtypes="u32") == {1000}


@pytest.mark.parametrize(
    "reference", [lambda a: a + (a == 123_457), lambda a: a + (a - 1 == LIMIT)]
)
def test_a_references_numbers_are_tried(reference):
    assert wrong_inputs("v_mov_b32", reference) == {123_457}
