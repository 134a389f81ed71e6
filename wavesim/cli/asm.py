"""`wavesim asm`: text to machine code."""

from __future__ import annotations

import argparse
import sys

from wavesim import limits
from wavesim.cli.flags import add_target, check_outputs, noting_old_files
from wavesim.cli.listings import listing_lines
from wavesim.errors import UsageError
from wavesim.support.files import read_file, write_files
from wavesim.toolchain.asm.assembler import assemble_unit
from wavesim.toolchain.asm.code_object import code_object_of
from wavesim.toolchain.asm.program import program_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="assembly, or - for standard input")
    parser.add_argument("-e", "--text", help="the assembly itself, in place of a file")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write a code object if the text has a kernel, else bare code (default: list it)",
    )
    parser.add_argument("--raw", action="store_true", help="make bare code even of a kernel")
    add_target(parser)


def run(options: argparse.Namespace) -> None:
    with noting_old_files(filter(None, [options.output])):
        _assemble(options)


def _assemble(options: argparse.Namespace) -> None:
    if (options.file is None) == (options.text is None):
        raise UsageError("give either a file or --text")
    source, filename = _read(options)
    if options.output:
        check_outputs([options.output], spare=[filename] if filename else [])
    unit = assemble_unit(source, options.arch, options.wave_size, filename)
    if unit.kernels and not options.raw:
        code_object = code_object_of(unit)
        if options.output:
            return write_files({options.output: code_object})
        return _list_code_object(code_object)
    program = program_of(unit)
    if not (program.code or program.data):
        raise UsageError(f"{filename or 'the text'} has no instructions")
    if options.output:
        return write_files({options.output: program.code + program.data})
    for line in listing_lines(program.code, 0, unit.target, program.wave_size, program.labels):
        print(line)


def _read(options: argparse.Namespace) -> tuple[bytes, str | None]:
    if options.text is not None:
        return options.text.encode(errors="surrogateescape"), None
    if options.file != "-":
        return read_file(options.file, limits.ASSEMBLY_BYTES), options.file
    source = sys.stdin.buffer.read(limits.ASSEMBLY_BYTES + 1) if sys.stdin else b""
    if len(source) > limits.ASSEMBLY_BYTES:
        raise UsageError(f"standard input is over the limit of {limits.ASSEMBLY_BYTES:,} bytes")
    return source, None


def _list_code_object(data: bytes) -> None:
    from wavesim.cli.disasm import print_module
    from wavesim.runtime.launch.module import load

    print_module(load(data), None)
