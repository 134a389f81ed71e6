"""A trace of compiled code misses no write: it ends with the registers that the engine has."""

import numpy as np
import pytest

import wavesim
from tests.corpus import check_case
from tests.corpus.cases import CASES
from tests.llvm_tools import build
from wavesim.notebook.player import page
from wavesim.runtime.dispatch import GridBatch


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_traced_kernel_is_right_and_its_trace_ends_as_its_wave_does(case, monkeypatch):
    targets, ends = list(case.targets()), []

    def retire(batch, waves, ended):
        if batch.numbers.start == 0 and 0 in waves.slots:
            row = waves.slots.tolist().index(0)
            for number, value in waves.v.items():
                ends.append((number, np.broadcast_to(value, (waves.size, batch.wave_size))[row]))

    monkeypatch.setattr(GridBatch, "retire", retire)
    module = wavesim.load(build(case.source, *targets[CASES.index(case) % len(targets)]))
    trace = check_case(case, module, trace=True).trace
    state = trace.state()
    registers = np.hstack([state.vgpr, state.agpr])
    assert ends and [n for n, value in ends if (registers[:, n] != value).any()] == []
    assert case.kernel in page(trace)
