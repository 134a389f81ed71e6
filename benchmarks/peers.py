"""Other emulators, given at run time: a shared library or a Python module that has `run_asm`."""

from __future__ import annotations

import ctypes
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import wavesim
from wavesim.isa.encoding.decode import decode
from wavesim.runtime.launch.arguments import infer_parameters

Launcher = Callable[[Sequence[int], Sequence[int], Sequence[Any]], object]

_S_NOP = (0xBF800000).to_bytes(4, "little")


def peer_launcher(peer: str, kernel: wavesim.Kernel) -> Launcher:
    code, descriptor = _code_for_peers(kernel), kernel._descriptor
    text = np.frombuffer(code, np.uint8)
    run_asm: Callable[..., int]
    if peer.endswith((".so", ".dylib", ".dll")):
        run_asm, extra = ctypes.CDLL(peer).run_asm, []
        run_asm.argtypes = [ctypes.c_void_p, *[ctypes.c_uint32] * 7, ctypes.c_void_p]
    else:
        lds_granules = -(-descriptor.lds_size // 512)
        run_asm = importlib.import_module(peer).run_asm
        extra = [descriptor.replace(lds_units=lds_granules).rsrc2, descriptor.scratch_size]

    def launch(grid: Sequence[int], block: Sequence[int], args: Sequence[Any]) -> None:
        packed = _packed(args)
        status = run_asm(text.ctypes.data, text.size, *grid, *block, packed.ctypes.data, *extra)
        if status:
            raise RuntimeError(f"run_asm returned {status}")

    return launch


def _code_for_peers(kernel: wavesim.Kernel) -> bytes:
    """The kernel's code, with s_nop for the cache invalidations that the peers cannot decode."""
    code = kernel._code
    data, offset = bytearray(code.data[kernel._descriptor.entry - code.base :]), 0
    while offset < len(data):
        instruction = decode(bytes(data), offset, code.target, code.wave_size)
        size = len(instruction.code)
        if instruction.mnemonic == "buffer_gl0_inv":
            data[offset : offset + size] = _S_NOP * (size // 4)
        offset += size
    return bytes(data)


def _packed(args: Sequence[Any]) -> np.ndarray[Any, Any]:
    block = np.zeros(4096, np.uint8)
    for parameter, value in zip(infer_parameters(args), args, strict=True):
        bits = np.uint64(value.ctypes.data) if isinstance(value, np.ndarray) else value
        block[parameter.offset : parameter.offset + parameter.size] = list(bits.tobytes())
    return block
