"""A module's code cut into its functions, for tools that read it rather than run it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from wavesim.compiler.code import Code
from wavesim.observers.listing import Listing
from wavesim.toolchain.loader import elf
from wavesim.toolchain.loader.image import Image

if TYPE_CHECKING:
    from wavesim.runtime.launch.kernel import Kernel
    from wavesim.runtime.launch.module import Module


class Function(NamedTuple):
    code: Code
    start: int
    data: bytes
    labels: dict[str, int]


def functions_of(module: Module, only: Kernel | None = None) -> Iterator[Function]:
    """Every function in address order, or the one that a kernel starts in."""
    for image in module._images:
        inside = range(image.base, image.base + image.memory.size)
        kernels = [kernel for kernel in module.values() if kernel._descriptor.entry in inside]
        for function in _cut(image, kernels) if kernels else ():
            if only is None or 0 <= only._descriptor.entry - function.start < len(function.data):
                yield function


def listing_of(kernel: Kernel) -> Listing:
    module, code = kernel._module, kernel._code

    def spans() -> Iterator[range]:
        for function in functions_of(module):
            if function.code.origin == code.origin:
                start = function.start - code.origin
                yield range(start, start + len(function.data))

    return Listing(kernel._plain_name, code, lambda: module._line_table(code.base), spans)


def _cut(image: Image, kernels: Sequence[Kernel]) -> Iterator[Function]:
    code = kernels[0]._module_code
    by_start = {code.symbols.get(k.name, k._descriptor.entry): k._module_code for k in kernels}
    sizes = {
        symbol.value: symbol.size
        for symbol in image.symbols
        if symbol.kind == elf.FUNCTION and code.base <= symbol.value < code.end
    }
    labels = sorted((address, name) for name, address in code.symbols.items())
    for start, following in pairwise(sorted({code.base, code.end, *by_start, *sizes})):
        code = by_start.get(start, code)
        end = min(start + sizes[start], following) if sizes.get(start) else following  # no padding
        inside = labels[bisect_left(labels, (start,)) : bisect_left(labels, (end,))]
        data = code.data[start - code.base : end - code.base]
        yield Function(code, start, data, {name: at for at, name in inside})
