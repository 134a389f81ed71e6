"""An argument that a kernel would misread is refused, wherever its type can be found out."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavesim
from tests.llvm_tools import build, need_any_clang
from wavesim.toolchain.loader.metadata import Parameter
from wavesim.toolchain.loader.signatures import with_types

OPENCL = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef float real;
typedef double wide;
typedef half real_half;
typedef struct { float x, y; } Point;
typedef struct { int count; double sum; } Mixed;
#define K(name, type) kernel void name(type x) {}
K(doubles, global double *) K(floats, global float4 *) K(halves, global half *)
K(bytes, global uchar *) K(ints, global int *) K(longs, global ulong *) K(untyped, global void *)
K(atomics, global atomic_int *) K(reals, global real *) K(wides, global wide *)
K(points, global Point *) K(mixed, global Mixed *) K(pair, float2) K(one_wide, wide)
K(words, global uint *) K(one_real, real) K(real_halves, global real_half *)
"""
HIP = """
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
template <class T> struct Traits { using type = T; };
struct Base { float x; static constexpr double scale = 2; };
struct Derived : Base { float y[3]; };
#define K(name, type) __global__ void name(type x) {}
K(doubles, const double *__restrict__) K(floats, float4 *) K(halves, __half *) K(bytes, uint8_t *)
K(ints, int &) K(longs, size_t *) K(untyped, void *) K(points, Derived *) K(pair, float2)
K(one_wide, double) K(table, float **)
extern "C" { K(reals, float *) K(wides, double *) K(one_real, float) K(real_halves, __half *) }
K(words, unsigned *)
template <class T> __global__ void atomics(typename Traits<T>::type *) {}
template __global__ void atomics<int>(int *);
__global__ void scalars(float *out, float a, int b, float3 c) { *out = a + b + c.z; }
"""
# What each kernel takes of the dtypes that NumPy picks by itself.
TAKES = {
    "doubles": "f8 c16", "floats": "", "halves": "", "bytes": "?", "ints": "", "longs": "i8",
    "untyped": "f8 i8 c16 ?", "atomics": "", "reals": "", "wides": "f8 c16", "points": "",
    "mixed": "f8 c16", "table": "i8",
}  # fmt: skip


@pytest.fixture(scope="module", params=[OPENCL, HIP], ids=["opencl", "hip"])
def module(request):
    need_any_clang()
    return wavesim.compile(request.param)


def takes(kernel, value):
    try:
        kernel.launch(1, 1, [value])
    except wavesim.LaunchError:
        return False
    return True


def test_a_default_dtype_passes_only_for_what_it_holds(module):
    defaults = ["f8", "i8", "c16", "?"]
    expected = {name: codes for name, codes in TAKES.items() if name in module}
    assert len(expected) == len(TAKES) - 1
    assert expected == {
        name: " ".join(code for code in defaults if takes(module[name], np.zeros(4, code)))
        for name in expected
    }


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.uint64, "V8", ml_dtypes.float8_e5m2])
def test_unsigned_void_or_a_format_that_c_lacks_stands_for_its_bits(module, dtype):
    kernels = [module[name] for name in TAKES if name in module]
    assert kernels and all(takes(kernel, np.zeros(4, dtype)) for kernel in kernels)


CHOSEN = {name: name for name in ("i1", "i2", "i4", "f2", "f4", "c8", "U1")} | {
    "bf": ml_dtypes.bfloat16,
    "f4,i4": "f4,i4",
    "f8,f8": "f8,f8",
    "f4,2f8": "f4,(2,)f8",
}


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("halves", "f2"),
        ("real_halves", "f2"),
        ("floats", "f4 c8 f4,i4"),
        ("reals", "f4 c8 f4,i4"),
        ("points", "f4 c8 f4,i4"),
        ("doubles", "f8,f8 f4,2f8"),
        ("ints", "i4 f4,i4"),
        ("words", "i1 i2 i4 f2 f4 c8 bf f4,i4"),
        ("longs", "i1 i2 f2 bf"),
        ("bytes", "i1 i2 i4 f2 f4 c8 bf f4,i4 f8,f8 f4,2f8"),
    ],
)
def test_a_chosen_dtype_passes_for_its_own_numbers_or_as_bits(module, kernel, expected):
    taken = [name for name, dtype in CHOSEN.items() if takes(module[kernel], np.zeros(4, dtype))]
    assert taken == expected.split()


def test_a_mapped_array_is_checked_like_any_other(module):
    doubles = np.zeros(4)
    address = module.map(doubles)
    assert takes(module["doubles"], address)
    assert not takes(module["floats"], address) and not takes(module["reals"], address + 8)
    assert takes(module["floats"], module.map(doubles.view(np.uint8)))


def test_a_scalar_that_only_dwarf_describes_is_checked(module):
    kernel = module["one_real"]
    assert takes(kernel, np.float32(2)) and takes(kernel, np.int32(2).view(np.void))
    assert not takes(kernel, np.int32(2)) and not takes(kernel, np.uint32(2))


def test_dwarf_tells_bfloat16_from_half_and_gives_python_numbers_their_types():
    need_any_clang()
    kernel = wavesim.compile('extern "C" __global__ void k(__hip_bfloat16 *p, float a) { *p = a; }')
    out = np.zeros(1, ml_dtypes.bfloat16)
    kernel["k"].launch(1, 1, [out, 2])
    assert out[0] == 2
    with pytest.raises(wavesim.LaunchError, match="holds float16, and the kernel reads bfloat16"):
        kernel["k"].launch(1, 1, [np.zeros(1, np.float16), 2])


@pytest.mark.parametrize("flags", [["-gdwarf-5"], ["-gdwarf-4", "-c"], ["-gline-tables-only"], []])
def test_a_loaded_kernel_is_checked_if_its_dwarf_has_types(flags):
    source = "typedef float real; kernel void k(global real *p) { *p = 1; }"
    kernel = wavesim.load(build(source, flags=flags))["k"]
    assert takes(kernel, np.zeros(4, np.float32))
    assert takes(kernel, np.zeros(4, np.int32)) == ("dwarf" not in "".join(flags))


def test_a_default_scalar_of_the_right_size_is_not_misread(module):
    assert not takes(module["pair"], np.float64(1)) and takes(module["pair"], (1, 2))
    assert not takes(module["one_wide"], np.int64(1)) and takes(module["one_wide"], np.float64(1))
    assert takes(module["pair"], np.float64(1).view(np.void))


def test_the_refusal_says_what_to_pass(module):
    with pytest.raises(wavesim.LaunchError, match=r"holds float64.*float32\n.*np.float32"):
        module["reals"].launch(1, 1, [np.ones(4)])


def test_a_cpp_symbol_gives_python_numbers_their_types():
    need_any_clang()
    kernel, out = wavesim.compile(HIP)["scalars"], np.zeros(1, np.float32)
    kernel.launch(1, 1, [out, 0.5, 2, (0, 0, 4)])
    assert out[0] == 6.5
    with pytest.raises(wavesim.LaunchError, match=r"misread np\.int32"):
        kernel.launch(1, 1, [out, np.int32(1), 2, (0, 0, 4)])


def types_of(symbol, kinds):
    parameters = tuple(Parameter("global_buffer" if k else "by_value", 0, 8) for k in kinds)
    return [parameter.type_name for parameter in with_types(symbol, parameters)]


@pytest.mark.parametrize(
    ("symbol", "types"),
    [
        ("_Z5saxpyPKfPffi", "float* float* float int"),
        ("_Z1kPfS_PKdS1_", "float* float* double* double*"),
        ("_ZN12_GLOBAL__N_11kEPjS0_.intern.1f", "uint* uint*"),
        ("_Z1kP15HIP_vector_typeIfLj4EEPS_IiLj2EES1_", "float4* int2* float4*"),
        ("_Z1kP6__halfP14__hip_bfloat16PDF16bPA4_fPPf", "half* bfloat16* bfloat16* float* float**"),
        ("_Z1kPSt7complexIfEPNSt3__15arrayIsLm3EEE", "float2* short3*"),
        ("_Z6reduceIfLi256EEvPKT_PS0_", "float* float*"),
        (
            "_ZN1n2tkIfLi3EJPidEEEvPKT_PNS_1VIS2_XT0_EEES2_NS_1EEDpT1_",
            "float* V* float E int* double",
        ),
        ("_ZN1n1dIsLb1EEEvPNS_2TrIT_E4typeEPS2_Pf", "type* short* float*"),
        ("_Z4eachIZ4mainEUlPfE_EvT_S0_", "lambda float*"),
    ],
)
def test_a_symbol_names_its_parameters(symbol, types):
    assert types_of(symbol, [name.endswith("*") for name in types.split()]) == types.split()


@pytest.mark.parametrize("symbol", ["_Z1kPfi", "_Z1kf", "_Z1kS9_", "_Z1k" + "P" * 3000 + "f", "k"])
def test_a_symbol_that_does_not_fit_names_nothing(symbol):
    assert types_of(symbol, [True]) == [None]


@given(st.text("PKSTNIELJDZXUlpvAf01_", max_size=24))
def test_no_symbol_is_an_error(tail):
    assert len(types_of("_Z1k" + tail, [True])) == 1
