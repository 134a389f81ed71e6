"""`wavesim prove`: whether one snippet may replace another."""

from __future__ import annotations

import argparse
import os

from wavesim import limits
from wavesim.cli.flags import add_target
from wavesim.errors import UsageError
from wavesim.isa.targets import DEFAULT_ARCH, find_target
from wavesim.matrix.comparison import Compare
from wavesim.matrix.toml_files import parse_mode
from wavesim.support.extras import need
from wavesim.support.files import decode_text, read_file, refuse_binary

_FORMS = """\
A snippet is a file, or else the assembly itself. A register may have a type, as in v0=f32.
The status is 0 only if the rule is proved, or with --allow-sampled if it is not refuted.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _FORMS
    add = parser.add_argument
    add("original", metavar="ORIGINAL", help="a snippet")
    add("replacement", metavar="REPLACEMENT", help="the snippet that would replace it")
    add("--assume", metavar="SNIPPET", help="it sets VCC in the lanes that the rule is claimed for")
    repeated = {
        "--outputs": "to compare (default: all that are written)",
        "--inputs": "with a type",
    }
    for flag, which in repeated.items():
        add(flag, action="extend", type=_registers, metavar="REGISTERS", help=f"registers {which}")
    add_target(parser, from_input=False)
    add("--exec", action="append", type=mask, metavar="MASK", help="EXEC (default: any)")
    add("--mode", action="append", help="a MODE such as 0x3f0, `default` or `all`; may be repeated")
    add("--nans", choices=("bits", "any"), default="bits", help="how NaNs are compared")
    add("--zeros", choices=("bits", "any"), default="bits", help="how +0 and -0 are compared")
    add("--ulps", type=int, default=0, metavar="N", help="by how much typed outputs may differ")
    add("--allow-sampled", action="store_true", help="succeed if a search finds no difference")


def mask(text: str) -> int:
    return int(text, 0)


def _registers(text: str) -> list[tuple[str, str | None]]:
    parts = (word.partition("=") for word in text.split(","))
    return [(name, type or None) for name, _, type in parts]


def _snippet(argument: str) -> str:
    is_name = argument.endswith((".s", ".S", ".asm")) and len(argument.split()) == 1
    if is_name or os.path.exists(argument):
        return refuse_binary(decode_text(read_file(argument, limits.ASSEMBLY_BYTES)), argument)
    if ";" in argument and "\n" not in argument:  # the rest would silently be a comment
        raise UsageError(f"; starts a comment in {argument!r}", hint="give each instruction a line")
    return argument


def run(options: argparse.Namespace) -> int:
    for module in ("hypothesis", "z3"):
        need(module, "wavesim prove", "hypothesis")
    from hypothesis import settings

    from wavesim import strategies
    from wavesim.strategies.counterexample import Refuted

    arch, modes = options.arch or DEFAULT_ARCH, options.mode or ["default"]
    default = find_target(arch).default_mode
    listed = [
        default if x is None else x for x in map(parse_mode, (x for x in modes if x != "all"))
    ]
    settings.register_profile("wavesim prove", derandomize=True, database=None)
    settings.load_profile("wavesim prove")
    try:
        verdict = strategies.assert_equivalent(
            _snippet(options.original),
            _snippet(options.replacement),
            outputs=options.outputs and dict(options.outputs),
            inputs=dict(options.inputs or ()),
            arch=arch,
            wave_size=options.wave_size,
            exec=options.exec,
            mode=strategies.modes(arch=arch) if "all" in modes else listed,
            compare=Compare(nans=options.nans, zeros=options.zeros, ulps=options.ulps),
            assume=options.assume and _snippet(options.assume),
        )
    except Refuted as counterexample:
        print(f"refuted: {counterexample}")
        return 1
    print(verdict)
    return 0 if verdict.proved or options.allow_sampled else 1
