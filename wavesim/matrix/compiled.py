"""C as a subject: an expression or a kernel, compiled for each dtype and optimisation level."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace

from wavesim.errors import UsageError
from wavesim.matrix import constants, kernels
from wavesim.matrix.datatypes import DType, Port, comma, find_dtype
from wavesim.matrix.options import settle, several, text, title
from wavesim.matrix.subjects import Function, Setting, Subject, Variant, needed
from wavesim.support.options import one_of, whole

_LEVELS = ("O0", "O1", "O2", "O3", "Os", "Oz", "Og")
_TOGETHER = 20  # dtypes of an expression in one run of clang, which is slow to start


def _settle_build(subject: Expression | KernelTemplate, source: str) -> None:
    levels = [
        text("a level", x).lstrip("-").capitalize() for x in several("levels", subject.levels)
    ]
    for level in levels:
        one_of("a level", level, _LEVELS)
    options = several("options", subject.options, may_be_empty=True)
    settle(
        subject,
        levels=tuple(dict.fromkeys(levels)),
        options=tuple(text("an option", option) for option in options),
        result=None if subject.result is None else find_dtype(subject.result).name,
        name=title(subject.name, source),
    )


@dataclass(frozen=True)
class Expression(Subject):
    """A C expression, compiled as HIP. Its arguments have the type T, and it is converted to R.

    T is each dtype of the matrix, and R is `result`, or the second of a pair such as `f32->i8`,
    or T. The arguments are by default the one-letter names, in alphabetical order.
    """

    text: str
    _: KW_ONLY
    arguments: Sequence[str] | None = None
    result: object = None
    levels: Sequence[str] = ("O2",)
    options: Sequence[str] = ()
    name: str | None = None

    def __post_init__(self) -> None:
        _settle_build(self, text("an expression", self.text))
        letters = sorted(set(re.findall(r"(?<![\w.'])[a-z](?![\w('])", self.text)))
        if self.arguments is None and not letters:
            hint = "call them a, b and c, or name them in `arguments`"
            raise UsageError(f"found no arguments in {self.name!r}", hint=hint)
        names = several("arguments", letters if self.arguments is None else self.arguments)
        for name in names:
            if not re.fullmatch(r"[A-Za-z_]\w*", text("an argument", name), re.ASCII):
                raise UsageError(f"the argument {name!r} is not a name in C")
        settle(self, arguments=names)

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        dtypes = needed(dtypes, str(self.name))
        for start in range(0, len(dtypes), _TOGETHER):
            group = tuple(dtypes[start : start + _TOGETHER])
            for level in self.levels:
                yield from (_Variant(str(self.name), x, level, self, group) for x in group)


@dataclass(frozen=True)
class KernelTemplate(Subject):
    """OpenCL C or HIP with one kernel, in which T and R are defined as for an `Expression`.

    The kernel takes a pointer to R for the results, then one to T for each of its `inputs`.
    Work-item i does case i, and the arrays are padded to whole workgroups of 64.
    """

    source: str
    _: KW_ONLY
    inputs: int
    result: object = None
    levels: Sequence[str] = ("O2",)
    options: Sequence[str] = ()
    name: str | None = None

    def __post_init__(self) -> None:
        kernel = re.search(r"(?:kernel|__global__)\s+void\s+(\w+)", text("a kernel", self.source))
        _settle_build(self, kernel[1] if kernel else self.source)
        settle(self, inputs=whole("inputs", self.inputs, 1, 16))

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        for dtype in needed(dtypes, str(self.name)):
            yield from (_Variant(str(self.name), dtype, x, self, (dtype,)) for x in self.levels)


@dataclass(frozen=True)
class _Variant(Variant):
    name: str
    dtype: str
    level: str = field()
    subject: Expression | KernelTemplate
    group: tuple[str, ...]  # the dtypes that are compiled along with this one

    @property
    def seconds(self) -> float:  # type: ignore[override]
        return 0.04 + 0.4 / len(self.group)

    def _types(self, dtype: str) -> tuple[DType, DType]:
        operand, _, result = dtype.partition("->")
        return find_dtype(operand), find_dtype(result or self.subject.result or operand)

    def ports(self, setting: Setting) -> Sequence[Port]:
        subject, operand = self.subject, self._types(self.dtype)[0]
        if isinstance(subject, KernelTemplate):
            return [Port(f"input{i}", operand) for i in range(subject.inputs)]
        return [Port(name, operand) for name in subject.arguments or ()]

    def build(self, setting: Setting) -> Function:
        subject, (operand, result) = self.subject, self._types(self.dtype)
        inputs, options = self.ports(setting), (f"-{self.level}", *subject.options)
        if isinstance(subject, KernelTemplate):
            sources = [kernels.template_source(subject.source, operand, result)]
        else:
            names = [port.name for port in inputs]
            # If another dtype of the group does not compile, this one still may.
            sources = [
                kernels.expression_source(subject.text, names, map(self._types, group))
                for group in dict.fromkeys([self.group, (self.dtype,)])
            ]
        kind = kernels.KernelFunction if isinstance(subject, Expression) else kernels.OwnStores
        built = kind(sources, options, inputs, Port("result", result), setting)
        code = subject.text if isinstance(subject, Expression) else subject.source
        built.numbers = tuple(constants.in_text(code, *subject.options))
        return built

    def python(self, setting: Setting, arguments: Sequence[str]) -> str:
        subject = replace(self.subject, levels=[self.level])
        (_, source), *rest = ((each, getattr(subject, each.name)) for each in fields(subject))
        keywords = [f"{f.name}={x!r}" for f, x in rest if x != f.default and f.name != "name"]
        call = [*arguments, f"dtype={self.dtype!r}", *setting.keywords("arch", "wave_size", "mode")]
        made = f"{type(subject).__name__}({comma([repr(source), *keywords])})"
        return f"wavesim.matrix.{made}({comma(call)})"
