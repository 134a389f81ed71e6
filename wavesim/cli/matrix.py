"""`wavesim matrix`: runs matrices, shows their grid and saves their reports."""

from __future__ import annotations

import argparse
import os
import re
from contextlib import nullcontext
from typing import Any

from rich.console import Console

from wavesim.cli.flags import add_targets, check_outputs, noting_old_files
from wavesim.errors import UsageError
from wavesim.matrix import Edges, Exhaustive, Matrix, Random, built_in
from wavesim.matrix.catalogue import BUILT_IN
from wavesim.matrix.definition import joined
from wavesim.matrix.executors import dask_client
from wavesim.matrix.formats import FORMATS, PICTURES, suffix_of
from wavesim.matrix.formats.plot import new_figure
from wavesim.matrix.inputs import Constants
from wavesim.matrix.toml_files import load_with, parse_mode
from wavesim.support.escapes import printable
from wavesim.support.options import whole

_FORMS = """\
matrices:
  instructions  every instruction that has a built-in reference (the default)
  expressions   C operators and casts in every dtype; needs clang
  checks.toml   your own
  v_add_f16     one instruction, or a glob, against its built-in reference

The status is 0 only if every cell ran and passed.
"""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with the status of a failed cell


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _FORMS
    add = parser.add_argument
    add("matrices", nargs="*", metavar="MATRIX", help="see below")
    add_targets(parser)
    add("--mode", action="append", help="a MODE such as 0x3f0, or `default`; may be repeated")
    add(
        "--select",
        action="append",
        metavar="GLOB",
        help="only the cells whose subject, dtype or id matches; may be repeated",
    )
    add("--exhaustive", action="store_true", help="take every bit pattern as the inputs")
    add("--random", type=int, metavar="N", help="take edge values and N random cases as the inputs")
    add("--seed", type=int, metavar="N", help="the random cases' seed (default: 0)")
    add("--check", nargs="?", const="all", metavar="NAMES", help="as for `wavesim run`")
    add("--undefined", choices=("skip", "fail"), help="for cases that C leaves undefined")
    add("--list", action="store_true", help="print the ids of the cells, and run nothing")
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help=f"{', '.join(FORMATS)}: XML is JUnit, and a picture is a plot; may be repeated",
    )
    add("-j", "--workers", type=int, metavar="N", help="processes (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add("--checkpoint", metavar="FILE", help="record finished work here, and skip what it has")


def run(options: argparse.Namespace) -> int:
    with noting_old_files(options.output):
        return _run(options)


def _run(options: argparse.Namespace) -> int:
    overrides = _overrides(options)
    matrices = [_matrix(name, overrides) for name in options.matrices or ["instructions"]]
    matrix = joined(matrices, " + ".join(each.name for each in matrices))
    matrix = matrix.select(*options.select) if options.select else matrix
    if options.list:
        print(*(printable(cell.id) for cell in matrix.cells), sep="\n")
        return 0
    if set(map(suffix_of, options.output)) & set(PICTURES):
        new_figure()  # it needs an extra, which is better said before a long run
    kept = [*options.matrices, *filter(None, [options.checkpoint])]
    check_outputs(options.output, spare=kept)
    with dask_client(options.scheduler) if options.scheduler else nullcontext() as executor:
        report = matrix.run(
            workers=options.workers, executor=executor, checkpoint=options.checkpoint
        )
    try:
        report.save(*options.output)
    finally:
        _Console(soft_wrap=True).print(report)
    return 0 if report.ok else 1


def _overrides(options: argparse.Namespace) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    if options.arch:
        overrides["archs"] = options.arch
    if options.check:
        overrides["check"] = options.check
    if options.undefined:
        overrides["undefined"] = options.undefined
    if options.mode:
        overrides["modes"] = list(map(parse_mode, options.mode))
    if options.random is not None or options.seed is not None:
        if options.exhaustive:
            raise UsageError("--exhaustive leaves nothing for --random or --seed to choose")
        count = 20_000 if options.random is None else whole("--random", options.random, 1)
        overrides["inputs"] = [Edges(), *_random_halves(count, options.seed or 0), Constants()]
    elif options.exhaustive:
        overrides["inputs"] = Exhaustive()
    return overrides


def _random_halves(count: int, seed: int) -> list[Random]:
    """Half are weighted, and so is the odd one."""
    weighted = Random(count - count // 2, seed=seed, weighted=True)
    return [weighted, Random(count // 2, seed=seed)] if count > 1 else [weighted]


def _matrix(name: str, overrides: dict[str, Any]) -> Matrix:
    if name.lower() in BUILT_IN:
        return built_in(name.lower(), **overrides)
    if re.fullmatch(r"[vs]_[\w*?\[\]!]+", name, re.IGNORECASE) and not os.path.isfile(name):
        return Matrix(name, name=name, **overrides)
    if name.lower().endswith(".py"):
        raise UsageError(f"{name} is not TOML", hint="run it with python, and call Matrix.run()")
    if not os.path.exists(name) and "." not in name:
        hint = f"name {' or '.join(BUILT_IN)}, a mnemonic or a TOML file"
        raise UsageError(f"there is no matrix {name!r}", hint=hint)
    return load_with(name, overrides)
