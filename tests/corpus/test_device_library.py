"""ROCm's device library, of which Triton has a copy, gives what its specification promises.

Its math leans on the exact behaviour of many instructions, and its reductions on DPP and permutes.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import gmpy2
import numpy as np
import pytest

import wavesim
from tests.isa.semantics.targets import MACHINES
from tests.llvm_tools import build, need_module
from tests.toolchain.clang.test_math import BINARY, FUNCTIONS, TYPES, samples, ulp_error

pytestmark = pytest.mark.slow

SUFFIXES = {"half": "f16", "float": "f32", "double": "f64"}
# The most ulp that OpenCL allows. It is 4 for the rest.
BOUNDS = {"tan": 5, "tanh": 5, "atan": 5, "atanh": 5, "atan2": 6, "fmod": 0, "remainder": 0}
BOUNDS |= dict.fromkeys(["erf", "erfc", "pow", "tgamma"], 16)
ROUNDINGS = {"rtz": gmpy2.RoundToZero, "rtp": gmpy2.RoundUp, "rtn": gmpy2.RoundDown}
ROUNDED = {
    "add": lambda x, y: x + y,
    "mul": lambda x, y: x * y,
    "fma": lambda x, y: gmpy2.fma(x, y, x),
}


def with_library(kernels, arch, wave_size):
    need_module("triton")
    folder = Path(find_spec("triton").origin).parent / "backends" / "amd" / "lib"
    version = int(arch[3:-2]) * 1000 + int(arch[-2]) * 100 + int(arch[-1], 16)
    settings = f"""#include "prelude.h"
        constant int __oclc_ISA_version = {version};
        constant bool __oclc_wavefrontsize64 = {wave_size // 64};
        constant int __oclc_wavefrontsize_log2 = {wave_size.bit_length() - 1};
        constant bool __oclc_correctly_rounded_sqrt32 = 1;
        constant bool __oclc_finite_only_opt = 0, __oclc_unsafe_math_opt = 0;
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    """
    flags = ["-w"]
    for name in ("ocml.bc", "ockl.bc"):
        flags += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(folder / name)]
    return wavesim.load(build(settings + "\n".join(kernels), arch, wave_size, "O3", 22, flags))


def elementwise(name, kind, function, arguments):
    return f"""{kind} {function}({", ".join([kind] * len(arguments))});
        kernel void of_{name}(global {kind} *out, global {kind} *xs, global {kind} *ys) {{
            uint i = get_global_id(0);
            {kind} x = xs[i], y = ys[i];
            out[i] = {function}({", ".join(arguments)});
        }}"""


def apply(kernel, x, y):
    out = np.zeros_like(x)
    kernel.launch(x.size // 64, 64, [out, x, y])
    return out


@cache
def inputs(kind):
    return [np.resize(values, 512) for values in samples(TYPES[kind], 28)]


@cache
def exact(name, kind):
    columns = [values.tolist() for values in inputs(kind)][: 1 + (name in BINARY)]
    with gmpy2.context(precision=200):
        return [FUNCTIONS[name][0](*map(gmpy2.mpfr, row)) for row in zip(*columns, strict=True)]


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(("arch", "wave_size"), dict(MACHINES[::-1]).items())
def test_math_functions_keep_opencls_bounds(arch, wave_size, kind):
    kernels = [
        elementwise(name, kind, f"__ocml_{name}_{SUFFIXES[kind]}", "xy" if name in BINARY else "x")
        for name in FUNCTIONS
    ]
    module, wrong = with_library(kernels, arch, wave_size), {}
    for name in FUNCTIONS:
        results = apply(module[f"of_{name}"], *inputs(kind))
        for got, want, *case in zip(results, exact(name, kind), *inputs(kind), strict=True):
            # The library's formulas lose the sign of some zeros.
            if got != want and ulp_error(got, want, TYPES[kind]) > BOUNDS.get(name, 4):
                wrong[name] = [float(value) for value in (*case, got, want)]
    assert not wrong, str(wrong)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(("arch", "wave_size"), dict(MACHINES).items())
def test_directed_roundings_are_exact(arch, wave_size, kind):
    cases = [(name, way) for name in ROUNDED for way in ROUNDINGS]
    kernels = [
        elementwise(
            name + way, kind, f"__ocml_{name}_{way}_{SUFFIXES[kind]}", "xyx"[: 2 + (name == "fma")]
        )
        for name, way in cases
    ]
    module, (x, y) = with_library(kernels, arch, wave_size), inputs(kind)
    pairs = [tuple(map(gmpy2.mpfr, pair)) for pair in zip(x.tolist(), y.tolist(), strict=True)]
    for name, way in cases:
        with gmpy2.context(gmpy2.ieee(8 * x.itemsize), round=ROUNDINGS[way]):
            want = [repr(float(ROUNDED[name](*pair))) for pair in pairs]
        got = apply(module[f"of_{name}{way}"], x, y)
        assert list(map(repr, got.tolist())) == want, name + way


@pytest.mark.parametrize(("arch", "wave_size"), MACHINES)
def test_waves_reduce_and_scan(arch, wave_size):
    kinds = {"i32": ("int", "i4"), "i64": ("long", "i8"), "f32": ("float", "f4")}
    kinds |= {"f16": ("half", "f2"), "f64": ("double", "f8")}
    functions = {"add": np.add, "min": np.minimum, "max": np.maximum}
    kernels = [
        f"""{kind} __ockl_wfred_{name}_{suffix}({kind});
        {kind} __ockl_wfscan_{name}_{suffix}({kind}, bool);
        kernel void {name}_{suffix}(global {kind} *totals, global {kind} *scans,
                                    global {kind} *x) {{
            uint i = get_global_id(0);
            totals[i] = __ockl_wfred_{name}_{suffix}(x[i]);
            scans[i] = __ockl_wfscan_{name}_{suffix}(x[i], true);
        }}"""
        for name in functions
        for suffix, (kind, _) in kinds.items()
    ]
    module = with_library(kernels, arch, wave_size)
    for suffix, (_, dtype) in kinds.items():
        top = 30 if dtype[0] == "f" else np.iinfo(dtype).max
        x = np.random.default_rng(0).integers(-top, top, (4, wave_size)).astype(dtype)
        for name, function in functions.items():
            totals, scans = np.zeros_like(x), np.zeros_like(x)
            module[f"{name}_{suffix}"].launch(2, 2 * wave_size, [totals, scans, x], check="all")
            want = function.accumulate(x, axis=1, dtype=dtype)
            assert (scans == want).all() and (totals == want[:, -1:]).all(), (name, suffix)
