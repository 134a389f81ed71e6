"""The function under test in a module of IR, with its types as a matrix's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from wavesim.errors import UsageError
from wavesim.matrix.datatypes import Port, comma, find_dtype
from wavesim.toolchain.clang import llvm_ir
from wavesim.toolchain.clang.llvm_ir import Definition

_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_VECTOR = re.compile(r"<\s*(\d+)\s*x\s+(.*?)\s*>", re.DOTALL)
_LENGTHS = (1, 2, 3, 4, 6, 8, 16, 32)
_CONVENTION = re.compile(r"\w+cc|cc\d*|amdgpu_\w+|spir_\w+")
_KERNELS = ("amdgpu_kernel", "spir_kernel")
_CALLABLE = ("ccc", "fastcc", "coldcc")
_SHADERS = tuple(f"amdgpu_{kind}" for kind in ("ps", "vs", "gs", "hs", "es", "ls", "cs", "gfx"))
_PASSING = ("inreg", "signext", "zeroext")


@dataclass(frozen=True)
class Operand:
    """An argument or a result. An odd integer is the low bits of the next wider one."""

    name: str
    type: str
    stored: str  # the type that has the bits of its port
    dtype: str
    count: int | None
    passing: tuple[str, ...]  # the attributes that a call must repeat

    def port(self, unsigned: bool) -> Port:
        is_unsigned = unsigned and self.dtype[0] == "i"
        dtype = find_dtype(f"u{self.dtype[1:]}" if is_unsigned else self.dtype)
        return Port(self.name, dtype, self.count)

    @property
    def is_uniform(self) -> bool:
        return "inreg" in self.passing


def _operand(name: str, type: str, attributes: Sequence[str]) -> Operand:
    vector, passing = _VECTOR.fullmatch(type), tuple(x for x in attributes if x in _PASSING)
    length, element = (int(vector[1]), vector[2]) if vector else (1, type)
    width = int(element[1:]) if re.fullmatch(r"i[1-9]\d*", element) else 0
    if element not in _FLOATS and not 0 < width <= (64 if vector else 128):
        hint = "a subject takes and gives integers, floats and vectors of them; for pointers, "
        hint += "launch a kernel from wavesim.compile in a Python function"
        raise UsageError(f"{name} has the type {type}, which no dtype stands for", hint=hint)
    if length not in _LENGTHS:
        raise UsageError(f"{name} is a {type}", hint=f"vectors have {comma(map(str, _LENGTHS))}")
    wide = max(8, 1 << (width - 1).bit_length())
    stored = f"i{wide}" if width else element
    dtype = "bool" if type == "i1" else _FLOATS.get(element, f"i{min(wide, 64)}")
    count = 2 if wide == 128 else length if length > 1 else None
    stored = f"<{length} x {stored}>" if vector else stored
    return Operand(
        name, f"<{length} x {element}>" if vector else type, stored, dtype, count, passing
    )


@dataclass(frozen=True)
class Prototype:
    code: str  # the module, without comments and without the functions that this one does not need
    definition: Definition
    convention: str
    arguments: tuple[Operand, ...]
    results: tuple[Operand, ...]
    attributes: dict[str, str]  # those of the form "name"="value"

    @property
    def is_shader(self) -> bool:
        return self.convention in _SHADERS

    @property
    def result_type(self) -> str:
        return self.definition.head[-1]


@lru_cache(maxsize=64)
def prototype(text: str, name: str | None) -> Prototype:
    code = llvm_ir.without_comments(text)
    chosen = _chosen(code, name)
    code = llvm_ir.needed_by(code, chosen)
    function = next(each for each in llvm_ir.definitions(code) if each.name == chosen.name)
    symbol, convention = function.symbol, _convention(function)
    if convention in _KERNELS:
        hint = "make it a function that returns its result, or launch it from wavesim.compile"
        raise UsageError(f"{symbol} is a kernel, and has no result", hint=hint)
    if convention not in (*_CALLABLE, *_SHADERS):
        hint = f"the conventions are {comma([*_CALLABLE, *_SHADERS])}"
        raise UsageError(f"{symbol} has the calling convention {convention}", hint=hint)
    if not function.parameters:
        raise UsageError(f"{symbol} has no arguments to give cases to")
    arguments = [
        _operand(words[-1] if words[-1][0] == "%" else f"%{number}", words[0], words[1:])
        for number, words in enumerate(function.parameters)
    ]
    results = _results(function)
    return Prototype(code, function, convention, tuple(arguments), results, _named(code, function))


def _convention(function: Definition) -> str:
    return next(filter(_CONVENTION.fullmatch, function.head), "ccc")


def _chosen(code: str, name: str | None) -> Definition:
    """By default, the only one that is neither a kernel nor called by another such function."""
    found = {each.name: each for each in llvm_ir.definitions(code)}
    if not found:
        raise UsageError("the IR defines no function", hint="give its text, or a pathlib.Path")
    hint = f"name one as `function`: {comma(list(found)[:8])}" + ", ..." * (len(found) > 8)
    if name is not None:
        if name not in found:
            raise UsageError(f"the IR does not define @{name}", hint=hint)
        return found[name]
    plain = [each for each in found.values() if _convention(each) not in _KERNELS]
    called = {x for each in plain for x in llvm_ir.names_in(code[each.span]) if x != each.name}
    roots = [each for each in plain if each.name not in called] or list(found.values())
    if len(roots) > 1:
        raise UsageError(f"the IR defines {len(found)} functions", hint=hint)
    return roots[0]


def _results(function: Definition) -> tuple[Operand, ...]:
    type = function.head[-1] if function.head else ""
    if "ptr" in function.head:  # its address space is a word of its own
        type = "ptr"
    if type == "void":
        hint = "return the value that it stores or exports"
        raise UsageError(f"{function.symbol} returns void, so it has no result", hint=hint)
    if not type.startswith("{") or not (members := llvm_ir.items(type)):
        return (_operand("result", type, function.head),)
    return tuple(_operand(f"result {n}", words[0], ()) for n, words in enumerate(members))


def _named(code: str, function: Definition) -> dict[str, str]:
    groups = dict(re.findall(r'\battributes\s+(#\d+)\s*=\s*\{((?:"[^"]*"|[^}"])*)\}', code))
    text = " ".join(groups.get(word, word) for word in function.attributes)
    return dict(re.findall(r'"([^"]*)"(?:\s*=\s*"([^"]*)")?', text))
