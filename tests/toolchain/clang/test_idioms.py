"""HIP as people write it. Each idiom's value is worked out by hand, from f = 1.5, -2.25, 3, 0.5."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_module, tool
from tests.toolchain.clang.test_rocm import tritons_rocm

pytestmark = pytest.mark.thorough

LIBRARY = "type_traits limits algorithm utility array tuple functional numeric initializer_list new"
OF_C = "cstddef cstdint cstdio cstdlib cstring cmath cfloat climits cassert stdbool.h inttypes.h"
OF_HIP = "hip/hip_runtime.h hip/hip_fp16.h hip/hip_bf16.h hip/hip_bfloat16.h hip/hip_fp8.h"

STANDARD = {
    "return std::is_same_v<std::conditional_t<true, int, char>, int>;": 1,
    "return std::numeric_limits<float>::lowest();": -np.finfo(np.float32).max,
    "return std::numeric_limits<int16_t>::max() + INT8_MAX + UINT64_C(1);": 32895,
    "return std::max(f[0], f[1]) + std::min<float>(f[2], 1) + std::min({f[0], f[3]});": 3,
    "return std::clamp(f[2], f[3], f[0]) + max(f[0], f[2]) + min(1, 2);": 5.5,
    "return *std::max_element(f, f + 4);": 3,
    "return std::abs(f[1]) + std::abs(-2) + std::sqrt(f[2] + 1) + std::isnan(f[0]);": 6.25,
    "return std::sin(1e6f * f[3]) == sinf(1e6f * f[3]);": 1,
    "std::array<float, 2> a{f[0], f[1]}; return a[1] * a.size();": -4.5,
    "auto [a, b] = std::make_pair(f[0], 2); return std::move(a) * b;": 3,
    "return std::get<1>(std::make_tuple(1, f[2]));": 3,
    "return std::plus<float>()(f[0], f[2]) + std::gcd(4, 6);": 6.5,
    "float x; return *new (&x) float(f[2]) + (int)std::byte{1};": 4,
    "int i; memcpy(&i, f + 2, 4); return i >> 23;": 128,
}
VECTORS = {
    "float4 v(1.f, 2.f, 3.f, 4.f), w = (float4)(0.0f); return v.z + w.y;": 3,
    "constexpr int2 v = make_int2(1, 2); int2 w = v; ++w; w--; w++; return (+w).y;": 3,
    "HIP_vector_type<float, 2> v{f[0], f[1]}; v *= 2; v += v; return (-v).y;": 9,
    "int2 v(3, 3); return (v == 3) + 2 * (4 != v);": 3,
    "return __ballot64(1) + __mbcnt_lo(~0u, 2) + __hip_ds_bpermutef(0, f[0]);": 4.5,
    "return __bitextract_u32(0xabcd, 4, 8) + __bitinsert_u32(0xf00, 0x12, 4, 4);": 0xBC + 0xF20,
}
HALVES = {
    "__half2 a(h[0], h[1]); return a == a ? (float)*&a.y : 0;": -2.25,
    "__half2 a(h[0], h[1]); a.data = a.data * a.data; return a.data.x;": 2.25,
    "__half_raw r; r.x = 0x4200; __half x = r; return x;": 3,
    "return static_cast<__half_raw>(h[2]).x;": 0x4200,
    "__half2_raw r = __half2(h[0], h[2]); return __high2float(r);": 3,
    "volatile __half x; x = __half_raw(h[0]); return __half_raw(x).data;": 1.5,
    "return __shfl_xor(h[1], 0) + __ldcs(h);": -0.75,
    "return __hadd_sat(h[0], h[1]) + __hfma_sat(h[0], h[0], h[3]) + __hmul_sat(h[3], h[3]);": 1.25,
    "__half n = __ushort_as_half(0x7e00); return __hltu(n, h[0]) + 2 * __hlt(n, h[0]);": 1,
    "return __hisnan(__hmax_nan(h[0], __ushort_as_half(0x7e00)));": 1,
    "__half2 a(h[0], h[1]), b(h[2], h[1]); return __hble2(a, b) + 2 * __hblt2(a, b);": 1,
    "return hrcp(h[3]) + hexp2(h[2]) + __float2half_rz(1.0009f);": 11,
    "__hip_bfloat16_raw r = __float2bfloat16(f[2]); return r.x;": 0x4040,
    "return __hip_bfloat16(__hip_bfloat16_raw{0x4040}) + HIPRT_ONE_BF16;": 4,
    "float2 v = __hip_bfloat162(f[0], f[1]); return v.y;": -2.25,
    "hip_bfloat16 a(f[0]), b; b = f[2]; a *= b; ++a; return -a + f[3];": -5,
    "return hip_bfloat16(1.01171875f).data + (hip_bfloat16(f[0]) < hip_bfloat16(f[2]));": 0x3F83,
    "return hip_bfloat16(1.01171875f, hip_bfloat16::truncate).data;": 0x3F81,
    "return float(__hip_fp8_e4m3_fnuz(f[1])) + __hip_fp8_e4m3_fnuz(h[0]).__x;": 0x44 - 2.25,
    "__half x = __hip_fp8_e5m2_fnuz(1e9); return x;": 57344,
    "return (int)(signed char)__hip_fp8_e4m3_fnuz(240) + (bool)__hip_fp8_e4m3_fnuz(0);": 127,
    "float2 v = __hip_fp8x2_e4m3_fnuz(make_float2(f[0], f[1])); return v.y;": -2.25,
    "float4 v = __hip_fp8x4_e4m3_fnuz(*(float4 *)f); return v.w;": 0.5,
    "float4 v = __hip_fp8x4_e5m2_fnuz(*(__half2 *)h, *(__half2 *)(h + 2)); return v.x;": 3,
}


def values_of(idioms, headers, **options):
    source = "".join(f"#include <{name}>\n" for name in headers.split())
    source += "__global__ void k(float *out, float *f, __half *h) {\n"
    source += "".join(f"*out++ = [&]() -> float {{ {idiom} }}();\n" for idiom in idioms) + "}"
    out, f = np.zeros(len(idioms), np.float32), np.float32([1.5, -2.25, 3, 0.5])
    kernel = wavesim.compile(source, **{"arch": "gfx942", **options})["k"]
    kernel.launch(1, 1, [out, f, f.astype(np.float16)])
    return dict(zip(idioms, out.tolist(), strict=True))


@pytest.mark.parametrize("arch", ["gfx942", pytest.param("gfx1100", marks=pytest.mark.slow)])
def test_idioms_need_only_our_headers(arch):
    assert values_of(VECTORS | HALVES, OF_HIP, arch=arch) == VECTORS | HALVES


@pytest.mark.parametrize(
    ("compiler", "headers"),
    [
        (None, f"{OF_HIP} {LIBRARY} {OF_C}"),
        pytest.param(None, f"{OF_C} {LIBRARY} {OF_HIP}", marks=pytest.mark.slow),
        pytest.param("clang-19", f"{OF_HIP} {LIBRARY} {OF_C}", marks=pytest.mark.slow),
        pytest.param("zig", f"{OF_HIP} {LIBRARY} {OF_C}", marks=pytest.mark.slow),
        pytest.param("zig", f"{OF_C} {LIBRARY} {OF_HIP}", marks=pytest.mark.slow),
    ],
    ids=["found", "c-first", "clang-19", "zig", "zig-c-first"],
)
def test_the_toolchains_standard_library_serves(compiler, headers):
    if compiler:
        need_module("ziglang") if compiler == "zig" else tool(compiler)
    assert values_of(STANDARD, headers, compiler=compiler) == STANDARD


@pytest.mark.clients
def test_idioms_mean_the_same_with_amds_headers():
    idioms = STANDARD | VECTORS | HALVES
    del idioms[next(idiom for idiom in VECTORS if "constexpr" in idiom)]  # AMD's is not
    assert values_of(idioms, f"{OF_HIP} {LIBRARY} {OF_C}", rocm=tritons_rocm()) == idioms


@pytest.mark.parametrize("arch", ["gfx1100", pytest.param("gfx942", marks=pytest.mark.slow)])
def test_eight_bit_floats_are_those_of_ml_dtypes(arch):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    source = """#include <hip/hip_fp8.h>
    __global__ void k(uchar *narrow, __half *wide, const __half *x, int kind) {
        auto format = (__hip_fp8_interpretation_t)kind;
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        narrow[i] = __hip_cvt_halfraw_to_fp8(x[i], __HIP_SATFINITE, format);
        if (i < 256) wide[i] = __hip_cvt_fp8_to_halfraw(i, format);
    }"""
    kernel = wavesim.compile(source, arch=arch)["k"]
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    for kind, name in enumerate(["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"]):
        dtype, finite = getattr(ml_dtypes, f"float8_{name}"), np.isfinite(x)
        narrow, wide = np.zeros(x.size, np.uint8), np.zeros(256, np.float16)
        kernel.launch(256, 256, [narrow, wide, x, kind])
        most = float(ml_dtypes.finfo(dtype).max)
        expected = np.clip(x[finite].astype(np.float32), -most, most).astype(dtype)
        assert np.array_equal(narrow[finite], expected.view(np.uint8))
        special = narrow[~finite].view(dtype).astype(np.float16)
        assert np.array_equal(special, x[~finite] if name == "e5m2" else special * np.nan, True)
        every = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float16)
        assert np.array_equal(wide, every, equal_nan=True)
