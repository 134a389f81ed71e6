"""`Exact`, where the arguments and the result are not all of one dtype."""

import gmpy2
import numpy as np
import pytest

from tests.matrix.test_exact import context
from wavesim import Mode
from wavesim.matrix import Arrays, Compare, Exact, Matrix, Random

FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}


def only(subject, dtypes, operation, inputs, **options):
    matrix = Matrix(subject, dtypes=dtypes, reference=Exact(operation), inputs=inputs, **options)
    (result,) = matrix.run(workers=1).results
    return result


@pytest.mark.parametrize(
    ("dtypes", "operation", "a", "b", "right"),
    [
        ("i32,u32->bool", "lt", 1, 2**32 - 1, np.True_),
        ("u8,i8->i32", "mul", 200, -1, np.int32(-200)),
        ("u64,i8->u64", "add", 2**63 + 2, -1, np.uint64(2**63 + 1)),
        ("i64,u64->i64", "shr", -8, 1, np.int64(-4)),
        ("f32->f16", "add", 1 + 2**-11, 2**-30, np.float16(1 + 2**-10)),
        ("f64->f32", "add", 1 + 2**-24, 2**-90, np.float32(1 + 2**-23)),
    ],
)
def test_values_are_kept(dtypes, operation, a, b, right):
    assert only(lambda a, b: np.full(len(a), right), dtypes, operation, Arrays([a], [b])).ok


@pytest.mark.parametrize(
    ("dtypes", "message"), [("i32,f32->bool", "one dtype"), ("i64,u64->bool", "holds all")]
)
def test_no_argument_is_read_as_another_dtype(dtypes, message):
    assert message in only(np.less, dtypes, "lt", Random(9)).error


@pytest.mark.parametrize("pair", ["f16->f32", "f32->f16", "f32->f64", "f64->f32"])
@pytest.mark.parametrize("rounding", range(4))
def test_a_pair_of_floats_is_rounded_once(pair, rounding):
    new = pair[-3:]
    mpfr, mode = context(new, rounding), Mode(0x3F0 | 5 * rounding)
    counts = {"add": 2, "sub": 2, "mul": 2, "div": 2, "fma": 3, "sqrt": 1, "exp": 1}
    for operation, count in counts.items():

        def subject(*arrays, mode, operation=operation):
            function = getattr(mpfr, operation)
            cases = zip(*(a.tolist() for a in arrays), strict=True)
            results = (function(*(gmpy2.mpfr(x, 53) for x in case)) for case in cases)
            return np.array([float(x) for x in results], FLOATS[new])

        dtypes = ",".join([pair[:3]] * count) + pair[3:]
        options = {"modes": mode, "compare": Compare(nans="any")}
        result = only(subject, dtypes, operation, Random(60, weighted=True), **options)
        assert result.ok, result


def test_a_result_that_was_only_widened_has_its_true_error():
    def narrow(a):
        return np.exp(a).astype(np.float32)

    result = only(narrow, "f16->f32", "exp", Arrays([1.0]), compare=Compare(max_error=1))
    assert not result.ok
    assert result.worst_error == pytest.approx((2.71875 - np.e) * 2**22)
