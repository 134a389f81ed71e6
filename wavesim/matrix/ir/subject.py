"""The `IR` subject."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

from wavesim.errors import WavesimError
from wavesim.isa.targets import find_target
from wavesim.matrix import constants
from wavesim.matrix.builds import Compiled, CompiledVariant
from wavesim.matrix.datatypes import Port
from wavesim.matrix.ir.calls import Called
from wavesim.matrix.ir.prototype import Prototype, prototype
from wavesim.matrix.ir.shaders import shader
from wavesim.matrix.options import settle, text, title
from wavesim.matrix.subjects import Function, Setting, Variant
from wavesim.toolchain.clang.job import read_source

_LEVELS = ("O0", "O1", "O2", "O3")  # the back end has no others


@dataclass(frozen=True, repr=False)
class IR(Compiled):
    """A function of LLVM IR, as text or a path. It goes to the back end as written, as with llc.

    Its signature gives the dtypes. Integers are signed, unless the matrix's `dtypes` has the
    unsigned one of the first argument. There is a cell for each of `levels`, `compilers` and
    `selectors`, which are "SelectionDAG" and "GlobalISel".
    """

    text: str | os.PathLike[str]
    function: str | None = None
    levels: Sequence[str] = ("O2",)
    compilers: Sequence[str] | None = None
    options: Sequence[str] = ()
    _: KW_ONLY
    selectors: Sequence[str] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        self._settle_builds(_LEVELS)
        source = self.text if isinstance(self.text, os.PathLike) else text("IR", self.text)
        code, _ = read_source(source, self.compilers[0] if self.compilers else None)
        wanted = None if self.function is None else text("function", self.function).lstrip("@")
        found = prototype(code, wanted)
        name = found.definition.name
        settle(self, text=found.code, function=name, name=title(self.name, name))

    def __repr__(self) -> str:
        return f"<IR @{self.function}>"

    @property
    def _prototype(self) -> Prototype:
        return prototype(str(self.text), self.function)

    def _home(self) -> Setting | None:
        attributes = self._prototype.attributes
        try:
            arch = find_target(attributes["target-cpu"]).arch
        except (KeyError, WavesimError):
            return None  # building it will name an attribute that does not suit the default
        size = re.search(r"\+wavefrontsize(32|64)", attributes.get("target-features", ""))
        return Setting(arch, int(size[1]) if size else None)

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        first = self._prototype.arguments[0]
        signed, unsigned = (first.port(each).dtype.name for each in (False, True))
        for dtype in [x for x in dtypes or () if x in (signed, unsigned)] or [signed]:
            yield from (_Variant(str(self.name), dtype, build, self) for build in self._builds())


@dataclass(frozen=True)
class _Variant(CompiledVariant):
    subject: IR

    seconds = 0.2
    hides_undefined = True

    def ports(self, setting: Setting) -> tuple[Port, ...]:
        return tuple(x.port(self.dtype[0] == "u") for x in self.subject._prototype.arguments)

    def build(self, setting: Setting) -> Function:
        function = self.subject._prototype
        outputs = tuple(operand.port(self.dtype[0] == "u") for operand in function.results)
        # With no size given, the IR's attributes would choose one, and the report another.
        setting = replace(setting, wave_size=find_target(setting.arch).wave_size(setting.wave_size))
        run = shader if function.is_shader else Called
        built = run(function, (self.ports(setting), outputs), self.how, setting)
        built.numbers = tuple(_numbers(function.code))
        return built


def _numbers(code: str) -> Iterator[float]:
    """The operands of instructions. A float may be written as the bits of a double."""
    operands = " ".join(
        re.findall(r"(?<=[ ,(])-?\d[\w.+-]*(?![\w.+-]* x )", re.sub(r"(?m)^\s*!.*", "", code))
    )
    yield from constants.in_text(operands)
    for digits in re.findall(r"\b0x([\dA-Fa-f]{16})\b", operands):
        yield from struct.unpack(">d", bytes.fromhex(digits))
