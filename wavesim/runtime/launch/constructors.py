"""Runs the constructors of a code object's device variables, as loading it on a card does."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavesim.errors import CodeObjectError, ExecutionError
from wavesim.runtime.launch.kernel import Kernel
from wavesim.toolchain.loader.image import Image

_INIT_KERNEL = "amdgcn.device.init"


def construct_variables(image: Image, kernels: Sequence[Kernel]) -> None:
    """One work-item runs each. `kernels` are those of the image."""
    table = image.constructors()
    entries = table.tolist()
    by_entry = {kernel._descriptor.entry: kernel for kernel in kernels}
    try:
        for entry in entries:
            if entry in by_entry:  # clang makes a kernel of those without a priority
                by_entry[entry].launch(1, 1)
                continue
            # The init kernel calls all of the table, but a kernel in it would never return.
            caller = _init_kernel(kernels)
            table[:] = _end_of_program(caller)
            table[0] = entry
            caller.launch(1, 1)
    except ExecutionError as error:
        raise CodeObjectError(f"a device variable's constructor failed: {error}") from error
    table[:] = entries


def _init_kernel(kernels: Sequence[Kernel]) -> Kernel:
    for kernel in kernels:
        if kernel.name == _INIT_KERNEL:
            return kernel
    raise CodeObjectError(f"the code has constructors, but no {_INIT_KERNEL} kernel to call them")


def _end_of_program(kernel: Kernel) -> int:
    """The address of an `s_endpgm`."""
    from wavesim.toolchain.asm.program import assemble

    code = kernel._code
    (word,) = np.frombuffer(bytes(assemble("s_endpgm", arch=code.target.arch)), "<u4")
    words = np.frombuffer(code.data, "<u4", len(code.data) // 4)
    return code.base + 4 * int(np.argmax(words == word))
