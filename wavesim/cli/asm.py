"""`wavesim asm`: text to machine code."""

from __future__ import annotations

import argparse
import sys

from wavesim import limits
from wavesim.asm.code_object import assemble_code_object
from wavesim.asm.program import assemble_text
from wavesim.cli.listings import listing_lines
from wavesim.errors import UsageError
from wavesim.files import decode_text, read_file, write_files
from wavesim.isa.targets import DEFAULT_ARCH, find_target


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", help="an assembly file, or - for standard input")
    source.add_argument("-e", "--text", help="the assembly itself")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write a code object if the text has a kernel, else raw code (default: list it)",
    )
    parser.add_argument("--raw", action="store_true", help="write raw code even for a kernel")
    parser.add_argument("--arch", help=f"the target (default: the text's own, or {DEFAULT_ARCH})")
    parser.add_argument("--wave-size", type=int, choices=(32, 64))


def run(options: argparse.Namespace) -> None:
    source, filename = _read(options)
    settings = {"arch": options.arch, "wave_size": options.wave_size, "filename": filename}
    if ".amdhsa_kernel" in decode_text(source).lower() and not options.raw:
        code_object = assemble_code_object(source, **settings)
        if options.output:
            return write_files({options.output: code_object})
        return _list_code_object(code_object)
    program = assemble_text(source, **settings)
    if options.output:
        return write_files({options.output: program.code + program.data})
    target = find_target(program.arch)
    for line in listing_lines(program.code, 0, target, program.wave_size, program.labels):
        print(line)


def _read(options: argparse.Namespace) -> tuple[bytes, str | None]:
    if options.text is not None:
        return options.text.encode(errors="surrogateescape"), None
    if options.file != "-":
        return read_file(options.file, limits.ASSEMBLY_BYTES), options.file
    source = sys.stdin.buffer.read(limits.ASSEMBLY_BYTES + 1)
    if len(source) > limits.ASSEMBLY_BYTES:
        raise UsageError(f"standard input is over the limit of {limits.ASSEMBLY_BYTES:,} bytes")
    return source, None


def _list_code_object(data: bytes) -> None:
    from wavesim.cli.disasm import print_module
    from wavesim.launch.module import load

    print_module(load(data), None)
