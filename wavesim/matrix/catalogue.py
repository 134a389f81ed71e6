"""The built-in matrices."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.mode import Mode
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix.comparison import Compare
from wavesim.matrix.compiled import Expression
from wavesim.matrix.datatypes import DTYPES, TYPES, casts
from wavesim.matrix.definition import Matrix, joined
from wavesim.matrix.inputs import Edges, Inputs, Random
from wavesim.matrix.options import several, targets
from wavesim.matrix.references import Exact, instruction_rules
from wavesim.observers.checks.session import chosen_kinds
from wavesim.support.options import one_of

_INPUTS = (Edges(limit=16384), Random(2048), Random(8192, weighted=True))
_LEVELS = ("O0", "O2")

_INTEGERS = [name for name in DTYPES if TYPES[name].kind in "iu"]
_FLOATS = [name for name in DTYPES if TYPES[name].is_float]
_NUMBERS = _INTEGERS + _FLOATS
_NATIVE_FLOATS = ["f16", "f32", "f64"]

# LLVM takes these through f32. C allows either neighbour of an integer that a float cannot hold.
_ROUNDED_TWICE = [f"{name}->bf16" for name in ("i32", "u32", "i64", "u64")]

_EXPRESSIONS = {
    "a + b": ("add", DTYPES),
    "a - b": ("sub", DTYPES),
    "a * b": ("mul", DTYPES),
    "a / b": ("div", _NUMBERS),
    "a % b": ("rem", _INTEGERS),
    "-a": ("neg", _NUMBERS),
    "a & b": ("and", ["bool", *_INTEGERS]),
    "a | b": ("or", ["bool", *_INTEGERS]),
    "a ^ b": ("xor", ["bool", *_INTEGERS]),
    "~a": ("not", _INTEGERS),
    "a << b": ("shl", _INTEGERS),
    "a >> b": ("shr", _INTEGERS),
    "a < b": ("lt", DTYPES),
    "a <= b": ("le", DTYPES),
    "a == b": ("eq", DTYPES),
    "a != b": ("ne", DTYPES),
    "a < b ? a : b": ("min", _INTEGERS),
    "a > b ? a : b": ("max", _INTEGERS),
    "fma(a, b, c)": ("fma", ["f32", "f64"]),
    "sqrt(a)": ("sqrt", _NATIVE_FLOATS),
    **{f"{name}(a)": (name, _NATIVE_FLOATS) for name in ("floor", "ceil", "trunc", "rint")},
}


def built_in(
    name: str = "instructions",
    *,
    archs: str | Iterable[str] = DEFAULT_ARCH,
    modes: int | Iterable[int | None] | None = None,
    inputs: Inputs | Iterable[Inputs] = _INPUTS,
    check: str | Iterable[str] | None = None,
    undefined: str = "skip",
) -> Matrix:
    """The matrix "instructions", which needs no compiler, or "expressions", which needs clang.

    Without `modes`, float instructions run in four that between them have every kind of rounding
    and flushing.
    """
    one_of("a built-in matrix", name, tuple(BUILT_IN))
    shared = {
        "modes": None if modes is None else several("modes", modes),
        "inputs": several("inputs", inputs),
        "check": chosen_kinds(check),
        "undefined": undefined,
    }
    return joined((each for x in targets(archs) for each in BUILT_IN[name](x.arch, shared)), name)


def _float_modes(arch: str) -> list[Mode | None]:
    default = find_target(arch).default_mode
    return [
        None,
        Mode(default, rounding="toward_positive", denormals="flush_inputs", ieee=False),
        Mode(default, rounding="toward_negative", denormals="flush_outputs"),
        Mode(default, rounding="toward_zero", denormals="flush"),
    ]


def _instructions(arch: str, shared: dict[str, Any]) -> Iterator[Matrix]:
    rules = instruction_rules(arch)
    for name in sorted(rules.keys() & set(load_tables(find_target(arch)).mnemonics)):
        varied = rules[name].uses_floats and shared["modes"] is None
        modes = _float_modes(arch) if varied else shared["modes"]
        options: dict[str, Any] = {**shared, "modes": modes}
        yield Matrix(name, archs=arch, **options)


def _expressions(arch: str, shared: dict[str, Any]) -> Iterator[Matrix]:
    options = {**shared, "archs": arch, "compare": Compare(nans="any")}
    for text, (operation, dtypes) in _EXPRESSIONS.items():
        result = "bool" if operation in ("lt", "le", "eq", "ne") else None
        subject = Expression(text, result=result, levels=_LEVELS)
        yield Matrix(subject, dtypes=dtypes, reference=Exact(operation), **options)
    cast = Expression("a", levels=_LEVELS, name="cast")
    exact = [pair for pair in casts() if pair not in _ROUNDED_TWICE]
    yield Matrix(cast, dtypes=exact, reference=Exact("cast"), **options)
    options["compare"] = Compare(ulps=1)
    yield Matrix(cast, dtypes=_ROUNDED_TWICE, reference=Exact("cast"), **options)


BUILT_IN = {"instructions": _instructions, "expressions": _expressions}
