"""The tables of hazards alone, for sequences that have no addresses with which to run."""

from functools import cache

import wavesim
from wavesim.compiler.steps import compiler_for
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import find_target
from wavesim.observers.checks.hazards.check import TABLES
from wavesim.observers.checks.hazards.operations import Operation
from wavesim.observers.checks.hazards.paths import Paths


@cache
def operation(arch, wave_size, line):
    target = find_target(arch)
    code = bytes(wavesim.assemble(line, arch=arch, wave_size=wave_size))
    return Operation(compiler_for(target, wave_size, built_in()).step(code, 0, target.default_mode))


def breaches(arch, wave_size, lines, expert=False):
    paths, found = Paths(TABLES[find_target(arch).generation]), []
    state = paths.start()
    for pc, line in enumerate(lines):
        state, new = paths.move(state, pc, operation(arch, wave_size, line), expert)
        found += new
    return found
