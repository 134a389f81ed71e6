"""Triton kernels of the kinds that people write."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.language.extra import libdevice


@triton.jit
def softmax(out, x, stride, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * stride + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), mask=column < columns)


@triton.jit
def layer_norm(out, x, gain, bias, columns, epsilon, BLOCK: tl.constexpr):
    start = tl.program_id(0) * columns
    sums, squares = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for first in range(0, columns, BLOCK):
        column = first + tl.arange(0, BLOCK)
        part = tl.load(x + start + column, mask=column < columns, other=0).to(tl.float32)
        sums += part
        squares += part * part
    mean = tl.sum(sums, 0) / columns
    scale = 1 / tl.sqrt(tl.sum(squares, 0) / columns - mean * mean + epsilon)
    for first in range(0, columns, BLOCK):
        column = first + tl.arange(0, BLOCK)
        inside = column < columns
        part = (tl.load(x + start + column, mask=inside).to(tl.float32) - mean) * scale
        part = part * tl.load(gain + column, mask=inside) + tl.load(bias + column, mask=inside)
        tl.store(out + start + column, part, mask=inside)


@triton.jit
def matmul(c, a, b, M, N, K, b_row, b_column, TILE: tl.constexpr, DEPTH: tl.constexpr):
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], c.dtype.element_ty)
    for first in range(0, K, DEPTH):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(a + m * K + k[None, :], mask=(m < M) & (k[None, :] < K), other=0.0)
        at = k[:, None] * b_row + n * b_column
        right = tl.load(b + at, mask=(k[:, None] < K) & (n < N), other=0.0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(c + m * N + n, total, mask=(m < M) & (n < N))


@triton.jit
def causal_attention(out, q, k, v, length, scale, WIDTH: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    queries = tl.load(q + head + rows[:, None] * WIDTH)
    peak, total = tl.full([TILE], -float("inf"), tl.float32), tl.zeros([TILE], tl.float32)
    mixed = tl.zeros([TILE, WIDTH], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        columns = first + tl.arange(0, TILE)
        at = head + columns[:, None] * WIDTH
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        mixed = tl.dot(weights.to(tl.float16), tl.load(v + at), mixed * decay[:, None])
        peak, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(out + head + rows[:, None] * WIDTH, mixed / total[:, None])


@triton.jit
def scatter(sums, peaks, keys, values, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    key, value = tl.load(keys + at), tl.load(values + at)
    tl.atomic_add(sums + key, value.to(sums.dtype.element_ty))
    tl.atomic_max(peaks + key, value)


@triton.jit
def locked_sum(total, lock, BLOCK: tl.constexpr):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    at = total + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) + tl.program_id(0))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def orderings(sums, ordered, counts, where, x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(x + at)
    tl.store(sums + at, tl.cumsum(values, 0))
    tl.store(ordered + at, tl.sort(values))
    tl.store(counts + tl.arange(0, 64), tl.histogram(values, 64))
    tl.store(where, tl.argmax(values, 0))


@triton.jit
def random_bits(out, seed, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.randint(seed, at))


@triton.jit
def functions(out, x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    value = tl.load(x + at)
    tl.store(out + at, tl.sin(value))
    tl.store(out + BLOCK + at, tl.log(value))
    tl.store(out + 2 * BLOCK + at, libdevice.tanh(value))
    tl.store(out + 3 * BLOCK + at, libdevice.pow(value, value))
    tl.store(out + 4 * BLOCK + at, libdevice.atan(value))


@triton.jit
def convert(out, x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


@triton.jit
def affine(out, x, n, gain=2, bias=None, step=1, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at * step, mask=at < n) * gain
    if bias is not None:
        value += tl.load(bias + at, mask=at < n)
    tl.store(out + at, value, mask=at < n)


@triton.jit
def annotated(out, half: tl.float16, brain: tl.bfloat16, byte: tl.int8, double: tl.float64):
    tl.store(out, half)
    tl.store(out + 1, brain)
    tl.store(out + 2, byte)
    tl.store(out + 3, double)


@triton.jit
def from_tuples(to, source):
    tl.store(to[0] + to[1], tl.load(source.data + source.offset))


@triton.jit(do_not_specialize_on_alignment=["second"])
def addresses(out, first, second):
    tl.store(out, first.to(tl.uint64))
    tl.store(out + 1, second.to(tl.uint64))


@triton.jit
def on_cdna3(out):
    tl.store(out, tl.target_info.is_hip_cdna3())


@triton.jit
def namesakes(out, max_steps, arch):
    tl.store(out, max_steps + arch)


@triton.jit
def positive(x):
    tl.device_assert(tl.load(x) > 0, "x must be positive")


@triton.jit
def increment_tiles(out, x, M, N):
    source = tl.make_tensor_descriptor(x, [M, N], [N, 1], [16, 32])
    destination = tl.make_tensor_descriptor(out, [M, N], [N, 1], [16, 32])
    corner = [tl.program_id(0) * 16, 0]
    destination.store(corner, source.load(corner) + 1)


@triton.jit
def descriptor_matmul(c, a, b, K):
    """Each is a descriptor of square blocks."""
    TILE: tl.constexpr = c.block_shape[0]
    m, n = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros([TILE, TILE], tl.float32)
    for k in range(0, K, TILE):
        total = tl.dot(a.load([m, k]), b.load([k, n]), total)
    c.store([m, n], total)


@triton.jit
def outer_sum(out, x, y):
    row = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    column = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    tl.store(out + row * 64 * tl.num_programs(1) + column, tl.load(x + row) + tl.load(y + column))


@triton.jit
def scaled_matmul(c, a, a_scales, b, b_scales, A_TYPE: tl.constexpr, A_BYTES: tl.constexpr):
    """32 rows of `a` by 32 rows of fp4 in `b`, each of 128 values."""
    row, column = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    left = tl.load(a + row * A_BYTES + tl.arange(0, A_BYTES)[None, :])
    right = tl.load(b + column * 64 + tl.arange(0, 64)[:, None])
    scale = row * 4 + tl.arange(0, 4)[None, :]
    left_scales, right_scales = tl.load(a_scales + scale), tl.load(b_scales + scale)
    product = tl.dot_scaled(left, left_scales, A_TYPE, right, right_scales, "e2m1")
    tl.store(c + row * 32 + column, product)


@gluon.jit
def count_in_gluon(out):
    at = gl.arange(0, 128, layout=gl.BlockedLayout([1], [32], [4], [0]))
    gl.store(out + at, at)


@triton.jit
def program_number(out):
    tl.store(out, tl.program_id(0))


@triton.jit
def shifted(out, x, shift, first):
    at = tl.arange(0, 4)
    tl.store(out + (at + shift), tl.load(x + (at + shift), mask=at >= first), mask=at >= first)
