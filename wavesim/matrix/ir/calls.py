"""Runs an ordinary function from a kernel that calls it, so the compiler knows the convention."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from wavesim.matrix.builds import Build
from wavesim.matrix.datatypes import Array, Port, comma
from wavesim.matrix.ir.prototype import Operand, Prototype
from wavesim.matrix.kernels import BLOCK, code_of, launch
from wavesim.matrix.subjects import Function, Setting

_KERNEL = "wavesim.caller"
# A function runs in its kernel's MODE, which these set, and on its kernel's target.
_INHERITED = ("denormal-fp-math", "amdgpu-ieee", "amdgpu-dx10-clamp", "target-")


def _access(pointer: str, operand: Operand, index: str) -> tuple[str, str]:
    """The line that finds a case in an array, and the operands that then reach it."""
    port = operand.port(unsigned=False)
    size = port.dtype.bits.itemsize
    case = f"[{size * (port.count or 1)} x i8]"
    line = f"{pointer}.at = getelementptr {case}, ptr addrspace(1) {pointer}, i32 {index}"
    return line, f"ptr addrspace(1) {pointer}.at, align {size}"


def _caller(function: Prototype) -> Iterator[str]:
    pointers = [f"%out{n}" for n in range(len(function.results))]
    pointers += [f"%in{n}" for n in range(len(function.arguments))]
    inherited = (f'"{k}"="{v}"' for k, v in function.attributes.items() if k.startswith(_INHERITED))
    parameters = comma(f"ptr addrspace(1) {pointer}" for pointer in pointers)
    yield f"define amdgpu_kernel void @{_KERNEL}({parameters}) {' '.join(inherited)} {{"
    yield "%group = call i32 @llvm.amdgcn.workgroup.id.x()"
    yield "%item = call i32 @llvm.amdgcn.workitem.id.x()"
    yield f"%first = mul i32 %group, {BLOCK}"
    yield "%own = add i32 %first, %item"
    passed = []
    for number, operand in enumerate(function.arguments):
        line, place = _access(f"%in{number}", operand, "%first" if operand.is_uniform else "%own")
        cast = "bitcast" if operand.stored == operand.type else "trunc"
        yield line
        yield f"%loaded{number} = load {operand.stored}, {place}"
        yield f"%argument{number} = {cast} {operand.stored} %loaded{number} to {operand.type}"
        passed.append(" ".join([operand.type, *operand.passing, f"%argument{number}"]))
    type, symbol = function.result_type, function.definition.symbol
    head = " ".join([function.convention, *function.results[0].passing, type])
    yield f"%returned = call {head} {symbol}({comma(passed)}) noinline"
    for number, operand in enumerate(function.results):
        value = f"%member{number}" if type.startswith("{") else "%returned"
        if type.startswith("{"):
            yield f"{value} = extractvalue {type} %returned, {number}"
        line, place = _access(f"%out{number}", operand, "%own")
        cast = "bitcast" if operand.stored == operand.type else "zext"
        yield line
        yield f"%result{number} = {cast} {operand.type} {value} to {operand.stored}"
        yield f"store {operand.stored} %result{number}, {place}"
    yield "ret void\n}\n"


class Called(Function):
    sees_lanes = True

    def __init__(
        self,
        function: Prototype,
        ports: tuple[tuple[Port, ...], tuple[Port, ...]],
        build: Build,
        setting: Setting,
    ) -> None:
        (self.inputs, self.outputs), self._setting = ports, setting
        module = build.module("\n".join([function.code, *_caller(function)]), setting)
        self._kernel, self.code = module[_KERNEL], code_of(module)
        self._uniform = [operand.is_uniform for operand in function.arguments]

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        return self._run(arrays, self._setting.check)

    def retrials(self, arrays: Sequence[Array]) -> list[Array]:
        return [result[None, None] for result in self._run(arrays, check=())]

    def _run(self, arrays: Sequence[Array], check: Sequence[str]) -> list[Array]:
        if not any(self._uniform):
            return launch(self._kernel, arrays, self.outputs, self._setting, check=check)
        # A case takes a workgroup, and has one lane among the other arguments of other cases.
        own, lanes = np.arange(len(arrays[0]))[:, None], np.arange(BLOCK)
        others = ((own + lanes - own % BLOCK) % len(own)).ravel()
        spread = [
            np.repeat(array, BLOCK, axis=0) if is_uniform else array[others]
            for array, is_uniform in zip(arrays, self._uniform, strict=True)
        ]
        results = launch(self._kernel, spread, self.outputs, self._setting, check=check)
        return [result[(own * BLOCK + own % BLOCK).ravel()] for result in results]
