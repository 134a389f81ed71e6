"""Names each cell by all that decides its result, so that a checkpoint never vouches for another.

Checkpoints outlive releases, so a fingerprint is made only of what is public: the names of classes,
and the arguments that differ from their defaults. tests/stored has one that must go on matching.
"""

from __future__ import annotations

import dis
import gc
import hashlib
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cached_property, partial
from types import (
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from wavesim.asm.program import Program
from wavesim.errors import UsageError
from wavesim.launch.kernel import Kernel
from wavesim.launch.module import Module
from wavesim.matrix import work
from wavesim.matrix.comparison import Compare
from wavesim.matrix.compiled import Expression, KernelTemplate
from wavesim.matrix.inputs import CHUNK, Arrays, Inputs
from wavesim.matrix.kernels import compiler_identity
from wavesim.matrix.references import BuiltIn, FromManual, NumPy, OtherSubject, Reference
from wavesim.matrix.subjects import Instructions, Subject

# What these define is known by its name. Their code would tie a checkpoint to their versions.
_LIBRARIES = ("builtins", "numpy", "ml_dtypes", "wavesim")


class Fingerprints:
    """For the cells of one run, which share most of their parts."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}  # by id, which holding it keeps unique

    def of(self, plan: work.Plan) -> str:
        claim, setting = plan.claim, plan.claim.setting
        parts = claim.variant.subject_alone(), claim.reference, claim.compare, claim.where
        place = [claim.variant.dtype, setting.arch, setting.wave_size, setting.mode, work.UNIT]
        return _hash([*place, *map(self._of_part, (*parts, *plan.inputs))])

    def _of_part(self, part: object) -> str:
        if id(part) not in self._known:
            try:
                self._known[id(part)] = part, _hash(_Walk().essence(part))
            except RecursionError:
                message = "a reference or `where` has data nested too deeply for a checkpoint"
                raise UsageError(message, hint="move it to a module, and import that") from None
        return self._known[id(part)][1]


def _hash(essence: object) -> str:
    return hashlib.sha256(ascii(essence).encode()).hexdigest()[:32]


class _Walk:
    """Reduces one part of a cell to lists, text and numbers that are alike in every process."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, object]] = {}
        self._modules: set[str] = set()  # whose functions and classes have been entered

    def essence(self, thing: object) -> object:
        match thing:
            case None | int() | float() | str() | bytes():
                return repr(thing)
            case Subject() | Reference() | Inputs() | Compare():
                return self._of_ours(thing)
            case np.ndarray() | np.generic():
                return _of_array(np.asarray(thing))
            case tuple() if type(thing) is tuple:
                return list(map(self.essence, thing))
            case set() | frozenset():
                return sorted(ascii(self.essence(item)) for item in thing)
            case CodeType():
                return [thing.co_code, thing.co_names, self.essence(thing.co_consts)]
        if id(thing) in self._seen:
            return ["again", self._seen[id(thing)][0]]
        self._seen[id(thing)] = len(self._seen), thing
        contents = self._contents(thing)
        return _name(thing) if contents is None else list(map(self.essence, contents))

    def _of_ours(self, thing: Any) -> object:
        match thing:
            case BuiltIn():
                return "built in"
            case Instructions(part) | NumPy(part) | OtherSubject(part):
                return self.essence(part)
            case FromManual(manual):
                return [manual.name, *([name, entry.pseudocode] for name, entry in manual.items())]
            case Arrays():
                return ["Arrays", *(_of_array(np.asarray(array)) for array in thing._arrays)]
        values = (
            (field, getattr(thing, field.name)) for field in fields(thing) if field.name != "name"
        )
        given = sorted([f.name, self.essence(x)] for f, x in values if x != f.default)
        compiled = isinstance(thing, Expression | KernelTemplate)
        return [type(thing).__name__, given, *(compiler_identity() if compiled else ())]

    def _contents(self, thing: Any) -> list[object] | None:
        """What a Python object computes with, or None if its name must do."""
        match thing:
            case list() | tuple():
                return [*thing, *self._own_class(thing)]
            case defaultdict():
                return [*thing.items(), thing.default_factory, *self._own_class(thing)]
            case dict() | MappingProxyType():
                return [*thing.items(), *self._own_class(thing)]
            case SimpleNamespace():
                return [*_attributes(thing), *self._own_class(thing)]
            case partial():
                return [thing.func, thing.args, thing.keywords]
            case MethodType():
                return [thing.__func__, thing.__self__]
            case np.ufunc() if thing.__name__.endswith("(vectorized)"):  # from np.frompyfunc
                return list(filter(callable, gc.get_referents(thing)))
            case np.vectorize():
                return [thing.pyfunc, thing.otypes]
            case staticmethod() | classmethod():
                return [thing.__func__]
            case property():
                return [thing.fget]
            case cached_property():
                return [thing.func]
            case Program():
                return [thing.arch, thing.wave_size, thing.code, thing.data]
            case Kernel():
                return [thing.name, thing._module]
            case Module():
                return [thing.arch, *(image.memory for image in thing._images)]
        return self._contents_of_other(thing)

    def _contents_of_other(self, thing: Any) -> list[object] | None:
        in_library = _in_library(thing)
        if isinstance(thing, FunctionType) and not in_library:
            return list(self._parts_of_function(thing))
        if callable(thing) and hasattr(thing, "__wrapped__"):
            return [thing.__wrapped__]
        if in_library:
            return None
        if isinstance(thing, type):
            return [*thing.__bases__, *_members(vars(thing))]
        is_own = callable(thing) or _module_of(thing) in self._modules
        if is_own and (hasattr(thing, "__dict__") or hasattr(thing, "__slots__")):
            return [type(thing), *_attributes(thing)]
        if repr(thing) == object.__repr__(thing):  # which says nothing of its data
            return [_name(type(thing)), *_attributes(thing)]
        return None

    def _own_class(self, container: object) -> list[object]:
        """A subclass, such as a NamedTuple, may have methods and attributes."""
        kind = type(container)
        is_plain = _in_library(kind) or kind.__module__ in ("collections", "types")
        return [] if is_plain else [kind, *_attributes(container)]

    def _parts_of_function(self, function: FunctionType) -> Iterator[object]:
        """Its code, what it closes over, and what it names in its own module."""
        self._modules.add(_module_of(function))
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from (*_closure(function), *_members(vars(function)))
        for name in _global_names(function.__code__):
            yield from _unless_imported(function.__globals__.get(name), _module_of(function))


def _unless_imported(value: Any, module: str, within: tuple[object, ...] = ()) -> Iterator[object]:
    """Another module's code is known by its name, and by what a factory or decorator gave it."""
    if not isinstance(value, FunctionType | type) or _module_of(inspect.unwrap(value)) == module:
        yield value
        return
    yield _name(value)
    if isinstance(value, type) or _in_library(value) or value in within:
        return
    if "<locals>" in value.__code__.co_qualname:
        defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
        for given in (*_closure(value), *defaults):
            yield from _unless_imported(given, module, (*within, value))


def _closure(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield cell.cell_contents


def _attributes(thing: object) -> list[object]:
    """Those in its dictionary, and those in its slots."""
    found = _members(getattr(thing, "__dict__", {}))
    for kind in type(thing).__mro__:
        if "__slots__" in vars(kind):
            slots = (name for name, x in vars(kind).items() if isinstance(x, MemberDescriptorType))
            found += [(name, getattr(thing, name, None)) for name in slots]
    return found


def _in_library(thing: object) -> bool:
    return _module_of(thing).partition(".")[0] in _LIBRARIES


def _global_names(code: CodeType) -> Iterator[str]:
    """With those of the lambdas and comprehensions in it."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)


def _members(namespace: Mapping[str, object]) -> list[object]:
    """Without what Python notes of a class, such as its module and its first line."""
    return [
        (name, value)
        for name, value in namespace.items()
        if not name.startswith("__") or isinstance(value, FunctionType)
    ]


def _module_of(thing: object) -> str:
    if isinstance(thing, FunctionType):  # a decorator copies `__module__` from what it wraps
        return str(thing.__globals__.get("__name__"))
    return str(getattr(thing, "__module__", None) or type(thing).__module__)


def _name(thing: object) -> str:
    if isinstance(thing, ModuleType | np.ufunc):
        return thing.__name__
    if isinstance(thing, type) or (callable(thing) and hasattr(thing, "__qualname__")):
        owner = getattr(thing, "__self__", None)  # of a method written in C
        return thing.__qualname__ + ("" if owner is None else f" of {_name(owner)}")
    return re.sub(r" at 0x\w+", "", repr(thing))


def _of_array(array: np.ndarray[Any, Any]) -> list[object]:
    """A piece at a time, since it may be mapped from a file that is larger than memory."""
    digest = hashlib.sha256()
    for start in range(0, array.size, CHUNK):
        piece = array.flat[start : start + CHUNK]
        digest.update(ascii(piece.tolist()).encode() if array.dtype == object else piece.tobytes())
    return [str(array.dtype), list(array.shape), digest.hexdigest()]
