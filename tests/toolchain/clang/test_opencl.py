"""Textbook OpenCL C compiles as typed and computes what the specification says."""

import math
from fractions import Fraction

import numpy as np
import pytest

import wavesim
from wavesim.toolchain.clang.driver import code_object
from wavesim.toolchain.clang.job import make_job

pytestmark = pytest.mark.thorough

RNG = np.random.default_rng(0)
DTYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
DTYPES |= {"long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"}


def evaluate(result, expressions, *, items=None, setup="", settings=None, **inputs):
    """Each expression in each work-item of one workgroup. Inputs are (type, values)."""
    arrays = [np.array(values, DTYPES[kind]) for kind, values in inputs.values()]
    items = items or len(arrays[0])
    parameters = "".join(f", global {kind} *{name}s" for name, (kind, _) in inputs.items())
    source = f"kernel void k(global {result} *out{parameters}) {{ int i = get_local_id(0);\n"
    source += (
        "".join(f"{kind} {name} = {name}s[i];\n" for name, (kind, _) in inputs.items()) + setup
    )
    source += "".join(f"out[{n * items} + i] = {text};\n" for n, text in enumerate(expressions))
    out = np.zeros((len(expressions), items), DTYPES[result])
    wavesim.compile(source + "}", **settings or {})["k"].launch(1, items, [out, *arrays])
    return dict(zip(expressions, out.tolist(), strict=True))


def test_work_item_functions_describe_the_launch():
    module = wavesim.compile("""
        __kernel void where(__global uint *out) {
            out += 26 * get_global_linear_id();
            for (uint d = 0; d < 4; d++) {
                *out++ = get_global_id(d), *out++ = get_local_id(d), *out++ = get_group_id(d);
                *out++ = get_global_size(d), *out++ = get_local_size(d), *out++ = get_num_groups(d);
            }
            *out++ = get_work_dim(), *out = get_local_linear_id();
        }""")
    grid, block = (2, 3, 2, 1), (5, 2, 3, 1)
    out = np.zeros((6, 6, 10, 26), np.uint32)
    module["where"].launch(grid[:3], block[:3], [out])
    for z, y, x in np.ndindex(6, 6, 10):
        axes = zip((x, y, z, 0), grid, block, strict=True)
        want = [value for i, g, b in axes for value in (i, i % b, i // b, g * b, b, g)]
        assert out[z, y, x].tolist() == [*want, 3, (z % 3 * 2 + y % 2) * 5 + x % 5]


@pytest.mark.parametrize(
    "standard", ["CL1.2", *(pytest.param(s, marks=pytest.mark.slow) for s in ("CL1.1", "CL3.0"))]
)
def test_a_reduction_with_local_memory_vectors_and_atomics(standard):
    source = """
        __kernel void total(__global const int *data, __local int *partial, __global int *sum) {
            size_t own = get_local_id(0);
            int4 four = vload4(get_global_id(0), data);
            partial[own] = four.x + four.y + four.s2 + four.hi.y;
            for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (own < step) partial[own] += partial[own + step];
            }
            if (own == 0) atomic_add(sum, partial[0]), atomic_inc(sum + 1);
            atomic_min(sum + 2, four.x), atomic_cmpxchg(sum + 3, 0, 7);
        }"""
    data, sums = RNG.integers(-999, 999, 1536, np.int32), np.zeros(4, np.int32)
    module = wavesim.compile(source, options=[f"-cl-std={standard}"])
    module["total"].launch(3, 128, [data, wavesim.Local(512), sums])
    assert sums.tolist() == [data.sum(), 3, data[::4].min(), 7]


def test_opencl_2_atomics_and_asynchronous_copies():
    source = """
        kernel void k(global atomic_int *cells, global int *out, global const int *in) {
            local int staged[40];
            event_t copied = async_work_group_strided_copy(staged, in, 40, 2, 0);
            wait_group_events(1, &copied);
            int own = staged[get_local_id(0)], seen = atomic_load(cells + 2);
            atomic_fetch_add(cells, own);
            atomic_fetch_max_explicit(cells + 1, own, memory_order_relaxed, memory_scope_device);
            while (!atomic_compare_exchange_weak(cells + 2, &seen, seen + 2));
            copied = async_work_group_copy(out++, staged, 40, copied);  // out++ happens once
            wait_group_events(1, &copied);
        }"""
    cells, out, data = np.zeros(3, np.int32), np.zeros(40, np.int32), np.arange(80, dtype=np.int32)
    wavesim.compile(source)["k"].launch(1, 16, [cells, out, data])
    assert (cells.tolist(), out.tolist()) == ([240, 30, 32], data[::2].tolist())


def integer_cases():
    slow = {"marks": pytest.mark.slow}
    return [pytest.param(k, **{} if k in ("char", "ulong") else slow) for k in list(DTYPES)[:8]]


@pytest.mark.parametrize("kind", integer_cases())
def test_integer_functions(kind):
    info = np.iinfo(DTYPES[kind])
    bits, mask = info.bits, 2**info.bits - 1
    edges = [info.min, info.min + 1, info.max, info.max // 2, 0, 1, 5, info.min // 3]
    xs, ys = [x for x in edges for _ in edges], edges * len(edges)

    def saturate(value):
        return min(max(value, info.min), info.max)

    functions = {
        "abs(x)": lambda x, y: abs(x),
        "abs_diff(x, y)": lambda x, y: abs(x - y),
        "add_sat(x, y)": lambda x, y: saturate(x + y),
        "sub_sat(x, y)": lambda x, y: saturate(x - y),
        "mad_sat(x, y, y)": lambda x, y: saturate(x * y + y),
        "hadd(x, y)": lambda x, y: (x + y) >> 1,
        "rhadd(x, y)": lambda x, y: (x + y + 1) >> 1,
        "mul_hi(x, y)": lambda x, y: x * y >> bits,
        "mad_hi(x, y, x)": lambda x, y: (x * y >> bits) + x,
        "clz(x)": lambda x, y: bits - (x & mask).bit_length(),
        "ctz(x)": lambda x, y: (x & -x).bit_length() - 1 if x else bits,
        "popcount(x)": lambda x, y: (x & mask).bit_count(),
        "rotate(x, y)": lambda x, y: (x & mask) * (mask + 2) >> (bits - y % bits),
        f"clamp(({kind}3)x, ({kind})1, ({kind})4).z": lambda x, y: min(max(x, 1), 4),
        "select(x, y, x)": lambda x, y: y if x else x,
        f"select(({kind}2)x, ({kind}2)y, ({kind}2)x).y": lambda x, y: y if x >> (bits - 1) else x,
    }
    got = evaluate(kind, list(functions), x=(kind, xs), y=(kind, ys))
    for text, function in functions.items():
        assert [v & mask for v in got[text]] == [v & mask for v in map(function, xs, ys)], text


ROUNDINGS = {"rte": round, "rtz": math.trunc, "rtp": math.ceil, "rtn": math.floor}


def test_conversions_to_integers_round_and_saturate():
    xs = [0.5, 1.5, -2.5, -0.25, 254.5, 255.5, -128.5, 2.0**31, -(2.0**40), 2.0**63, 2.0**70]
    forms = [(kind, name) for kind in ("char", "uchar", "int", "long") for name in ROUNDINGS]
    texts = [f"convert_{kind}2_sat_{name}((float2)(0, x)).y" for kind, name in forms]
    others = ["convert_uchar_sat(convert_long_sat(x))", "convert_int_sat(x * NAN)"]
    got = evaluate("long", texts + others, x=("float", xs))
    for text, (kind, name) in zip(texts, forms, strict=True):
        info = np.iinfo(DTYPES[kind])
        assert got[text] == [min(max(ROUNDINGS[name](x), info.min), info.max) for x in xs], text
    assert got[others[0]] == [min(max(int(x), 0), 255) for x in xs]
    assert got[others[1]] == [0] * len(xs)


@pytest.mark.parametrize(
    ("kind", "xs"),
    [
        ("long", [0, -3, 2049, 2**24 + 1, -(2**24) - 3, 2**53 + 1, 2**63 - 1, -(2**63) + 1]),
        pytest.param("ulong", [1, 2**64 - 1, 2**63 + 2**39 + 1], marks=pytest.mark.slow),
        pytest.param("int", [2**31 - 1, -(2**31) + 1, 65519], marks=pytest.mark.slow),
        pytest.param("char", [-128, -1, 127], marks=pytest.mark.slow),
        pytest.param("double", [1 / 3, -1 / 3, 1 + 2**-11 + 2**-40], marks=pytest.mark.slow),
    ],
)
def test_conversions_to_floats_round_in_the_direction_asked_for(kind, xs):
    def rounded(x, precision, function):
        unit = Fraction(2) ** (math.floor(math.log2(abs(x))) + 1 - precision) if x else 1
        unit /= 2 if x and abs(x) < unit * 2 ** (precision - 1) else 1  # log2 rounded up
        return float(function(Fraction(x) / unit) * unit)

    precisions = {"half": 11, "float": 24, "double": 53}
    forms = [(to, name) for to in precisions for name in ROUNDINGS]
    texts = [f"convert_{to}_{name}(x)" for to, name in forms]
    got = evaluate("double", texts, x=(kind, xs))
    for text, (to, name) in zip(texts, forms, strict=True):
        want = [rounded(x, precisions[to], ROUNDINGS[name]) for x in xs]
        for at, value in enumerate(want):
            if to == "half" and abs(value) > 65504:
                away = name in ("rte", "rtp" if value > 0 else "rtn")
                want[at] = math.copysign(math.inf if away else 65504, value)
        assert got[text] == want, text


def test_common_geometric_and_relational_functions():
    want = {
        "dot(v, (float4)(1, 2, 3, 4))": 3 - 8 + 36,
        "length(v)": 13,
        "length(v * 0x1p100f) * 0x1p-100f": 13,
        "distance(v.xy, (float2)0)": 5,
        "normalize(v.xy).y": float(np.float32(-0.8)),
        "cross(v.xyz, (float3)(0, 0, 1)).y": -3,
        "fmax(v, 1.0f).y + fmin(v, 1).x + max(x, 2.0f)": 5,
        "mix(v, 2 * v, 0.5f).z + step(0.0f, v).x + smoothstep(2.0f, 4.0f, x) + sign(v).y": 18.5,
        "round(x - 0.5f) + rint(x - 0.5f) + floor(-x / 2) + ceil(x / 2)": 5,
        "fract(-x / 4, &whole) + whole": -0.75,
        "fract(-x * 0x1p-99f, &whole)": 1 - 2**-24,
        "modf(-x / 2, &whole) + 10 * whole": -10.5,
        "frexp(x, &exponent) + 10 * exponent + ldexp(v, 2).x + ilogb(x)": 33.75,
        "sincos(x - 3, &whole) + whole + pown(x, 3) + sqrt(v * v).y": 32,
        "nextafter(x, 0.0f)": 3 - 2**-22,
        "isnan(v / v).w + 10 * isnan(v.w / v.w) + 100 * signbit(v).y": -91,
        "any(v < 0) + 2 * all(v < 0) + 4 * isfinite(x)": 5,
        "shuffle(v, (uint2)(2, 5)).y + 10 * shuffle2(v, -v, (uint8)6).s7": -124,
        "as_float(as_uint(x) + 0x800000) + as_float4(as_ulong2(v)).z": 18,
        "(vstore_half_rtp(x + 0x1p-20f, 1, halves), vload_half(1, halves))": 3 + 2**-9,
        "(vstore3(v.xyz, 1, floats), floats[5])": 12,
        "mad24(-i - 3, 5, 1) + upsample((char)-1, (uchar)2)": -14 - 254,
        "rint(1000 * (native_exp(x) + native_sin(x) + half_log(x) + native_powr(x, 2.0f)))": 30325,
    }
    setup = (
        "float4 v = (float4)(x, -4, 12, 0); float whole, floats[6]; int exponent; half halves[2];"
    )
    got = evaluate("float", list(want), setup=setup, x=("float", [3]))
    assert {text: value for text, (value,) in got.items()} == want


def test_special_values_are_those_of_the_specification():
    want = {
        "fract(-zero, &whole)": "-0.0",
        "fract(-inf, &whole)": "-0.0",
        "fract(zero - 2, &whole)": "0.0",
        "powr(zero, zero)": "nan",
        "powr(inf, zero)": "nan",
        "powr(zero + 1, inf)": "nan",
        "powr(-zero, zero - 1)": "inf",
        "normalize((float2)(3, 4) * (zero + 0x1.cp125f)).x": repr(float(np.float32(0.6))),
        "normalize((float2)(1, 1) * (zero + 0x1p-149f)).x < 0.71f": "1.0",
        "normalize((float3)(5, -inf, 0)).y": "-1.0",
        "normalize((float2)(zero, -zero)).y": "-0.0",
        "(lgamma_r(zero - 0.5f, &sign), sign) + 10 * (lgamma_r(zero - 1.5f, &sign), sign)": "9.0",
        "nan(i + 1u)": "nan",
        "get_max_sub_group_size()": "1.0",
        "(to_local(any) != NULL) + 2 * (to_private(any) == &whole) + 4 * !to_global(any)": "6.0",
    }
    setup = "int sign; float whole, inf = 1 / zero, *any = i ? (float *)out : &whole;"
    got = evaluate("float", list(want), setup=setup, zero=("float", [0]))
    assert {text: repr(value) for text, (value,) in got.items()} == want


@pytest.mark.parametrize(
    ("arch", "wave_size"),
    [
        ("gfx1100", 32),
        *(pytest.param(a, 64, marks=pytest.mark.slow) for a in ("gfx1100", "gfx942")),
    ],
)
def test_sub_groups_and_work_groups_combine_values(arch, wave_size):
    x = RNG.integers(-(2**40), 2**40, 150)
    waves = np.split(x, range(wave_size, x.size, wave_size))
    want = {
        "sub_group_reduce_add(x)": [w.sum() for w in waves for _ in w],
        "sub_group_scan_inclusive_max(x)": [v for w in waves for v in np.maximum.accumulate(w)],
        "sub_group_broadcast(x, 3)": [w[3] for w in waves for _ in w],
        "sub_group_shuffle_xor(x, 1)": x[np.arange(150) ^ 1],
        "i % 4 == 3 ? sub_group_broadcast_first(i) + 1000 * sub_group_elect() : 0": [
            (i - i % wave_size + 3 + 1000 * (i % wave_size == 3)) * (i % 4 == 3) for i in range(150)
        ],
        "get_sub_group_size()": [w.size for w in waves for _ in w],
        "work_group_reduce_min(x)": [x.min()] * 150,
        "work_group_scan_exclusive_add(x)": x.cumsum() - x,
        "work_group_broadcast(x, 140)": [x[140]] * 150,
        "work_group_any(i == 149) + 2 * work_group_all(i < 149)": [1] * 150,
    }
    got = evaluate(
        "long", list(want), settings={"arch": arch, "wave_size": wave_size}, x=("long", x)
    )
    assert got == {text: list(values) for text, values in want.items()}


def test_what_the_specification_leaves_open_is_as_in_rocm():
    want = {
        "x * (1.0f / 3) - 1": 2**-25,  # fused
        "mad(x, 1.0f / 3, -1.0f)": 2**-25,
        "dot((float2)(-1, x), (float2)(1, 1.0f / 3))": 2**-25,
        "convert_uchar(-x) + convert_char(100 * x)": 127,
        "native_log2(x / 3 * 0x1p-140f)": -140,
        "round(native_sqrt(x * 3 * 0x1p-140f) * 0x1p70f)": 3,
        "round(native_rsqrt(x / 3 * 0x1p-140f) * 0x1p-66f)": 16,
        "round(half_divide(x * 0x1p126f, 0x1p127f) * 2)": 3,
        "half_sin(x * 20000)": float(np.float32(math.sin(60000))),
        "isnan(length((float2)(x * NAN, INFINITY)))": 1,
    }
    got = evaluate("float", list(want), x=("float", [3]))
    assert {text: value for text, (value,) in got.items()} == want


@pytest.mark.parametrize(("standard", "version"), [("1.2", 200), ("2.0", 200), ("3.0", 300)])
def test_macros_promise_only_what_is_there(standard, version):
    setup = """
        #if cl_khr_3d_image_writes || cl_khr_mipmap_image || __opencl_c_images || __opencl_c_pipes
        #error promised
        #elif __OPENCL_C_VERSION__ >= 200 && !__opencl_c_work_group_collective_functions
        #error withheld
        #endif
    """
    options = [f"-cl-std=CL{standard}", "-cl-single-precision-constant"]
    texts = ["__OPENCL_VERSION__", "sizeof(M_PI)"]
    got = evaluate("int", texts, items=1, setup=setup, settings={"options": options})
    assert list(got.values()) == [[version], [4]]


@pytest.mark.parametrize(
    ("arch", "wave_size"),
    [
        ("gfx1100", 32),
        *(pytest.param(a, 64, marks=pytest.mark.slow) for a in ("gfx1100", "gfx942")),
    ],
)
def test_the_ballot_extension_is_whole(arch, wave_size):
    x = np.arange(150) * 7
    waves = np.split(np.arange(150), range(wave_size, x.size, wave_size))
    places = [(i - w[0], len(w), np.flatnonzero(x[w] % 3 == 1)) for w in waves for i in w]
    masks = {"eq": np.equal, "lt": np.less, "le": np.less_equal}
    masks |= {"gt": np.greater, "ge": np.greater_equal}
    want = {
        f"as_ulong(get_sub_group_{name}_mask().xy)": [
            sum(1 << n for n in range(size) if holds(n, lane)) for lane, size, _ in places
        ]
        for name, holds in masks.items()
    } | {
        "cl_khr_subgroup_ballot + cl_khr_subgroup_shuffle": [2] * 150,
        "sub_group_inverse_ballot(b)": x % 3 == 1,
        "sub_group_ballot_bit_extract(b, 2)": [2 in votes for *_, votes in places],
        "sub_group_ballot_bit_count((uint4)~0u)": [size for _, size, _ in places],
        "sub_group_ballot_inclusive_scan(b)": [sum(votes <= lane) for lane, _, votes in places],
        "sub_group_ballot_exclusive_scan(b)": [sum(votes < lane) for lane, _, votes in places],
        "sub_group_ballot_find_lsb(b)": [votes[0] for *_, votes in places],
        "sub_group_ballot_find_msb(b)": [votes[-1] for *_, votes in places],
        "sub_group_non_uniform_broadcast((int3)x, 3).z": [x[w[3]] for w in waves for _ in w],
        "sub_group_non_uniform_broadcast(x, 1)": [x[w[1]] for w in waves for _ in w],
    }
    setup = "uint4 b = sub_group_ballot(x % 3 == 1);"
    settings = {"arch": arch, "wave_size": wave_size}
    got = evaluate("ulong", list(want), setup=setup, settings=settings, x=("long", x))
    assert got == {text: list(values) for text, values in want.items()}


def test_amds_media_functions():
    want = {
        "amd_bitalign(1u, x, 36u)": 0x1FF10080,
        "amd_bytealign((uint2)1, (uint2)x, (uint2)1).y": 0x01FF1008,
        "amd_lerp(x, 0u, 1u)": 0x7F080402,
        "amd_sad(x, 0x01010101u, 5u)": 254 + 15 + 7 + 2 + 5,
        "amd_sadhi(x, 0u, 5u)": (282 << 16) + 5,
        "amd_sad4((uint4)x, (uint4)0, 5u)": 4 * 282 + 5,
        "amd_sadw(x, 0u, 1u)": 0xFF10 + 0x0803 + 1,
        "amd_sadd(3u, x, 1u)": 0xFF100801,
        "amd_msad(x, 0x0100u, 0u)": 7,
        "amd_qsad((ulong)x, 0u, 0ul)": 282 | 279 << 16 | 271 << 32 | 255 << 48,
        "amd_mqsad((ulong)x, 1u, 0ul)": 2 | 7 << 16 | 15 << 32 | 254 << 48,
        "amd_bfe(x, 20u, 8u) + amd_bfm(3u, 40u)": 0xF1 + 0x700,
        "amd_bfe((int)x, 20u, 8u)": -15,
        "amd_pack((float4)(amd_unpack1(x), 300, -1, amd_unpack2(x)))": 0x1000FF08,
        "amd_min3((int)x, 1, 2) < 0": 1,
        "amd_max3(x, 1u, 2u)": 0xFF100803,
        "amd_median3(x, 1u, 2u) + 10 * amd_median3((int)x, 1, 2)": 12,
        "amd_median3(amd_unpack0(x), 9.0f, 5.0f)": 5,
    }
    got = evaluate("long", list(want), x=("uint", [0xFF100803]))
    assert {text: value for text, (value,) in got.items()} == want


def test_a_fence_is_no_wider_than_asked_for():
    def invalidates_the_shared_cache(fence):
        source = f"kernel void k(global int *p) {{ p[0] = 1; {fence}; p[1] = p[p[2]]; }}"
        code = code_object(make_job(source, "opencl", "gfx1100", 32, []))
        return bytes(wavesim.assemble("buffer_gl1_inv")) in code

    fence = "atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_{})"
    assert invalidates_the_shared_cache(fence.format("device"))
    assert not invalidates_the_shared_cache(fence.format("work_group"))
    assert not invalidates_the_shared_cache("mem_fence(CLK_GLOBAL_MEM_FENCE)")


def test_kernels_and_variables_may_have_the_names_of_built_in_functions():
    names = ["dot", "shuffle", "normalize", "step", "select", "prefetch"]
    body = "(global int *length) { int min = max(*length, 5); *length = min; }\n"
    module = wavesim.compile("".join(f"kernel void {name}{body}" for name in names))
    out = np.zeros(1, np.int32)
    module["shuffle"].launch(1, 1, [out])
    assert (list(module), out[0]) == (names, 5)
