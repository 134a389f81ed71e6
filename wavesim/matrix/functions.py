"""A Python function of arrays as a subject, such as one that launches a framework's kernel."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from typing import Any

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.targets import find_target
from wavesim.matrix import constants, outside
from wavesim.matrix.datatypes import Array, Port, Value, comma, described, literal
from wavesim.matrix.options import bound_keywords
from wavesim.matrix.signatures import Signature
from wavesim.matrix.subjects import Function, Setting, Subject, Variant, needed

_KEYWORDS = ("arch", "wave_size", "mode", "check", "semantics")


def _name_of(function: object) -> str:
    if isinstance(function, partial):
        bound = [*function.args, *function.keywords.values()]
        shown = (str(x) if isinstance(x, str | int | float) else _name_of(x) for x in bound)
        return getattr(function, "__name__", f"{_name_of(function.func)}({comma(shown)})")
    name = getattr(function, "__name__", type(function).__name__)
    return f"np.{name}" if isinstance(function, np.ufunc) else str(name)


def _parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    if isinstance(function, np.ufunc):
        names = [f"x{number + 1}" for number in range(function.nin)]
        return {name: Parameter(name, Parameter.POSITIONAL_ONLY) for name in names}
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


@dataclass(frozen=True)
class PythonSubject(Subject):
    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return _name_of(self.function)

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        parameters = _parameters(self.function)
        positional = [
            each
            for each in parameters.values()
            if each.kind <= Parameter.POSITIONAL_OR_KEYWORD and each.name not in _KEYWORDS
        ]
        names = [each.name for each in positional if each.default is Parameter.empty]
        is_open = not parameters or any(x.kind == x.VAR_POSITIONAL for x in parameters.values())
        keywords = {name for name in _KEYWORDS if name in parameters}
        if any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
            keywords.add("arch")
        keywords -= bound_keywords(self.function)
        for dtype in needed(dtypes, self.name):
            signature = Signature.of(dtype)
            count, own = len(signature.arguments), names
            if count > len(names) and (is_open or count <= len(positional)):
                own = [f"x{number + 1}" for number in range(count)]
            inputs = tuple(map(Port, own, signature.of_arguments(len(own), self.name)))
            if not inputs:
                raise UsageError(f"{self.name} takes no arrays")
            results = signature.results or signature.arguments[:1]
            outputs = tuple(
                Port("result" if len(results) == 1 else f"result {number}", result)
                for number, result in enumerate(results)
            )
            yield _Variant(self.name, dtype, self.function, inputs, outputs, frozenset(keywords))


@dataclass(frozen=True)
class _Variant(Variant):
    name: str
    dtype: str
    function: Callable[..., Any]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    keywords: frozenset[str]  # those that it takes

    runs_python = hides_undefined = True

    def require(self, keyword: str) -> None:
        if keyword not in self.keywords:
            hint = f"give it a parameter `{keyword}`, and pass that to what it launches"
            raise UsageError(f"{self.name} takes no `{keyword}`, so it would be ignored", hint=hint)

    def _given(self, setting: Setting) -> dict[str, Any]:
        for keyword in ("wave_size", "mode", "check", "semantics"):
            if getattr(setting, keyword) not in (None, ()):
                self.require(keyword)
        values = {
            "arch": setting.arch,
            "wave_size": find_target(setting.arch).wave_size(setting.wave_size),
            "mode": setting.effective_mode,
            "check": setting.check or None,
            "semantics": setting.semantics,
        }
        return {name: value for name, value in values.items() if name in self.keywords}

    def build(self, setting: Setting) -> Function:
        return _Function(self, self._given(setting))

    def python(self, setting: Setting, arguments: Sequence[str]) -> str:
        given = self._given(setting)
        keywords = [
            f"{name}=wavesim.Mode({int(x):#x})" if name == "mode" else f"{name}={x!r}"
            for name, x in given.items()
        ]
        name = self.name if self.name.removeprefix("np.").isidentifier() else "subject"
        return f"{name}({comma([*arguments, *keywords])})"

    def reproduction(self, setting: Setting, inputs: Sequence[Value]) -> str:
        """To be run where the function has its name."""
        arrays = [
            f"np.array([{literal(value)}]).{'astype' if port.dtype.width < 8 else 'view'}"
            f"({port.dtype.numpy.name!r})"
            for value, port in zip(inputs, self.inputs, strict=True)
        ]
        return f"import numpy as np, wavesim; print({self.python(setting, arrays)})"


class _Function(Function):
    sees_lanes = True

    def __init__(self, variant: _Variant, keywords: Mapping[str, Any]) -> None:
        self.inputs, self.outputs, self._name = variant.inputs, variant.outputs, variant.name
        self.numbers = tuple(constants.in_python(variant.function))
        self._call = outside.watched(partial(variant.function, **keywords))

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        # Copies, since launch code wants arrays that it may write, and may keep what it returns.
        pairs = zip(arrays, self.inputs, strict=True)
        results = self._call(*(array.view(port.dtype.numpy).copy() for array, port in pairs))
        results = results if isinstance(results, tuple) else (results,)
        if len(results) != len(self.outputs):
            message = f"{self._name} gave {len(results)} results, not {described(self.outputs)}"
            raise UsageError(message, hint="name the dtype of each, as in 'f32->f32,i32'")
        return [
            self._bits(np.asarray(result).copy(), port, len(arrays[0]))
            for result, port in zip(results, self.outputs, strict=True)
        ]

    def _bits(self, result: Array, port: Port, count: int) -> Array:
        """Nothing is converted: a result of the wrong dtype is one of the faults to be found."""
        dtype = port.dtype
        if result.shape != (count,):
            raise UsageError(f"{self._name} gave the shape {result.shape}, not {(count,)}")
        if result.dtype != dtype.numpy and (dtype.is_float or result.dtype != dtype.bits):
            hint = "if that is meant, name the result in dtypes, as in 'f32->bool'"
            raise UsageTypeError(f"{self._name} gave {result.dtype} for {port.type}", hint=hint)
        return dtype.codes(result, self._name)
