"""Textbook HIP device code compiles as typed and computes what HIP documents."""

import math

import numpy as np
import pytest

import wavesim

pytestmark = pytest.mark.thorough

RNG = np.random.default_rng(0)
SLOW = {"marks": pytest.mark.slow}
TARGETS = [("gfx1100", 32), ("gfx1100", 64), pytest.param("gfx942", 64, **SLOW)]


def evaluate(expressions, items, setup="", **settings):
    """Each expression, as a double, in each thread of one block. `x` is 3 in thread 0."""
    source = "__global__ void k(double *out, float three) {\n"
    source += f"int i = threadIdx.x; float x = three + i; {setup}\n"
    source += "".join(f"out[{n * items} + i] = {text};\n" for n, text in enumerate(expressions))
    out = np.zeros((len(expressions), items))
    wavesim.compile(source + "}", **settings)["k"].launch(1, items, [out, np.float32(3)])
    return dict(zip(expressions, out.tolist(), strict=True))


@pytest.mark.parametrize("opt", ["-O2", pytest.param("-O0", **SLOW)])
def test_a_templated_transpose_with_dynamic_shared_memory_and_a_constant(opt):
    source = """
        #include <hip/hip_runtime.h>
        #include <cstdint>
        __constant__ float gain;
        namespace tiles {
        template <typename T>
        __global__ void __launch_bounds__(512) transpose(T *__restrict__ out, const T *in) {
            extern __shared__ T tile[];
            dim3 size = blockDim;
            const uint32_t width = gridDim.x * size.x, height = gridDim.y * size.y;
            std::size_t x = blockIdx.x * blockDim.x, y = blockIdx.y * blockDim.y;
            tile[threadIdx.y * size.x + threadIdx.x] =
                in[(y + threadIdx.y) * width + x + threadIdx.x];
            __syncthreads();
            out[(x + threadIdx.y) * height + y + threadIdx.x] =
                gain * tile[threadIdx.x * size.x + threadIdx.y];
        }
        template __global__ void transpose<float>(float *, const float *);
        }"""
    module = wavesim.compile(source, language="hip", options=[opt])
    module.globals["gain"].view(np.float32)[0] = 2
    data, out = RNG.random((40, 60), np.float32), np.zeros((60, 40), np.float32)
    module["transpose"].launch((3, 2), (20, 20), [out, data], shared_memory=1600)
    np.testing.assert_array_equal(out, 2 * data.T)


@pytest.mark.parametrize(("arch", "wave_size"), TARGETS)
def test_shuffles_and_votes(arch, wave_size):
    i = np.arange(128)
    lane = i % wave_size
    want = {
        "__shfl(i, 37)": i - lane + 37 % wave_size,
        "__shfl((double)i, -1, 8)": i | 7,
        "__shfl_up(i, 3)": np.where(lane >= 3, i - 3, i),
        "__shfl_down(i, 5, 16)": np.where(i % 16 < 11, i + 5, i),
        "__shfl_down_sync(~0ull, (float)i, 16)": np.where(lane + 16 < wave_size, i + 16, i),
        "__shfl_xor(i, warpSize - 1)": i ^ (wave_size - 1),
        "__popcll(__ballot(i % 4 == 0))": i * 0 + wave_size // 4,
        "__any(i == 70) + 2 * __all(i != 3)": (i - lane == 64) + 2 * (i >= wave_size),
        "__popcll(__match_any(i % 4) & __lanemask_lt())": lane // 4,
        "__popcll(__lanemask_gt())": wave_size - 1 - lane,
        "__reduce_add_sync(~0ull, i)": (2 * (i - lane) + wave_size - 1) * wave_size // 2,
        "i % 2 ? 0 : __reduce_max_sync(__activemask(), i)": (i | wave_size - 2) * (1 - i % 2),
        "__syncthreads_count(i % 3 == 0) + 100 * __syncthreads_and(i)": i * 0 + 43,
    }
    got = evaluate(list(want), 128, arch=arch, wave_size=wave_size)
    assert got == {text: values.tolist() for text, values in want.items()}


def test_lane_masks_and_shuffles_at_their_edges():
    i = np.arange(32)
    want = {
        "i % 2 ? __popcll(__lanemask_lt()) : 0": i // 2 * (i % 2),
        "i % 2 ? 0 : __popcll(__lanemask_gt())": (15 - i // 2) * (1 - i % 2),
        "__shfl_up(i, -1)": (i + 1) % 32,
        "__shfl_down(i, -1)": (i - 1) % 32,
        "__shfl_xor(i, -1)": 31 - i,
        "__popcll(__match_any(i % 2 ? 0 * x : -0.0f))": i * 0 + 32,
        "__match_all(x * NAN, &same) + same": i * 0,
        "__reduce_add_sync(~0ull, (char)100)": i * 0 + 3200,
        "__reduce_max_sync(0xffffull << (i & 16), i)": i | 15,
    }
    got = evaluate(list(want), 32, "int same;")
    assert got == {text: values.tolist() for text, values in want.items()}


def test_an_inactive_lane_of_a_wave64_is_read_as_zero():
    (got,) = evaluate(["i % 2 ? __shfl_xor(i + 1, 33) : 0"], 64, wave_size=64).values()
    assert got == [0] * 64


@pytest.mark.parametrize(
    "call", ["i < 8 ? __shfl_sync(~0ull, i, 0) : 0", "__ballot_sync(0xffull, 1)"]
)
def test_a_mask_that_is_not_the_calling_lanes_traps_unless_ndebug_is_defined(call):
    with pytest.raises(wavesim.Trap):
        evaluate([call], 32)
    assert evaluate([call], 32, options=["-DNDEBUG"])[call][0] == 255 * ("ballot" in call)


@pytest.mark.parametrize("opt", ["-O2", pytest.param("-O0", **SLOW)])
def test_several_checked_masks_compile_in_one_kernel(opt):
    source = """__global__ void k(half *x) {
        x[0] = __reduce_add_sync(1ull, x[0]) + __reduce_max_sync(1ull, x[1]) + __match_any(x[0]);
    }"""
    out = np.float16([1, 2])
    wavesim.compile(source, options=[opt])["k"].launch(1, 1, [out])
    assert out[0] == 4


def test_a_mask_too_narrow_for_the_wave_is_refused():
    with pytest.raises(wavesim.CompileError, match="64-bit mask"):
        evaluate(["__ballot_sync(0xffffffff, i)"], 64, wave_size=64)


def test_atomics_take_effect_for_every_thread():
    source = """
        __device__ float atomicMax(float *address, float value) {  // a kernel's own version wins
            return __int_as_float(atomicMax((int *)address, __float_as_int(value + 1000)));
        }
        extern "C" __global__ void k(int *ints, unsigned *counts, float *reals, double *wide) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            atomicAdd(ints, i), atomicMin(ints + 1, 5 - i), atomicOr(ints + 2, i);
            for (int seen = ints[3], old = -1; seen != old;)
                seen = atomicCAS(ints + 3, old = seen, seen + 3);
            atomicInc(counts, 6), atomicAdd(counts + 1, 1), atomicExch(counts + 2, 9);
            atomicAdd(reals, 0.5f), atomicMax(reals + 1, i), atomicAdd(wide, i);
        }"""
    args = [np.zeros(n, dtype) for n, dtype in [(4, "i4"), (3, "u4"), (2, "f4"), (1, "f8")]]
    wavesim.compile(source)["k"].launch(2, 40, args)
    assert [a.tolist() for a in args] == [
        [3160, -74, 127, 240],
        [80 % 7, 80, 9],
        [40, 1079],
        [3160],
    ]


def test_math_vectors_halves_and_bit_tricks():
    def single(value):
        return float(np.float32(value))

    want = {
        "expf(x)": single(math.exp(3)),
        "std::tanh(x)": single(math.tanh(3)),
        "powf(x, 0.5f)": single(math.sqrt(3)),
        "sqrt(i + 3)": math.sqrt(3),
        "sizeof(pow(x, 2.0)) + 10 * sizeof(fmax(x, x)) + 100 * sizeof(max(i, x))": 848,
        "fmaxf(-x, 1) + fabsf(-x) + min(i, -2) + std::max(i, 7) + abs(i - 5) + floorf(x / 2)": 15,
        "fmaf(x, x, 1) + ldexpf(x, 2) + __saturatef(x) + isnan(x) + isinf(x / i)": 24,
        "rintf(1000 * (__expf(x) + __sinf(x) + __logf(x) + __fdividef(x, 2)))": 22825,
        "__float2int_rn(x - 0.5f) + 10 * __float2int_ru(x / 2) + __float_as_uint(x)": 0x40400016,
        "(v * 2.0f + v).y + (1 / -v).w + (v += v).x": -12 - 0.125 + 6,
        "(make_int2(i, 5) << 1 == make_int2(0, 10)) + alignof(float4) + sizeof(float3)": 29,
        "__half2float(__hfma(__float2half(x), half(2), hsqrt(half(x * x))))": 9,
        "__half22float2(__hadd2(__floats2half2_rn(x, 2048), __float2half2_rn(1))).y": 2048,
        "__bfloat162float(__float2bfloat16(x + 0.01f))": 3.015625,
        "__clz(i) + __ffs(i + 8) + __ffs(i) + __popc(i - 1) + __brev(i + 6)": 68 + 0x60000000,
        "__byte_perm(0x33221100 + i, 0x77665544, 0x0527)": 0x00552277,
        "__umulhi(~i, 6) + __mul24(i - 2, 3) + __funnelshift_l(0x80000000, i + 1, 1)": 2,
    }
    got = evaluate(list(want), 1, "float4 v = make_float4(x, -4, 12, 8);")
    assert {text: value for text, (value,) in got.items()} == want


def test_overloads_and_roundings_are_hips():
    want = {
        "__hadd(i + 100001, 4) + __uhadd(~i, 1)": 50002 + 2**31,
        "sizeof(pow(x, 2)) + 10 * sizeof(std::pow(x, 2.0)) + pow(x, 2)": 93,
        "__powf(-x, 2) + __fdividef(x * 0x1p125f, 0x1p127f) + isnan(__saturatef(x * NAN))": 10.75,
        "rintf(__logf(x * 0x1p-140f))": -96,
        "__popc(i) - 1": 2**32 - 1,
        "__hmul(big, big)": 9 * 2.0**40,
        "__hgt(big + big, big) + hsqrt(big * big) / big": 2,
        "__hadd2(__floats2bfloat162_rn(x, 1e30f), __float2bfloat162_rn(-1)).x": 2,
        "(big + one) - big": 0,  # each step rounds
        "__hadd(x, half(2048))": 2052,
        "__int2float_ru(i + 0x1000001) - __int2float_rz(i + 0x1000001)": 2,
        "__ull2double_rd(~0ull - i)": 2.0**64 - 2048,
        "__float2half_rz(x * 1e9f) + __double2float_rd(-x / 1e300) * 0x1p149": 65503,
        "__hiloint2double(__double2hiint(x), i + 1)": 3 + 2**-51,
        "nextafterf(x, 0) + (double)ilogbf(x) + tgammaf(x + 2)": 28 - 2**-22,
    }
    got = evaluate(
        list(want), 1, "__hip_bfloat16 big = __float2bfloat16(x * 0x1p20f), one = x / 3;"
    )
    assert {text: float(value) for text, (value,) in got.items()} == want


def test_16_bit_floats_compare_and_convert_as_in_rocm():
    want = {
        "__hne(nan, nan) + 2 * __hne(wide_nan, wide_nan) + 4 * __hne2(pair, pair).y": 7,
        "__heq(nan, nan) + __hle(nan, h) + __hge(nan, h) + (nan < h) + (nan == nan)": 0,
        "(nan <= h) + 2 * (nan >= h) + 4 * (wide_nan <= wide_nan)": 3,
        "(pair == pair) + 2 * (pair != pair) + 4 * (pair <= pair)": 6,
        "(half2(h, h) == half2(h, 1) ? pair : half2(5, 6)).x": 5,
        "isnan(max(h, nan)) + 2 * isnan(__hmax(h, nan))": 1,
        "__half2int_rn(h - half(0.25f)) + 10 * __half2short_ru(h / half(2))": 12,
        "__int2half_rz(i + 2051)": 2052,
        "(h * 2.0f) + -h + abs(-h) + sizeof(half) + alignof(half2) + (h > 0)": 13,
    }
    setup = "half h = x, nan = x * NAN; half2 pair(h, nan); __hip_bfloat16 wide_nan = x * NAN;"
    got = evaluate(list(want), 1, setup)
    assert {text: value for text, (value,) in got.items()} == want


def test_vectors_and_mixed_types_resolve_as_in_rocm():
    want = {
        "float4{x}.w + int3(7).z + double2(x).y + float4{}.w": 13,
        "float2(i + 1, 2.5)[1] + uchar4{i + 257, 2, 3, 4}.x": 3.5,
        "min(i - 1, 5u) + max(i + 3, 2l) / 2": 0.5,
        "max(i + 16777217, x)": 16777217,
        "sizeof(min('a', 'b')) + 10 * sizeof(rsqrt(x)) + 100 * sizeof(rsqrtf(3.0))": 481,
        "exp10(x * 20) > 1e59": 1,
        "__umul24(i + 0xffff, 0xffff)": 0xFFFE0001 - 2**32,
        '__float_as_uint(nanf("12")) + __double2loint(nan("010"))': 0x7FC00014,
        "rhypot(x * 0x1p1022, 3 * 0x1p1022) > 0": 1,
        "__fsqrt_rn(x * 3 * 0x1p-140f) * 0x1p70f": 3,
    }
    got = evaluate(list(want), 1)
    assert {text: value for text, (value,) in got.items()} == want


@pytest.mark.parametrize(("options", "rest"), [([], 2**-25), (["-ffp-contract=off"], 0)])
def test_our_headers_leave_fusing_to_the_users_options(options, rest):
    for text in ("x * (1.0f / 3) - 1", "__fadd_rn(__fmul_rn(x, 1.0f / 3), -1)"):
        assert evaluate([text], 1, options=options) == {text: [rest]}


def test_a_vector_may_be_assigned_a_lone_zero_and_no_other_lone_number():
    setup = "float4 a = {0}, b = {0.f}; int2 c = {0}; constexpr double3 d = {0}; uchar1 e = {0};"
    texts = ["a.x + a.w + b.x + b.w + c.y + d.z + e.x", "(a + 0 + 2).w", "float4{x}.w"]
    assert list(evaluate(texts, 1, setup).values()) == [[0], [2], [3]]
    for value in ("1", "x"):
        with pytest.raises(wavesim.CompileError, match="explicit"):
            evaluate(["a.w"], 1, f"float4 a = {{{value}}};")


def test_the_version_is_one_in_which_a_lone_number_fills_a_vector():
    assert evaluate(["HIP_VERSION / 100000"], 1) == {"HIP_VERSION / 100000": [602]}


def test_named_constants_and_classes_of_floats():
    pi, ln2, ln10 = np.pi, np.log(2), np.log(10)
    constants = {
        "INF": np.inf, "MIN_DENORM": 2.0**-149, "MAX_NORMAL": 2.0**128 - 2.0**104, "ONE": 1,
        "THIRD": 1 / 3, "SQRT_HALF": 0.5**0.5, "SQRT_TWO": 2**0.5, "PI": pi, "PIO2": pi / 2,
        "PIO4": pi / 4, "3PIO4": 0.75 * pi, "2_OVER_PI": 2 / pi, "SQRT_2_OVER_PI": (2 / pi) ** 0.5,
        "L2E": 1 / ln2, "L2T": np.log2(10), "LG2": np.log10(2), "LGE": 1 / ln10, "LN2": ln2,
        "LNT": ln10, "LNPI": np.log(pi), "ZERO": 0,
    }  # fmt: skip
    want = {f"HIP_{name}_F": np.float32(value) for name, value in constants.items()}
    want |= {"__float_as_uint(HIP_NAN_F)": 2**31 - 1, "__float_as_uint(HIP_NEG_ZERO_F)": 2**31}
    classes = {"NAN": "NAN", "INFINITE": "HIP_INF_F", "ZERO": "0", "SUBNORMAL": "1e-40f"}
    want |= {f"std::fpclassify(x * {by}) == FP_{name}": 1 for name, by in classes.items()}
    want |= {"isnormal(x) + isnormal(x * 1e-40f)": 1, "HIP_KERNEL_NAME(max<int, int>)(i, 2)": 2}
    assert {text: value for text, (value,) in evaluate(list(want), 1).items()} == want


def test_macros_that_select_code_are_defined():
    source = """
        #if HIP_VERSION_MAJOR >= 6 && HIP_VERSION / 10000000 == HIP_VERSION_MAJOR
        #if __HIP_ARCH_HAS_WARP_SHUFFLE__ && __HIP_ARCH_HAS_DOUBLES__ && UINTPTR_MAX > UINT32_MAX
        __global__ void k(int *out) { *out = __AMDGCN_WAVEFRONT_SIZE; }
        #endif
        #endif"""
    out = np.zeros(1, np.int32)
    wavesim.compile(source, wave_size=64)["k"].launch(1, 1, [out])
    assert out[0] == 64


@pytest.mark.parametrize(
    ("head", "options"), [("typedef _Float16 half;", []), ("", ["-Dhalf=_Float16"])]
)
def test_source_may_have_a_half_of_its_own(head, options):
    out = np.float16([1.5])
    source = head + "__global__ void k(half *x) { *x = __half2float(*x) + *x; }"
    wavesim.compile(source, options=options)["k"].launch(1, 1, [out])
    assert out[0] == 3


def test_safe_and_system_atomics_are_functions_of_their_own():
    source = """
        __device__ float atomicMax(float *, float) { return 0; }
        __global__ void __launch_bounds__(64, 2) k(float *x) {
            safeAtomicMax(x, 1), unsafeAtomicMin(x + 1, 1), atomicMax_system(x + 2, threadIdx.x);
            safeAtomicMax(x + 3, threadIdx.x), unsafeAtomicAdd(x + 4, 2);
        }"""
    out = np.float32([np.nan, np.nan, 0, 0, 0])
    wavesim.compile(source)["k"].launch(1, 8, [out])
    np.testing.assert_array_equal(out, [np.nan, np.nan, 7, 7, 16])


@pytest.mark.slow
def test_atomics_on_16_bit_floats():
    source = """
        __global__ void k(half2 *pair, __hip_bfloat162 *wide) {
            atomicAdd(pair, make_half2(1, 0.5f)), atomicAdd((half *)(pair + 1), 2);
            atomicAdd(wide, __floats2bfloat162_rn(1, -2));
            atomicAdd((__hip_bfloat16 *)(wide + 1), 1);
        }"""
    halves, wide = np.zeros(4, np.float16), np.zeros(4, np.uint16)
    wavesim.compile(source)["k"].launch(2, 20, [halves, wide])
    assert halves.tolist() == [40, 20, 80, 0]
    assert (wide.astype(np.uint32) << 16).view(np.float32).tolist() == [40, -80, 40, 0]


@pytest.mark.parametrize("opt", ["-O2", pytest.param("-O0", **SLOW)])
def test_abstract_classes_can_be_built_in_place(opt):
    source = """
        struct Shape {
            __device__ virtual ~Shape() {}
            __device__ virtual int area() const = 0;
        };
        template <int scale> struct Square : Shape {
            int side;
            __device__ Square(int side) : side(side) {}
            __device__ int area() const override { return scale * side * side; }
        };
        __global__ void k(int *out) {
            alignas(8) char room[16];
            int i = threadIdx.x;
            Shape *shape = i % 2 ? (Shape *)new (room) Square<1>(i) : new (room) Square<-2>(i);
            out[i] = shape->area();
        }"""
    out = np.zeros(5, np.int32)
    wavesim.compile(source, options=[opt])["k"].launch(1, 5, [out])
    assert out.tolist() == [0, 1, -8, 9, -32]


@pytest.mark.parametrize(
    ("head", "options"),
    [("", ["-DNDEBUG"]), pytest.param("#define NDEBUG\n#include <cassert>\n", [], **SLOW)],
)
def test_ndebug_switches_assertions_off(head, options):
    source = head + "__global__ void k(int *n) { assert(++*n < 0); *n += 5; }"
    count = np.zeros(1, np.int32)
    wavesim.compile(source, options=options)["k"].launch(1, 1, [count])
    assert count[0] == 5


def test_a_failed_assertion_traps():
    module = wavesim.compile("__global__ void k(int n) { assert(n > 0); }")
    module["k"].launch(1, 1, [np.int32(1)])
    with pytest.raises(wavesim.Trap):
        module["k"].launch(1, 1, [np.int32(0)])
