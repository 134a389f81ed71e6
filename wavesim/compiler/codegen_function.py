"""Lays the expressions of a graph out as a Python function, and compiles it."""

from __future__ import annotations

import linecache
import weakref
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from wavesim.codegen_numpy import BANKS, RUNTIME, UFUNCS, Expressions, is_array, register_text
from wavesim.compiler.effects import Service
from wavesim.pcode.nodes import (
    PER_LANE,
    SCALAR,
    VECTOR,
    Effect,
    Function,
    Input,
    Node,
    Ops,
    RegisterId,
    reachable,
)

_NEVER_INLINE = frozenset([Ops.INPUT, Ops.EFFECT, Ops.FUNCTION, Ops.PARAMETER, Ops.CONST])
_PC = Ops.PC
_DEEPEST_INLINE = 6
_serial = count(1)

Marks = Sequence[tuple[int, str]]  # the first node of each instruction, and its text


class Body:
    """The statements that compute some nodes, and keep `results` for the lines after them.

    A value used once by its own instruction is written in place. A variable is reused as soon as
    it is dead, so that its array goes back to the allocator while it is still in the cache.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        results: Sequence[Node],
        effects: Sequence[Node] = (),
        marks: Marks = (),
        given: dict[Node, str] | None = None,
    ) -> None:
        self.expressions = Expressions(namespace, self._spell)
        self.namespace, self.marks = namespace, marks
        self.names = dict(given or {})
        self.nodes = reachable([*results, *effects], self.names)
        self.names |= {node: "pc" for node in self.nodes if node.op is _PC}
        self.uses = Counter([*results, *(arg for node in self.nodes for arg in node.args)])
        self.kept = {*results, *self.names}
        self.inlined = self._choose_inlined()
        self.free: list[str] = []
        self.fresh = (f"t{n}" for n in count())

    def _choose_inlined(self) -> set[Node]:
        starts = [start for start, _ in self.marks]
        depth: dict[Node, int] = {}
        for node in reversed(self.nodes):
            for arg in node.args:
                if arg.op in _NEVER_INLINE or self.uses[arg] > 1 or arg in self.kept:
                    continue
                near = bisect_right(starts, arg.index) == bisect_right(starts, node.index)
                if near and depth.get(node, 0) < _DEEPEST_INLINE:
                    depth[arg] = depth.get(node, 0) + 1
        return set(depth)

    def _spell(self, node: Node) -> str:
        if node in self.inlined:
            return self.expressions.of(node)
        self.uses[node] -= 1
        name = self.names[node]
        if not self.uses[node] and node not in self.kept and not isinstance(node, Input):
            self.free.append(name)
        return name

    def lines(self) -> list[str]:
        lines: list[str] = []
        marks = list(reversed(self.marks))
        for node in self.nodes:
            if node in self.inlined or node in self.names:
                continue
            while marks and marks[-1][0] <= node.index:
                lines.append(f"# {marks.pop()[1]}")
            lines += self.statement(node)
        return lines + [f"# {text}" for _, text in reversed(marks)]

    def expression(self, node: Node) -> str:
        return self.expressions.of(node)

    def statement(self, node: Node) -> list[str]:
        if isinstance(node, Input):
            name = self.names[node] = f"{BANKS[node.register.bank]}{node.register.number}"
            return [f"{name} = {register_text(node.register)}"]
        if isinstance(node, Function):
            return self._function(node)
        text = self.expression(node)
        if not self.uses[node]:
            return [text]
        name = self.names[node] = self.free.pop() if self.free else next(self.fresh)
        return [f"{name} = {text}"]

    def _function(self, node: Function) -> list[str]:
        """An atomic's update. Its parameters are arrays, whatever they were outside."""
        parameters, result = node.parameters, node.result
        given = {parameter: f"x{i}" for i, parameter in enumerate(parameters)}
        body = Body(self.namespace, [result], given=given)
        name = self.names[node] = f"update{node.index}"
        self.kept.add(node)
        inner = [*body.lines(), f"return {body.expressions.array(result)}"]
        return [f"def {name}({', '.join(given.values())}):", *(f"    {line}" for line in inner)]


class FusedBody(Body):
    """A hot block for several waves. On one wave, saving passes over arrays would not pay."""

    def _choose_inlined(self) -> set[Node]:
        """A result that only arithmetic reads has no alias, so its last reader may overwrite it."""
        services = {node.service for node in self.nodes if isinstance(node, Effect)}
        loads = Service.LOAD_ELEMENTS in services
        self.indices = set(filter(_advances_register, self.nodes if loads else ()))
        self.arithmetic = set(filter(_is_plain_arithmetic, self.nodes)) - self.indices
        escape = {arg for node in self.nodes if node not in self.arithmetic for arg in node.args}
        self.private = self.arithmetic - escape - self.kept
        operands = {arg for node in self.arithmetic for arg in node.args if arg.spread == PER_LANE}
        return super()._choose_inlined() - self.arithmetic - self.indices - operands

    def expression(self, node: Node) -> str:
        if node in self.indices:
            return self.expressions.advanced(node)
        if node in self.arithmetic:
            for spare in node.args:
                if spare in self.private and self.uses[spare] == 1 and spare.width == node.width:
                    return self.expressions.in_place(node, self.names[spare], spare)
        return super().expression(node)


def _is_plain_arithmetic(node: Node) -> bool:
    """Whether it is one NumPy call that makes a new array."""
    return node.op in UFUNCS and node.spread == PER_LANE and node.width == 32


def _advances_register(node: Node) -> bool:
    if node.op is not Ops.ADD or not _is_plain_arithmetic(node):
        return False
    return isinstance(node.args[0], Input) and not is_array(node.args[1])


def typed_scalars(results: Sequence[Node], nodes: Sequence[Node]) -> list[Input]:
    """The registers that need other code as arrays than as ints. A mere mask does not."""
    used = {*results, *(arg for node in nodes if node.op is not Ops.ACTIVE for arg in node.args)}
    return [x for x in nodes if isinstance(x, Input) and x.register.bank is SCALAR and x in used]


def wave_function(
    outputs: Sequence[tuple[RegisterId, Node]],
    effects: Sequence[Node],
    next_pc: Node | None,
    marks: Marks,
    lone: bool | None,
    namespace: dict[str, Any],
    parameters: str = "waves, pc",
) -> str:
    """The source of `run(waves, pc)`, which stores `outputs` and returns any jump's target.

    It holds only for the same mix of integers and arrays among its `typed_scalars`, and for a lone
    wave or for several if `lone` says so. For any other it calls `other`.
    """
    results = [node for _, node in outputs] + ([next_pc] if next_pc else [])
    body = (FusedBody if len(marks) > 1 and lone is False else Body)(
        namespace, results, effects, marks
    )
    scalars = [x for x in body.nodes if isinstance(x, Input) and x.register.bank is SCALAR]
    lines = ["s, v = waves.s, waves.v"]
    for scalar in scalars:
        lines += body.statement(scalar)
    typed = typed_scalars(results, body.nodes)
    tests = [f"type({body.names[x]}) is {'not ' * is_array(x)}ndarray" for x in typed]
    tests += [] if lone is None else ["waves.size > 1" if lone else "waves.size == 1"]
    if tests:
        lines += [f"if {' or '.join(tests)}:", f"    return other({parameters})"]
    lines += body.lines()
    for register, node in outputs:
        spell = body.expressions.array if register.bank is VECTOR else body.expressions.plain
        lines.append(f"{register_text(register)} = {spell(node)}")
    if next_pc:
        lines.append(f"return {body.expressions.plain(next_pc)}")
    return "\n    ".join([f"def run({parameters}):", *lines]) + "\n"


def shadow_function(effects: Sequence[Node], namespace: dict[str, Any]) -> str:
    """The source of `run(waves, pc, *banks)`, which only has effects."""
    lines = Body(namespace, [], effects).lines() or ["pass"]
    return "\n    ".join([f"def run(waves, pc, {', '.join(BANKS.values())}):", *lines]) + "\n"


def compile_function(source: str, title: str, namespace: dict[str, Any]) -> Callable[..., Any]:
    """Tracebacks show the source for as long as the function lives."""
    filename = f"<wavesim {next(_serial)}: {title}>"
    namespace["__builtins__"] = _BUILTINS
    exec(compile(source, filename, "exec"), namespace)  # noqa: S102 (source of our own making)
    function: Callable[..., Any] = namespace.pop("run")
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    weakref.finalize(function, linecache.cache.pop, filename, None).atexit = False
    return function


# Shared as built-ins, so that thousands of small functions need no copy each.
_BUILTINS = {f.__name__: f for f in (bool, int, min, max, object, type, __import__)} | RUNTIME
