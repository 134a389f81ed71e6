"""`wavesim disasm`: machine code to text."""

from __future__ import annotations

import argparse
import re

from wavesim import limits
from wavesim.cli.listings import listing_lines
from wavesim.cli.programs import add_program_options, load_program
from wavesim.errors import UsageError
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.runtime.launch.functions import functions_of
from wavesim.runtime.launch.module import Module
from wavesim.support.files import read_file


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_options(parser, required=False)
    parser.add_argument("--raw", action="store_true", help="the file is bare code, as a .bin is")
    parser.add_argument(
        "--hex", help="the code itself: bytes (00 00 b0 bf), or words of 8 digits (BFB00000)"
    )


def run(options: argparse.Namespace) -> None:
    if (options.file is None) == (options.hex is None):
        raise UsageError("give either a file or --hex")
    if not (options.hex or options.raw or options.file.suffix.lower() == ".bin"):
        return print_module(load_program(options), options.kernel)
    if options.kernel or options.clang_options or options.rocm:
        raise UsageError("--kernel, -X and --rocm do not apply to bare code")
    code = _from_hex(options.hex) if options.hex else read_file(options.file, limits.IMAGE_BYTES)
    if not code:
        raise UsageError(f"{options.file or '--hex'} is empty")
    target = find_target(options.arch or DEFAULT_ARCH)
    for line in listing_lines(code, 0, target, target.wave_size(options.wave_size), {}):
        print(line)


def print_module(module: Module, kernel: str | None) -> None:
    only = module[kernel] if kernel else None
    for code, start, data, labels in functions_of(module, only):
        origin = code.origin
        labels = {name: address - origin for name, address in labels.items()}
        for line in listing_lines(data, start - origin, code.target, code.wave_size, labels):
            print(line)


def _from_hex(text: str) -> bytes:
    code = b""
    for item in re.findall(r"[^\s,\[\]]+", text):
        digits = item.lower().removeprefix("0x")
        if not re.fullmatch(r"[0-9a-f]{2}|[0-9a-f]{8}", digits):
            hint = "separate bytes of 2 digits, or little-endian words of 8, with spaces"
            raise UsageError(f"{item!r} is neither a byte nor a word in hex", hint=hint)
        code += bytes.fromhex(digits)[::-1]
    return code
