"""C as a subject: an expression or a kernel, compiled for each dtype and build."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass

from wavesim.errors import UsageError
from wavesim.matrix import constants, kernels
from wavesim.matrix.builds import Compiled, CompiledVariant
from wavesim.matrix.datatypes import Port, find_dtype
from wavesim.matrix.options import settle, several, text, title
from wavesim.matrix.signatures import Signature
from wavesim.matrix.subjects import Function, Setting, Variant, needed
from wavesim.support.options import whole

_LEVELS = ("O0", "O1", "O2", "O3", "Os", "Oz", "Og")
_TOGETHER = 20  # dtypes of an expression in one run of clang, which is slow to start


def _settle(subject: Expression | KernelTemplate, source: str) -> None:
    subject._settle_builds(_LEVELS)
    result = None if subject.result is None else find_dtype(subject.result).name
    settle(subject, result=result, name=title(subject.name, source))


@dataclass(frozen=True)
class Expression(Compiled):
    """A C expression, compiled as HIP. Its arguments have the type T, and it is converted to R.

    T is each dtype of the matrix, and R is `result`, or the second of a pair such as `f32->i8`,
    or T. The arguments are by default the one-letter names, in alphabetical order. There is a cell
    for each of `levels`, `compilers` and `selectors`, which are "SelectionDAG" and "GlobalISel".
    """

    text: str
    _: KW_ONLY
    arguments: Sequence[str] | None = None
    result: object = None
    levels: Sequence[str] = ("O2",)
    compilers: Sequence[str] | None = None
    selectors: Sequence[str] | None = None
    options: Sequence[str] = ()
    name: str | None = None

    def __post_init__(self) -> None:
        _settle(self, text("an expression", self.text))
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
            for build in self._builds():
                yield from (_Variant(str(self.name), x, build, self, group) for x in group)


@dataclass(frozen=True)
class KernelTemplate(Compiled):
    """OpenCL C or HIP with one kernel, in which T and R are defined as for an `Expression`.

    The kernel takes a pointer to R for the results, then one to T for each of its `inputs`.
    Work-item i does case i, and the arrays are padded to whole workgroups of 64.
    """

    source: str
    _: KW_ONLY
    inputs: int
    result: object = None
    levels: Sequence[str] = ("O2",)
    compilers: Sequence[str] | None = None
    selectors: Sequence[str] | None = None
    options: Sequence[str] = ()
    name: str | None = None

    def __post_init__(self) -> None:
        kernel = re.search(r"(?:kernel|__global__)\s+void\s+(\w+)", text("a kernel", self.source))
        _settle(self, kernel[1] if kernel else self.source)
        settle(self, inputs=whole("inputs", self.inputs, 1, 16))

    def _variants(self, dtypes: Sequence[str] | None, setting: Setting) -> Iterator[Variant]:
        for dtype in needed(dtypes, str(self.name)):
            yield from (_Variant(str(self.name), dtype, x, self, (dtype,)) for x in self._builds())


@dataclass(frozen=True)
class _Variant(CompiledVariant):
    subject: Expression | KernelTemplate
    group: tuple[str, ...]  # the dtypes that are compiled along with this one

    @property
    def seconds(self) -> float:  # type: ignore[override]
        return 0.04 + 0.4 / len(self.group)

    @property
    def _names(self) -> Sequence[str]:
        if isinstance(self.subject, KernelTemplate):
            return [f"input{i}" for i in range(self.subject.inputs)]
        return self.subject.arguments or ()

    def _types(self, dtype: str) -> kernels.Types:
        signature = Signature.of(dtype)
        operands = signature.of_arguments(len(self._names), self.name)
        if len(signature.results) > 1:
            raise UsageError(f"{self.name} has one result, and the dtypes {dtype} do not")
        default = find_dtype(self.subject.result or operands[0].name)
        return kernels.Types(operands, signature.results[0] if signature.results else default)

    def ports(self, setting: Setting) -> Sequence[Port]:
        return list(map(Port, self._names, self._types(self.dtype).operands))

    def _usable(self, dtypes: Sequence[str]) -> Iterator[kernels.Types]:
        for dtype in dtypes:
            with suppress(UsageError):  # its own cell says so
                yield self._types(dtype)

    def build(self, setting: Setting) -> Function:
        subject, types = self.subject, self._types(self.dtype)
        if isinstance(subject, KernelTemplate):
            sources = [kernels.template_source(subject.source, types)]
        else:
            # If another dtype of the group does not compile, this one still may.
            sources = [
                kernels.expression_source(subject.text, self._names, self._usable(group))
                for group in dict.fromkeys([self.group, (self.dtype,)])
            ]
        kind = kernels.KernelFunction if isinstance(subject, Expression) else kernels.OwnStores
        built = kind(sources, self.how, self.ports(setting), Port("result", types.result), setting)
        code = subject.text if isinstance(subject, Expression) else subject.source
        built.numbers = tuple(constants.in_text(code, *subject.options))
        return built
