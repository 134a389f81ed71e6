"""Launches a kernel that Triton has compiled."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from triton.backends.driver import decompose_descriptor, expand_signature
from triton.runtime import _allocation

from wavesim import limits
from wavesim.errors import LaunchError, UsageError
from wavesim.runtime.launch.arguments import pack_number
from wavesim.runtime.launch.kernel import Extent, Kernel
from wavesim.runtime.launch.module import load
from wavesim.runtime.launch.types import SCALARS
from wavesim.runtime.result import Run
from wavesim.runtime.triton.descriptors import Descriptor, describe
from wavesim.runtime.triton.tensors import Pointer, map_apart, map_at_host, pointer_to

# The ways in which Triton's IR can turn a pointer into data, or data into a pointer.
_USES_ADDRESSES = re.compile(r"tt\.(int_to_ptr|ptr_to_int|ptr<!tt\.ptr)|inline_asm.*!tt\.ptr")


@lru_cache(limits.CACHED_TRITON_KERNELS)
def load_kernel(binary: bytes) -> Kernel:
    (kernel,) = load(binary).values()
    return kernel


@lru_cache(limits.CACHED_TRITON_KERNELS)
def _uses_addresses(ir: str | None) -> bool:
    return ir is None or bool(_USES_ADDRESSES.search(ir))


def refusal(kernel: str, name: str, error: UsageError) -> LaunchError:
    return LaunchError(f"argument {name!r} of {kernel}: {error.message}", hint=error.hint)


def run_compiled(
    compiled: Any, grid: Extent, args: Sequence[Any], options: Mapping[str, Any]
) -> Run:
    """`args` has a value for each entry of the signature, constants included."""
    metadata, signature = compiled.metadata, compiled.src.signature
    if len(args) != len(signature):
        raise LaunchError(f"{compiled.name} takes {len(signature)} arguments, not {len(args)}")
    values: list[Pointer | Descriptor | np.generic] = []
    layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())
    flatten = partial(_flatten, layouts, metadata.num_warps)
    for (name, kind), value in zip(signature.items(), args, strict=True):
        try:
            values += flatten(str(name), kind, value)
        except UsageError as error:
            raise refusal(compiled.name, name, error) from None
    sizes = grid if isinstance(grid, tuple | list) else [grid]
    if isinstance(grid, tuple | list) and 0 in grid:
        return Run(instructions=0)
    values += _scratch_buffers(metadata, sizes)

    kernel = copy.copy(load_kernel(compiled.kernel))  # to give it a space of its own
    space = kernel._space = kernel._module._space.copy()
    held = (value.pointer if isinstance(value, Descriptor) else value for value in values)
    pointers = [value for value in held if isinstance(value, Pointer)]
    # A kernel that cannot tell where its tensors are gets the layout that catches most.
    has_addresses = any(isinstance(value, _Address) for value in values)
    if has_addresses or _uses_addresses(compiled.asm.get("ttgir")):
        numbers = (int(value) for value in values if isinstance(value, np.integer))
        addresses = iter(map_at_host(space, pointers, numbers))
    else:
        addresses = iter(map_apart(space, pointers))
    passed = [_placed(value, addresses) for value in values]
    block = metadata.num_warps * metadata.warp_size
    if metadata.num_ctas > 1:  # a program is a cluster
        options = {**options, "cluster": metadata.num_ctas}
        grid = [size * metadata.num_ctas for size in sizes[:1]] + list(sizes[1:])
    return kernel.launch(grid, block, passed, shared_memory=metadata.shared, **options)


def _placed(value: Pointer | Descriptor | np.generic, addresses: Iterator[int]) -> np.generic:
    if isinstance(value, Descriptor):
        return value.at(next(addresses))
    return np.uint64(next(addresses)) if isinstance(value, Pointer) else value


class _Address(np.uint64):
    """A number that was passed for a pointer."""


def _scratch_buffers(metadata: Any, grid: Sequence[Any]) -> Iterator[Pointer | np.generic]:
    """The last two arguments of every kernel."""
    for allocator, size, alignment in (
        (_allocation._allocator, metadata.global_scratch_size, metadata.global_scratch_align),
        (_allocation._profile_allocator, metadata.profile_scratch_size, 16),
    ):
        if size:
            buffer = allocator.get()(size * math.prod(grid), alignment, None)
            yield pointer_to(buffer, "Triton's scratch")
        else:
            yield np.uint64(0)


def _flatten(
    layouts: Iterator[Any], waves: int, name: str, kind: Any, value: Any
) -> Iterator[Pointer | Descriptor | np.generic]:
    """There is a layout for each tensor descriptor, if the GPU has such descriptors."""
    flatten = partial(_flatten, layouts, waves, name)
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from flatten(*pair)
    elif kind.startswith("tensordesc"):
        layout = next(layouts, None)
        kinds = tuple(expand_signature([kind], layout, "tensordesc"))
        if layout:
            yield describe(value, pointer_to(value.base, name), layout, waves)
            yield from flatten(kinds[1:], [*value.shape, *value.strides])
        else:
            yield from flatten(kinds, decompose_descriptor(value))
    elif not kind.startswith("*"):
        if kind != "constexpr":
            yield _scalar(kind, value)
    elif value is None:
        yield np.uint64(0)
    elif type(value) is int:
        yield _Address(_scalar("u64", value))
    else:
        yield pointer_to(value, name)


def _scalar(kind: str, value: Any) -> np.generic:
    """The bits that Triton's launcher would pass."""
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, int | float):
        raise UsageError(f"it has type {kind}, so it needs a number")
    if kind == "bf16":  # the launcher truncates
        return np.uint16(_scalar("fp32", value).view(np.uint32) >> 16)
    dtype = SCALARS["bool" if kind in ("i1", "u1") else kind.replace("fp", "f")]
    with np.errstate(all="ignore"):
        data = dtype.type(value).tobytes() if dtype.kind == "f" else pack_number(value, dtype)
    scalar: np.generic = np.frombuffer(data, dtype)[0]
    return scalar
