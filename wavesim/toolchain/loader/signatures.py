"""The types of a C++ kernel's parameters, from its symbol, since HIP's metadata names none.

This reads the part of the Itanium ABI's mangling that kernels use, without its expressions.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from wavesim.toolchain.loader.metadata import Parameter

# By their codes, under the names that OpenCL's metadata has for them.
_BUILT_IN = {
    "v": "void", "b": "bool", "c": "char", "a": "char", "h": "uchar", "s": "short", "t": "ushort",
    "i": "int", "j": "uint", "l": "long", "m": "ulong", "x": "long", "y": "ulong", "f": "float",
    "d": "double", "e": "double", "Dh": "half", "DF16_": "half", "DF16b": "bfloat16",
    "DF32_": "float", "DF64_": "double", "w": "int", "Du": "uchar", "Ds": "ushort", "Di": "uint",
    "n": "__int128", "o": "__uint128_t", "Dn": "nullptr_t",
}  # fmt: skip
# Classes of HIP's headers that hold nothing but such a type.
_WRAPPERS = {
    "__half": "half", "__half2": "half2", "__bf16": "bfloat16", "hip_bfloat16": "bfloat16",
    "__hip_bfloat16": "bfloat16", "__hip_bfloat162": "bfloat16x2", "byte": "uchar",
}  # fmt: skip
_VECTORS = ("HIP_vector_type", "__ws_vector", "array")  # templates of an element and a count
_POINTER, _ARRAY, _PACK, _EXPANSION, _TEMPLATE_PARAMETER = "*", "[]", "{}", "...", "<>"
_LONGEST = 4096  # characters of a symbol


class Type(NamedTuple):
    """A name with its template arguments, a literal, or one of the constructions above."""

    name: str
    parts: tuple[Type, ...] = ()
    number: int = 0  # a literal's value, or a template parameter's place


class _Unreadable(Exception):
    pass


def with_types(symbol: str, parameters: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
    """The explicit parameters, with the types that the symbol gives, if it fits them."""
    if not symbol.startswith("_Z") or len(symbol) > _LONGEST:
        return parameters
    try:
        types = _Reader(symbol).parameters()
    except (_Unreadable, IndexError, RecursionError):
        return parameters
    if [t.name == _POINTER for t in types] != [p.kind != "by_value" for p in parameters]:
        return parameters
    pairs = zip(parameters, types, strict=True)
    return tuple(replace(p, type_name=p.type_name or _spelling(t)) for p, t in pairs)


def _spelling(type: Type) -> str:
    name, parts, _ = type
    if name == _POINTER:
        return _spelling(parts[0]) + "*"
    if name == _ARRAY:
        return _spelling(parts[0])
    if name in _VECTORS and len(parts) == 2:
        return _vector(parts[0], parts[1].number)
    if name == "complex" and len(parts) == 1:
        return _vector(parts[0], 2)
    return _WRAPPERS.get(name, name)


def _vector(element: Type, count: int) -> str:
    name = _spelling(element)
    return name if count == 1 else f"{name}{'x' * name[-1].isdigit()}{count}"


class _Reader:
    def __init__(self, symbol: str) -> None:
        self.text, self.at = symbol.partition(".")[0], len("_Z")
        self.earlier: list[Type] = []  # what a substitution can refer to

    def parameters(self) -> list[Type]:
        name, types = self._function()
        return [each for type in types for each in _expanded(type, name.parts)]

    def _take(self, pattern: str) -> re.Match[str] | None:
        match = re.compile(pattern).match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match

    def _need(self, pattern: str) -> re.Match[str]:
        if match := self._take(pattern):
            return match
        raise _Unreadable

    def _keep(self, type: Type) -> Type:
        self.earlier.append(type)
        return type

    def _function(self) -> tuple[Type, list[Type]]:
        name, types = self._name(), []
        while not self._take(r"E|\Z"):
            types.append(self._type())
        return name, types[1:] if name.parts else types  # a template's has its result first

    def _name(self) -> Type:
        """Each prefix is kept for substitution. The whole is not, since it may be a function."""
        if self._take("Z"):  # inside a function
            self._function()
            name = self._name()
            self._take(r"_\d|__\d+_")
            return name
        nested = self._take("N[rVK]*[RO]?")
        self._take("St")
        earlier = self._substitution()
        is_new, name = earlier is None, earlier or self._component()
        while not self._take("E") if nested else self.text.startswith("I", self.at):
            if is_new:
                self._keep(name)
            is_new = True
            name = Type(name.name, self._arguments()) if self._take("I") else self._component()
        return name

    def _substitution(self) -> Type | None:
        if match := self._take("S([0-9A-Z]*)_"):
            return self.earlier[int(match[1], 36) + 1 if match[1] else 0]
        return None

    def _component(self) -> Type:
        if match := self._take(r"T(\d*)_"):
            return Type(_TEMPLATE_PARAMETER, number=int(match[1]) + 1 if match[1] else 0)
        if self._take("Ul"):
            self._arguments()
            self._need(r"\d*_")
            return Type("lambda")
        if self._take(r"Ut\d*_|cl"):
            return Type("unnamed")
        self._take("L")
        name = self._identifier()
        while self._take("B"):  # an ABI tag
            self._identifier()
        return Type(name)

    def _identifier(self) -> str:
        length = int(self._need(r"[1-9]\d{0,3}")[0])
        return self._need(f".{{{length}}}")[0]

    def _arguments(self) -> tuple[Type, ...]:
        arguments = []
        while not self._take("E"):
            if self._take("J"):
                arguments.append(Type(_PACK, self._arguments()))
            elif self._take("L"):
                self._type()
                digits = self._need(r"(\d{0,20})\w*?E")[1]
                arguments.append(Type("literal", number=int(digits or 0)))
            elif self._take(r"XT\d*_E"):
                arguments.append(Type("literal"))
            else:
                arguments.append(self._type())
        return tuple(arguments)

    def _type(self) -> Type:
        if match := self._take("|".join(_BUILT_IN)):
            return Type(_BUILT_IN[match[0]])
        if self._take(r"(U3AS\d)?[rVK]+|U3AS\d"):
            return self._keep(self._type())
        if self._take("[PRO]"):
            return self._keep(Type(_POINTER, (self._type(),)))
        if self._take(r"A(\d*|T\d*_)_"):
            return self._keep(Type(_ARRAY, (self._type(),)))
        if match := self._take(r"Dv(\d{1,5})_"):
            return self._keep(Type("array", (self._type(), Type("literal", number=int(match[1])))))
        if self._take("C"):
            return self._keep(Type("complex", (self._type(),)))
        if self._take("Dp"):
            return self._keep(Type(_EXPANSION, (self._type(),)))
        if self._take("F"):
            self._arguments()
            return self._keep(Type("function"))
        if self._take("u"):
            return self._keep(Type(self._identifier()))
        if earlier := self._substitution():
            return self._keep(Type(earlier.name, self._arguments())) if self._take("I") else earlier
        return self._keep(self._name())


def _expanded(type: Type, arguments: tuple[Type, ...]) -> list[Type]:
    """The parameters that one stands for, with the function's template arguments filled in."""
    if type.name == _EXPANSION:
        return _expanded(type.parts[0], arguments)
    if type.name == _TEMPLATE_PARAMETER and not type.parts:
        argument = arguments[type.number]
        return list(argument.parts) if argument.name == _PACK else [argument]
    if type.name in (_POINTER, _ARRAY, *_VECTORS, "complex") and type.parts:
        firsts = _expanded(type.parts[0], arguments)
        return [type._replace(parts=(first, *type.parts[1:])) for first in firsts]
    return [type]
