"""What a matrix tests.

A `Subject` is what users write. It gives a `Variant` for each dtype, instruction and optimisation
level that it stands for, and a variant is built, on the worker that needs it, into a `Function`.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import numpy as np

from wavesim.errors import UsageError, UsageTypeError, WavesimError
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.mode import Mode
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix import constants
from wavesim.matrix.datatypes import TYPES, Array, Port, Value, comma, literal
from wavesim.matrix.inputs import CHUNK, as_bits
from wavesim.matrix.options import text
from wavesim.matrix.signatures import label
from wavesim.runtime.interactive.function import Op, op

PLACEHOLDER = "{dtype}"
UNSET = "depends on a register, a spare bit or memory that nothing has set"
BY_LANE = "depends on the lane that a case is in, or on the other lanes"


@dataclass(frozen=True)
class Setting:
    """Where something runs. With no `mode`, it is the target's default, or a kernel's own."""

    arch: str
    wave_size: int | None = None
    mode: int | None = None
    semantics: Any = None
    check: tuple[str, ...] = ()

    @property
    def effective_mode(self) -> Mode:
        return Mode(find_target(self.arch).default_mode if self.mode is None else self.mode)

    def keywords(self, *names: str) -> list[str]:
        """As Python."""
        spelt = {"arch": repr(self.arch), "wave_size": self.wave_size}
        spelt["mode"] = None if self.mode is None else f"{self.mode:#x}"
        return [f"{name}={spelt[name]}" for name in names if spelt[name] is not None]


class Function(ABC):
    """From the bits of up to CHUNK cases to the bits of their results."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    code = b""  # the machine code, where the definition of its subject does not settle that
    copied: frozenset[str] = frozenset()  # the outputs that are inputs, and that it never writes
    numbers: tuple[float, ...] = ()  # those that its code names
    sees_lanes = False  # whether a result might depend on the lane of its case, or on others

    @abstractmethod
    def __call__(self, arrays: Sequence[Array]) -> list[Array]: ...

    def trials(self, arrays: Sequence[Array]) -> list[Array]:
        """Each result as (fills, lanes, cases), where a case is run more than once.

        A fill is one content of what nothing has set. Lanes are those that share a case.
        """
        return [result[None, None] for result in self(arrays)]

    def retrials(self, arrays: Sequence[Array]) -> list[Array]:
        """As `trials`, for the second round, in which cases are shuffled."""
        return self.trials(arrays)

    def undefined(self, arrays: Sequence[Array]) -> Array | None:
        """Which cases have no defined result, if any may have none."""
        return None


class Repeated(Function):
    """One whose code can see more than its arguments, so that each case has several trials."""

    @abstractmethod
    def trials(self, arrays: Sequence[Array]) -> list[Array]: ...

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        results = self.trials(arrays)
        for result, port in zip(results, self.outputs, strict=True):
            if (result != result[:1]).any():
                raise UsageError(f"{port.name} {UNSET}", hint="write it first, or make it an input")
            if (result != result[:, :1]).any():
                raise UsageError(f"{port.name} {BY_LANE}", hint="run it on a wavesim.Wave")
        return [result[0, 0] for result in results]


class Variant(ABC):
    name: str
    dtype: str
    level: str | None = None
    compiler: str | None = None  # this and the selector, as the matrix names them, if it does
    selector: str | None = None
    runs_python = False  # of the user's own
    hides_undefined = False  # whether a case might have no defined result, with no way to tell
    seconds = 0.01  # roughly what building it takes

    @abstractmethod
    def build(self, setting: Setting) -> Function: ...

    @abstractmethod
    def python(self, setting: Setting, arguments: Sequence[str]) -> str:
        """An expression that runs it."""

    def compiler_version(self, setting: Setting) -> str | None:
        return None

    def require(self, keyword: str) -> None:  # noqa: B027
        """Raises an error if it would ignore this field of its setting."""

    def ports(self, setting: Setting) -> Sequence[Port]:
        """Of its arguments."""
        return self.build(setting).inputs

    def reproduction(self, setting: Setting, inputs: Sequence[Value]) -> str:
        call = self.python(setting, [literal(value) for value in inputs])
        return f"import numpy as np, wavesim; print({call})"


class Subject(ABC):
    @abstractmethod
    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]: ...

    def _home(self) -> Setting | None:
        """Its own target, for a matrix that names none."""
        return None

    def __call__(
        self,
        *arguments: object,
        dtype: object = None,
        arch: str = DEFAULT_ARCH,
        wave_size: int | None = None,
        mode: int | None = None,
    ) -> Any:
        """Run it on arrays, as `wavesim.op` runs an instruction."""
        setting = Setting(arch, wave_size, None if mode is None else Mode(mode))
        function = only_variant(self, dtype and label(dtype), setting).build(setting)
        if len(arguments) != len(function.inputs):
            raise UsageTypeError(f"it takes {len(function.inputs)} arguments, not {len(arguments)}")
        results = _broadcast(function, arguments)
        return results[0] if len(results) == 1 else tuple(results)


def _broadcast(function: Function, arguments: Sequence[object]) -> list[Any]:
    pairs = [(as_bits(x, port), port) for x, port in zip(arguments, function.inputs, strict=True)]
    shapes = [bits.shape[: bits.ndim - len(port.axis)] for bits, port in pairs]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise UsageError(f"the shapes {comma(map(str, shapes))} do not broadcast") from None
    flat = [port.recast(np.broadcast_to(bits, shape + port.axis)) for bits, port in pairs]
    results = [np.empty(shape + port.axis, port.dtype.numpy) for port in function.outputs]
    for start in range(0, len(flat[0]), CHUNK):
        pieces = function([array[start : start + CHUNK] for array in flat])
        for result, piece, port in zip(results, pieces, function.outputs, strict=True):
            port.recast(result)[start : start + CHUNK] = piece
    return [result[()] for result in results]


def as_subject(subject: object) -> Subject:
    if isinstance(subject, str):
        return Instructions(
            " ".join(text("an instruction", subject).split()).replace("{DTYPE}", PLACEHOLDER)
        )
    if isinstance(subject, Op):
        return OpSubject.of(subject)
    if not isinstance(subject, Subject):
        kinds = "an instruction, a function, a Snippet, an Expression, a KernelTemplate or IR"
        raise UsageTypeError(f"a subject must be {kinds}, not {subject!r}")
    return subject


def variants(subject: Subject, dtypes: Sequence[str] | None, setting: Setting) -> list[Variant]:
    """One for each of `dtypes` if it is generic. Else `dtypes` only pick among its variants."""
    found = subject._variants(dtypes, setting)
    return [variant for variant in found if dtypes is None or _is_among(variant.dtype, dtypes)]


def _is_among(dtype: str, dtypes: Sequence[str]) -> bool:
    """Untyped bits count as the integers of their width."""
    integers = {f"{kind}{dtype[1:]}" for kind in "iu"} if re.fullmatch(r"b\d+", dtype) else set()
    return not dtype or not {dtype, *integers}.isdisjoint(dtypes)


def only_variant(subject: Subject, dtype: object, setting: Setting) -> Variant:
    found = list(subject._variants([str(dtype)] if dtype else None, setting))
    if len(found) != 1:
        hint = "name one instruction, or give one level, compiler and selector"
        raise UsageError(f"{subject!r} stands for {len(found)} subjects, not one", hint=hint)
    return found[0]


def needed(dtypes: Sequence[str] | None, name: str) -> Sequence[str]:
    if dtypes is None:
        hint = "give a matrix dtypes=['f16', 'f32'], or a call dtype='f32'"
        raise UsageError(f"{name!r} needs dtypes", hint=hint)
    return dtypes


# Instructions


@dataclass(frozen=True, repr=False)
class Instructions(Subject):
    """A mnemonic, a glob of them, or a whole line."""

    text: str

    def __repr__(self) -> str:
        return repr(self.text)

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        for dtype in needed(dtypes, self.text) if PLACEHOLDER in self.text else [""]:
            for line in _matches(self.text.replace(PLACEHOLDER, dtype), setting):
                yield InstructionVariant(
                    line, dtype or _dtype_of(line, setting.arch, setting.wave_size)
                )


@dataclass(frozen=True, repr=False)
class OpSubject(Instructions):
    home: Setting

    @classmethod
    def of(cls, given: Op) -> OpSubject:
        """By its mnemonic if that says it all, since only those have a built-in reference."""
        text, semantics = given.text, given._compiler.semantics
        with suppress(WavesimError):
            if op(given.mnemonic, arch=given.arch, wave_size=given.wave_size).text == text:
                text = given.mnemonic
        own = None if semantics is built_in() else semantics
        return cls(text, Setting(given.arch, given.wave_size, semantics=own))

    def _home(self) -> Setting:
        return Setting(self.home.arch, self.home.wave_size)

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        dtype = _dtype_of(self.text, setting.arch, setting.wave_size)
        yield InstructionVariant(self.text, dtype, self.home.semantics)


def _matches(pattern: str, setting: Setting) -> list[str]:
    if " " in pattern:
        return [pattern]
    if not re.search(r"[*?[]", pattern):
        return [pattern.lower()]
    mnemonics = load_tables(find_target(setting.arch), setting.wave_size).mnemonics
    return sorted(name for name in mnemonics if fnmatchcase(name, pattern.lower()))


@lru_cache(maxsize=4096)
def _dtype_of(line: str, arch: str, wave_size: int | None) -> str:
    """The column of the report: the type that ends the mnemonic, else that of the first source."""
    if (last := line.split()[0].rpartition("_")[2]) in TYPES:
        return last
    with suppress(WavesimError, IndexError):
        return InstructionFunction(line, Setting(arch, wave_size)).inputs[0].dtype.name
    return ""


@dataclass(frozen=True)
class InstructionVariant(Variant):
    name: str
    dtype: str
    semantics: Any = None  # unless the setting has some

    def build(self, setting: Setting) -> InstructionFunction:
        if setting.semantics is None:
            setting = replace(setting, semantics=self.semantics)
        return InstructionFunction(self.name, setting)

    def python(self, setting: Setting, arguments: Sequence[str]) -> str:
        choice = comma([repr(self.name), *setting.keywords("arch", "wave_size")])
        return f"wavesim.op({choice})({comma([*arguments, *setting.keywords('mode')])})"


class InstructionFunction(Function):
    def __init__(self, line: str, setting: Setting) -> None:
        self.op = op(
            line, arch=setting.arch, wave_size=setting.wave_size, semantics=setting.semantics
        )
        self.inputs = tuple(Port.parse(each.name, each.type) for each in self.op.inputs)
        self.outputs = tuple(Port.parse(each.name, each.type) for each in self.op.outputs)
        self._mode, self.numbers = setting.mode, tuple(constants.in_text(line))
        if not self.inputs:
            raise UsageError(f"{self.op.mnemonic} has no source registers to give cases to")

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        values = (a.view(port.dtype.numpy) for a, port in zip(arrays, self.inputs, strict=True))
        results = self.op(*values, mode=self._mode)
        results = results if isinstance(results, tuple) else (results,)
        return [a.view(port.dtype.bits) for a, port in zip(results, self.outputs, strict=True)]
