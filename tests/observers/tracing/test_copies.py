"""Results and errors come back whole from a worker process."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import wavesim
from tests.observers.tracing.kernels import COUNT, reverse
from wavesim import errors
from wavesim.debug import Debugger
from wavesim.notebook import show
from wavesim.notebook.player import page

UNWAITED = "ds_load_b32 v1, v0 \n v_mov_b32 v2, v1"


def raised(call, *args, **options):
    with pytest.raises(wavesim.WavesimError) as caught:
        call(*args, **options)
    return caught.value


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


def faulting_run():
    wavesim.Wave().run(UNWAITED + "\n s_trap 2", trace=True, check="all")


@pytest.mark.parametrize("copied", [pickled, copy.deepcopy])
def test_a_copy_of_a_traced_run_answers_as_the_run_does(copied):
    run = reverse().launch(2, 128, [np.zeros(256, np.uint32), 256], trace=[0, 5])
    twin = copied(run)
    assert twin == run and page(twin.traces[1]) == page(run.traces[1])
    assert twin.trace.last_write("v0") == run.trace.last_write("v0")
    assert twin.trace.state().lds.tobytes() == run.trace.state().lds.tobytes()
    state = copied(run.trace.state(-3))
    assert repr(show(state)) == repr(show(run.trace.state(-3)))
    assert not (twin.trace.exec.flags.writeable or state.vgpr.flags.writeable)


def test_a_copy_leaves_the_buffers_and_the_module_behind():
    wave = wavesim.Wave(lds_size=0)
    wave.map(np.ones(1 << 20, np.uint8))
    assert len(pickle.dumps(wave.run(COUNT, trace=True))) < 50_000


@pytest.mark.parametrize("copied", [pickled, copy.deepcopy])
def test_copies_of_errors_findings_and_stops_show_the_same(copied):
    args = [np.zeros(8, np.uint32), 128]
    failure = raised(wavesim.Wave().run, UNWAITED, trace=True, check="all")
    things = [failure, failure.findings[0], Debugger(reverse(), 1, 128, args).resume()]
    things += [raised(reverse().launch, 1, 128, args, trace=1), raised(wavesim.assemble, "s_nop (")]
    for thing in things:
        twin = copied(thing)
        assert (type(twin), str(twin)) == (type(thing), str(thing))
        assert repr(show(twin)) == repr(show(thing))


def test_an_error_of_every_class_keeps_its_facts():
    classes = [each for each in vars(errors).values() if isinstance(each, type)]
    kinds = [each for each in classes if issubclass(each, errors.WavesimError)]
    assert errors.MemoryFault in kinds
    for kind in kinds:
        twin = pickled(kind("what", hint="how"))
        assert (type(twin), twin.message, twin.hint) == (kind, "what", "how")


def test_a_workers_error_arrives_with_its_state_traces_and_findings():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        error = pool.submit(faulting_run).exception()
    assert isinstance(error, wavesim.Trap) and error.state.pc == error.pc == 12
    assert error.traces[0].last_write("v2").source.line == 2
    assert error.findings[0].other.instruction == "ds_load_b32 v1, v0"
