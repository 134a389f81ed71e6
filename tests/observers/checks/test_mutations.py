"""Without any one of its waits or barriers, a kernel either is reported or did not need it."""

import struct

import numpy as np
import pytest

import wavesim
from tests.corpus import check_case, fresh_arguments
from tests.corpus.cases import CASES
from tests.llvm_tools import build
from tests.observers.checks import hazards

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


@pytest.mark.parametrize("opt", ["O2", pytest.param("O0", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("case", "arch", "wave_size"), BUILDS)
def test_compiled_kernels_raise_no_alarm(case, arch, wave_size, opt):
    check_case(case, wavesim.load(build(case.source, arch, wave_size, opt)), check="all")
