"""On gfx1250, Triton's tensor descriptors and asynchronous copies give NumPy's answers."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wavesim
from tests.llvm_tools import need_module

pytestmark = pytest.mark.clients


@pytest.fixture
def kernels():
    need_module("triton")
    return import_module("tests.triton.tensor_kernels")


@pytest.fixture(params=[None, "all"])
def run(request):
    """Launches a kernel, and gives its disassembly. With checks, tiles go by way of the lanes."""

    def launch(kernel, grid, *arguments, **options):
        options["arch"] = "gfx1250"
        wavesim.triton.launch(kernel, grid, *arguments, check=request.param, **options)
        return wavesim.triton.compile(kernel, *arguments, **options).asm["amdgcn"]

    return launch


def numbers(shape, dtype):
    return np.random.default_rng(shape).integers(-8, 9, shape).astype(dtype)


def padded_layout(kernels, rows):
    return kernels.gl.PaddedSharedLayout.with_identity_for([[32, 8]], [rows, 32], [1, 0])


def tensor(array):
    need_module("torch")
    return import_module("torch").from_numpy(array)


@pytest.mark.parametrize("dtype", [np.float16, "float8_e4m3fn"])
def test_a_matmul_whose_tiles_cross_every_edge(kernels, run, dtype):
    dtype = getattr(import_module("ml_dtypes"), dtype) if isinstance(dtype, str) else dtype
    a, b, c = numbers((70, 144), dtype), numbers((144, 80), dtype), np.ones((70, 80), np.float32)
    code = run(kernels.matmul, (2, 2), c, a, b, 70, 80, 144, TILE=64)
    assert all(name in code for name in ("tensor_load_to_lds", "tensor_store_from", "ds_load_tr"))
    assert_array_equal(c, a.astype(float) @ b.astype(float))


@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
def test_descriptors_from_the_host_fill_and_drop_what_is_past_the_end(kernels, run, rank):
    described = import_module("triton.tools.tensor_descriptor").TensorDescriptor.from_tensor
    shape, block = (2, 3, 3, 5, 24)[-rank:], (2, 2, 2, 4, 16)[-rank:]
    source, target = (1, 0, 2, 3, 16)[-rank:], (0, 2, 1, 0, 4)[-rank:]
    x, out = numbers(shape, np.int32), np.full(shape, 99, np.int32)

    def window(start):
        return tuple(slice(first, first + size) for first, size in zip(start, block, strict=True))

    expected = np.pad(out, (0, 16))
    expected[window(target)] = np.pad(x, (0, 16))[window(source)] + 1
    descriptors = [described(tensor(each), list(block)) for each in (out, x)]
    assert "tensor_load_to_lds" in run(kernels.move, (1,), *descriptors, source, target)
    assert_array_equal(out, expected[tuple(map(slice, shape))])


@pytest.mark.parametrize("index", [np.int16, np.int32])
def test_rows_are_gathered_and_scattered_through_padded_lds(kernels, run, index):
    x, out = numbers((40, 25), np.float16), np.full((40, 32), 99, np.float16)
    sources = np.array([*range(1, 40, 3), 39, 40, 1000], index)
    targets = np.random.default_rng(0).permutation(40)[:16].astype(index)
    expected = out.copy()
    expected[targets] = np.pad(x, ((0, 1000), (0, 7)))[sources]
    run(kernels.shuffle_rows, (1,), out, x, sources, targets, 40, 25, padded_layout(kernels, 16))
    assert_array_equal(out, expected)


def test_a_padded_load_arrives_at_a_barrier_in_lds(kernels, run):
    described = import_module("triton.experimental.gluon.amd.cdna5").TensorDescriptor.from_tensor
    x, out = numbers((30, 40), np.float16), np.ones((32, 32), np.float16)
    source = described(tensor(x), [32, 32], padded_layout(kernels, 32))
    run(kernels.load_behind_barrier, (1,), out, source)
    assert_array_equal(out, np.pad(x[8:, 16:], ((0, 10), (0, 8))))


def test_masked_lanes_of_an_asynchronous_load_fetch_nothing(kernels, run):
    x, out = numbers((20, 32), np.float16), np.zeros((21, 32), np.float16)
    code = run(kernels.copy_rows, (1,), out, x, 20)
    assert "global_load_async_to_lds" in code and "global_store_async_from_lds" in code
    assert_array_equal(out, np.pad(x, ((0, 1), (0, 0)), constant_values=7))


def test_four_bit_elements_are_transposed_as_triton_expects(kernels, run):
    nibbles = np.random.default_rng(0).integers(0, 16, (16, 128), np.uint8)
    x, out = nibbles[::2] | nibbles[1::2] << 4, np.zeros((16, 64), np.uint8)
    assert "ds_load_tr4_b64" in run(kernels.repack, (1,), out, x, num_warps=1)
    assert_array_equal(out, nibbles[:, ::2] | nibbles[:, 1::2] << 4)
