"""IREE's binaries give NumPy's answers."""

import re
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose

import wavesim
from tests.llvm_tools import need_module

pytestmark = [
    pytest.mark.clients,
    pytest.mark.parametrize(
        "arch", ["gfx1100", "gfx1201", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1250"]
    ),
]

MATMUL = """
func.func @matmul(%a: tensor<{m}x{k}x{t}>, %b: tensor<{k}x{n}x{t}>) -> tensor<{m}x{n}xf32> {{
  %zero = arith.constant dense<0.0> : tensor<{m}x{n}xf32>
  %c = linalg.matmul ins(%a, %b : tensor<{m}x{k}x{t}>, tensor<{k}x{n}x{t}>)
                     outs(%zero : tensor<{m}x{n}xf32>) -> tensor<{m}x{n}xf32>
  return %c : tensor<{m}x{n}xf32>
}}"""

ROW_SUMS = """
func.func @sums(%x: tensor<{m}x{n}xf32>) -> tensor<{m}xf32> {{
  %zero = arith.constant dense<0.0> : tensor<{m}xf32>
  %sums = linalg.reduce {{ arith.addf }} ins(%x : tensor<{m}x{n}xf32>)
                        outs(%zero : tensor<{m}xf32>) dimensions = [1]
  return %sums : tensor<{m}xf32>
}}"""

SOFTMAX = """
func.func @softmax(%x: tensor<4x512xf32>) -> tensor<4x512xf32> {
  %empty = tensor.empty() : tensor<4x512xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x512xf32>)
                      outs(%empty : tensor<4x512xf32>) -> tensor<4x512xf32>
  return %y : tensor<4x512xf32>
}"""


def run(source, arch, folder, *arrays):
    """Launch a program's one dispatch, and give its assembly."""
    need_module("iree")
    flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={arch}", "--compile-to=hal"]
    flags += [f"--iree-hal-dump-executable-files-to={folder}"]
    host = import_module("iree.compiler").compile_str(
        source, extra_args=flags, output_format="mlir-text"
    )
    (counts,) = re.findall(r"workgroups\(\[(.*?)\]\)", host.decode())
    (binary,), (assembly,) = folder.glob("*.hsaco"), folder.glob("*.rocmasm")
    (kernel,) = wavesim.load(binary).values()
    kernel.launch([int(n) for n in re.findall(r"%c(\d+)", counts)], kernel.block, arrays)
    return assembly.read_text()


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(("m", "n", "k", "t"), [(128, 96, 64, "f16"), (33, 20, 50, "f32")])
def test_matmul(arch, tmp_path, m, n, k, t):
    dtype = t.replace("f", "float")
    a, b = normal(m, k, dtype=dtype), normal(k, n, dtype=dtype)
    c = np.full((m, n), np.nan, np.float32)
    assembly = run(MATMUL.format(m=m, n=n, k=k, t=t), arch, tmp_path, a, b, c)
    assert_allclose(c, a.astype(float) @ b.astype(float), rtol=0, atol=5e-5)
    if t == "f16":
        assert re.search("v_(wmma|mfma)_f32", assembly)


@pytest.mark.parametrize(("m", "n"), [(8, 2048), (5, 333)])
def test_reduction(arch, tmp_path, m, n):
    x, sums = np.round(100 * normal(m, n)), np.full(m, np.nan, np.float32)
    run(ROW_SUMS.format(m=m, n=n), arch, tmp_path, x, sums)
    assert sums.tolist() == x.sum(1, dtype=float).tolist()  # integers add exactly in any order


def test_softmax(arch, tmp_path):
    x, y = normal(4, 512), np.zeros((4, 512), np.float32)
    run(SOFTMAX, arch, tmp_path, x, y)
    weights = np.exp(x, dtype=float)
    assert_allclose(y, weights / weights.sum(1, keepdims=True), rtol=2e-6)
