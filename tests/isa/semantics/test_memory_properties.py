"""What holds for every global, flat, buffer and scalar access, with no model of what it does."""

import re
from copy import copy
from random import Random

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.memory_cases import LDS_SIZE, SCRATCH_SIZE, SGPRS, VGPRS, Maker
from tests.isa.semantics.memory_model import ADDRESS, DATA, RESULT, SBASE, SDATA, SOFFSET
from tests.isa.semantics.test_memory import ACCESSES, ARCHS

WITH_ADDRESSES = [case for case in ACCESSES if not case[1].startswith(("ds_", "scratch_"))]


def outcome(maker, text):
    """Runs an instruction, and copies all that it could have changed."""
    wave = maker.wave
    wave.run(text)
    after = {"v": wave.vgpr[..., :VGPRS], "s": wave.sgpr[:, :SGPRS], "lds": wave.lds}
    after = {name: array.copy() for name, array in after.items()}
    if maker.has_scratch:
        after["scratch"] = maker.move_scratch("load").copy()
    return after | {"memory": maker.memory.copy()}


class Trial:
    """One instruction in a random state, which can be run again and again with a change."""

    def __init__(self, arch, mnemonic, seed):
        self.maker = maker = Maker(arch, mnemonic, seed)
        self.text, self.states, self.memory = maker.text(), maker.states(), maker.memory.copy()
        masks = [[state.exec >> lane & 1 for lane in range(maker.lanes)] for state in self.states]
        self.inactive = np.array(masks) == 0

    def reset(self):
        self.maker.memory[:] = self.memory
        self.maker.load(self.states)
        return self.maker.wave

    def run(self, text=None):
        return outcome(self.maker, text or self.text)

    def assert_same(self, got, want, claim):
        for name in want:
            assert np.array_equal(got[name], want[name]), f"{self.text}: {claim} changes {name}"


def check_inactive_lanes(trial, usual):
    """They keep their registers, and wild addresses and data in them do no harm."""
    vgpr = trial.reset().vgpr[..., :VGPRS]
    noise = np.random.default_rng(0).integers(2**32, size=vgpr.shape, dtype=np.uint32)
    vgpr[trial.inactive] = noise[trial.inactive]
    want = usual | {"v": np.where(trial.inactive[..., None], noise, usual["v"])}
    trial.assert_same(trial.run(), want, "noise in inactive lanes")


def check_aliasing(trial):
    """Move the destination onto each source. With the same old contents, the result is the same."""
    match = re.match(rf"\w+ (v\[?{RESULT}|s\[?{SDATA})(?::(\d+)\])?,", trial.text)
    if not match or (match[1][0] == "s" and "load" not in trial.text):
        return
    file = match[1][0]
    first, sources = (RESULT, (ADDRESS, DATA)) if file == "v" else (SDATA, (SBASE, SOFFSET))
    count = int(match[2] or first) - first + 1
    for source in sources if count <= 8 else (0,):
        results = []
        for place in (first, source):
            wave = trial.reset()
            registers = wave.vgpr if file == "v" else wave.sgpr
            registers[..., first : first + count] = registers[..., source : source + count]
            mnemonic, rest = trial.text.split()[0], trial.text[match.end() :]
            after = trial.run(f"{mnemonic} {file}[{place}:{place + count - 1}],{rest}")
            result = after[file][..., place : place + count]
            results.append(after | {"v": None, "s": None, "result": result})
        trial.assert_same(*results, f"a destination of {file}{source}")


def check_batch(trial, usual):
    """A batch does what its states do when they run one after another."""
    alone, parts = copy(trial.maker), []
    alone.memory = trial.memory.copy()
    alone.wave = wavesim.Wave(
        arch=alone.arch,
        wave_size=alone.lanes,
        batch=1,
        lds_size=LDS_SIZE,
        scratch_size=SCRATCH_SIZE,
    )
    assert alone.wave.map(alone.memory) == alone.origin
    for state in trial.states:
        alone.load([state])
        parts.append(outcome(alone, trial.text))
    joined = {name: np.concatenate([part[name] for part in parts]) for name in usual}
    trial.assert_same(joined | {"memory": alone.memory}, usual, "running the states apart")


def check_properties(arch, mnemonic, seed):
    trial = Trial(arch, mnemonic, seed)
    trial.reset()
    usual = trial.run()
    check_inactive_lanes(trial, usual)
    check_aliasing(trial)
    check_batch(trial, usual)


@pytest.mark.thorough
@pytest.mark.parametrize("arch", ARCHS)
def test_inactive_lanes_aliasing_and_batches_on_a_sample(arch):
    for _, mnemonic in Random(arch).sample([c for c in WITH_ADDRESSES if c[0] == arch], 12):
        check_properties(arch, mnemonic, 100)


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "mnemonic"), WITH_ADDRESSES)
def test_inactive_lanes_aliasing_and_batches_on_every_access(arch, mnemonic):
    for seed in (101, 102):
        check_properties(arch, mnemonic, seed)
