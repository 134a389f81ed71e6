"""Triton and Gluon kernels that use gfx1250's tensor data mover and asynchronous copies."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd.cdna5 import async_copy, mbarrier, tdm

TILES = gl.constexpr(gl.BlockedLayout([1, 8], [8, 4], [4, 1], [1, 0]))


@triton.jit
def matmul(c, a, b, m, n, k, TILE: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, TILE])
    right = tl.make_tensor_descriptor(b, [k, n], [n, 1], [TILE, TILE])
    out = tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    sums = tl.zeros([TILE, TILE], tl.float32)
    for depth in range(0, k, TILE):
        sums = tl.dot(left.load([row, depth]), right.load([depth, column]), sums)
    out.store([row, column], sums)


@triton.jit
def move(out, x, SOURCE: tl.constexpr, TARGET: tl.constexpr):
    out.store(TARGET, x.load(SOURCE) + 1)


@gluon.jit
def shuffle_rows(out, x, sources, targets, rows, columns, SHARED: gl.constexpr):
    lists: gl.constexpr = gl.SliceLayout(1, gl.BlockedLayout([16, 1], [1, 32], [1, 4], [1, 0]))
    at = gl.arange(0, 16, layout=lists)
    tile = gl.allocate_shared_memory(x.type.element_ty, [16, 32], SHARED)
    source = tdm.make_tensor_descriptor(x, [rows, columns], [columns, 1], [16, 32], SHARED)
    target = tdm.make_tensor_descriptor(out, [rows, 32], [32, 1], [16, 32], SHARED)
    tdm.async_gather(source, gl.load(sources + at), tile)
    tdm.async_wait(0)
    tdm.async_scatter(target, gl.load(targets + at), tile)
    tdm.async_wait(0)


@gluon.jit
def load_behind_barrier(out, x):
    tile = gl.allocate_shared_memory(x.dtype, x.block_shape, x.layout)
    barrier = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(barrier, count=gl.num_warps())
    tdm.async_load(x, [8, 16], tile, mbarrier=barrier)
    mbarrier.wait(barrier, 0)
    row = gl.arange(0, 32, layout=gl.SliceLayout(1, TILES))[:, None]
    column = gl.arange(0, 32, layout=gl.SliceLayout(0, TILES))[None, :]
    gl.store(out + row * 32 + column, tile.load(TILES))


@gluon.jit
def copy_rows(out, x, rows):
    row = gl.arange(0, 32, layout=gl.SliceLayout(1, TILES))[:, None]
    at = row * 32 + gl.arange(0, 32, layout=gl.SliceLayout(0, TILES))[None, :]
    shared: gl.constexpr = gl.SwizzledSharedLayout(8, 1, 1, [1, 0])
    tile = gl.allocate_shared_memory(x.type.element_ty, [32, 32], shared)
    async_copy.global_to_shared(tile, x + at, mask=row < rows, other=7.0)
    async_copy.commit_group()
    async_copy.wait_group(0)
    async_copy.shared_to_global(out + at, tile, mask=row <= rows)
    async_copy.commit_group()
    async_copy.wait_group(0)


@gluon.jit
def repack(out, x):
    """From pairs of 4-bit elements along the rows of 16 x 128 to pairs along its columns."""
    wmma: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [], instr_shape=[16, 16, 64])
    operand: gl.constexpr = gl.DotOperandLayout(0, wmma, 16)
    plain: gl.constexpr = gl.BlockedLayout([1, 1], [8, 4], [1, 1], [0, 1])
    row = gl.arange(0, 8, layout=gl.SliceLayout(1, plain))[:, None]
    given = gl.load(x + row * 128 + gl.arange(0, 128, layout=gl.SliceLayout(0, plain))[None, :])
    shared: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0, 1])
    tile = gl.allocate_shared_memory(gl.uint8, [8, 128], shared, given)
    row = gl.arange(0, 16, layout=gl.SliceLayout(1, operand))[:, None]
    at = row * 64 + gl.arange(0, 64, layout=gl.SliceLayout(0, operand))[None, :]
    gl.store(out + at, gl.amd.cdna5.load_shared_fp4_repacked(tile, operand))
