"""Compiles and launches the kernels behind C subjects.

To learn on which cases C defines no result, a kernel is compiled a second time under clang's
undefined-behaviour sanitizer, with handlers that mark the work-item's case.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wavesim.errors import CompileError, UsageError
from wavesim.matrix.builds import Build
from wavesim.matrix.datatypes import Array, DType, Port
from wavesim.matrix.inputs import CHUNK
from wavesim.matrix.options import step_limit
from wavesim.matrix.subjects import Function, Repeated, Setting
from wavesim.observers.chosen import Observers
from wavesim.runtime.dispatch import run_dispatch
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.launch.module import Module

_FOLDER = Path(__file__).parent
BLOCK = 64
_UNWRITTEN = 0xA5  # the bytes of a result before the kernel stores it
_INDEX = f"__builtin_amdgcn_workgroup_id_x() * {BLOCK} + __builtin_amdgcn_workitem_id_x()"
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_FLOATS = {"f16": "__ws_f16", "bf16": "__bf16", "f32": "float", "f64": "double"}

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


class Types(NamedTuple):
    operands: tuple[DType, ...]
    result: DType


def _c_type(dtype: DType) -> str:
    if dtype.kind in "iub":
        return f"{'signed' if dtype.kind == 'i' else 'unsigned'} {_INTEGERS[dtype.width]}"
    return _FLOATS.get(dtype.name, dtype.name)


def _typedefs(types: Types) -> str:
    """With arguments of different dtypes, T is the first one's, and T0, T1... are each one's."""
    operands, result = types
    named = {"T": operands[0], "R": result}
    if len(set(operands)) > 1:
        named |= {f"T{number}": operand for number, operand in enumerate(operands)}
    return "".join(f"typedef {_c_type(dtype)} {name};\n" for name, dtype in named.items())


def _is_hip(source: str) -> bool:
    return "__global__" in source


def _small_floats() -> str:
    return (_FOLDER / "small_floats.h").read_text("utf-8")


def _kernel_name(types: Types) -> str:
    return f"{'_'.join(operand.name for operand in types.operands)}_to_{types.result.name}"


def expression_source(text: str, names: Sequence[str], kernels: Iterable[Types]) -> str:
    """A kernel for each set of types."""
    parts = [_small_floats()]
    for types in dict.fromkeys(kernels):
        kernel, typed = (
            _kernel_name(types),
            list(zip(map(_c_type, types.operands), names, strict=True)),
        )
        pointers = "".join(f", const {type} *__{name}" for type, name in typed)
        loads = "".join(f"const {type} {name} = __{name}[__i]; " for type, name in typed)
        # clang has no cast between these two.
        dtypes = {dtype.name for dtype in (*types.operands, types.result)}
        cast = "(R)(float)" if dtypes == {"f16", "bf16"} else "(R)"
        parts.append(
            f"namespace for_{kernel} {{\n{_typedefs(types)}"
            f'extern "C" __global__ __launch_bounds__({BLOCK}) void {kernel}'
            f"(R *__out{pointers}) {{\nunsigned __i = {_INDEX}; {loads}__out[__i] = {cast}(\n"
            f'#line 1 "<expression>"\n{text}\n);\n}}\n}}\n'
        )
    return "".join(parts)


def template_source(source: str, types: Types) -> str:
    dtypes = (*types.operands, types.result)
    small = [dtype.name for dtype in dtypes if dtype.is_float and dtype.width <= 8]
    if small and not _is_hip(source):
        raise UsageError(f"OpenCL C has no {small[0]}", hint="write the kernel in HIP")
    # OpenCL C's functions are overloaded for its own `half`, which is not _Float16.
    prelude = _small_floats() if _is_hip(source) else "typedef half __ws_f16;\n"
    return f'{prelude}{_typedefs(types)}#line 1 "<template>"\n{source}\n'


def _handlers(source: str) -> str:
    space, linkage = ("__device__", 'extern "C" __device__') if _is_hip(source) else ("global", "")
    lines = [f"{space} volatile unsigned char {_MARKS}[{CHUNK}] __attribute__((used));"]
    for event in (*_EVENTS, "shift_out_of_bounds"):
        head = f"{linkage} __attribute__((used)) void __ubsan_handle_{event}_minimal(void)"
        lines.append(f"{head} {{ {_MARKS}[{_INDEX}] = 1; }}")
    return "\n".join(lines)


def code_of(*modules: Module) -> bytes:
    images = (image for module in modules for image in module._images)
    return b"".join(section.data for image in images for section in image.sections)


def launch(
    kernel: Kernel,
    arrays: Sequence[Array],
    outputs: Sequence[Port],
    setting: Setting,
    *,
    fill: int = _UNWRITTEN,
    check: Sequence[str] = (),
) -> list[Array]:
    """Work-item i does case i. The kernel takes the results, and then the arguments."""
    count = len(arrays[0])
    padded = [np.concatenate([x, np.repeat(x[-1:], -count % BLOCK, axis=0)]) for x in arrays]
    results = [np.empty((len(padded[0]), *port.axis), port.dtype.bits) for port in outputs]
    for result in results:
        result.view(np.uint8).fill(fill)
    dispatch, space = kernel._prepare(len(padded[0]) // BLOCK, BLOCK, results + padded, None, None)
    if setting.mode is not None:
        dispatch = replace(dispatch, mode=setting.mode)
    describe = partial(kernel._describe, dispatch, setting.semantics)
    observers = Observers(describe, trace=None, check=check or None)
    with step_limit() as most, observers.watching():
        run_dispatch(
            dispatch,
            kernel._code,
            space,
            max_steps=most,
            semantics=setting.semantics,
            observers=observers.all,
        )
    return [result[:count] for result in results]


class KernelFunction(Function):
    """Of the first of `sources` that compiles."""

    sees_lanes = True

    def __init__(
        self,
        sources: Sequence[str],
        build: Build,
        inputs: Sequence[Port],
        output: Port,
        setting: Setting,
    ) -> None:
        self.inputs, self.outputs, self._setting = tuple(inputs), (output,), setting
        for source in sources[:-1]:
            with suppress(CompileError):
                self._load(source, build)
                return
        self._load(sources[-1], build)

    def _load(self, source: str, build: Build) -> None:
        self._module = build.module(source, self._setting)
        # With -fwrapv, clang's driver would leave this check out.
        flags = [*_SANITIZER]
        if "-fwrapv" in build.options:
            flags = [flag.replace("signed-integer-overflow,", "") for flag in flags]
        options = (*build.options, "-O1", *(word for flag in flags for word in ("-Xclang", flag)))
        checked = Build("O1", build.compiler, None, options)
        self._checked = checked.module(f"{source}\n{_handlers(source)}\n", self._setting)
        self.code = code_of(self._module, self._checked)

    def _kernel(self, module: Module) -> Kernel:
        if len(module) == 1:
            return next(iter(module.values()))
        types = Types(tuple(port.dtype for port in self.inputs), self.outputs[0].dtype)
        if (name := _kernel_name(types)) not in module:
            raise UsageError(f"a kernel template must have one kernel, not {len(module)}")
        return module[name]

    def _launch(self, module: Module, arrays: Sequence[Array], **options: Any) -> Array:
        return launch(self._kernel(module), arrays, self.outputs, self._setting, **options)[0]

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        return [self._launch(self._module, arrays, check=self._setting.check)]

    def retrials(self, arrays: Sequence[Array]) -> list[Array]:
        return [self._launch(self._module, arrays)[None, None]]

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
        checked = self._launch(self._module, arrays, check=["all"])
        refilled = self._launch(self._module, arrays, fill=_UNWRITTEN ^ 0xFF)
        return [np.stack([checked, refilled])[:, None]]
