"""Without any one wait, barrier, cache control or pause, a kernel is reported or needs none."""

import re
import struct
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import wavesim
from tests.corpus import check_case, fresh_arguments
from tests.corpus.cases import CASES
from tests.llvm_tools import build
from tests.observers.checks import hazards, pauses
from wavesim.machine.hooks import Observer
from wavesim.observers.checks.hazards.check import Hazards
from wavesim.observers.checks.report import Report
from wavesim.observers.checks.session import KINDS
from wavesim.observers.checks.waits import Waits
from wavesim.runtime.dispatch import run_dispatch

S_NOP = struct.pack("<I", 0xBF800000)
NOWHERE = -1
SAMPLE = {
    ("reduce", "gfx1100", 32),
    ("histogram", "gfx1030", 64),
    ("last_block", "gfx1201", 32),
    ("cached", "gfx950", 64),
    ("flat_pointers", "gfx942", 64),
    ("saxpy", "gfx1151", 32),
    ("atomics", "gfx1250", 32),
}
# The corpus hands results on as `volatile`, which goes past the caches. This one does not.
(LAST_BLOCK,) = (case for case in CASES if case.name == "last_block")
CACHED = replace(
    LAST_BLOCK, name="cached", source=LAST_BLOCK.source.read_text().replace("volatile", "")
)
BUILDS = [
    pytest.param(
        case,
        arch,
        size,
        id=f"{case.name}-{arch}-wave{size}",
        marks=() if (case.name, arch, size) in SAMPLE else pytest.mark.slow,
    )
    for case in [*CASES, CACHED]
    for arch, size in case.targets()
]


def mutations(texts):
    """What kind each is, and the addresses to blank. The halves of RDNA4's barrier go together."""
    addresses = list(texts)
    for i, (address, text) in enumerate(texts.items()):
        if hazards.MEMORY_WAIT.match(text) or text == "s_barrier":
            yield "waits", {address}
        elif text.startswith("s_barrier_signal"):
            wait = next(a for a in addresses[i:] if texts[a].startswith("s_barrier_wait"))
            yield "waits", {address, wait}
        elif hazards.WRITE_BACK.match(text) or hazards.INVALIDATION.match(text):
            yield "caches", set(range(address, addresses[i + 1], 4))


def blanked(elf, addresses):
    (table,), (count,) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<H", elf, 56)
    segments = [struct.unpack_from("<IIQQ", elf, table + 56 * i) for i in range(count)]
    shift = next(at - address for kind, flags, at, address in segments if kind == 1 and flags & 1)
    mutant = bytearray(elf)
    for address in addresses:
        mutant[address + shift : address + shift + 4] = S_NOP
    return bytes(mutant)


def is_reported(elf, case, launch):
    kernel = wavesim.load(elf)[case.kernel]
    try:
        kernel.launch(launch.grid, launch.block, fresh_arguments(launch), check="waits,races")
    except (
        wavesim.CheckFailed,
        wavesim.MemoryFault,
        wavesim.StepLimitExceeded,
        wavesim.Deadlock,
    ) as error:
        return bool(error.findings)
    return False


class Without(Observer):
    """A check that is not shown one instruction, so that one launch can try many mutants. That
    suits those which change no result, and `s_nop`, for which anything else would stand in."""

    def __init__(self, check, run, address):
        self.pc, self.report = run.listing.origin + address, Report(run, frozenset(KINDS))
        self.check, self.findings = check(self.report), self.report.findings
        self.start, self.finish = self.check.start, self.check.finish

    def before(self, waves, step):
        return not self.findings and waves.pc != self.pc and self.check.before(waves, step)


def launch_without_each(addresses, check, paths, kernel, launch):
    """The path of each wave, and the addresses that the check finds to be needed."""
    dispatch, space = kernel._prepare(launch.grid, launch.block, fresh_arguments(launch), 0, None)
    run, recorder = kernel._describe(dispatch, None), paths(kernel._code.origin)
    mutants = {address: Without(check, run, address) for address in [NOWHERE, *addresses]}
    observers = [recorder, *mutants.values()]
    run_dispatch(dispatch, kernel._code, space, max_steps=None, observers=observers)
    assert not mutants[NOWHERE].findings
    return dict(recorder.paths), {address for address in addresses if mutants[address].findings}


@pytest.mark.thorough
@pytest.mark.parametrize(("case", "arch", "wave_size"), BUILDS)
def test_every_survivor_is_redundant(case, arch, wave_size, record_property):
    path, launch = build(case.source, arch, wave_size), case.make(np.random.default_rng(0), 1)
    texts, elf = hazards.listing(path, wave_size), path.read_bytes()
    waits = [address for address, text in texts.items() if hazards.MEMORY_WAIT.match(text)]
    kernel = wavesim.load(elf)[case.kernel]
    paths, needed = launch_without_each(waits, Waits, hazards.PathsAndTouches, kernel, launch)
    reached = {address for steps in paths.values() for address, _ in steps}
    killed, counts = [], Counter()
    for kind, removed in mutations(texts):
        if removed & reached:
            is_killed = bool(removed & needed) or is_reported(blanked(elf, removed), case, launch)
            counts[kind, is_killed] += 1
            killed += [removed] * is_killed
            where = f"{min(removed):#x}: {texts[min(removed)]}"
            assert is_killed or hazards.hazard(paths, texts, removed, arch) is None, where
    # The second opinion is not one that finds everything redundant.
    assert hazards.hazard(paths, texts, killed[0], arch)
    assert hazards.hazard(paths, texts, killed[-1], arch)
    record_property("mutants", dict(counts))


@pytest.mark.parametrize(("case", "arch", "wave_size"), BUILDS)
def test_every_surviving_pause_is_needless(case, arch, wave_size, record_property):
    path = build(case.source, arch, wave_size, clang=22)  # 19 knows fewer hazards
    texts, launch = hazards.listing(path, wave_size), case.make(np.random.default_rng(0), 1)
    last = max(at for at, text in texts.items() if not re.match("s_nop|s_code_end", text))
    every = [at for at, text in texts.items() if pauses.PAUSE.match(text) and at < last]
    kernel = wavesim.load(path)[case.kernel]
    steps, needed = launch_without_each(every, Hazards, hazards.Paths, kernel, launch)
    paths, counts = {tuple(address for address, _ in path) for path in steps.values()}, Counter()
    for at, stretches in pauses.surroundings(paths, texts, every, arch).items():
        if stretches:
            counts["pauses", at in needed] += 1
            # A few that are needed show that the second opinion can tell.
            if at not in needed or counts["pauses", True] <= 3:
                reason = pauses.why_needed(at, stretches, texts, arch, wave_size)
                assert bool(reason) == (at in needed), (f"{at:#x}: {texts[at]}", reason)
    record_property("mutants", dict(counts))


@pytest.mark.parametrize("opt", ["O2", pytest.param("O0", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("case", "arch", "wave_size"), BUILDS)
def test_compiled_kernels_raise_no_alarm(case, arch, wave_size, opt):
    check_case(case, wavesim.load(build(case.source, arch, wave_size, opt)), check="all")
