"""Error in fractions of an ULP. Expected errors are worked out in Python's fractions."""

import json
import math
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

import wavesim
from wavesim import UsageError
from wavesim.matrix import Arrays, Compare, Exact, Exhaustive, Matrix, Random, Snippet, load, work
from wavesim.matrix.inputs import CHUNK
from wavesim.strategies import assert_same_bits

ONE = 0x3F800000
FEW = Exhaustive(ONE, ONE + 3000)


def reciprocal(x):
    return 1 / x.astype(np.float64)


def error_of(actual, true, places):
    power = math.floor(math.log2(abs(true)))
    power -= Fraction(2) ** power > abs(true)
    return float(abs(Fraction(float(actual)) - true) / Fraction(2) ** (power - places))


def result_of(subject, **options):
    (result,) = Matrix(subject, **options).run(workers=1).results
    return result


@pytest.mark.parametrize("reference", [reciprocal, Exact("rcp"), None])
def test_a_passing_cell_has_its_worst_error_and_the_input_that_gave_it(reference):
    x = np.arange(ONE, ONE + 3000, dtype=np.uint32).view(np.float32)
    pairs = zip(wavesim.op("v_rcp_f32")(x), x.tolist(), strict=True)
    errors = [error_of(y, 1 / Fraction(v), 23) for y, v in pairs]
    result = result_of("v_rcp_f32", reference=reference, inputs=FEW, compare=Compare(ulps=1))
    assert result.ok
    assert result.worst_error == pytest.approx(max(errors), abs=1e-7)
    assert [value.bits for value in result.worst_inputs] == [ONE + np.argmax(errors)]

    bound = Compare(max_error=0.4)  # which even some correctly rounded results are beyond
    result = result_of("v_rcp_f32", reference=reference, inputs=FEW, compare=bound)
    assert result.mismatches == sum(error > 0.4 for error in errors)
    assert "ULP from the true value" in result.failures[0].cause


def test_the_error_of_a_double_is_measured_beyond_its_last_bit():
    a, b = 1 + np.random.default_rng(0).random((2, 200))
    errors = [error_of(x * y, Fraction(x) * Fraction(y), 52) for x, y in zip(a, b, strict=True)]
    options = {"inputs": Arrays(a, b), "compare": Compare(max_error=0.5)}
    references = [Exact("mul"), None]
    if np.finfo(np.longdouble).nmant > 60:
        references.append(lambda x, y: x.astype(np.longdouble) * y)
    for reference in references:
        result = result_of("v_mul_f64", reference=reference, **options)
        assert result.ok
        assert result.worst_error == pytest.approx(max(errors), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "a", "b", "error"),
    [
        ("v_add_f32", 1.0, -(2.0**-26), 0.25),  # the ULP is that of the true value, below 1
        ("v_add_f64", 1.0, -(2.0**-55), 0.25),
        ("v_mul_f64", 5e-324, 1.25, 0.25),
        ("v_mul_f64", 5e-324, 0.25, 0.25),
        ("v_mul_f32", 2.0**-149, 0.75, 0.25),
        ("v_mul_f32", 3e38, 3e38, 0),
        ("v_mul_f64", 1e308, 1e308, 0),
        ("v_add_f64", math.inf, 1.0, 0),
        ("v_add_f64", 1.0, -1.0, 0),
    ],
)
def test_errors_at_the_ends_of_binades_and_of_the_range(name, a, b, error):
    result = result_of(name, inputs=Arrays([a], [b]), compare=Compare(max_error=0.5))
    assert (result.ok, result.worst_error) == (True, error)


@pytest.mark.parametrize("dtype", ["f16", "f32", "f64"])
def test_correct_rounding_is_within_its_bound_in_every_mode(dtype):
    inputs = Random(300, weighted=True)
    for mode, bound in ((0x3F0, 0.5), (0x300, 0.5), (0x3FF, 1), (0x305, 1)):
        compare = Compare(max_error=bound, nans="any")
        result = result_of(f"v_fma_{dtype}", inputs=inputs, modes=mode, compare=compare)
        assert result.ok, result


@pytest.mark.parametrize(
    ("actual", "true", "error"),
    [(math.nan, 1, math.inf), (1, math.nan, math.inf), (math.inf, 3e38, math.inf), (-0.0, 0, 0)],
)
def test_no_bound_excuses_a_nan_an_infinity_or_the_sign_of_a_zero(actual, true, error):
    report = Matrix(
        Snippet("v_mov_b32 v1, v0", inputs={"v0": "f32"}, outputs={"v1": "f32"}),
        reference=lambda x: np.full(len(x), true, np.float64),
        inputs=Arrays([actual]),
        compare=Compare(max_error=1e30, nans="any"),
    ).run()
    assert (report.ok, report.results[0].worst_error) == (False, error)
    assert float(json.loads(report.to_json())["cells"][0]["worst_error"]) == error


def test_an_error_that_only_noise_shows_is_the_worst():
    noisy = Snippet("v_and_or_b32 v1, v5, 2, v0", inputs={"v0": "f32"}, outputs={"v1": "f32"})
    options = {"reference": lambda x: x.astype(np.float64), "inputs": Arrays([1.0])}
    assert result_of(noisy, compare=Compare(max_error=2), **options).worst_error == 2
    assert result_of(noisy, compare=Compare(max_error=1.9), **options).status == "fail"


@pytest.mark.parametrize("reference", [np.reciprocal, "v_rcp_f32"])
def test_a_bound_needs_a_wider_reference(reference):
    options = {"reference": reference, "inputs": FEW}
    result = result_of("v_rcp_f32", compare=Compare(max_error=9), **options)
    assert "wider than f32" in result.error
    assert result_of("v_rcp_f32", compare=Compare(ulps=1), **options).worst_error is None
    with pytest.raises(UsageError, match="wider than f32"):
        assert_same_bits(np.float32(1), 2.0, compare=Compare(max_error=9))


@pytest.mark.parametrize("bound", [-1, math.nan, math.inf, "1", True])
def test_a_bound_is_a_number(bound):
    with pytest.raises(UsageError, match="max_error"):
        Compare(max_error=bound)


def test_every_form_of_a_report_has_the_worst_error(tmp_path):
    path = tmp_path / "rcp.toml"
    path.write_text("""subjects = ["v_rcp_f32"]
        reference = { exact = "rcp" }
        inputs = [{ exhaustive = true, start = 0x3fc00000, stop = 0x3fc00001 }]
        compare = { max_error = 0.7 }""")
    report = load(path).run()
    assert report.ok
    for form in (str(report), report.to_html(), report.to_junit()):
        assert "worst error 0.6667 ULP at src0 = 0x3fc00000 (1.5)" in form
    assert report.records()[0]["worst_error"] == pytest.approx(2 / 3)
    assert json.loads(report.to_json())["cells"][0]["worst_inputs"][0]["bits"] == "0x3fc00000"
    assert "0.6667" in report.plot().legends[0].texts[0].get_text()


def test_the_worst_case_outlasts_a_checkpoint_and_any_split(tmp_path, monkeypatch):
    matrix = Matrix("v_rcp_f32", inputs=Exhaustive(ONE, ONE + 3 * CHUNK + 7))
    whole = matrix.run(workers=1).to_json()
    monkeypatch.setattr(work, "UNIT", CHUNK)
    assert matrix.run(workers=1, checkpoint=tmp_path / "journal").to_json() == whole
    monkeypatch.setattr(work, "check", None)
    assert matrix.run(workers=1, checkpoint=tmp_path / "journal").to_json() == whole


@pytest.mark.parametrize(
    ("name", "start", "stop"),
    [
        ("v_not_b32", 5, 6),
        ("v_not_b32", 77, 77 + 7 * CHUNK + 100),
        ("v_not_b32", 2**32 - 100, None),
        ("v_floor_f64", 2**64 - 2 * CHUNK - 1, None),
    ],
)
def test_a_range_has_each_of_its_patterns_once(name, start, stop):
    seen = []

    def where(x):
        seen.extend(x.view(f"u{x.itemsize}").tolist())
        return np.zeros(len(x), bool)

    result_of(name, inputs=Exhaustive(start, stop), where=where)
    assert sorted(seen) == list(range(start, stop or 1 << int(name[-2:])))


def test_a_range_must_lie_within_the_patterns():
    for start, stop in ((3, 3), (-1, 2), (0.5, 2)):
        with pytest.raises(UsageError):
            Exhaustive(start, stop)
    for inputs in (Exhaustive(0, 65537), Exhaustive(65536)):
        assert "too large" in result_of("v_rcp_f16", inputs=inputs).error


def test_junit_has_what_its_schemas_require():
    report = Matrix("v_add_nc_u32", reference=np.subtract, inputs=Random(9)).run()
    suite = ElementTree.fromstring(report.to_junit().encode()).find("testsuite")
    required = "name tests failures errors skipped time timestamp hostname package id"
    assert set(suite.attrib) == set(required.split())
    assert [part.tag for part in suite] == ["properties", "testcase", "system-out", "system-err"]
    assert set(suite[1].attrib) == {"name", "classname", "time"}
    assert set(suite[1][0].attrib) == {"message", "type"}
