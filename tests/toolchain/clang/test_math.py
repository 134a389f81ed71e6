"""The headers' math functions are as accurate as documented. MPFR gives the exact values."""

import math
from fractions import Fraction
from functools import cache

import gmpy2
import numpy as np
import pytest

import wavesim
from tests.sampling import every

# name: (the exact function, the most ulp that the double version may be off)
FUNCTIONS = {
    "exp": (gmpy2.exp, 2),
    "exp2": (gmpy2.exp2, 2),
    "exp10": (gmpy2.exp10, 2),
    "expm1": (gmpy2.expm1, 3),
    "log": (gmpy2.log, 1),
    "log2": (gmpy2.log2, 1),
    "log10": (gmpy2.log10, 1),
    "log1p": (gmpy2.log1p, 2),
    "cbrt": (gmpy2.cbrt, 2),
    "rsqrt": (lambda x: 1 / gmpy2.sqrt(x), 2),
    "sin": (gmpy2.sin, 2),
    "cos": (gmpy2.cos, 2),
    "tan": (gmpy2.tan, 4),
    "sinpi": (lambda x: half_turns(gmpy2.sin, x), 2),
    "cospi": (lambda x: half_turns(gmpy2.cos, x), 2),
    "asin": (gmpy2.asin, 3),
    "acos": (gmpy2.acos, 3),
    "atan": (gmpy2.atan, 2),
    "sinh": (gmpy2.sinh, 4),
    "cosh": (gmpy2.cosh, 2),
    "tanh": (gmpy2.tanh, 4),
    "asinh": (gmpy2.asinh, 3),
    "acosh": (gmpy2.acosh, 3),
    "atanh": (gmpy2.atanh, 3),
    "erf": (gmpy2.erf, 3),
    "erfc": (gmpy2.erfc, 8),
    "tgamma": (gmpy2.gamma, 8),
    "pow": (lambda x, y: x**y, 2),
    "atan2": (gmpy2.atan2, 3),
    "hypot": (gmpy2.hypot, 2),
    "fmod": (gmpy2.fmod, 0),
    "remainder": (gmpy2.remainder, 0),
}
BINARY = ("pow", "atan2", "hypot", "fmod", "remainder")
TYPES = {"double": np.float64, "float": np.float32, "half": np.float16}


def half_turns(function, x):
    value = function(gmpy2.const_pi() * gmpy2.remainder(x, 2))
    if abs(value) < 1e-50 and gmpy2.is_integer(2 * x):
        return 0 * x if function is gmpy2.sin else gmpy2.mpfr(0)
    return value


@cache
def module_for(kind, language):
    """OpenCL's has an option that would turn any plain literal in the header into a float. HIP
    lets clang fuse across statements."""
    if language == "hip":
        start, space, index = 'extern "C" __global__', "", "blockIdx.x * 64 + threadIdx.x"
    else:
        start, space, index = "kernel", "global", "get_global_id(0)"
    head = f"({space} {kind} *out, {space} {kind} *x, {space} {kind} *y) {{ int i = {index};"
    return wavesim.compile(
        "\n".join(
            f"{start} void of_{name}{head} out[i] = {name}(x[i]{', y[i]' * (name in BINARY)}); }}"
            for name in FUNCTIONS
        ),
        options=["-cl-single-precision-constant"] * (language == "opencl"),
    )


@np.errstate(all="ignore")
def samples(dtype, count):
    """Every pair of awkward values, then random bits and random numbers of several scales."""
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    edges = np.array([0, info.smallest_subnormal, 0.5, 1, 2, 3, info.max, np.inf])
    edges = np.concatenate([edges, -edges, [np.nan]]).astype(dtype)
    bits = np.frombuffer(rng.bytes(2 * count * info.bits // 8), dtype).reshape(2, -1)
    scaled = [rng.uniform(-scale, scale, (2, count)) for scale in (1, 4, 30, 750, 2e6)]
    near_one = 1 + rng.uniform(-0.3, 0.4, count), rng.uniform(-2000, 2000, count)
    quarter_turns = rng.integers(1, 10 ** rng.integers(1, 9, (2, count))) * (math.pi / 2)
    parts = [np.reshape(np.meshgrid(edges, edges), (2, -1)), bits, *scaled, near_one, quarter_turns]
    return np.concatenate([np.asarray(part).astype(dtype) for part in parts], axis=1)


@np.errstate(all="ignore")
def ulp_error(got, exact, dtype):
    """Infinite if a NaN, an infinity or the sign of an exact zero is wrong."""
    nearest = dtype(float(exact))
    if exact == 0 or not np.isfinite(nearest) or not np.isfinite(got):
        same = got == nearest and np.signbit(got) == np.signbit(nearest)
        return 0 if same or (np.isnan(got) and np.isnan(nearest)) else math.inf
    unit = np.spacing(min(abs(nearest), np.finfo(dtype).max / dtype(1.5)))
    return float(abs(float(got) - exact) / float(unit))


def worst_error(name, kind, count, language="opencl"):
    dtype = TYPES[kind]
    x, y = samples(dtype, count)
    x, y = (np.resize(values, -(-x.size // 64) * 64) for values in (x, y))
    out = np.zeros_like(x)
    module_for(kind, language)[f"of_{name}"].launch(x.size // 64, 64, [out, x, y])
    errors = []
    with gmpy2.context(precision=200):
        for got, *inputs in zip(out, x.tolist(), y.tolist(), strict=True):
            exact = FUNCTIONS[name][0](*map(gmpy2.mpfr, inputs[: 1 + (name in BINARY)]))
            errors.append((ulp_error(got, exact, dtype), inputs, got))
    return max(errors, key=lambda error: error[0])


def bound(name, kind):
    return FUNCTIONS[name][1] if kind == "double" else min(FUNCTIONS[name][1], 0.501)


@pytest.mark.parametrize("name", every(4, FUNCTIONS))
def test_double_functions_keep_their_bounds(name):
    error, *case = worst_error(name, "double", 32)
    assert error <= bound(name, "double"), case


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "language"), [*((k, "opencl") for k in TYPES), ("double", "hip")])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_of_every_type_keep_their_bounds_on_many_inputs(name, kind, language):
    error, *case = worst_error(name, kind, 1024, language)
    assert error <= bound(name, kind), case


def of_doubles(language, expression, x, y=0.0):
    x, y = (np.array(values, float) for values in np.broadcast_arrays(x, y))
    head, space = ("__global__", "") if language == "hip" else ("kernel", "global")
    index = "blockIdx.x" if language == "hip" else "get_group_id(0)"
    source = f"""{head} void k({space} double *xs, {space} double *ys) {{
        double x = xs[{index}], y = ys[{index}]; int n;
        xs[{index}] = {expression};
    }}"""
    wavesim.compile(source)["k"].launch(x.size, 1, [x, y])
    return x.tolist()


@pytest.mark.slow
def test_lgamma_is_accurate_except_near_its_zeros():
    xs = samples(np.float64, 512)[0].tolist()
    with gmpy2.context(precision=200):
        for x, got in zip(xs, of_doubles("opencl", "lgamma(x)", xs), strict=True):
            exact = gmpy2.lgamma(gmpy2.mpfr(x))[0]
            assert ulp_error(got, exact, np.float64) <= 2 or abs(got - exact) < 1e-15, x


@pytest.mark.slow
def test_erfinv_is_within_4_ulp():
    rng = np.random.default_rng(0)
    tails = 10 ** rng.uniform(-16, 0, 500)
    xs = [*rng.uniform(-1, 1, 1000), *tails, *(tails - 1), 1 - 2.0**-53, 5e-324]
    *found, zero, one, two = of_doubles("hip", "erfinv(x)", [*xs, -0.0, -1, 2])
    assert repr((zero, one, two)) == "(-0.0, -inf, nan)"
    with gmpy2.context(precision=200):
        for x, got in zip(xs, found, strict=True):
            low, high = (gmpy2.mpfr(got) + step * math.ulp(got) for step in (-4, 4))
            assert gmpy2.erf(low) <= x <= gmpy2.erf(high), x


def test_normcdf_is_within_8_ulp_in_its_tail_too():
    xs = np.random.default_rng(0).uniform(-37, 6, 200).tolist()
    with gmpy2.context(precision=200):
        for x, got in zip(xs, of_doubles("hip", "normcdf(x)", xs), strict=True):
            assert ulp_error(got, gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2, np.float64) <= 8, x


@pytest.mark.slow
def test_rootn_is_within_2_ulp():
    xs = samples(np.float64, 64)[0].tolist()
    cases = [(x, n) for x in xs for n in (-3, -2, 1, 2, 5, 1000)]
    found = of_doubles("opencl", "rootn(x, (int)y)", *zip(*cases, strict=True))
    with gmpy2.context(precision=200):
        for (x, n), got in zip(cases, found, strict=True):
            exact = gmpy2.rootn(gmpy2.mpfr(x), abs(n))
            assert ulp_error(got, exact if n > 0 else 1 / exact, np.float64) <= 2, (x, n)


@pytest.mark.slow
@pytest.mark.parametrize("language", ["opencl", "hip"])
def test_remquo_gives_the_sign_and_seven_bits_of_the_quotient(language):
    xs, ys = samples(np.float64, 256).tolist()
    found = of_doubles(language, "(remquo(x, y, &n), n)", xs, ys)
    for x, y, got in zip(xs, ys, found, strict=True):
        if math.isfinite(x) and math.isfinite(y) and y:
            quotient = round(Fraction(x) / Fraction(y))
            assert got == abs(quotient) % 128 * (1 if quotient > 0 else -1), (x, y)
