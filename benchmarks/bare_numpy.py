"""Each benchmark's arithmetic as one would write it in NumPy, with no regard for exact bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def _saxpy(y: Any, x: Any, a: Any, n: Any) -> None:
    y[:n] += a * x[:n]


def _hash(out: Any, a: Any, rounds: Any) -> None:
    b = np.arange(a.size, dtype=np.uint32)
    for r in range(rounds):
        a = (a ^ (a >> 15)) * 0x2C1B3C6D + b
        b = (b << 7 | b >> 25) ^ (a + r)
    out[:] = a ^ b


def _sgemm(c: Any, a: Any, b: Any, n: Any, k: Any) -> None:
    c[:] = 0
    for j in range(k):  # in the kernels' order, which BLAS would not keep
        c += a[:, j, None] * b[j]


def _reduce(sums: Any, data: Any) -> None:
    while data.shape[1] > 1:
        data = np.add(*np.hsplit(data, 2))
    sums[:] = data.ravel()


def _mandelbrot(counts: Any, width: Any, dx: Any, dy: Any, limit: Any) -> None:
    py, px = np.indices(counts.shape, np.float32)
    cx, cy = px * dx - 2, py * dy - 1.25
    x, y, alive = np.zeros_like(cx), np.zeros_like(cy), np.ones(counts.shape, bool)
    counts[:] = 0
    with np.errstate(all="ignore"):
        for _ in range(limit):
            xx, yy = x * x, y * y
            alive &= xx + yy <= 4
            counts += alive
            x, y = xx - yy + cx, 2 * x * y + cy


def _histogram(bins: Any, data: Any, per_item: Any) -> None:
    bins[:] = np.bincount(data, minlength=256)


def _serial(out: Any, table: Any, mask: Any, steps: Any) -> None:
    state = lane = np.arange(32, dtype=np.uint32)
    for s in range(steps):
        state = state * 5 + table[(state >> 7) & mask] + (s ^ lane)
    out[:] = state


_KERNELS: dict[str, Callable[..., None]] = {
    **{"saxpy": _saxpy, "hash": _hash, "sgemm_naive": _sgemm, "sgemm_tiled": _sgemm},
    **{"reduce": _reduce, "mandelbrot": _mandelbrot, "histogram": _histogram, "serial": _serial},
}


def launch(name: str, grid: Sequence[int], block: Sequence[int], args: Sequence[Any]) -> None:
    _KERNELS[name](*args)
