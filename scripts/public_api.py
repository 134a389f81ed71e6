"""Lists what is public: the names in a public module's `__all__`, and its classes' members."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent
from typing import Any, NamedTuple

# Each with the pages that describe it.
MODULES = {
    "wavesim": ("kernels", "waves", "assembly", "compiling", "checks", "manual"),
    "wavesim.builder": ("assembly",),
    "wavesim.matrix": ("matrices",),
    "wavesim.strategies": ("strategies",),
    "wavesim.debug": ("debugging",),
    "wavesim.notebook": ("debugging",),
    "wavesim.tinygrad": ("clients",),
    "wavesim.triton": ("clients",),
}

# The classes whose constructors are public. Users get all others from wavesim.
_CONSTRUCTED = (
    "Local Mode Wave Builder Label Debugger Arrays Compare Edges Exact Exhaustive Expression "
    "IR KernelTemplate Matrix OtherTarget Random Snippet"
)

# Objects that users are handed, but whose classes they do not import, with their public members.
RETURNED = {
    "read_manual()": ("manual.manual.Manual", "name arch fallbacks examples"),
    "manual[mnemonic]": ("manual.entries.Entry", "mnemonic place pseudocode examples"),
    "manual.examples[i]": ("manual.entries.Example", "mnemonic inputs result place"),
    "Op.inputs[i]": ("runtime.interactive.function.OperandInfo", "name type dtype shape"),
    "Program.instructions[offset]": ("isa.instruction.Instruction", "mnemonic code"),
    "Program.lines[offset]": ("toolchain.asm.program.SourceLine", "number text"),
    "Finding.other": (
        "observers.checks.findings.Site",
        "pc location instruction source workgroup wave lanes",
    ),
    "CellResult.failures[i]": (
        "matrix.tally.Failure",
        "source index inputs actual expected cause python",
    ),
    "failure.actual": ("matrix.datatypes.Value", "name type bits value hex"),
    "play()": ("notebook.widget.Player", "step format state"),
    "Snapshot.source": ("toolchain.loader.source_lines.Source", "file line column text"),
}


class Entry(NamedTuple):
    name: str  # `op`, or `Wave.run`
    signature: str = ""  # names, kinds and defaults: what a caller depends on
    summary: str = ""
    bases: tuple[str, ...] = ()  # of an error


def entries(module_name: str) -> Iterator[Entry]:
    if module_name == "wavesim.triton":
        yield from _functions_in_source(module_name)
        return
    module = import_module(module_name)
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isclass(thing):
            yield from _class_entries(thing)
        elif inspect.isfunction(thing):
            yield Entry(name, _signature(thing), _summary(thing.__doc__))
        else:
            yield Entry(name)


def returned_members(how: str) -> list[str]:
    """Those of the members in RETURNED that the class has."""
    path, listed = RETURNED[how]
    module, _, name = f"wavesim.{path}".rpartition(".")
    members = _member_names(getattr(import_module(module), name))
    return [member for member in listed.split() if member in members]


def pinned_lines() -> list[str]:
    """The whole API in the form of tests/public_api.txt."""
    lines = []
    for module in MODULES:
        for entry in entries(module):
            lines.append(f"{module}.{entry.name}{entry.signature}")
            lines += [f"{module}.{entry.name} is {base}" for base in entry.bases]
    return lines + [
        f"{how.removesuffix('()')} has {member}"
        for how in RETURNED
        for member in returned_members(how)
    ]


def _class_entries(cls: type) -> Iterator[Entry]:
    name = cls.__name__
    is_error = issubclass(cls, Exception)
    yield Entry(
        name,
        _signature(cls) if name in _CONSTRUCTED.split() else "",
        _summary(cls.__doc__),
        tuple(b.__name__ for b in cls.__bases__ if is_error and issubclass(b, Exception)),
    )
    for member in _member_names(cls):
        found = inspect.getattr_static(cls, member, None)
        if isinstance(found, property | cached_property):
            yield Entry(f"{name}.{member}", summary=_summary(found.__doc__))
        elif inspect.isroutine(found):
            function = getattr(cls, member)
            signature = _signature(function, has_self=inspect.isfunction(found))
            yield Entry(f"{name}.{member}", signature, _summary(function.__doc__))
        else:
            yield Entry(f"{name}.{member}")


def _member_names(cls: type) -> list[str]:
    """Those that wavesim defines. An error's leave out those of its base, which is listed too."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("wavesim")]
    names: dict[str, None] = {}
    for base in [cls] if issubclass(cls, Exception) else reversed(ours):
        names |= dict.fromkeys([*inspect.get_annotations(base), *_set_in_init(base), *vars(base)])
    return [name for name in names if name == "__call__" or not name.startswith("_")]


def _set_in_init(cls: type) -> list[str]:
    init = vars(cls).get("__init__")
    if init is None or not init.__code__.co_filename.endswith(".py"):  # a dataclass's has no file
        return []
    found = [
        node
        for node in ast.walk(ast.parse(dedent(inspect.getsource(init))))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    ]
    found.sort(key=lambda node: (node.lineno, node.col_offset))
    return [node.attr for node in found if ast.unparse(node.value) == "self"]


def _signature(function: Any, has_self: bool = False) -> str:
    parameters = list(inspect.signature(function).parameters.values())[has_self:]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def _summary(docstring: str | None) -> str:
    return " ".join(re.split(r"\n\s*\n", (docstring or "").strip())[0].split())


def _functions_in_source(module_name: str) -> Iterator[Entry]:
    """For a module that cannot be imported without a large optional package."""
    spec = find_spec(module_name)
    assert spec is not None and spec.origin is not None
    body = ast.parse(Path(spec.origin).read_text("utf-8")).body
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    (names,) = (
        ast.literal_eval(node.value)
        for node in body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    )
    for name in names:
        function = functions[name]
        for node in ast.walk(function.args):
            if isinstance(node, ast.arg):
                node.annotation = None
        yield Entry(name, f"({ast.unparse(function.args)})", _summary(ast.get_docstring(function)))
