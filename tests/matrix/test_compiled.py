import itertools

import numpy as np
import pytest

from tests.llvm_tools import tool
from wavesim import Mode, UsageError
from wavesim.matrix import Arrays, Compare, Exact, Expression, KernelTemplate, Matrix, Random

pytestmark = [pytest.mark.thorough, pytest.mark.usefixtures("clang")]

FEW = Random(300, weighted=True)
INTEGERS = [0, 1, -1, 2, 31, 32, 46341, 2**31 - 1, -(2**31)]


def fits(number):
    return -(2**31) <= number < 2**31


@pytest.mark.parametrize(
    ("text", "operation", "is_defined"),
    [
        ("a * b", "mul", lambda a, b: fits(a * b)),
        ("a / b", "div", lambda a, b: b != 0 and (a, b) != (-(2**31), -1)),
        ("a >> b", "shr", lambda a, b: 0 <= b < 32),
    ],
)
def test_just_the_cases_that_c_leaves_undefined_are_left_out(text, operation, is_defined):
    pairs = list(itertools.product(INTEGERS, repeat=2))
    inputs = Arrays(*zip(*pairs, strict=True))
    report = Matrix(Expression(text), dtypes="i32", reference=Exact(operation), inputs=inputs).run()
    defined = sum(is_defined(*pair) for pair in pairs)
    assert report.ok, report
    assert (report.results[0].cases, report.results[0].undefined) == (defined, 81 - defined)
    assert f"{81 - defined} left out as undefined in C" in str(report)


@pytest.mark.slow
def test_a_cast_is_defined_while_the_whole_part_fits():
    inputs = Arrays([-0.9, 255.9, -1.0, 256.0, np.nan, np.inf])
    report = Matrix(Expression("a"), dtypes="f32->u8", reference=Exact("cast"), inputs=inputs).run()
    assert (report.ok, report.results[0].cases, report.results[0].undefined) == (True, 2, 4)


@pytest.mark.slow
def test_with_wrapv_overflow_is_defined():
    subject = Expression("a + b", options=["-fwrapv"])
    (result,) = Matrix(subject, dtypes="i32", reference=np.add, inputs=FEW).run().results
    assert (result.ok, result.undefined) == (True, 0)


def test_a_dtype_that_does_not_compile_spoils_no_other():
    matrix = Matrix(Expression("~a"), dtypes=["u8", "f32"], reference=np.invert, inputs=FEW)
    good, bad = matrix.run().results
    assert good.ok
    assert "<expression>:1" in bad.error


def test_a_mode_replaces_the_kernels_own():
    tiny = np.float32(2.0**-30)
    assert Expression("a + b")(1, tiny, dtype="f32") == 1
    assert Expression("a + b")(1, tiny, dtype="f32", mode=Mode(rounding="toward_positive")) > 1


@pytest.mark.slow
def test_an_opencl_template_runs_at_each_level_and_marks_undefined_cases():
    template = KernelTemplate(
        """kernel void add(global R *out, global const T *a, global const T *b) {
            size_t i = get_global_id(0);
            out[i] = a[i] + b[i];
        }""",
        inputs=2,
        levels=["O0", "-O3"],
    )
    report = Matrix(template, dtypes="i32", reference=np.add, inputs=FEW).run()
    assert report.ok, report
    assert [result.id for result in report.results] == ["add/i32/O0/gfx1100", "add/i32/O3/gfx1100"]
    assert all(result.undefined for result in report.results)


@pytest.mark.slow
def test_an_instruction_can_be_checked_against_an_expression():
    options = {"reference": Expression("a * b"), "inputs": FEW, "compare": Compare(nans="any")}
    assert Matrix("v_mul_f32", **options).run().ok


def test_without_a_compiler_the_cell_says_so(monkeypatch):
    monkeypatch.setenv("WAVESIM_CLANG", tool("false"))
    (result,) = Matrix(Expression("a - 7"), dtypes="u8", reference=np.copy).run().results
    assert "found no clang" in result.error


def test_a_result_that_the_kernel_never_stores_is_not_taken_for_zero():
    source = """kernel void relu(global R *out, global const T *a) {
        if (a[get_global_id(0)] > 0) out[get_global_id(0)] = a[get_global_id(0)];
    }"""
    relu = KernelTemplate(source, inputs=1, levels=["O2"])
    matrix = Matrix(relu, dtypes="i32", reference=lambda a: a.clip(0), inputs=Arrays([-1, 0, 1]))
    assert matrix.run().results[0].mismatches == 2


def test_a_header_that_was_edited_between_runs_is_compiled_again(clang, tmp_path):
    kernel = "kernel void f(global R *y, global T *x) { y[get_global_id(0)] = VALUE; }"
    subject = KernelTemplate(f'#include "value.h"\n{kernel}', inputs=1, options=f"-I{tmp_path}")
    for value in (1, 2):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        assert subject(0, dtype="u32") == value


def test_a_half_that_fits_no_integer_is_undefined():
    options = {"reference": Exact("cast"), "inputs": Arrays([1.0, -300.0, np.inf])}
    (result,) = Matrix(Expression("a"), dtypes="f16->u32", **options).run().results
    assert (result.cases, result.undefined) == (1, 2)


def test_an_option_cannot_overrule_the_level_in_the_id():
    with pytest.raises(UsageError, match="-O3 would overrule `levels`"):
        Expression("a", levels=["O0", "O1"], options=["-O3"])


def test_opencl_functions_take_a_templates_f16():
    body = "uint i = get_global_id(0); out[i] = fmax(a[i], (half)1);"
    source = f"kernel void k(global R *out, global const T *a) {{ {body} }}"
    assert KernelTemplate(source, inputs=1)([0.5, 3.0], dtype="f16").tolist() == [1, 3]


def test_f16_compares_as_in_c_and_suits_hips_functions():
    compared = Expression("__hadd(a, b) * 2 + (a <= b)")
    assert compared([1.0, 3.0], [2.0, 2.0], dtype="f16").tolist() == [7, 10]
    assert Expression("a <= b")([np.nan], [1.0], dtype="f16").tolist() == [0]
