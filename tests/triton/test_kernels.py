"""Triton's binaries give NumPy's answers. Triton is imported late, to keep other runs quick."""

from importlib import import_module

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wavesim
from tests.llvm_tools import need_module

pytestmark = pytest.mark.clients
ARCHS = ["gfx1100", "gfx1201", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1250"]


@pytest.fixture
def kernels():
    need_module("triton")
    return import_module("tests.triton.kernels")


@pytest.fixture(params=ARCHS)
def arch(request):
    return request.param


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def integers(low, high, shape, dtype):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True), dtype=np.float64)
    return weights / weights.sum(-1, keepdims=True)


def test_softmax(kernels, arch):
    x, out = 4 * normal(5, 300), np.zeros((5, 300), np.float32)
    wavesim.triton.launch(kernels.softmax, (5,), out, x, 300, 300, BLOCK=512, arch=arch)
    assert_allclose(out, softmax(x.astype(float)), rtol=5e-6)


def test_layer_norm(kernels, arch):
    x, out = normal(3, 600, dtype=np.float16), np.zeros((3, 600), np.float16)
    gain, bias = normal(2, 600, dtype=np.float16)
    arguments = out, x, gain, bias, 600, 1e-5
    wavesim.triton.launch(kernels.layer_norm, (3,), *arguments, BLOCK=256, arch=arch)
    x = x.astype(float)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    assert_allclose(out, expected * gain + bias, rtol=2**-11, atol=2e-6)


def multiply(kernels, arch, a, b, dtype=np.float32):
    """The product, and the disassembly of the binary that made it."""
    (m, k), n = a.shape, b.shape[1]
    c = np.zeros((m, n), dtype)
    arguments = c, a, b, m, n, k, *(stride // b.itemsize for stride in b.strides)
    options = {"TILE": 32, "DEPTH": 32, "arch": arch}
    wavesim.triton.launch(kernels.matmul, (-(-m // 32), -(-n // 32)), *arguments, **options)
    return c, wavesim.triton.compile(kernels.matmul, *arguments, **options).asm["amdgcn"]


def product_instruction(arch):
    return "v_mfma_f32" if arch.startswith("gfx9") else "v_wmma_f32"


@pytest.mark.parametrize(("m", "n", "k"), [(64, 48, 96), (33, 35, 50)], ids=["aligned", "ragged"])
def test_an_f16_matmul_on_matrix_instructions(kernels, arch, m, n, k):
    a, b = normal(m, k, dtype=np.float16), normal(k, n, dtype=np.float16)
    c, assembly = multiply(kernels, arch, a, b)
    assert product_instruction(arch) in assembly
    assert_allclose(c, a.astype(float) @ b.astype(float), rtol=0, atol=5e-5)


def test_causal_attention(kernels, arch):
    q, k, v = normal(3, 2, 64, 32, dtype=np.float16)
    out = np.zeros_like(q)
    arguments, options = (out, q, k, v, 64, 32**-0.5), {"WIDTH": 32, "TILE": 32, "arch": arch}
    wavesim.triton.launch(kernels.causal_attention, (2, 2), *arguments, **options)
    compiled = wavesim.triton.compile(kernels.causal_attention, *arguments, **options)
    assert product_instruction(arch) in compiled.asm["amdgcn"]
    scores = q.astype(float) @ k.astype(float).mT * 32**-0.5
    expected = softmax(np.where(np.tri(64, dtype=bool), scores, -np.inf)) @ v
    assert_allclose(out, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("dtype", ["bfloat16", "fp8", "int8", "float32", "float64"])
def test_a_matmul_by_a_transposed_view_in_other_types(kernels, arch, dtype):
    fp8 = ml_dtypes.float8_e4m3fnuz if arch == "gfx942" else ml_dtypes.float8_e4m3fn
    result = {"int8": np.int32, "float64": np.float64}.get(dtype, np.float32)
    a, b = integers(-8, 8, (2, 32, 64), fp8 if dtype == "fp8" else dtype)
    c, _ = multiply(kernels, arch, a, b.T, result)
    # RDNA3's WMMA is not exact even on small integers.
    assert_allclose(c, a.astype(float) @ b.astype(float).T, rtol=0, atol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64"])
def test_atomic_sums_and_maxima(kernels, arch, dtype):
    keys, values = integers(0, 16, 512, np.int32), integers(-3, 4, (1, 512), np.float32)[0]
    sums, peaks = np.zeros(16, dtype), np.full(16, -np.inf, np.float32)
    wavesim.triton.launch(kernels.scatter, (2,), sums, peaks, keys, values, BLOCK=256, arch=arch)
    assert sums.tolist() == np.bincount(keys, values).tolist()
    assert peaks.tolist() == [values[keys == key].max() for key in range(16)]


def test_programs_take_turns_at_a_spin_lock(kernels, arch):
    total, lock = np.zeros(256, np.int32), np.zeros(1, np.int32)
    wavesim.triton.launch(kernels.locked_sum, (6,), total, lock, BLOCK=256, arch=arch)
    assert (set(total.tolist()), lock[0]) == ({15}, 0)


def test_scan_sort_histogram_and_argmax(kernels, arch):
    x = integers(0, 64, 256, np.int32)
    outputs = [np.zeros(size, np.int32) for size in (256, 256, 64, 1)]
    wavesim.triton.launch(kernels.orderings, (1,), *outputs, x, BLOCK=256, num_warps=2, arch=arch)
    expected = x.cumsum(), np.sort(x), np.bincount(x, minlength=64), x.argmax(keepdims=True)
    assert [out.tolist() for out in outputs] == [values.tolist() for values in expected]


def philox(seed, counter):
    """The first word of Philox4x32-10."""
    low, high, words = seed % 2**32, seed >> 32, (counter, 0, 0, 0)
    for _ in range(10):
        first, second = divmod(words[0] * 0xD2511F53, 2**32), divmod(words[2] * 0xCD9E8D57, 2**32)
        words = second[0] ^ words[1] ^ low, second[1], first[0] ^ words[3] ^ high, first[1]
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return words[0]


def test_random_numbers_are_philox(kernels, arch):
    out, seed = np.zeros(128, np.uint32), 0x1234_5678_9ABC_DEF1
    wavesim.triton.launch(kernels.random_bits, (1,), out, seed, BLOCK=128, arch=arch)
    assert out.tolist() == [philox(seed, counter) for counter in range(128)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rocms_math_library(kernels, arch, dtype):
    x, out = np.geomspace(1e-3, 20, 256, dtype=dtype), np.zeros((5, 256), dtype)
    # Triton would fuse inside the library too, and spoil its error-free sums and products.
    options = {"BLOCK": 256, "enable_fp_fusion": False, "arch": arch}
    wavesim.triton.launch(kernels.functions, (1,), out, x, **options)
    x = x.astype(float)
    expected = [np.sin(x), np.log(x), np.tanh(x), x**x, np.arctan(x)]
    assert_allclose(out, expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"])
def test_narrow_floats_round_to_nearest_and_widen_exactly(kernels, arch, dtype):
    x = normal(512) * np.geomspace(1e-3, 50, 512, dtype=np.float32)
    narrow, wide = np.zeros(512, dtype), np.zeros(512, np.float32)
    wavesim.triton.launch(kernels.convert, (1,), narrow, x, BLOCK=512, arch=arch)
    wavesim.triton.launch(kernels.convert, (1,), wide, narrow, BLOCK=512, arch=arch)
    assert narrow.tobytes() == x.astype(dtype).tobytes()
    assert_array_equal(wide, narrow.astype(np.float32))


@pytest.mark.parametrize("a_type", ["e2m1", "e4m3"])
def test_a_scaled_matmul(kernels, arch, a_type):
    codes, scales = integers(0, 16, (2, 32, 128), np.uint8), integers(125, 129, (2, 32, 4), "u1")
    packed, c = codes[..., ::2] | codes[..., 1::2] << 4, np.zeros((32, 32), np.float32)
    values = codes.view(ml_dtypes.float4_e2m1fn).astype(float)
    left = packed[0] if a_type == "e2m1" else values[0].astype(ml_dtypes.float8_e4m3fn)
    arguments = c, left, scales[0], packed[1], scales[1], a_type, left.shape[1]
    wavesim.triton.launch(kernels.scaled_matmul, (1,), *arguments, arch=arch)
    a, b = values * np.repeat(2 ** (scales - 127.0), 32, axis=-1)
    assert_allclose(c, a @ b.T, rtol=0, atol=1e-3)
    compiled = wavesim.triton.compile(kernels.scaled_matmul, *arguments, arch=arch)
    assert ("_scale_f32_" in compiled.asm["amdgcn"]) == (arch in ("gfx950", "gfx1250"))


def descriptor(array, block):
    """It shares the array's memory."""
    need_module("torch")
    tensor = import_module("torch").from_numpy(array)
    kind = import_module("triton.tools.tensor_descriptor").TensorDescriptor
    return kind.from_tensor(tensor, list(block))


def test_a_matmul_through_descriptors_made_on_the_host(kernels, arch):
    a, b = normal(40, 72, dtype=np.float16), normal(72, 56, dtype=np.float16)
    c = np.zeros((40, 56), np.float32)
    arguments = *(descriptor(each, (32, 32)) for each in (c, a, b)), 72
    wavesim.triton.launch(kernels.descriptor_matmul, (2, 2), *arguments, arch=arch)
    assert_allclose(c, a.astype(float) @ b.astype(float), rtol=0, atol=5e-5)
    compiled = wavesim.triton.compile(kernels.descriptor_matmul, *arguments, arch=arch)
    assert ("tensor_load_to_lds" in compiled.asm["amdgcn"]) == (arch == "gfx1250")


@pytest.mark.parametrize("ctas", [2, 4])
def test_a_program_can_be_a_cluster_of_workgroups(kernels, ctas):
    x, y, out = normal(192), normal(128), np.zeros((192, 128), np.float32)
    arguments = kernels.outer_sum, (3, 2), out, x, y
    wavesim.triton.launch(*arguments, num_ctas=ctas, arch="gfx1250")
    assert_array_equal(out, x[:, None] + y)
    with pytest.raises(wavesim.CompileError, match="num_ctas"):
        wavesim.triton.launch(*arguments, num_ctas=ctas, arch="gfx90a")


def test_tensor_descriptors_clip_tiles_at_the_edges(kernels, arch):
    x, out = normal(20, 24), np.zeros((20, 24), np.float32)
    wavesim.triton.launch(kernels.increment_tiles, (2,), out, x, 20, 24, arch=arch)
    assert_array_equal(out, x + 1)


def test_tritons_assembly_text_loads_and_runs(kernels, arch):
    x, out = normal(64), np.zeros(64, np.float32)
    compiled = wavesim.triton.compile(kernels.affine, out, x, 64, 3.0, arch=arch)
    kernel = wavesim.load(compiled.asm["amdgcn"])["affine"]
    assert kernel._descriptor.inst_pref_size == (
        wavesim.load(compiled.kernel)["affine"]._descriptor.inst_pref_size
    )
    kernel.launch(1, 4 * kernel.wave_size, [out, x, np.int32(64), np.float32(3), None, None])
    assert_array_equal(out, 3 * x)
