"""Names a cell by its definition: the arguments of its matrix, with all that its functions capture.

The name is a hash of a pickle, in which whatever differs between processes has a stand-in. What
cannot be pickled has no name, so its work is never taken from a checkpoint.
"""

from __future__ import annotations

import gc
import hashlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from wavesim.manual.manual import Manual
from wavesim.matrix import work
from wavesim.matrix.inputs import CHUNK
from wavesim.matrix.sources import is_library
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.launch.module import Module
from wavesim.toolchain.asm.program import Program

_IMMUTABLE = (type(None), bool, int, float, str, bytes, tuple)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CACHED_FUNCTION = type(cache(print))


def fingerprints(plans: Sequence[work.Plan]) -> Iterator[str | None]:
    known: dict[int, str | None] = {}  # by id, since cells share most of their parts
    for plan in plans:
        claim, setting = plan.claim, plan.claim.setting
        parts = claim.variant, claim.reference, claim.compare, claim.where, *plan.inputs
        for part in parts:
            if id(part) not in known:
                known[id(part)] = None
                with suppress(Exception):  # pickling runs the user's code
                    known[id(part)] = _digest(part)
        digests = [known[id(part)] for part in parts]
        yield None if None in digests else _digest((setting, work.UNIT, digests))


def _digest(thing: object) -> str:
    digest = hashlib.sha256()
    _Pickler(SimpleNamespace(write=digest.update)).dump(thing)
    return digest.hexdigest()[:32]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: object) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # pickle's own memo would tell equal strings apart by their addresses
        self._seen: dict[int, tuple[int, object]] = {}  # holding an object keeps its id unique

    def persistent_id(self, thing: Any) -> object:
        if type(thing) in _IMMUTABLE:
            return None
        if id(thing) in self._seen:
            return self._seen[id(thing)][0]
        self._seen[id(thing)] = len(self._seen), thing
        contents = _stand_in(thing)
        return None if contents is None else (type(thing).__name__, contents)


def _stand_in(thing: Any) -> object:
    """For what pickle would refuse, know by name alone, or write differently each time."""
    match thing:
        case set() | frozenset():
            return sorted(map(_digest, thing)), getattr(thing, "__dict__", None), type(thing)
        case np.ndarray() if type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:
            digest = hashlib.sha256()
            for start in range(0, thing.size, CHUNK):  # it may be larger than memory
                digest.update(thing.flat[start : start + CHUNK].tobytes())
            return str(thing.dtype), thing.shape, digest.digest()
        case CodeType():
            signature = thing.co_varnames, thing.co_argcount, thing.co_kwonlyargcount
            body = thing.co_code, thing.co_exceptiontable, thing.co_consts, thing.co_names
            return signature, thing.co_flags, body
        case FunctionType():
            return _of_function(thing)
        case type():
            return _of_class(thing)
        case ModuleType():
            return thing.__name__
        case cached_property():
            return thing.func
        case np.ufunc() if thing.__name__.endswith("(vectorized)"):  # from np.frompyfunc
            return list(filter(callable, gc.get_referents(thing)))
        case np.vectorize():
            return thing.pyfunc, thing.otypes, thing.excluded, thing.signature
        case Program():
            return thing.arch, thing.wave_size, thing.code, thing.data
        case Kernel():
            return thing.name, thing._module
        case Module():
            return thing.arch, [region.data for region in thing._space.all_regions()]
        case Manual():
            return thing.name, [(name, entry.pseudocode) for name, entry in thing.items()]
    if isinstance(thing, _CACHED_FUNCTION):
        return thing.__wrapped__
    return () if isinstance(thing, _LOCKS) else None


def _of_class(kind: type) -> object:
    if is_library(getattr(sys.modules.get(kind.__module__), "__dict__", {})):
        return kind.__module__, kind.__qualname__
    members = {
        name: value
        for name, value in vars(kind).items()
        if callable(value) or not name.startswith(("__", "_abc_"))  # Python's own notes
    }
    return kind.__qualname__, kind.__bases__, members


def _of_function(function: FunctionType) -> object:
    code, in_library = function.__code__, is_library(function.__globals__)
    name = function.__globals__.get("__name__"), code.co_qualname
    if in_library and "<" not in code.co_qualname:  # neither a lambda nor made by a factory
        return name
    captured = {}
    for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            captured[variable] = cell.cell_contents
    words = [] if in_library else sorted(set(_words(code)))
    if "getenv" in words:
        captured["environ"] = dict(os.environ)
    if {"eval", "exec", "globals"} & set(code.co_names) and not in_library:
        words = sorted(word for word in function.__globals__ if not word.startswith("__"))
    defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
    given = [*captured.values(), *defaults[0], *defaults[1].values()]
    scopes = [function.__globals__, *(vars(x) for x in given if isinstance(x, ModuleType))]
    return name, code, captured, defaults, vars(function), list(_named(words, scopes))


def _words(code: CodeType) -> Iterator[str]:
    """All that may name a global or an attribute, in the code and in what it defines."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)
        elif isinstance(constant, str) and not constant.startswith("__"):
            yield constant


def _named(words: list[str], scopes: list[dict[str, Any]]) -> Iterator[tuple[str, object]]:
    """What the words mean in these scopes, and in the modules that they lead to."""
    for scope in scopes:  # which grows
        in_library = is_library(scope)
        for word in filter(scope.__contains__, words):
            value = scope[word]
            if in_library and (callable(value) or isinstance(value, ModuleType)):
                continue  # its files stand for these, and it may load them late
            yield word, value
            if isinstance(value, ModuleType) and not any(vars(value) is x for x in scopes):
                scopes.append(vars(value))
