"""The `wavesim` command.

A subcommand is a module of this package with `configure(parser)` and `run(options)`, which may
return a status. It is imported only when it is asked for.
"""

from __future__ import annotations

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from wavesim import __version__
from wavesim.errors import WavesimError

COMMANDS = {
    "matrix": "check instructions or code against a reference, for every dtype",
    "prove": "prove or refute that one snippet of assembly may replace another",
    "demo": "run the example kernel and check it against NumPy",
    "run": "launch a kernel on .npy files",
    "info": "list a program's kernels, their arguments and any unsupported instructions",
    "asm": "assemble text",
    "disasm": "disassemble machine code",
    "explain": "show what an instruction does",
    "coverage": "list the instructions that are modelled, and those that are refused",
    "manual": "check the instructions' definitions against one of AMD's manuals",
}
_CHECK_NAMES = re.compile("(?!null)[a-zA-Z, ]+")  # misspelt ones too, but no argument of a kernel


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a later option shares its start.
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            _flush()
    except WavesimError as error:
        return _fail(1, str(error), error)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 141
    except OSError as error:
        return _fail(1, str(error), error)
    except MemoryError as error:
        return _fail(1, str(error) or "out of memory", error)
    except KeyboardInterrupt as error:
        return _fail(130, "interrupted", error)


def _fail(status: int, message: str, error: BaseException) -> int:
    print(f"wavesim: {message}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return status


def _flush() -> None:
    """What cannot be written is dropped, or Python would try again at exit and complain."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _run(arguments: list[str]) -> int:
    name = _top_parser().parse_args(arguments[:1] or ["--help"]).command
    parser = command_parser(name)
    if "" in arguments:  # as from a shell variable that is not set
        parser.error("an argument is empty")
    options = parser.parse_intermixed_args(_with_values_attached(arguments[1:]))
    return int(_command(name).run(options) or 0)


def _command(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def command_parser(name: str) -> argparse.ArgumentParser:
    summary = COMMANDS[name]
    parser = _Parser(prog=f"wavesim {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    _command(name).configure(parser)
    return parser


def _with_values_attached(arguments: list[str]) -> list[str]:
    """argparse would take no value in `-X -O0`, and a file for the value in `--check k.cl`."""
    words: list[str] = []
    for word in arguments:
        match words[-1:]:
            case ["-X"]:
                words[-1] += word
            case ["--check"] if not _CHECK_NAMES.fullmatch(word):
                words += ["all", word]
            case _:
                words.append(word)
    return words


def _top_parser() -> _Parser:
    parser = _Parser(
        prog="wavesim",
        usage="wavesim COMMAND ...",
        description="A bit-exact emulator for AMD GPU machine code.",
        epilog="commands:\n" + "\n".join(f"  {n:<10}{text}" for n, text in COMMANDS.items()),
    )
    parser.add_argument("--version", action="version", version=f"wavesim {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    return parser
