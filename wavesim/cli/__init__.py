"""The `wavesim` command.

A subcommand is a module of this package with `configure(parser)` and `run(options)`, which may
return a status. It is imported only when it is asked for.
"""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from wavesim import __version__
from wavesim.errors import WavesimError

COMMANDS = {
    "matrix": "check instructions or code against a reference, for every dtype",
    "demo": "run the example kernel and check it against NumPy",
    "run": "launch a kernel on .npy files",
    "info": "list a program's kernels, their arguments and any unsupported instructions",
    "asm": "assemble text",
    "disasm": "disassemble machine code",
    "explain": "show what an instruction does",
    "coverage": "list the instructions that are modelled, and those that are refused",
    "manual": "check the instructions' definitions against one of AMD's manuals",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except WavesimError as error:
        print(f"wavesim: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, MemoryError) as error:
        print(f"wavesim: {error}" if str(error) else "wavesim: out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _run(arguments: list[str]) -> int:
    name = _top_parser().parse_args(arguments[:1] or ["--help"]).command
    command = import_module(f"{__name__}.{name}")
    summary = COMMANDS[name]
    parser = _Parser(
        prog=f"wavesim {name}",
        description=f"{summary[0].upper()}{summary[1:]}.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.configure(parser)
    parse = (
        parser.parse_intermixed_args if getattr(command, "INTERMIXED", False) else parser.parse_args
    )
    return int(command.run(parse(arguments[1:])) or 0)


def _top_parser() -> _Parser:
    parser = _Parser(
        prog="wavesim",
        usage="wavesim COMMAND ...",
        description="A bit-exact emulator for AMD GPU machine code.",
        epilog="commands:\n" + "\n".join(f"  {n:<10}{text}" for n, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"wavesim {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    return parser
