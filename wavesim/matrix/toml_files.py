"""Matrices from TOML files. Nothing in one is run as Python."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from wavesim import limits
from wavesim.errors import UsageError, UsageTypeError, WavesimError
from wavesim.isa.mode import Mode
from wavesim.manual.reader import read_manual
from wavesim.matrix.comparison import Compare
from wavesim.matrix.compiled import Expression, KernelTemplate
from wavesim.matrix.datatypes import DTYPES, Array, casts, comma
from wavesim.matrix.definition import Matrix, joined
from wavesim.matrix.inputs import Arrays, Edges, Exhaustive, Random
from wavesim.matrix.ir.subject import IR
from wavesim.matrix.options import several, text
from wavesim.matrix.references import Exact, OtherTarget
from wavesim.matrix.snippets import Snippet
from wavesim.support.files import FilePath, decode_text, read_file, refuse_binary, split_lines

VERSION = 1

Table = dict[str, Any]

_KEYS: tuple[str, ...] = (
    "subjects",
    "reference",
    "dtypes",
    "archs",
    "wave_size",
    "modes",
    "inputs",
    "compare",
)
_KEYS += ("check", "undefined")
_SUBJECTS = {"snippet": Snippet, "expression": Expression, "kernel": KernelTemplate, "ir": IR}
_SUBJECT_KEYS = ("instruction", *_SUBJECTS, "kernel_file", "ir_file")
_SOURCES = {"edges": Edges, "random": Random, "exhaustive": Exhaustive}
_MODE_KEYS = ("value", *(Mode.__new__.__kwdefaults__ or ()))
_SAFE_OPTION = re.compile(
    r"-[DUI].+|-w|-(cl-|std=|W)[\w.=+-]+|-m(no-)?(cumode|amdgpu-ieee|unsafe-fp-atomics)"
    r"|-f(no-)?(fp-|denormal-|excess-|float16-|bfloat16-|gpu-(flush|approx)|hip-fp32|honor-|signed-"
    r"|approx-|unroll|slp-|vectorize|wrapv|strict-|protect-|[a-z-]*math)[\w=,-]*"
)


def load(path: FilePath) -> Matrix:
    """The matrix of a TOML file. The files that it names are looked for beside it."""
    return load_with(path, {})


def load_with(path: FilePath, overrides: Mapping[str, Any]) -> Matrix:
    """`overrides` are arguments of `Matrix`, which replace the file's."""
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"load takes the name of a file, not {type(path).__name__}")
    source = decode_text(read_file(path, limits.MATRIX_FILE_BYTES))
    with _within(os.fspath(path)):
        document = _parsed(source)
        _check_version(document)
        shared = _table("the file", document, ("version", "name", "matrix", *_KEYS))
        shared.pop("version", None)
        name = text("name", shared.pop("name", Path(path).stem))
        tables = several("matrix", shared.pop("matrix", {}))
        if len(tables) == 1:
            name = text("name", _table("a matrix", tables[0], (*_KEYS, "name")).get("name", name))
        return joined(_matrices(tables, shared, _Reader(Path(path).parent), overrides), name)


def _check_version(document: Table) -> None:
    """Ahead of all else, since a later version may have keys that we do not know."""
    for key, version in document.items():
        if key.strip().lower() == "version" and (type(version), version) != (int, VERSION):
            later = type(version) is int and version > VERSION
            hint = "upgrade wavesim" if later else f"write version = {VERSION}"
            message = f"its version is {version!r}, and this wavesim reads {VERSION}"
            raise UsageError(message, hint=hint)


def _matrices(
    tables: Sequence[object], shared: Table, reader: _Reader, overrides: Mapping[str, Any]
) -> Iterator[Matrix]:
    """One at a time, so that too many cells are refused before they are all made."""
    defaults = reader.arguments(shared)
    for number, table in enumerate(tables, 1):
        with _within(f"matrix {number}" if len(tables) > 1 else ""):
            own = reader.arguments(_table("a matrix", table, (*_KEYS, "name")))
            if "subjects" not in (arguments := {**defaults, **own, **overrides}):
                hint = 'add some, as in subjects = ["v_add_f32"]'
                raise UsageError("it has no subjects", hint=hint)
            matrix = Matrix(**arguments)
        yield matrix


def _parsed(source: str) -> Table:
    if "\ufffd" in "".join(line.partition("#")[0] for line in source.splitlines()):
        raise UsageError("it is not UTF-8 text", hint="save it as UTF-8")
    lines = split_lines(refuse_binary(source, "it"))
    try:
        return tomllib.loads("\n".join(lines))
    except ValueError as error:
        # Escapes show up the curly quotes and no-break spaces that pasting brings.
        place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        hint = f"the line is {lines[int(place[1]) - 1][:100]!a}" if place else None
        raise UsageError(f"it is not valid TOML: {error}", hint=hint) from None
    except RecursionError:
        raise UsageError("its lists or tables are nested too deeply") from None


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except WavesimError as error:
        error.message = f"{place}: {error.message}" if place else error.message
        raise


def _word(what: str, value: object) -> str:
    return text(what, value).strip().lower().replace("-", "_")


def _table(what: str, value: object, keys: Collection[str]) -> Table:
    """With its keys in lower case. A misspelt key must not pass for a missing one."""
    if not isinstance(value, dict):
        raise UsageTypeError(f"{what} must be a table with some of {comma(keys)}, not {value!r}")
    table = {_word("a key", key): item for key, item in value.items()}
    if len(table) < len(value):
        raise UsageError(f"{what} has a key twice, in different spellings")
    for key in table:
        if key not in keys:
            close = difflib.get_close_matches(key, keys, 1)
            hint = f"did you mean {close[0]}?" if close else f"it takes {comma(keys) or 'none'}"
            raise UsageError(f"{what} has no key {key!r}", hint=hint)
    return table


def _kind(what: str, value: object, kinds: Collection[str]) -> tuple[str, Any, Table]:
    """The key that says what a table is, its value, and the rest of the table."""
    keys = [key for key in value if _word("a key", key) in kinds] if isinstance(value, dict) else []
    if not isinstance(value, dict) or len(keys) != 1:
        raise UsageError(f"{what} needs just one of the keys {comma(kinds)}, and is {value!r}")
    rest = dict(value)
    return _word("a key", keys[0]), rest.pop(keys[0]), rest


def _made(what: str, cls: Any, table: object, *leading: object) -> Any:
    """A dataclass, from the leading fields and a table of the others."""
    others = fields(cls)[len(leading) :]
    options = _table(what, table, [field.name for field in others])
    for field in others:
        if field.default is MISSING and field.name not in options:
            raise UsageError(f"{what} needs the key {field.name}")
    return cls(*leading, **options)


def _lowered(table: object) -> object:
    if not isinstance(table, dict):
        return table
    return {k: _word(k, v) if isinstance(v, str) else v for k, v in table.items()}


def parse_mode(value: object) -> Mode | None:
    if isinstance(value, str):
        if _word("a mode", value) == "default":
            return None
        try:
            return Mode(int(value, 0))
        except ValueError:
            hint = 'write "default", a number, or in a file { rounding = "toward_zero" }'
            raise UsageError(f"{value!r} is not a mode", hint=hint) from None
    if isinstance(value, int) and not isinstance(value, bool):
        return Mode(value)
    return Mode(**_table("a mode", _lowered(value), _MODE_KEYS))


def _dtypes(value: object) -> list[object]:
    groups = {"all": DTYPES, "casts": casts()}
    # A group that is named twice is expanded once.
    names = {str(name).strip().lower(): name for name in several("dtypes", value)}
    return [dtype for key, name in names.items() for dtype in groups.get(key, [name])]


def _compare(value: object) -> object:
    """The options of a `Compare`, or a table of those for each dtype."""
    if isinstance(value, dict) and value and all(isinstance(x, dict) for x in value.values()):
        return {dtype: _made("compare", Compare, _lowered(x)) for dtype, x in value.items()}
    return _made("compare", Compare, _lowered(value))


def _ufunc(name: object) -> np.ufunc:
    found = vars(np).get(_word("numpy", name).removeprefix("np.").removeprefix("numpy."))
    if not isinstance(found, np.ufunc):
        hint = "name one such as add or sqrt; other functions need a matrix in Python"
        raise UsageError(f"{name!r} is not one of NumPy's ufuncs", hint=hint)
    return found


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def arguments(self, table: Table) -> Table:
        readers: dict[str, Callable[[Any], Any]] = {
            "subjects": lambda value: list(map(self.subject, several("subjects", value))),
            "inputs": lambda value: list(map(self.source, several("inputs", value))),
            "modes": lambda value: list(map(parse_mode, several("modes", value))),
            "compare": _compare,
            "undefined": lambda value: _word("undefined", value),
            "reference": self.reference,
            "dtypes": _dtypes,
        }
        return {key: readers[key](x) if key in readers else x for key, x in table.items()}

    def path(self, name: object) -> Path:
        return self.folder / text("a file's name", name).replace("\\", "/")

    def subject(self, value: object) -> object:
        if isinstance(value, str):
            return value
        kind, source, rest = _kind("a subject", value, _SUBJECT_KEYS)
        if kind == "instruction":
            _table("an instruction", rest, ())
            return text(kind, source)
        beside = self.folder
        if kind == "kernel_file":
            path = self.path(source)
            kind, source = "kernel", decode_text(read_file(path, limits.SOURCE_BYTES))
            beside = path.parent
        elif kind == "ir_file":
            kind, source = "ir", self.path(source)
        for key, names in rest.items():  # now, since reading bitcode runs the compiler
            if _word("a key", key) == "compilers":
                _check_compilers(names)
        subject = _made(f"the {kind}", _SUBJECTS[kind], rest, source)
        if not isinstance(subject, Expression | KernelTemplate | IR):
            return subject
        for option in subject.options:
            _check_option(option)
        if isinstance(subject, IR) or "include" not in str(source):
            return subject
        folders = f"-working-directory={self.folder.absolute()}", "-iquote", str(beside.absolute())
        return replace(subject, options=(*subject.options, *folders))

    def reference(self, value: object) -> object:
        others: dict[str, Callable[[Any], object]] = {
            "numpy": _ufunc,
            "exact": Exact,
            "arch": OtherTarget,
            "manual": lambda name: read_manual(self.path(name)),
        }
        if isinstance(value, str):
            return value
        kind, argument, rest = _kind("the reference", value, (*others, *_SUBJECT_KEYS))
        if kind not in others:
            return self.subject(value)
        _table("the reference", rest, ())
        return others[kind](argument)

    def source(self, value: object) -> object:
        """A name, or a table such as `{ random = 1000, seed = 1 }`."""
        table = {value: {}} if isinstance(value, str) else value
        kind, argument, rest = _kind("an item of inputs", table, (*_SOURCES, "arrays"))
        if kind == "arrays":
            _table(kind, rest, ())
            items = several(kind, argument)
            return Arrays(*(self.array(x) if isinstance(x, str) else x for x in items))
        leading = [] if argument is True or argument == {} else [argument]
        if leading and kind != "random":
            raise UsageError(f"write {kind} = true, not {argument!r}")
        return _made(kind, _SOURCES[kind], rest, *leading)

    def array(self, name: str) -> Array:
        path = self.path(name)
        if not path.is_file():
            raise UsageError(f"cannot read {path}: there is no such file")
        try:
            return np.lib.format.open_memmap(path, "r")
        except Exception as error:  # NumPy's parser raises all sorts
            raise UsageError(f"cannot read {path} as a .npy file of numbers: {error}") from None


def _check_compilers(names: object) -> None:
    for name in several("compilers", names):
        if not re.fullmatch(r"clang(-\d+)?|zig", text("a compiler", name)):
            hint = "name clang, clang-NN or zig; a matrix in Python can name any program"
            raise UsageError(f"a file may not run {name!r} as the compiler", hint=hint)


def _check_option(option: str) -> None:
    """Some of clang's options load plugins, run programs or write files."""
    if not _SAFE_OPTION.fullmatch(option):
        hint = "a matrix in Python can pass any option"
        raise UsageError(f"a file may not pass {option!r} to the compiler", hint=hint)
