"""What a subject is compared with."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from wavesim.errors import UsageError, UsageTypeError
from wavesim.isa.targets import find_target
from wavesim.manual.manual import Manual
from wavesim.matrix import constants, outside
from wavesim.matrix.accuracy import Rounded
from wavesim.matrix.comparison import Compare
from wavesim.matrix.datatypes import Array, Port, comma, described
from wavesim.matrix.exact import operations
from wavesim.matrix.exact.elementary import from_wider
from wavesim.matrix.exact.float_instructions import float_rules
from wavesim.matrix.exact.floats import Floats
from wavesim.matrix.exact.integer_instructions import integer_rules
from wavesim.matrix.exact.rules import Rules
from wavesim.matrix.options import bound_keywords, settle, text
from wavesim.matrix.subjects import (
    Function,
    InstructionFunction,
    Setting,
    Subject,
    Variant,
    as_subject,
    only_variant,
)
from wavesim.runtime.interactive.function import Op


class Reference(ABC):
    @abstractmethod
    def _build(self, variant: Variant, subject: Function, setting: Setting) -> Function: ...


def as_reference(reference: object) -> Reference:
    if reference is None:
        return BuiltIn()
    if isinstance(reference, Reference):
        return reference
    if isinstance(reference, str | Subject):
        return OtherSubject(as_subject(reference))
    if isinstance(reference, Manual):
        return FromManual(reference)
    if callable(reference):
        return NumPy(reference)
    kinds = "a function, a subject, an Exact, an OtherTarget or a manual"
    raise UsageTypeError(f"a reference must be {kinds}, not {reference!r}")


def build_reference(
    reference: Reference, variant: Variant, subject: Function, setting: Setting
) -> Function:
    built = reference._build(variant, subject, setting)
    sides = ((subject.inputs, built.inputs), (subject.outputs, built.outputs))
    if any([p.width for p in ours] != [p.width for p in theirs] for ours, theirs in sides):
        ours, theirs = (
            f"{described(f.inputs)} -> {described(f.outputs)}" for f in (subject, built)
        )
        raise UsageError(f"the subject is {ours}, but its reference is {theirs}")
    return built


def typed(arrays: Sequence[Array], ports: Sequence[Port]) -> list[Array]:
    """Read-only, since both sides get the same cases."""
    views = [array.view(port.dtype.numpy) for array, port in zip(arrays, ports, strict=True)]
    for view in views:
        view.flags.writeable = False
    return views


class Computed(Function):
    """A Python function of typed arrays. `convert` turns each result into a port's bits."""

    def __init__(
        self,
        ports: tuple[Sequence[Port], Sequence[Port]],
        function: Callable[..., Any],
        convert: Callable[[Array, Port], Array],
        compare: Compare | None = None,
    ) -> None:
        self.inputs, self.outputs = tuple(ports[0]), tuple(ports[1])
        self._function, self._convert, self.compare = function, convert, compare

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        return [trials[0, 0] for trials, _ in self.rounded(arrays)]

    def rounded(self, arrays: Sequence[Array]) -> list[tuple[Array, Rounded | None]]:
        """The trials of each result, and what they were rounded from, if that is known."""
        results = self._function(*typed(arrays, self.inputs))
        results = results if isinstance(results, tuple) else (results,)
        if len(results) != len(self.outputs):
            message = f"the subject gives {described(self.outputs)}, and the reference gave"
            raise UsageError(f"{message} {len(results)}", hint="return a tuple of all results")
        found = []
        for given, port in zip(results, self.outputs, strict=True):
            result = given.values if isinstance(given, Rounded) else np.asarray(given)
            shape = (len(arrays[0]), *port.axis)
            if result.ndim and result.shape != shape:
                raise UsageError(f"the reference gave the shape {result.shape}, not {shape}")
            if not isinstance(given, Rounded):
                given = from_wider(np.broadcast_to(result, shape), port.dtype)
            bits = self._convert(given.values if given else result, port)
            found.append((np.broadcast_to(bits, shape)[None, None], given))
        return found


def _wrapped(result: Array, port: Port) -> Array:
    return result.astype(port.dtype.numpy, copy=False).view(port.dtype.bits)


def _checked(result: Array, port: Port) -> Array:
    """Raw bits and values of the dtype stand. Floats are rounded once, and integers must fit."""
    dtype = port.dtype
    same_width = result.dtype.kind in "iu" and result.dtype.itemsize * 8 == dtype.width
    if result.dtype in (dtype.numpy, dtype.bits) or (same_width and not dtype.is_float):
        return dtype.codes(result, "the reference")
    if dtype.is_float and result.dtype in (np.float16, np.float32, np.float64):
        return Floats(dtype).round(result.astype(np.float64)).view(dtype.bits)
    if dtype.kind == "b" and result.dtype.kind != "O" and result.itemsize * 8 == dtype.width:
        return result.view(dtype.bits)
    if not dtype.is_float and result.dtype.kind in "biu":
        narrowed = result.astype(dtype.numpy)
        if (narrowed == result).all():
            return narrowed.view(dtype.bits)
    hint = f"say how to convert it, as with .astype(np.{dtype.numpy})"
    raise UsageTypeError(f"the reference gave {result.dtype} for {port.type}", hint=hint)


@dataclass(frozen=True)
class NumPy(Reference):
    function: Callable[..., Any]

    def __str__(self) -> str:
        if isinstance(self.function, Op):
            return f"{self.function.mnemonic} on {self.function.arch}"
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"np.{name}" if isinstance(self.function, np.ufunc) else str(name)

    def _build(self, variant: Variant, subject: Function, setting: Setting) -> Function:
        function = self.function
        if isinstance(function, np.ufunc):
            if function.nin != len(subject.inputs):  # it would take an extra one for `out`
                given = described(subject.inputs)
                raise UsageError(f"{self} takes {function.nin} arguments, and the subject {given}")
        elif "mode" not in bound_keywords(function):
            with suppress(TypeError, ValueError):  # it has no signature
                if "mode" in inspect.signature(function).parameters:
                    function = partial(function, mode=setting.effective_mode)
        built = Computed((subject.inputs, subject.outputs), outside.watched(function), _checked)
        built.numbers = tuple(constants.in_python(self.function))
        return built


def _ieee_mode(setting: Setting) -> int:
    """A target with no IEEE bit always quiets."""
    return setting.effective_mode | (0 if find_target(setting.arch).ieee_mode_bits else 0x200)


@dataclass(frozen=True)
class Exact(Reference):
    """An operation by name, for any dtype: correctly rounded under the cell's MODE, or wrapping."""

    operation: str

    def __post_init__(self) -> None:
        settle(self, operation=text("an operation", self.operation).strip().lower())
        if self.operation not in operations.NAMES:
            hint = f"there are {comma(operations.NAMES)}"
            raise UsageError(f"there is no exact {self.operation!r}", hint=hint)

    def __str__(self) -> str:
        return f"exact {self.operation}"

    def _build(self, variant: Variant, subject: Function, setting: Setting) -> Function:
        operand, result = subject.inputs[0].dtype, subject.outputs[0].dtype
        if not (found := operations.named(self.operation, operand, result)):
            raise UsageError(f"there is no {self} of {operand.name}")
        count, operation = found
        dtypes = {port.dtype for port in subject.inputs}
        if len(dtypes) > 1 and any(dtype.is_float for dtype in dtypes):
            raise UsageError(f"{self} takes one dtype, not {described(subject.inputs)}")
        if self.operation in operations.NEED_SIGNS and operations.lack_common_type(dtypes):
            message = f"{self} has no dtype that holds all of {described(subject.inputs)}"
            raise UsageError(message, hint="use a function as the reference")
        ports = [*subject.inputs, *subject.inputs[:1] * count][:count]
        inputs = [replace(port, name=f"operand {i}") for i, port in enumerate(ports)]
        function = partial(operation, _ieee_mode(setting))
        return Computed((inputs, subject.outputs[:1]), function, _wrapped)


@cache
def instruction_rules(arch: str) -> Rules:
    return integer_rules() | float_rules(find_target(arch))


@dataclass(frozen=True)
class BuiltIn(Reference):
    """The rule for a plain instruction."""

    def __str__(self) -> str:
        return "built-in reference"

    def _build(self, variant: Variant, subject: Function, setting: Setting) -> Function:
        plain = isinstance(subject, InstructionFunction) and " " not in variant.name
        name = subject.op.mnemonic if isinstance(subject, InstructionFunction) and plain else ""
        if (rule := instruction_rules(setting.arch).get(name)) is None:
            raise UsageError(f"there is no built-in reference for {variant.name}", hint="name one")
        inputs, outputs = (
            [Port.parse("", type) for type in side.split()] for side in rule.signature.split("->")
        )
        function = partial(rule.function, _ieee_mode(setting))
        return Computed((inputs, outputs), function, _wrapped, rule.compare)


@dataclass(frozen=True)
class OtherSubject(Reference):
    subject: Subject

    def __str__(self) -> str:
        return str(getattr(self.subject, "name", None) or getattr(self.subject, "text", ""))

    def _build(self, variant: Variant, subject: Function, setting: Setting) -> Function:
        return only_variant(self.subject, variant.dtype, setting).build(setting)


@dataclass(frozen=True)
class OtherTarget(Reference):
    """The same subject, on another target."""

    arch: str

    def __post_init__(self) -> None:
        settle(self, arch=find_target(self.arch).arch)

    def __str__(self) -> str:
        return self.arch

    def _build(self, variant: Variant, subject: Function, setting: Setting) -> Function:
        variant.require("arch")
        keeps_size = setting.wave_size in find_target(self.arch).wave_sizes
        wave_size = setting.wave_size if keeps_size else None
        return variant.build(replace(setting, arch=self.arch, wave_size=wave_size))


@dataclass(frozen=True)
class FromManual(Reference):
    manual: Manual

    def __post_init__(self) -> None:
        # Falling back on a built-in definition would compare it with itself.
        settle(self, manual=Manual(self.manual.name, self.manual.values(), fallback=False))

    def __str__(self) -> str:
        return f"the {self.manual.name} manual"

    def _build(self, variant: Variant, subject: Function, setting: Setting) -> Function:
        theirs = variant.build(replace(setting, semantics=self.manual))
        return (
            _WithInputs(subject.inputs, theirs)
            if isinstance(theirs, InstructionFunction)
            else theirs
        )


class _WithInputs(Function):
    """Pseudocode that leaves part of a result unwritten also reads its old value, which is zero."""

    def __init__(self, inputs: tuple[Port, ...], function: Function) -> None:
        self.inputs, self.outputs, self._function = inputs, function.outputs, function

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        given = {x.name: x.octets(array) for x, array in zip(self.inputs, arrays, strict=True)}
        return self._function(
            [
                # Where it takes a whole register, a narrow value is repeated, as `op` does.
                port.from_octets(np.tile(given[port.name], 4))
                if port.name in given
                else np.zeros((len(arrays[0]), *port.axis), port.dtype.bits)
                for port in self._function.inputs
            ]
        )
