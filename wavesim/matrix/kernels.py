"""Compiles and launches the kernels behind C subjects.

To learn on which cases C defines no result, a kernel is compiled a second time under clang's
undefined-behaviour sanitizer, with handlers that mark the work-item's case.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from wavesim.errors import CompileError, UsageError
from wavesim.matrix.datatypes import Array, DType, Port
from wavesim.matrix.inputs import CHUNK
from wavesim.matrix.options import step_limit
from wavesim.matrix.subjects import Function, Repeated, Setting
from wavesim.observers.chosen import Observers
from wavesim.runtime.compile import compile
from wavesim.runtime.dispatch import run_dispatch
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.launch.module import Module
from wavesim.toolchain.clang import compilers

_FOLDER = Path(__file__).parent
_BLOCK = 64
_UNWRITTEN = 0xA5  # the bytes of a result before the kernel stores it
_INDEX = f"__builtin_amdgcn_workgroup_id_x() * {_BLOCK} + __builtin_amdgcn_workitem_id_x()"
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_FLOATS = {"f16": "half", "bf16": "__bf16", "f32": "float", "f64": "double"}

_CHECKS = (
    "signed-integer-overflow,integer-divide-by-zero,shift-base,shift-exponent,float-cast-overflow"
)
_SANITIZER = [
    f"-fsanitize={_CHECKS}",
    f"-fsanitize-recover={_CHECKS}",
    "-fsanitize-minimal-runtime",
    f"-fsanitize-ignorelist={_FOLDER / 'unsanitized.txt'}",
]
_MARKS = "__wavesim_undefined"
_EVENTS = [f"{name}_overflow" for name in ("add", "sub", "mul", "negate", "divrem", "float_cast")]


def _c_type(dtype: DType) -> str:
    if dtype.kind in "iub":
        return f"{'signed' if dtype.kind == 'i' else 'unsigned'} {_INTEGERS[dtype.width]}"
    return _FLOATS.get(dtype.name, dtype.name)


def _typedefs(operand: DType, result: DType) -> str:
    return f"typedef {_c_type(operand)} T;\ntypedef {_c_type(result)} R;\n"


def _is_hip(source: str) -> bool:
    return "__global__" in source


def _small_floats() -> str:
    return (_FOLDER / "small_floats.h").read_text("utf-8")


def _kernel_name(operand: DType, result: DType) -> str:
    return f"{operand.name}_to_{result.name}"


def expression_source(text: str, names: Sequence[str], types: Iterable[tuple[DType, DType]]) -> str:
    """A kernel for each pair of T and R."""
    pointers = "".join(f", const T *__{name}" for name in names)
    loads = "".join(f"const T {name} = __{name}[__i]; " for name in names)
    parts = [_small_floats()]
    for operand, result in dict.fromkeys(types):
        name = _kernel_name(operand, result)
        # clang has no cast between these two.
        cast = "(R)(float)" if {operand.name, result.name} == {"f16", "bf16"} else "(R)"
        parts.append(
            f"namespace for_{name} {{\n{_typedefs(operand, result)}"
            f'extern "C" __global__ __launch_bounds__({_BLOCK}) void {name}'
            f"(R *__out{pointers}) {{\nunsigned __i = {_INDEX}; {loads}__out[__i] = {cast}(\n"
            f'#line 1 "<expression>"\n{text}\n);\n}}\n}}\n'
        )
    return "".join(parts)


def template_source(source: str, operand: DType, result: DType) -> str:
    small = [dtype.name for dtype in (operand, result) if dtype.is_float and dtype.width <= 8]
    if small and not _is_hip(source):
        raise UsageError(f"OpenCL C has no {small[0]}", hint="write the kernel in HIP")
    prelude = _small_floats() if _is_hip(source) else ""
    return f'{prelude}{_typedefs(operand, result)}#line 1 "<template>"\n{source}\n'


def _handlers(source: str) -> str:
    space, linkage = ("__device__", 'extern "C" __device__') if _is_hip(source) else ("global", "")
    lines = [f"{space} volatile unsigned char {_MARKS}[{CHUNK}] __attribute__((used));"]
    for event in (*_EVENTS, "shift_out_of_bounds"):
        head = f"{linkage} __attribute__((used)) void __ubsan_handle_{event}_minimal(void)"
        lines.append(f"{head} {{ {_MARKS}[{_INDEX}] = 1; }}")
    return "\n".join(lines)


def _compiler_identity() -> tuple[object, ...]:
    """What changes when another clang would be used."""
    try:
        return tuple(map(compilers.identity, compilers.candidates()))
    except CompileError:
        return ()


def _compiled(source: str, options: tuple[str, ...], setting: Setting) -> Module:
    """A module has variables, so each thread gets its own."""
    if any(word in text for word in ("include", "imacros") for text in (source, *options)):
        # Only `compile` knows whether a header has changed.
        return compile(source, arch=setting.arch, wave_size=setting.wave_size, options=options)
    key = threading.get_ident(), _compiler_identity()
    return _remembered(source, options, setting.arch, setting.wave_size, key)


@lru_cache(maxsize=32)
def _remembered(
    source: str, options: tuple[str, ...], arch: str, wave_size: int | None, key: object
) -> Module:
    return compile(source, arch=arch, wave_size=wave_size, options=options)


class KernelFunction(Function):
    """Of the first of `sources` that compiles."""

    sees_lanes = True

    def __init__(
        self,
        sources: Sequence[str],
        options: tuple[str, ...],
        inputs: Sequence[Port],
        output: Port,
        setting: Setting,
    ) -> None:
        self.inputs, self.outputs, self._setting = tuple(inputs), (output,), setting
        for source in sources[:-1]:
            with suppress(CompileError):
                self._load(source, options)
                return
        self._load(sources[-1], options)

    def _load(self, source: str, options: tuple[str, ...]) -> None:
        self._module = _compiled(source, options, self._setting)
        # With -fwrapv, clang's driver would leave this check out.
        flags = [*_SANITIZER]
        if "-fwrapv" in options:
            flags = [flag.replace("signed-integer-overflow,", "") for flag in flags]
        checked = (*options[1:], "-O1", *(word for flag in flags for word in ("-Xclang", flag)))
        self._checked = _compiled(f"{source}\n{_handlers(source)}\n", checked, self._setting)
        images = (*self._module._images, *self._checked._images)
        self.code = b"".join(section.data for image in images for section in image.sections)

    def _kernel(self, module: Module) -> Kernel:
        if len(module) == 1:
            return next(iter(module.values()))
        if (name := _kernel_name(self.inputs[0].dtype, self.outputs[0].dtype)) not in module:
            raise UsageError(f"a kernel template must have one kernel, not {len(module)}")
        return module[name]

    def _launch(
        self, module: Module, arrays: Sequence[Array], fill: int = _UNWRITTEN, check: bool = False
    ) -> Array:
        count, kernel, setting = len(arrays[0]), self._kernel(module), self._setting
        padded = [np.pad(array, (0, -count % _BLOCK), "edge") for array in arrays]
        results = np.empty(len(padded[0]), self.outputs[0].dtype.bits)
        results.view(np.uint8).fill(fill)
        arguments = [results, *padded]
        dispatch, space = kernel._prepare(len(results) // _BLOCK, _BLOCK, arguments, None, None)
        if setting.mode is not None:
            dispatch = replace(dispatch, mode=setting.mode)
        describe = partial(kernel._describe, dispatch, setting.semantics)
        observers = Observers(describe, trace=None, check="all" if check else None)
        with step_limit() as most, observers.watching():
            run_dispatch(
                dispatch,
                kernel._code,
                space,
                max_steps=most,
                semantics=setting.semantics,
                observers=observers.all,
            )
        return results[:count]

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        return [self._launch(self._module, arrays)]

    def undefined(self, arrays: Sequence[Array]) -> Array:
        marks = self._checked.globals[_MARKS]
        marks[:] = 0
        self._launch(self._checked, arrays)
        marked: Array = marks[: len(arrays[0])] != 0
        return marked


class OwnStores(Repeated, KernelFunction):
    """A kernel that the user wrote whole, and that may leave a result unwritten, or read it.

    Its registers and memory start as zeros and its waves keep in step, so only the checks can tell
    that it relies on either.
    """

    def trials(self, arrays: Sequence[Array]) -> list[Array]:
        checked = self._launch(self._module, arrays, check=True)
        return [np.stack([checked, self._launch(self._module, arrays, _UNWRITTEN ^ 0xFF)])[:, None]]

    def retrials(self, arrays: Sequence[Array]) -> list[Array]:
        return [self._launch(self._module, arrays)[None, None]]
