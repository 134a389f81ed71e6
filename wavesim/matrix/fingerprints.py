"""Names a cell by its definition: the arguments of its matrix, with all that its functions capture.

The name is a hash of a pickle, in which whatever differs between processes has a stand-in. What
cannot be pickled, or may rest on more than the pickle shows, has no name,
so its work is never taken from a checkpoint.
"""

from __future__ import annotations

import dis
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
from wavesim.matrix.sources import compiled_packages, is_library
from wavesim.runtime.launch.kernel import Kernel
from wavesim.runtime.launch.module import Module
from wavesim.toolchain.asm.program import Program

_IMMUTABLE = (type(None), bool, int, float, str, bytes, tuple)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CACHED_FUNCTION = type(cache(print))
# These learn about files with no audit event, import by a computed name, or work on other threads.
_UNSEEN = {
    *("stat", "lstat", "access", "exists", "lexists", "getsize", "getmtime", "which"),
    *("isfile", "isdir", "islink", "is_file", "is_dir", "is_symlink"),
    *("readlink", "realpath", "resolve", "getcwd", "cwd", "import_module", "__import__"),
    *("Thread", "ThreadPool", "ThreadPoolExecutor"),
}
# The compiled packages that are taken only to compute.
_COMPUTING = frozenset(["numpy", "ml_dtypes", "scipy", "gmpy2", "torch", "jaxlib"])


class Opaque(Exception):
    """Why a function has no name, as what it does."""


def fingerprints(plans: Sequence[work.Plan]) -> Iterator[str | Opaque]:
    known: dict[int, str | Opaque] = {}  # by id, since cells share most of their parts
    for plan in plans:
        # Every field, so that no new one is forgotten.
        parts = *vars(plan.claim).values(), *plan.inputs
        for part in parts:
            if id(part) not in known:
                try:
                    known[id(part)] = _digest(part)
                except Opaque as opaque:
                    known[id(part)] = opaque
                except Exception:  # pickling runs the user's code
                    known[id(part)] = Opaque("holds a value that cannot be pickled, to compare it")
        digests = [known[id(part)] for part in parts]
        opaques = [digest for digest in digests if isinstance(digest, Opaque)]
        yield opaques[0] if opaques else _digest((work.UNIT, digests))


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
        _refuse_opaque(thing)
        contents = _stand_in(thing)
        return None if contents is None else (type(thing).__name__, contents)


def _refuse_opaque(thing: Any) -> None:
    if isinstance(thing, ModuleType):
        module = thing.__name__
    elif callable(thing):
        module, name = str(getattr(thing, "__module__", "")), str(getattr(thing, "__name__", ""))
        if name in _UNSEEN:
            raise Opaque(f"uses {name}, which a checkpoint cannot follow")
        is_full = isinstance(thing, _CACHED_FUNCTION) and thing.cache_info().currsize
        if is_full and not module.startswith("wavesim."):
            raise Opaque(f"uses {name}, whose cache was filled before the run")
    else:
        return
    package = module.partition(".")[0]
    is_known = package in _COMPUTING or package in sys.stdlib_module_names or package == "wavesim"
    if not is_known and package in compiled_packages():
        raise Opaque(f"uses {package}, whose compiled code may read anything")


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
    if unseen := _UNSEEN.intersection(words):
        raise Opaque(f"uses {min(unseen)}, which a checkpoint cannot follow")
    imported = [] if in_library else list(_imported(code, function.__globals__))
    if "getenv" in words:
        captured["environ"] = dict(os.environ)
    if {"eval", "exec", "globals"} & set(code.co_names) and not in_library:
        words = sorted(word for word in function.__globals__ if not word.startswith("__"))
    defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
    given = [*imported, *captured.values(), *defaults[0], *defaults[1].values()]
    scopes = [function.__globals__, *(vars(x) for x in given if isinstance(x, ModuleType))]
    return name, code, imported, captured, defaults, vars(function), list(_named(words, scopes))


def _imported(code: CodeType, namespace: dict[str, Any]) -> Iterator[ModuleType]:
    """Makes the code's own imports, since their values count as those of its globals do."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):  # it may be optional
                yield __import__(step.argval, namespace, None, names.argval, level.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imported(constant, namespace)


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
