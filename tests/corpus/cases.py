"""The corpus: OpenCL C kernels, their launches and NumPy references.

A kernel builds with clang and lld alone (gfx950 needs a clang newer than 19)::

    clang-19 -x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 \\
        kernels/saxpy.cl -o saxpy.hsaco

Add ``-mwavefrontsize64`` for wave64 on RDNA. Every case holds at -O0 and at -O2.
``scale=1`` launches at most 32 waves; the work of a benchmark grows linearly with ``scale``.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Arg = Array | np.generic
Dim3 = tuple[int, int, int]

KERNELS = Path(__file__).resolve().parent / "kernels"
RDNA = ("gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201")
CDNA = ("gfx908", "gfx90a", "gfx942", "gfx950")
WAVE32 = (*RDNA, "gfx1250")
ARCHS = WAVE32 + CDNA


@dataclass(frozen=True)
class Launch:
    """One dispatch, and what its buffers must hold afterwards.

    ``grid`` counts workgroups. ``args`` is in kernel order: an array is a buffer, and a scalar
    (``np.void`` for a struct) is passed by value. ``expected`` maps an argument's index to its
    final contents; other buffers must not change. ``rtol == atol == 0`` means bit-exact.
    """

    grid: Dim3
    block: Dim3
    args: list[Arg]
    expected: dict[int, Array]
    rtol: float = 0.0
    atol: float = 0.0


@dataclass(frozen=True)
class Case:
    """A kernel, the targets it is valid on, and ``make(rng, scale)`` to build a launch."""

    name: str
    source: Path
    kernel: str
    archs: tuple[str, ...]
    wave_sizes: tuple[int, ...]
    make: Callable[[Generator, int], Launch]

    def targets(self) -> list[tuple[str, int]]:
        """Every valid (arch, wave size)."""
        having = {32: WAVE32, 64: RDNA + CDNA}
        return [(a, w) for a in self.archs for w in self.wave_sizes if a in having[w]]


def _blank(like: Array) -> Array:
    """An output buffer filled with 0xCD, so that a missing store shows."""
    return np.full(like.nbytes, 0xCD, np.uint8).view(like.dtype).reshape(like.shape)


def _linear(n: int, block: int, outputs: list[Array], *inputs: Arg) -> Launch:
    """A 1-D launch of ``n`` work-items whose leading arguments are write-only."""
    args: list[Arg] = [*map(_blank, outputs), *inputs]
    return Launch((n // block, 1, 1), (block, 1, 1), args, dict(enumerate(outputs)))


def _bits(rng: Generator, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint32) -> Array:
    """Uniformly random bit patterns."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(size), dtype).reshape(shape).copy()


def _columns(dtype: DTypeLike, *columns: Array) -> Array:
    """One row per work-item."""
    return np.stack([c.astype(dtype) for c in columns], axis=1)


def _sides(scale: int) -> tuple[int, int]:
    """The two closest factors of ``scale``."""
    side = max(d for d in range(1, math.isqrt(scale) + 1) if scale % d == 0)
    return side, scale // side


def _rotl(x: Array, count: Array | int) -> Array:
    return (x << (count & 31)) | (x >> ((32 - count) & 31))


def _fma(a: Array, b: Array, c: Array) -> Array:
    """Finite f16 or f32 ``a * b + c`` with one rounding, via an f64 sum rounded to odd."""
    product, addend = a.astype(np.float64) * b, c.astype(np.float64)
    total = product + addend
    part = total - product
    error = (product - (total - part)) + (addend - part)
    nudge = (error != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total).astype(c.dtype)


# Benchmarks


def _saxpy(rng: Generator, scale: int) -> Launch:
    x, y = (rng.standard_normal(1024 * scale, np.float32) for _ in range(2))
    a, n = np.float32(1.7), x.size - 5
    want = np.concatenate([_fma(x[:n], np.asarray(a), y[:n]), y[n:]])
    return Launch((4 * scale, 1, 1), (256, 1, 1), [y, x, a, np.uint32(n)], {0: want})


def _hash(rng: Generator, scale: int) -> Launch:
    n, rounds = 1024 * scale, 64
    data = _bits(rng, n)
    a, b = data, np.arange(n, dtype=np.uint32)
    for r in range(rounds):
        a = (a ^ (a >> 15)) * 0x2C1B3C6D + b
        b = _rotl(b, 7) ^ (a + r)
    return _linear(n, 256, [a ^ b], data, np.uint32(rounds))


def _sgemm(rng: Generator, scale: int) -> Launch:
    m, n = (32 * side for side in _sides(scale))
    k = 64
    a, b = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
    c = np.zeros((m, n), np.float32)
    for j in range(k):
        c = _fma(a[:, j, None], b[j], c)
    args: list[Arg] = [_blank(c), a, b, np.uint32(n), np.uint32(k)]
    return Launch((n // 16, m // 16, 1), (16, 16, 1), args, {0: c})


def _reduce(rng: Generator, scale: int) -> Launch:
    data = sums = rng.standard_normal((4 * scale, 256), np.float32)
    while sums.shape[1] > 1:
        sums = np.add(*np.hsplit(sums, 2))
    return _linear(data.size, 256, [sums.ravel()], data)


@np.errstate(all="ignore")
def _mandelbrot(rng: Generator, scale: int) -> Launch:
    height, width = (32 * side for side in _sides(scale))
    dx, dy = (np.float32(rng.uniform(2.5, 2.6) / side) for side in (width, height))
    limit = 64
    py, px = np.indices((height, width)).astype(np.float32)
    cx, cy = px * dx - 2, py * dy - 1.25
    x, y = np.zeros_like(cx), np.zeros_like(cy)
    counts, alive = np.zeros(cx.shape, np.uint32), np.ones(cx.shape, bool)
    for _ in range(limit):
        alive &= x * x + y * y <= 4
        counts += alive
        x, y = x * x - y * y + cx, 2 * x * y + cy
    args: list[Arg] = [_blank(counts), np.uint32(width), dx, dy, np.uint32(limit)]
    return Launch((width // 16, height // 16, 1), (16, 16, 1), args, {0: counts})


def _histogram(rng: Generator, scale: int) -> Launch:
    per_item = 16
    data = rng.normal(128, 40, 1024 * scale * per_item).clip(0, 255).astype(np.uint8)
    want = np.bincount(data, minlength=256).astype(np.uint32)
    args: list[Arg] = [np.zeros_like(want), data, np.uint32(per_item)]
    return Launch((4 * scale, 1, 1), (256, 1, 1), args, {0: want})


def _serial(rng: Generator, scale: int) -> Launch:
    table, mask, steps = _bits(rng, 4096), 4095, 512 * scale
    state = lane = np.arange(32, dtype=np.uint32)
    for s in range(steps):
        state = state * 5 + table[(state >> 7) & mask] + (s ^ lane)
    return _linear(32, 32, [state], table, np.uint32(mask), np.uint32(steps))


# Launch ABI


def _grid(block: Dim3, size: Dim3, rng: Generator, scale: int) -> Launch:
    (sx, sy, sz), (width, height, depth) = block, size
    z, y, x = np.indices((depth, height, width)).reshape(3, -1)
    lx, ly, lz = x % sx, y % sy, z % sz
    want = _columns(
        np.uint32,
        lx | ly << 8 | lz << 16,
        x // sx | y // sy << 8 | z // sz << 16,
        (lz * sy + ly) * sx + lx,
        (sx - 1 - lx) | (sy - 1 - ly) << 8 | (sz - 1 - lz) << 16,
    )
    grid = (-(-width // sx), -(-height // sy), -(-depth // sz))
    return Launch(grid, block, [_blank(want), *map(np.uint32, size)], {0: want})


def _dispatch_info(rng: Generator, scale: int) -> Launch:
    grid, block, pad = (4 * scale, 3, 2), (5, 2, 3), _bits(rng, 1)[0]
    items = [g * b for g, b in zip(grid, block, strict=True)]
    row = np.array([*grid, *block, 0, 0, 0, *items, *block, 3, 3, pad], np.uint32)
    want = np.tile(row, (math.prod(items), 1))
    return Launch(grid, block, [_blank(want), pad], {0: want})


def _kernargs(rng: Generator, scale: int) -> Launch:
    fields = [("tag", "i1"), ("shift", "i2"), ("gain", "f4"), ("bytes", "u1", 5)]
    p = _bits(rng, 1, np.dtype([*fields, ("base", "i8"), ("table", "i4", 4)], align=True))[0]
    p["tag"], p["shift"], p["gain"] = -99, -12345, 0.3
    i8, u8, i16, u16 = np.int8(-77), np.uint8(201), np.int16(-30001), np.uint16(60001)
    i64, f32, f64 = np.int64(-(2**45) - 3), np.float32(rng.normal()), np.float64(rng.normal())
    i = np.arange(128 * scale)
    ints = _columns(
        np.int64,
        *(value * i for value in (i8, u8, i16, u16)),
        i64 + i,
        p["tag"] * i + p["shift"],
        p["base"] + p["bytes"][i % 5],
        p["table"][i & 3],
    )
    reals = (f32 * i.astype(np.float32) + p["gain"]).astype(np.float64) * f64
    args: list[Arg] = [i8, _blank(ints), u8, i16, p, u16, i64, f32, f64, _blank(reals)]
    return Launch((2 * scale, 1, 1), (64, 1, 1), args, {1: ints, 9: reals})


# Arithmetic


@np.errstate(all="ignore")
def _divsqrt(dtype: type[np.floating[Any]], rng: Generator, scale: int) -> Launch:
    n, f = 1024 * scale, np.finfo(dtype)
    tiny, normal = f.smallest_subnormal, f.smallest_normal
    edges = np.array([0, tiny, normal - tiny, normal, 1, 1 + f.eps, 3, f.max / 3, f.max, np.inf])
    special = np.concatenate([edges, -edges, [np.nan]]).astype(dtype)
    a, b = _bits(rng, n, dtype), np.abs(_bits(rng, n, dtype))
    a[-n // 4 :], b[-n // 4 :] = rng.uniform(0.5, 2, (2, n // 4))
    a[: special.size**2], b[: special.size**2] = (g.ravel() for g in np.meshgrid(special, special))
    results = [np.where(np.isnan(r), dtype(np.nan), r) for r in (a / b, np.sqrt(b))]
    return _linear(n, 64, [r.view(f"u{r.itemsize}") for r in results], a, b)


def _intdiv(rng: Generator, scale: int) -> Launch:
    def quotient(x: Array, y: Array | int) -> Array:
        return (x - np.fmod(x, y)) // y  # truncates towards zero, as C does

    n = 512 * scale
    group = np.arange(n) // 64
    outputs, inputs = [], []
    for size in (4, 8):
        unsigned, signed, info = f"u{size}", f"i{size}", np.iinfo(f"i{size}")
        sx = _bits(rng, n, signed) >> rng.integers(0, 5 * size, n).astype(signed)
        sy = _bits(rng, n, signed) >> rng.integers(0, 8 * size, n).astype(signed)
        edges = np.array([0, 1, -1, 2, info.max, info.min, info.min + 1, 2 ** (4 * size)], signed)
        sx[-64:], sy[-64:] = (g.ravel() for g in np.meshgrid(edges, edges))
        sy[(sy == 0) | ((sx == info.min) & (sy == -1))] = 3  # undefined in C
        x, y = sx.view(unsigned), sy.view(unsigned)
        per_lane = x // y, x % y, quotient(sx, sy), np.fmod(sx, sy)
        uniform = (x // y)[group], np.fmod(sx, sy)[group]
        outputs.append(_columns(unsigned, *per_lane, *uniform, x // 1000003, quotient(sx, -7)))
        inputs += [x, y]
    return _linear(n, 64, outputs, *inputs)


@np.errstate(all="ignore")
def _half_math(rng: Generator, scale: int) -> Launch:
    n = 512 * scale
    shape = (3, n, 2)
    exponents = np.where(rng.random(shape) < 0.5, rng.uniform(-23, 15.9, shape), rng.random(shape))
    x, y, z = (rng.choice([-1, 1], shape) * 2**exponents).astype(np.float16)
    (x0, x1), (y0, y1), (z0, z1) = x.T, y.T, z.T
    scalar = [x0 + y1, x1 - z0, x0 * z1, _fma(x1, y0, z0)]
    scalar += [np.where(x0 < y0, z0, -z1), np.maximum(abs(x1), y0)]
    packed = [x + y, x * y[:, ::-1], _fma(x, y, z), _fma(-x[:, ::-1], y[:, :1], z)]
    packed += [np.minimum(x, z), np.maximum(y, -z)]
    mixed = _fma(x0, y1, z1.astype(np.float32))
    outputs = [_columns(np.float16, *scalar), _columns(np.float16, *packed), mixed]
    return _linear(n, 64, outputs, x, y, z)


def _bf16(rng: Generator, scale: int) -> Launch:
    n = 512 * scale
    bits = _bits(rng, 3 * n)
    bits[::4] = bits[::4] & 0xFFFF0000 | 0x8000  # ties
    bits[np.isnan(bits.view(np.float32))] = 0x3F800000
    bits[:6] = [0, 0x80000000, 0x7F800000, 0xFF800000, 0x7F7FFFFF, 0x00018000]
    source, other = bits[: 2 * n], (bits[2 * n :] >> 16).astype(np.uint16)
    narrow = ((source + 0x7FFF + (source >> 16 & 1)) >> 16).astype(np.uint16)
    wide = (other.astype(np.uint32) << 16).view(np.float32)
    return _linear(n, 64, [narrow, wide], source.view(np.float32), other)


@np.errstate(all="ignore")
def _casts(rng: Generator, scale: int) -> Launch:
    def to_int(unit: Array, t: np.dtype[Any]) -> Array:
        magnitude = unit / 2 if t.kind == "i" else abs(unit)
        return (magnitude * 2.0 ** (8 * t.itemsize)).astype(t)

    n = 256 * scale
    int_types = [np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8) for kind in "iu"]
    words = (_bits(rng, n, np.int64) >> rng.integers(0, 60, n)).view(np.uint64)
    words[:6] = [0, 2**64 - 1, 2**63, 2**24 + 1, 2**53 + 1, 2**63 + 2**39 + 1]
    unit64 = rng.uniform(-0.999, 0.999, n) * 2.0 ** -rng.choice([0, 0, 3, 12, 30, 50], n)
    unit32 = unit64.astype(np.float32)
    real = rng.uniform(-1, 1, n) * 2 ** rng.uniform(-27, 15, n)
    real[:16] = np.arange(-8, 8) + 0.5
    wide = real.copy()
    wide[16:21] = [-0.0, 65519.9, 65520, 1e39, -1e-40]
    wide[21:24] = [1 + 2**-11 + 2**-30, 1 + 2**-24, 2**52 - 0.5]  # ties and near-ties
    reals: list[Array] = [real.astype(np.float16), wide.astype(np.float32), wide]

    floats = [
        _columns(
            x.dtype,
            *(words.astype(t) for t in int_types),
            *(f(x) for f in (np.floor, np.ceil, np.trunc, np.rint)),
            *(other for other in reals if other is not x),
        )
        for x in reals
    ]
    scaled = [to_int(unit, t) for unit in (unit32, unit64) for t in int_types]
    whole = reals[0].astype(np.int64)
    ints = _columns(np.uint64, *scaled, whole, abs(whole), whole, whole)
    return _linear(n, 64, [*floats, ints], words, unit32, unit64, *reals)


# Memory spaces and control flow


def _private_array(rng: Generator, scale: int) -> Launch:
    n = 128 * scale
    i, seeds = np.arange(n), _bits(rng, n)
    j = np.arange(263, dtype=np.uint32)
    words = seeds[:, None] + j[:160]
    shorts = (seeds[:, None] >> j[:37] % 16).astype(np.int16)
    chars = (seeds[:, None] * j).astype(np.int8)
    state = seeds
    for _ in range(24):
        w, h, b = (state >> 8) % 160, (state >> 12) % 37, (state >> 16) % 263
        state = (state * 1664525 + words[i, w] + shorts[i, h] + chars[i, b]).astype(np.uint32)
        words[i, w], shorts[i, h], chars[i, b] = state, state >> 3, state >> 21
    return _linear(n, 64, [state], seeds)


def _calls(rng: Generator, scale: int) -> Launch:
    def scramble(x: Array, key: Array) -> Array:
        return (x ^ key) * 0x9E3779B1 + (x >> 11)

    n = 256 * scale
    data = _bits(rng, (n, 3, 16))
    a, b, c = data.swapaxes(0, 1)
    x = scramble(a * b + c, np.arange(16, dtype=np.uint32))
    low = np.where(a[:, 0] & 1, scramble(x.min(1), a[:, 1]), x.min(1))
    return _linear(n, 64, [_columns(np.uint64, low, x.max(1), x.sum(1, np.uint64))], data)


def _recursion(rng: Generator, scale: int) -> Launch:
    def walk(depth: int, x: Array) -> Array:
        if depth < 2:
            return x + depth
        left = walk(depth - 1, x * 3 + 1)
        return _rotl(left, 5) - walk(depth - 2, x ^ left) * depth

    data = _bits(rng, 256 * scale)
    walked = np.choose(data % 7, [walk(depth, data) for depth in range(7)])
    want = np.where(data >> 30, walked, data >> data % 7)
    return _linear(data.size, 64, [want], data)


def _globals(rng: Generator, scale: int) -> Launch:
    primes = np.array([2, -3, 5, -7, 11, -13, 17, -19, 23, -29, 31, -37, 41, -43, 47, -53])
    offsets = np.arange(100, 900, 100)
    x, pick = _bits(rng, 128), np.uint32(rng.integers(16))
    lookups = primes[x & 15] * primes[pick], offsets[x & 7], offsets[4 + (x & 3)]
    return _linear(128, 128, [_columns(np.uint32, *lookups, x[::-1])], x, pick)


def _flat_pointers(rng: Generator, scale: int) -> Launch:
    n = 256 * scale
    i, x, cells = np.arange(n, dtype=np.uint32), _bits(rng, n), _bits(rng, n)
    memory = _columns(np.uint32, x + 3, x + 1, x + 2, cells)  # LDS, private twice, global
    slot = np.choose(x % 3, [0, 1 + (x >> 31), 3])
    old = memory[i, slot]
    memory[i, slot] = old * 3 + i
    memory[i, np.where(x & 16, 0, 3)] += 1000
    out = _columns(np.uint32, old, *memory.T[:3])
    expected = {0: out, 1: memory[:, 3].copy()}
    return Launch((n // 64, 1, 1), (64, 1, 1), [_blank(out), cells, x], expected)


def _switch(rng: Generator, scale: int) -> Launch:
    def execute(op: Array, acc: Array, x: Array) -> Array:
        looped = acc
        for j in range(3):
            looped = np.where(j < (x & 3), looped * 33 + j, looped)
        shifted = (acc.view(np.int32) >> (x & 7)).astype(np.uint32) ^ x
        results = {0: acc + x, 1: acc - x, 2: acc * (x | 1), 3: _rotl(acc ^ x, x), 4: _rotl(acc, x)}
        results |= {5: acc + np.bitwise_count(x), 6: shifted, 9: shifted, 11: looped}
        return np.choose(op, [results.get(code, ~acc) for code in range(16)])

    n, steps = 256 * scale, 13
    program, operands = rng.permutation(steps).astype(np.uint32), _bits(rng, (n, steps))
    acc = np.arange(n, dtype=np.uint32)
    for op, x in zip(program, operands.T, strict=True):
        acc = execute(x >> 28, execute(op, acc, x), x)
    return _linear(n, 64, [acc], program, operands, np.uint32(steps))


def _bytes(rng: Generator, scale: int) -> Launch:
    n = 256 * scale
    raw = _bits(rng, 15 * n, np.uint8)
    records = raw.view([("a", "i1"), ("b", "u4"), ("c", "i2"), ("d", "u8")])
    mirrored = records.reshape(-1, 64)[:, ::-1].ravel()
    out = np.empty_like(records)
    out["a"], out["b"] = mirrored["a"] + records["a"], mirrored["b"].byteswap()
    out["c"], out["d"] = mirrored["c"] >> 3, mirrored["d"] + records["b"]
    staged = raw.view(np.int8).reshape(-1, 64 * 15)[:, : 64 * 11 : 11].ravel()
    widened = _columns(np.int32, records["a"], records["c"], raw[: 7 * n : 7], staged)
    return _linear(n, 64, [out.view(np.uint8), widened], raw)


# Communication between lanes and between workgroups


def _dpp_scan(rng: Generator, scale: int) -> Launch:
    n = 512 * scale
    x, i = rng.integers(-(2**24), 2**24, n, np.int32), np.arange(n)
    lane, row = i & 15, i & ~15
    want = _columns(
        np.int32,
        x.reshape(-1, 32).cumsum(1).ravel(),
        x.reshape(-1, 4)[:, [2, 0, 3, 3]].ravel(),
        np.where(lane < 13, np.roll(x, -3), -1),
        x[row + (lane - 5) % 16],
        np.where(i & 4, -1, x[i ^ 15]),
        np.where(i & 16, -1, x[i ^ 7]),
    )
    return _linear(n, 128, [want], x)


def _lane_ops(wave: int, rng: Generator, scale: int) -> Launch:
    n, pick = 512 * scale, wave - 11
    x, lane = _bits(rng, (n // wave, wave)), np.arange(wave)
    odd, active = x & 1, x & 2 != 0
    ballot = (odd.astype(np.uint64) << lane.astype(np.uint64)).sum(1, keepdims=True)
    first = np.take_along_axis(x, active.argmax(1, keepdims=True), 1)
    columns = np.broadcast_arrays(
        lane,
        np.take_along_axis(x, lane & 32 | x >> 27, 1),
        x[:, lane ^ 13],
        x[:, pick, None],
        ballot,
        ballot >> 32,
        odd.cumsum(1) - odd,
        np.where(active, first, 0xCDCDCDCD),
        np.where(active, active.sum(1, keepdims=True), 0xCDCDCDCD),
    )
    want = _columns(np.uint32, *(c.ravel() for c in columns))
    return _linear(n, 128, [want], x, np.uint32(pick))


def _atomics(rng: Generator, scale: int) -> Launch:
    def chain(cell: Array) -> list[Array]:
        """The cell's value before each atomic, and after the last."""
        seen = [cell, cell + v[0], cell + v[0] - v[1]]
        seen.append(np.minimum(seen[-1], v[2]))
        seen.append(np.maximum(seen[-1].view(np.int32), v[3].view(np.int32)).view(np.uint32))
        seen.append(seen[-1] & v[4])
        seen.append(seen[-1] | v[5])
        seen += [seen[-1] ^ v[6], v[7], np.where(v[0] & 1, v[7], v[1])]
        return [*seen, seen[-1] + v[0]]

    n = 256 * scale
    data, cells = _bits(rng, (n, 8)), _bits(rng, n)
    v = data.T
    *history, final = chain(cells)
    returned = _columns(np.uint32, *history, *chain(~cells)[:-1])
    counter, tickets = np.array([n], np.uint32), np.full(n, 17, np.uint32)
    products = np.ones(16, np.uint32)
    np.multiply.at(products, v[2] & 15, v[3] | 1)
    total = (v[0].astype(np.uint64) << 8).sum(keepdims=True)
    shared = np.zeros_like(counter), np.zeros_like(tickets), np.ones_like(products)
    args: list[Arg] = [_blank(returned), cells, *shared, np.zeros_like(total), data]
    expected = dict(enumerate([returned, final, counter, tickets, products, total]))
    return Launch((n // 64, 1, 1), (64, 1, 1), args, expected)


def _last_block(rng: Generator, scale: int) -> Launch:
    groups = 13 * scale
    data, start = _bits(rng, (groups, 64)), _bits(rng, 64)
    partials, result = data.sum(1, np.uint32), start
    for value in partials:
        result = result * 31 + value
    args: list[Arg] = [start, _blank(partials), np.zeros(1, np.uint32), data]
    expected = {0: result, 1: partials, 2: np.array([groups], np.uint32)}
    return Launch((groups, 1, 1), (64, 1, 1), args, expected)


def _matrix_core(wave: int, rng: Generator, scale: int) -> Launch:
    """Matrix instructions leave the order and rounding of their sums open: not bit-exact."""
    m, n, k = 32 * scale, 48, 64
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in ((m, k), (k, n)))
    c = rng.standard_normal((m, n), np.float32)
    want = (a.astype(np.float64) @ b.astype(np.float64) + c).astype(np.float32)
    args: list[Arg] = [c, a, b, np.uint32(n), np.uint32(k)]
    return Launch((n // 16, m // 16, 1), (wave, 1, 1), args, {0: want}, rtol=1e-4, atol=1e-4)


def _case(
    name: str,
    make: Callable[[Generator, int], Launch],
    source: str = "",
    kernel: str = "",
    archs: tuple[str, ...] = ARCHS,
    waves: tuple[int, ...] = (32, 64),
) -> Case:
    source = source or name
    return Case(name, KERNELS / f"{source}.cl", kernel or source, archs, waves, make)


CASES: tuple[Case, ...] = (
    _case("saxpy", _saxpy),
    _case("hash", _hash),
    _case("sgemm_naive", _sgemm),
    _case("sgemm_tiled", _sgemm),
    _case("reduce", _reduce),
    _case("mandelbrot", _mandelbrot),
    _case("histogram", _histogram),
    _case("serial", _serial),
    _case("grid_2d", partial(_grid, (10, 5, 1), (27, 19, 1)), "grid"),
    _case("grid_3d", partial(_grid, (5, 3, 7), (9, 5, 12)), "grid"),
    _case("dispatch_info", _dispatch_info),
    _case("kernargs", _kernargs),
    _case("divsqrt_f32", partial(_divsqrt, np.float32), "divsqrt", "divsqrt_f32"),
    _case("divsqrt_f64", partial(_divsqrt, np.float64), "divsqrt", "divsqrt_f64"),
    _case("intdiv", _intdiv),
    _case("half_math", _half_math),
    _case("bf16", _bf16),
    _case("casts", _casts),
    _case("private_array", _private_array),
    _case("calls", _calls),
    _case("recursion", _recursion),
    _case("globals", _globals),
    _case("flat_pointers", _flat_pointers),
    _case("switch", _switch, kernel="switch_ops"),
    _case("bytes", _bytes),
    _case("dpp_scan", _dpp_scan),
    _case("lane_ops_w32", partial(_lane_ops, 32), "lane_ops", waves=(32,)),
    _case("lane_ops_w64", partial(_lane_ops, 64), "lane_ops", waves=(64,)),
    _case("atomics", _atomics),
    _case("last_block", _last_block),
    _case("wmma", partial(_matrix_core, 32), archs=("gfx1100", "gfx1151", "gfx1201"), waves=(32,)),
    _case("mfma", partial(_matrix_core, 64), archs=CDNA, waves=(64,)),
)

# These take their ids from registers and their sizes from explicit arguments.
BENCHMARKS: tuple[Case, ...] = CASES[:8]
