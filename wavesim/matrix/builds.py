"""The ways to compile one subject: each level, compiler and instruction selector."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import product
from typing import Any

from wavesim.errors import CompileError, UsageError
from wavesim.matrix.datatypes import comma
from wavesim.matrix.options import settle, several, text
from wavesim.matrix.subjects import Setting, Subject, Variant
from wavesim.runtime.compile import compile
from wavesim.runtime.launch.module import Module
from wavesim.support.options import one_of
from wavesim.toolchain.clang import compilers, driver

# Left to itself, GlobalISel hands what it cannot select to SelectionDAG, and would pass for it.
_SELECTORS = {
    "SelectionDAG": ("-mllvm", "-global-isel=0"),
    "GlobalISel": ("-mllvm", "-global-isel=1", "-mllvm", "-global-isel-abort=1"),
}
_SPELLINGS = {"sdag": "SelectionDAG", "gisel": "GlobalISel"} | {x.lower(): x for x in _SELECTORS}


@dataclass(frozen=True)
class Build:
    level: str
    compiler: str | None
    selector: str | None
    options: tuple[str, ...]

    @property
    def flags(self) -> tuple[str, ...]:
        return (f"-{self.level}", *_SELECTORS.get(self.selector or "", ()), *self.options)

    def module(self, source: str, setting: Setting) -> Module:
        """A module has variables, so each thread gets its own."""
        if any(word in text for word in ("include", "imacros") for text in (source, *self.options)):
            # Only `compile` knows whether a header has changed.
            return _remembered.__wrapped__(self, source, setting.arch, setting.wave_size, None)
        try:  # this changes when another clang would be used
            found = tuple(map(compilers.identity, compilers.candidates(self.compiler)))
        except CompileError:
            found = ()
        key = threading.get_ident(), found
        return _remembered(self, source, setting.arch, setting.wave_size, key)


@lru_cache(maxsize=32)
def _remembered(build: Build, source: str, arch: str, size: int | None, key: object) -> Module:
    return compile(source, arch=arch, wave_size=size, options=build.flags, compiler=build.compiler)


class Compiled(Subject):
    """A dataclass whose first field is its source."""

    levels: Sequence[str]
    compilers: Sequence[str] | None
    selectors: Sequence[str] | None
    options: Sequence[str]

    def _settle_builds(self, allowed_levels: Sequence[str]) -> None:
        levels = [
            text("a level", x).lstrip("-").capitalize() for x in several("levels", self.levels)
        ]
        for level in levels:
            one_of("a level", level, allowed_levels)
        options = several("options", self.options, may_be_empty=True)
        settle(self, levels=_distinct(levels), options=tuple(text("an option", x) for x in options))
        if clash := [option for option in self.options if option.startswith("-O")]:
            hint = "give it in `levels`; -Ofast is O3 with the option -ffast-math"
            raise UsageError(f"the option {clash[0]} would overrule `levels`", hint=hint)
        if self.compilers is not None:
            settle(self, compilers=_distinct(map(_compiler, several("compilers", self.compilers))))
        if self.selectors is not None:
            settle(self, selectors=_distinct(map(_selector, several("selectors", self.selectors))))
            if clash := [option for option in self.options if "global-isel" in option]:
                raise UsageError(f"the option {clash[0]} would overrule `selectors`")

    def _builds(self) -> Iterator[Build]:
        unnamed: Sequence[str | None] = [None]
        axes = product(self.compilers or unnamed, self.selectors or unnamed, self.levels)
        for compiler, selector, level in axes:
            yield Build(level, compiler, selector, tuple(self.options))


def _distinct(names: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _compiler(name: object) -> str:
    return text("a compiler", os.fspath(name) if isinstance(name, os.PathLike) else name)


def _selector(name: object) -> str:
    found = _SPELLINGS.get(text("a selector", name).strip().lower(), str(name))
    one_of("a selector", found, tuple(_SELECTORS))
    return found


@dataclass(frozen=True)
class CompiledVariant(Variant):
    name: str
    dtype: str
    how: Build
    subject: Any

    def __post_init__(self) -> None:
        how = self.how
        settle(self, level=how.level, compiler=how.compiler, selector=how.selector)

    def compiler_version(self, setting: Setting) -> str | None:
        return driver.version(self.compiler, setting.arch)

    def python(self, setting: Setting, arguments: Sequence[str]) -> str:
        compiler, selector = (name and [name] for name in (self.compiler, self.selector))
        subject = replace(self.subject, levels=[self.level], compilers=compiler, selectors=selector)
        (_, source), *rest = ((each, getattr(subject, each.name)) for each in fields(subject))
        keywords = [f"{f.name}={x!r}" for f, x in rest if x != f.default and f.name != "name"]
        call = [*arguments, f"dtype={self.dtype!r}", *setting.keywords("arch", "wave_size", "mode")]
        made = f"{type(subject).__name__}({comma([repr(source), *keywords])})"
        return f"wavesim.matrix.{made}({comma(call)})"
