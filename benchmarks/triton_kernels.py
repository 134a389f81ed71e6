"""A tiled matrix product and flash attention, at sizes that take seconds."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray


class Workload(NamedTuple):
    kernel: Any
    grid: tuple[int, int]
    arguments: tuple[Any, ...]  # the output first
    constants: dict[str, int]
    expected: NDArray[Any]
    products: int


@triton.jit
def _product(out, a, b, size, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    i = (SIDE * tl.program_id(0) + tl.arange(0, SIDE))[:, None]
    j = (SIDE * tl.program_id(1) + tl.arange(0, SIDE))[None, :]
    sums = tl.zeros((SIDE, SIDE), tl.float32)
    for first in range(0, size, DEPTH):
        k = first + tl.arange(0, DEPTH)
        sums = tl.dot(tl.load(a + size * i + k[None, :]), tl.load(b + size * k[:, None] + j), sums)
    tl.store(out + size * i + j, sums.to(tl.float16))


def matmul(dtype: Any, size: int = 1024) -> Workload:
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32).astype(dtype)
    arguments = np.zeros((size, size), np.float16), a, b, size
    expected = a.astype(np.float32) @ b.astype(np.float32)
    grid, constants = (size // 128, size // 128), {"SIDE": 128, "DEPTH": 32}
    return Workload(_product, grid, arguments, constants, expected, size**3)


@triton.jit
def _attend(
    out, q, k, v, tokens, gain, WIDTH: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr
):
    features = tl.program_id(1) * tokens * WIDTH + tl.arange(0, WIDTH)[None, :]
    asking = features + WIDTH * (QUERIES * tl.program_id(0) + tl.arange(0, QUERIES))[:, None]
    query = tl.load(q + asking)
    peak = tl.full((QUERIES,), float("-inf"), tl.float32)
    denominator = tl.zeros((QUERIES,), tl.float32)
    mixed = tl.zeros((QUERIES, WIDTH), tl.float32)
    for first in range(0, tokens, KEYS):
        asked = features + WIDTH * (first + tl.arange(0, KEYS))[:, None]
        logits = gain * tl.dot(query, tl.trans(tl.load(k + asked)))
        new_peak = tl.maximum(peak, tl.max(logits, 1))
        shares, shrink = tl.exp2(logits - new_peak[:, None]), tl.exp2(peak - new_peak)
        denominator = shrink * denominator + tl.sum(shares, 1)
        mixed = tl.dot(shares.to(tl.float16), tl.load(v + asked), shrink[:, None] * mixed)
        peak = new_peak
    tl.store(out + asking, (mixed / denominator[:, None]).to(tl.float16))


def attention(dtype: Any, tokens: int = 1024, heads: int = 4, width: int = 64) -> Workload:
    inputs = np.random.default_rng(0).standard_normal((3, heads, tokens, width)).astype(dtype)
    q, k, v = inputs.astype(np.float32)
    shares = np.exp(q @ k.mT / width**0.5)
    expected = shares / shares.sum(-1, keepdims=True) @ v
    arguments = np.zeros(q.shape, np.float16), *inputs, tokens, float(1 / np.log(2) / width**0.5)
    grid, constants = (tokens // 128, heads), {"WIDTH": width, "QUERIES": 128, "KEYS": 64}
    return Workload(_attend, grid, arguments, constants, expected, 2 * heads * tokens**2 * width)
