"""Planted faults are caught, explained and reproduced."""

import numpy as np
import pytest

from wavesim import Mode
from wavesim.matrix import Compare, Exact, Expression, Matrix, Snippet

F32 = {"inputs": {"v0": "f32"}, "outputs": {"v0": "f32"}}
UNFUSED = Snippet(
    "v_mul_f32 v0, v0, v1\nv_add_f32 v0, v0, v2",
    inputs=dict.fromkeys(["v0", "v1", "v2"], "f32"),
    outputs={"v0": "f32"},
)
ASSEMBLY = {
    "not fused": Matrix(UNFUSED, reference=Exact("fma")),
    "is fused": Matrix("v_fma_f32", reference=UNFUSED),
    "denormal was flushed": Matrix(
        "v_mul_f32", reference=np.multiply, modes=Mode(denormals="flush")
    ),
    "a signed shift for an unsigned one": Matrix("v_ashrrev_i32", reference="v_lshrrev_b32"),
    "an unsigned shift for a signed one": Matrix("v_lshrrev_b64", reference="v_ashrrev_i64"),
    "zeros differ in sign": Matrix(Snippet("s_nop 0", **F32), reference=lambda x: x + 0.0),
}


def compiled(text, dtype, reference, *options):
    subject = Expression(text, options=options)
    return Matrix(subject, dtypes=dtype, reference=reference, compare=Compare(nans="any"))


COMPILED = {
    "not fused": compiled("a * b + c", "f32", Exact("fma"), "-ffp-contract=off"),
    "denormal was flushed": compiled("a * b", "f32", Exact("mul"), "-fgpu-flush-denormals-to-zero"),
    "a signed shift for an unsigned one": compiled("(int)a >> b", "u32", Exact("shr")),
    "zeros differ in sign": compiled("x + 0.0f", "f32", lambda x: x + 0.0, "-fno-signed-zeros"),
}


def assert_explained_and_reproduced(matrix, cause):
    (result,) = matrix.run().results
    assert result.status == "fail", result
    failure = result.failures[0]
    assert cause in failure.cause
    printed = []
    exec(failure.python, {"print": printed.append})
    assert printed[0].tobytes() == failure.actual.value.tobytes()
    assert failure.actual.bits != failure.expected.bits


@pytest.mark.parametrize("cause", ASSEMBLY)
def test_a_fault_in_assembly_is_explained_and_reproduced(cause):
    assert_explained_and_reproduced(ASSEMBLY[cause], cause)


@pytest.mark.parametrize("cause", COMPILED)
@pytest.mark.slow
def test_a_fault_in_c_is_explained_and_reproduced(cause, clang):
    assert_explained_and_reproduced(COMPILED[cause], cause)


def test_a_packed_result_is_reproduced():
    assert_explained_and_reproduced(Matrix("v_pk_add_u16", reference=np.subtract), "differ")


def test_a_wrong_second_result_is_named():
    (result,) = Matrix("v_add_co_u32", reference=lambda a, b: (a + b, False)).run().results
    assert {failure.actual.name for failure in result.failures} == {"sdst"}


def test_check_raises_with_the_failing_inputs():
    with pytest.raises(AssertionError, match=r"0x80000000 \(-0.0\)"):
        ASSEMBLY["zeros differ in sign"].cells[0].check()
