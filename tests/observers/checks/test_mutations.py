"""Without any one of its waits or barriers, a kernel either is reported or did not need it."""

import re
import struct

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
from wavesim.runtime.dispatch import run_dispatch

S_NOP = struct.pack("<I", 0xBF800000)
SAMPLE = {
    ("reduce", "gfx1100", 32),
    ("histogram", "gfx1030", 64),
    ("last_block", "gfx1201", 32),
    ("last_block", "gfx950", 64),
    ("flat_pointers", "gfx942", 64),
    ("saxpy", "gfx1151", 32),
}
BUILDS = [
    pytest.param(
        case,
        arch,
        size,
        id=f"{case.name}-{arch}-wave{size}",
        marks=() if (case.name, arch, size) in SAMPLE else pytest.mark.slow,
    )
    for case in CASES
    for arch, size in case.targets()
]


def mutations(texts):
    """The addresses to blank. The two halves of RDNA4's barrier go together."""
    addresses = list(texts)
    for i, (address, text) in enumerate(texts.items()):
        if hazards.MEMORY_WAIT.match(text) or text == "s_barrier":
            yield {address}
        elif text.startswith("s_barrier_signal"):
            yield {address, next(a for a in addresses[i:] if texts[a].startswith("s_barrier_wait"))}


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


@pytest.mark.parametrize(("case", "arch", "wave_size"), BUILDS)
def test_every_survivor_is_redundant(case, arch, wave_size, record_property):
    path, launch = build(case.source, arch, wave_size), case.make(np.random.default_rng(0), 1)
    texts, elf = hazards.listing(path), path.read_bytes()
    paths = hazards.record(wavesim.load(elf)[case.kernel], launch, fresh_arguments(launch))
    reached = {address for steps in paths.values() for address, _ in steps}
    killed, survivors = [], []
    for removed in mutations(texts):
        reported = removed & reached and is_reported(blanked(elf, removed), case, launch)
        (killed if reported else survivors).append(removed)
    for removed in survivors:
        if removed & reached:
            where = [f"{address:#x}: {texts[address]}" for address in removed]
            assert hazards.hazard(paths, texts, removed, arch) is None, where
    # The second opinion is not one that finds everything redundant.
    assert hazards.hazard(paths, texts, killed[0], arch)
    assert hazards.hazard(paths, texts, killed[-1], arch)
    unreached = sum(not removed & reached for removed in survivors)
    record_property("mutants", (len(killed), len(survivors) - unreached, unreached))


class Without(Observer):
    """The hazards check of code that lacks one pause. A pause changes no result, and any
    instruction in its place would be a wait state, so the check is just not shown it."""

    def __init__(self, run, address):
        self.pc, self.report = run.listing.origin + address, Report(run, frozenset(["hazards"]))
        self.check = Hazards(self.report)
        self.start, self.finish = self.check.start, self.check.finish

    def before(self, waves, step):
        return waves.pc != self.pc and self.check.before(waves, step)


@pytest.mark.parametrize(("case", "arch", "wave_size"), BUILDS)
def test_every_surviving_pause_is_needless(case, arch, wave_size, record_property):
    path = build(case.source, arch, wave_size, clang=22)
    texts, launch = hazards.listing(path), case.make(np.random.default_rng(0), 1)
    kernel = wavesim.load(path)[case.kernel]
    dispatch, space = kernel._prepare(launch.grid, launch.block, fresh_arguments(launch), 0, None)
    run, recorder = kernel._describe(dispatch, None), hazards.Paths(kernel._code.origin)
    # The code of a kernel is followed by s_nop, as padding.
    last = max(at for at, text in texts.items() if not re.match("s_nop|s_code_end", text))
    mutants = {at: Without(run, at) for at in texts if pauses.PAUSE.match(texts[at]) and at < last}
    whole = Without(run, -1)
    observers = [recorder, whole, *mutants.values()]
    run_dispatch(dispatch, kernel._code, space, max_steps=None, observers=observers)
    assert not whole.report.findings
    paths = {tuple(address for address, _ in steps) for steps in recorder.paths.values()}
    killed = needless = 0
    for at, stretches in pauses.surroundings(paths, texts, mutants, arch).items():
        is_killed = bool(mutants[at].report.findings)
        # The second opinion must also be one that finds some needed.
        if stretches and not (is_killed and killed > 2):
            reason = pauses.why_needed(at, stretches, texts, arch, wave_size)
            assert bool(reason) == is_killed, (
                f"{at:#x}: {texts[at]}",
                reason,
                mutants[at].report.findings,
            )
        killed, needless = killed + is_killed, needless + bool(stretches and not is_killed)
    record_property("pauses", (killed, needless))


@pytest.mark.parametrize("opt", ["O2", pytest.param("O0", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("case", "arch", "wave_size"), BUILDS)
def test_compiled_kernels_raise_no_alarm(case, arch, wave_size, opt):
    check_case(case, wavesim.load(build(case.source, arch, wave_size, opt)), check="all")
