"""Subjects, references and comparisons, as users combine them."""

import os
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest

import wavesim
from wavesim import Mode, UsageError
from wavesim.matrix import (
    Arrays,
    Compare,
    Edges,
    Exact,
    Expression,
    KernelTemplate,
    Matrix,
    OtherTarget,
    Random,
    Snippet,
    built_in,
)
from wavesim.matrix.datatypes import TYPES
from wavesim.matrix.exact.operations import OF_FLOATS

FEW = Random(200, weighted=True)


def result_of(subject, **options):
    (result,) = Matrix(subject, **{"inputs": FEW, **options}).run(workers=1).results
    return result


def test_the_public_names_are_these():
    names = (
        "Arrays Cell CellResult Compare DTYPES Edges Exact Exhaustive Expression IR KernelTemplate "
        "MX_DTYPES Matrix OtherTarget Random Report Snippet built_in casts load"
    )
    assert sorted(wavesim.matrix.__all__) == names.split()


def test_cells_are_the_product_of_subjects_dtypes_targets_and_modes():
    matrix = Matrix(
        ["v_add_{dtype}", "v_mul_f*"],
        dtypes=[np.float16, "F32"],
        archs=["gfx1100", "gfx942"],
        modes=[None, Mode(rounding="toward_zero")],
    )
    assert [cell.id for cell in matrix.cells[:3]] == [
        "v_add_f16/gfx1100",
        "v_add_f16/gfx1100/mode=0x3ff",
        "v_add_f32/gfx1100",
    ]
    assert len(matrix.cells) == 16


def test_untyped_instructions_count_as_integers_of_their_width():
    assert [cell.subject for cell in Matrix("v_and_b*", dtypes="u16").cells] == ["v_and_b16"]


def test_select_takes_subjects_dtypes_and_globs():
    matrix = Matrix("v_add_f*") + Matrix("v_mul_f*")
    chosen = matrix.select("v_mul_f16", "f64").cells
    assert [cell.subject for cell in chosen] == ["v_add_f64", "v_mul_f16", "v_mul_f64"]


@pytest.mark.parametrize(
    ("subject", "reference"),
    [
        ("v_add_f32 v0, v1, -v2", "v_sub_f32"),
        ("v_add_f32", lambda a, b: a.astype(np.float64) + b),
        ("v_mul_lo_u32", np.multiply),
        ("v_mul_hi_u32", lambda a, b: a.astype(np.uint64) * b >> 32),
        ("v_cmp_lt_f16", np.less),
        ("v_pk_add_f16", Exact("add")),
        ("v_cvt_f16_i16", Exact("cast")),
        ("v_mov_b32", lambda a: a.view(np.float32)),
        ("v_fma_f16", OtherTarget("gfx942")),
        ("s_add_u32", lambda a, b: (a + b, a + b < a)),
    ],
)
def test_each_kind_of_reference_can_agree(subject, reference):
    result = result_of(subject, reference=reference, compare=Compare(nans="any"))
    assert (result.status, result.cases) == ("pass", 200), result


def test_another_target_shows_where_generations_differ():
    result = result_of("v_dot2_f32_f16", reference=OtherTarget("gfx1201"))
    assert result.mismatches > 0


def test_a_function_is_given_the_mode_if_it_asks():
    modes = []
    result_of("v_mov_b32", reference=lambda a, mode: modes.append(mode) or a, modes=0x3FF)
    assert [mode.rounding_f32 for mode in modes] == ["toward_zero"]


@pytest.mark.slow
def test_the_manual_is_a_reference_but_never_stands_in_for_itself():
    path = Path(os.environ.get("WAVESIM_MANUALS", ""), "rdna3.5.md")
    if not path.is_file():
        pytest.skip("needs rdna3.5.md in the folder that WAVESIM_MANUALS names")
    manual = wavesim.read_manual(path)
    options = {"reference": manual, "archs": "gfx1151", "inputs": FEW}
    matrix = Matrix(["v_bfe_u32", "v_div_scale_f32", "v_add_nc_u32 v0, v1, v2 clamp"], **options)
    report = matrix.run(workers=1)
    assert [result.status for result in report.results] == ["pass", "fail", "error"]
    assert matrix.run(workers=2) == report


@pytest.mark.parametrize(
    ("registers", "text", "reference"),
    [
        ({"v[0:1]": "f64"}, "v_mul_f64 v[0:1], 2.0, v[0:1]", lambda a: a * 2),
        ({"s2": "u32"}, "s_not_b32 s2, s2", np.invert),
        ({"vcc": "bool"}, "s_not_b32 vcc_lo, vcc_lo", np.logical_not),
        ({"scc": "bool"}, "s_cselect_b32 s0, 1, 0\ns_cmp_eq_u32 s0, 0", np.logical_not),
        ({"v0": "u16x2"}, "v_alignbit_b32 v0, v0, v0, 16", lambda a: a[:, ::-1]),
    ],
)
def test_snippets_take_every_kind_of_register(registers, text, reference):
    snippet = Snippet(text, inputs=registers, outputs=registers)
    result = result_of(snippet, reference=reference, compare=Compare(nans="any"))
    assert result.ok, result


def test_a_snippet_is_an_array_function():
    snippet = Snippet("v_add_f32 v0, s0, v0", inputs={"s0": "f32", "v0": "f32"}, outputs=["v0"])
    assert snippet([[1], [2]], [10, 20]).view(np.float32).tolist() == [[11, 21], [12, 22]]


def test_where_leaves_cases_out_and_counts_them():
    options = {"reference": np.copy, "where": lambda a: a > 1, "inputs": Arrays([0, 1, 2])}
    result = result_of("v_mov_b32", **options)
    assert (result.cases, result.filtered) == (1, 2)


ULP = 2.0**-23


@pytest.mark.parametrize(
    ("actual", "expected", "strict", "loose", "ulps"),
    [
        (1 + 2 * ULP, 1.0, Compare(ulps=1), Compare(ulps=2), 2),
        (-1e-45, 1e-45, Compare(ulps=1), Compare(ulps=2), 2),
        (1.25, 1.0, Compare(rtol=0.2), Compare(rtol=0.25), 1 << 21),
        (1.25, 1.0, Compare(atol=0.2), Compare(atol=0.25), 1 << 21),
        (-0.0, 0.0, Compare(ulps=9, atol=1), Compare(zeros="any"), 0),
        (-nan, nan, Compare(ulps=1 << 40), Compare(nans="any"), 0),
        (inf, 3.4028235e38, Compare(ulps=9, rtol=1), None, 1),
        (nan, 1.0, Compare(ulps=1 << 40, nans="any"), None, 0),
    ],
)
def test_a_comparison_excuses_only_what_it_names(actual, expected, strict, loose, ulps):
    def run(compare):
        snippet = Snippet("s_nop 0", inputs={"v0": "f32"}, outputs={"v0": "f32"})
        wanted = np.float32(expected)
        return result_of(
            snippet, reference=lambda a: wanted, inputs=Arrays([actual]), compare=compare
        )

    assert (run(strict).mismatches, run(strict).worst_ulp) == (1, ulps)
    assert loose is None or (run(loose).ok and run(loose).worst_ulp == ulps)


def overwrite(a):
    a[:] = 0
    return a


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        ("v_add_f33", {}, "v_add_f32"),
        ("v_readlane_b32", {"reference": np.copy}, "lanes"),
        ("v_cubeid_f32", {}, "no built-in reference"),
        ("v_add_f32 v0, v1, v2 clamp", {}, "no built-in reference"),
        ("v_add_f32", {"reference": "v_add_f64"}, "its reference is (f64, f64)"),
        ("v_add_f32", {"reference": "v_add_f*"}, "stands for 3 subjects"),
        ("v_add_f32", {"reference": np.sqrt}, "takes 1 arguments"),
        ("v_add_f32", {"reference": Exact("shl")}, "no exact shl of f32"),
        ("v_add_co_u32", {"reference": np.add}, "tuple of all results"),
        ("v_mov_b32", {"reference": lambda a: a[:1]}, "shape"),
        ("v_mov_b32", {"reference": lambda a: 1 // 0}, "ZeroDivisionError"),
        ("v_mov_b32", {"reference": overwrite}, "read-only"),
        ("v_add_nc_u32", {"reference": lambda a, b: a.astype(int) + b}, "gave int64 for u32"),
        ("v_mov_b32", {"where": lambda a: a != a}, "no cases"),
        ("v_mov_b32", {"where": lambda a: a}, "a bool for each case"),
    ],
)
def test_a_cell_that_cannot_run_is_never_green(subject, options, message):
    report = Matrix(subject, inputs=FEW, **options).run()
    assert not report
    assert report.results[0].status == "error"
    assert message in report.results[0].error


def test_an_endless_snippet_is_an_error(monkeypatch):
    monkeypatch.setattr(wavesim.limits, "MATRIX_STEPS", 100)
    snippet = Snippet("again: s_branch again", inputs=["v0"], outputs=["v0"])
    error = result_of(snippet, reference=np.copy).error
    assert "100" in error and "max_steps" not in error


def test_all_stands_for_a_target_of_each_generation():
    archs = [cell.arch for cell in Matrix("v_not_b32", archs=["gfx942", "all"]).cells]
    rdna = ["gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
    assert archs == ["gfx942", *rdna, "gfx908", "gfx90a", "gfx950", "gfx1250"]


def test_an_op_as_the_reference_is_named():
    result = result_of("v_not_b32", reference=wavesim.op("v_not_b32", arch="gfx942"))
    assert (result.ok, result.reference) == (True, "v_not_b32 on gfx942")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Matrix([]), "subjects is empty"),
        (lambda: Matrix(3), "a subject must be"),
        (lambda: Matrix("v_nothing_*"), "nothing on gfx1100 matches"),
        (lambda: Matrix("v_add_f32", dtypes="i8"), "with the dtypes i8"),
        (lambda: Matrix("v_add_{dtype}"), "needs dtypes"),
        (lambda: Matrix("v_add_{dtype}", dtypes="f24"), "no dtype 'f24'"),
        (lambda: Matrix("v_add_f32", archs="gfx1"), "no target"),
        (lambda: Matrix("v_add_f32", archs="gfx942", wave_size=32), "wave_size"),
        (lambda: Matrix("v_add_f32", wave_size=0), "wave_size"),
        (lambda: Matrix("v_add_f32", modes="fast"), "a mode must be"),
        (lambda: Matrix("v_add_f32", inputs=np.ones(3)), "Arrays"),
        (lambda: Matrix("v_add_f32", compare=1), "compare must be"),
        (lambda: Matrix("v_add_f32", reference=1), "a reference must be"),
        (lambda: Matrix("v_add_f32", where=1), "where must be"),
        (lambda: Matrix("v_add_f32").select("x"), "no cell"),
        (lambda: Matrix("v_add_f32").run(workers=0), "at least 1"),
        (lambda: Matrix("v_add_f32").run(executor=4), "executor must be"),
        (lambda: Matrix("v_add_f32").run(checkpoint=True), "name of a file"),
        (lambda: Matrix("v_mov_b32", inputs=FEW).run().save(["a.json"]), "name of a file"),
        (lambda: built_in("all"), "'instructions' or 'expressions'"),
        (lambda: Compare(nans="equal"), "'bits' or 'any'"),
        (lambda: Compare(rtol=nan), "finite"),
        (lambda: Edges(limit=0), "at least 1"),
        (lambda: Random(1.5), "an integer"),
        (lambda: Exact("plus"), "there are add"),
        (lambda: Snippet("s_nop 0", inputs={}, outputs=["v0"]), "needs inputs"),
        (lambda: Snippet("s_nop 0", inputs=["r0"], outputs=["v0"]), "not a register"),
        (lambda: Snippet("x", inputs={"v0": "f64", "v1": "u32"}, outputs=["v0"]), "overlaps"),
        (lambda: Snippet("x", inputs={"v[0:1]": "f32"}, outputs=["v0"]), "does not suit"),
        (lambda: Expression("left + right"), "no arguments"),
        (lambda: Expression("a", levels="O9"), "a level must be"),
        (lambda: KernelTemplate("kernel void f() {}", inputs=0), "at least 1"),
    ],
)
def test_bad_arguments_are_refused_at_once(make, message):
    with pytest.raises(UsageError, match=message):
        make()


@pytest.mark.parametrize("compare", [Compare(ulps=1), Compare(atol=1), Compare(rtol=1)])
def test_no_tolerance_excuses_a_wrong_bool(compare):
    cases = Arrays(np.float32([1, 2, 3]), np.float32([2, 1, 3]))
    report = Matrix("v_cmp_lt_f32", reference=np.greater, inputs=cases, compare=compare).run()
    assert report.results[0].mismatches == 2


def test_no_tolerance_excuses_untyped_bits():
    snippet = Snippet("v_mul_f32 v0, 1.1, v0", inputs={"v0": "f32"}, outputs=["v0"])
    options = {"inputs": Arrays([1.0]), "compare": Compare(rtol=1e-3)}
    assert result_of(snippet, reference=np.copy, **options).status == "fail"


@pytest.mark.parametrize(
    ("operation", "text"),
    [("neg", "v_xor_b32 v0, 1 << 31, v0"), ("abs", "v_and_b32 v0, 0x7fffffff, v0")],
)
def test_exact_changes_of_sign_keep_a_signalling_nan(operation, text):
    snippet = Snippet(text, inputs={"v0": "f32"}, outputs={"v0": "f32"})
    assert result_of(snippet, reference=Exact(operation), inputs=Edges()).ok


@pytest.mark.parametrize("dtype", ["fp8", "bf8", "fp8fnuz", "bf8fnuz"])
@pytest.mark.parametrize(("operation", "function"), [("neg", np.negative), ("abs", np.abs)])
def test_exact_changes_of_sign_hold_for_every_small_float(dtype, operation, function):
    values = np.arange(256, dtype=np.uint8).view(TYPES[dtype].numpy)
    results = OF_FLOATS[operation][1](0, values)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(results.astype(float), function(values.astype(float)))


def test_exact_subtraction_changes_the_sign_of_a_subtracted_nan():
    cases = Arrays([1.0], np.uint32([0x7FC00001]))
    result = result_of("v_sub_f32", reference=Exact("sub"), inputs=cases)
    assert wavesim.op("v_sub_f32")(1.0, np.uint32(0x7FC00001)).view(np.uint32) == 0xFFC00001
    assert result.ok, result
