"""Python functions and `Op`s as subjects, comparisons by dtype, and `check`."""

from functools import partial

import numpy as np
import pytest

import wavesim
from wavesim.errors import UsageError
from wavesim.matrix import Compare, Exact, Matrix, OtherTarget, Random, Snippet, load

FEW = Random(100)


def only(subject, **options):
    (result,) = Matrix(subject, inputs=FEW, **options).run().results
    return result


def test_it_gets_the_cell_and_arrays_that_it_may_write():
    seen = set()

    def add(a, b, *, arch, wave_size, mode, check):
        seen.add((arch, wave_size, mode.rounding_f32, check))
        a += b
        return a

    mode = wavesim.Mode(rounding="toward_zero")
    assert only(add, dtypes="u8", reference=np.add, archs="gfx942", modes=mode, check="races").ok
    assert seen == {("gfx942", 64, "toward_zero", ("races",))}


def test_a_dtype_for_each_argument_and_result():
    def scaled(x, n):
        assert (x.dtype, n.dtype) == (np.uint8, np.int16)
        return x * n, x > n

    def reference(x, n):
        return (x.astype(np.int64) * n).astype(np.int16), n < x

    report = Matrix(scaled, dtypes="uint8, i16 -> i16,bool", reference=reference).run()
    assert report.ok and report.results[0].id == "scaled/u8,i16->i16,bool/gfx1100"
    assert "ok" in str(report).splitlines()[1]
    assert only(np.ldexp, dtypes=[("f32", "i8")], reference=np.ldexp).dtype == "f32,i8"
    with pytest.raises(UsageError, match="has 2 arguments"):
        Matrix(scaled, dtypes="u8,u8,u8")


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (lambda a: a.astype(np.float64), "gave float64 for f32"),
        (lambda a: a.view(np.uint32), "gave uint32 for f32"),
        (lambda a: a[0], "gave the shape ()"),
        (lambda a: (a, a), "gave 2 results"),
        (lambda a: 1 // 0, "ZeroDivisionError"),
    ],
)
def test_a_result_is_never_converted(subject, message):
    assert message in only(subject, dtypes="f32", reference=lambda a: a).error


@pytest.mark.parametrize(
    "options",
    [{"check": "all"}, {"modes": 0}, {"wave_size": 64}, {"reference": OtherTarget("gfx942")}],
)
def test_what_it_would_ignore_is_an_error(options):
    options = {"dtypes": "u8", "reference": np.positive, **options}
    assert "would be ignored" in only(lambda a: a, **options).error


def test_a_failure_can_be_run_again(capsys):
    def halve(a, *, arch):
        return a / a.dtype.type(2)

    (failure, *_) = only(halve, dtypes="bf16", reference=lambda a: a).failures
    exec(failure.python, {"halve": halve})
    assert capsys.readouterr().out == f"{np.array([failure.actual.value])}\n"


def test_an_op_runs_on_its_own_target_unless_others_are_named():
    add = wavesim.op("v_add_u32", arch="gfx942")
    result = only(add)
    assert result.ok and result.id == "v_add_u32/gfx942"
    assert only(add, archs="gfx950").arch == "gfx950"
    assert not only(wavesim.op("v_add_u32 v0, v1, v2 clamp", arch="gfx942"), reference=np.add).ok


def test_the_comparison_may_differ_by_dtype(tmp_path):
    compare = {np.uint8: Compare(ulps=1), "u16->u8": Compare()}
    dtypes = ["u8", "u16", "u16->u8", "u32->u8"]
    cells = Matrix(lambda a: a, dtypes=dtypes, compare=compare, reference=lambda a: a).run().results
    assert ["1 ULP" in x.comparison for x in cells] == [True, False, False, True]
    (path := tmp_path / "m.toml").write_text(
        'subjects = "v_add_{dtype}"\ndtypes = ["f16", "f32"]\ninputs = { random = 9 }\n'
        'compare = { f16 = { ulps = 1 } }\ncheck = "all"\nundefined = "fail"'
    )
    assert ["1 ULP" in x.comparison for x in load(path).run().results] == [True, False]


def test_a_checkpoint_follows_the_subject_as_it_does_a_reference(tmp_path):
    def run(subject):
        matrix = Matrix(subject, dtypes="u8", reference=Exact("neg"), inputs=FEW)
        return matrix.run(checkpoint=tmp_path / "checkpoint").results[0]

    def minus(offset):
        return lambda a: offset - a

    assert run(minus(0)).ok and not run(minus(0)).run_again
    assert not run(minus(1)).ok

    name = str(tmp_path / "offset")

    def from_a_file(a):
        with open(name) as file:
            return int(file.read()) - a

    (tmp_path / "offset").write_text("0")
    assert run(from_a_file).ok
    (tmp_path / "offset").write_text("1")
    assert not (result := run(from_a_file)).ok and "reads" in result.run_again[0]


def test_checks_reach_a_snippet():
    text = "v_mbcnt_lo_u32_b32 v2, -1, 0\nds_store_b8 v2, v0\nds_load_u8 v1, v2\nv_mov_b32 v0, v1"
    hasty = Snippet(text, inputs={"v0": "u8"}, outputs={"v0": "u8"})
    assert only(hasty, reference=np.positive).ok
    assert "wait" in only(hasty, reference=np.positive, check="waits").error
    with pytest.raises(UsageError, match="no check 'wait'"):
        Matrix(hasty, check="wait")


def test_what_a_partial_has_bound_stays():
    def step(a, *, mode):
        return a + np.int32(mode == "up")

    up, down = partial(step, mode="up"), partial(step, mode="down")
    assert only(up, dtypes="i32", reference=down).mismatches == 100
    assert only(up, dtypes="i32", reference=up).ok
