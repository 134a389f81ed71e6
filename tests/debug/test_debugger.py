import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.observers.tracing.kernels import COUNT, SAMPLE, assembled, reverse
from wavesim.debug import Debugger
from wavesim.errors import MemoryFault, UsageError
from wavesim.observers.tracing.cohort import Cohort


def stops(debugger):
    while (stop := debugger.resume()).reason not in ("finished", "fault"):
        yield stop


def test_stepping_follows_one_wave_to_its_end():
    debugger = Debugger(assembled(COUNT), 2, 64, wave=(1, 1))
    assert (debugger.stop.reason, debugger.state.location) == ("start", "count+0x0")
    assert debugger.state.v[0].u32.tolist() == list(range(32, 64))
    assert debugger.step(6).state.v[1].u32[0] == 1
    assert debugger.state.instruction == "s_add_u32 s4, s4, 1"
    assert debugger.step(100).reason == "ended"
    assert debugger.state.done and len(debugger.trace) == 14
    assert debugger.resume().detail == "56 wave-instructions"


@pytest.mark.parametrize(
    ("where", "steps"),
    [
        ("again", [1, 5, 9]),
        ("again+0x4", [2, 6, 10]),
        ("again+8", [3, 7, 11]),
        ("v_add_nc_u32_e32", [1, 5, 9]),
        ("s_c*", [3, 4, 7, 8, 11, 12]),
        ("s_endpgm", [13]),
    ],
)
def test_a_breakpoint_stops_before_each_visit(where, steps):
    debugger = Debugger(assembled(COUNT), 1, 64)
    debugger.break_at(where)
    assert [stop.state.step for stop in stops(debugger)] == steps


def test_breakpoints_take_addresses_and_conditions_and_can_be_removed():
    debugger = Debugger(assembled(COUNT), 1, 32)
    debugger.break_at(debugger.state.pc + 4, when=lambda state: state.s[4].u32 == 2)
    point = debugger.break_at("s_add_u32")
    assert debugger.step(5).state.step == 2
    debugger.remove(point)
    assert [stop.state.step for stop in stops(debugger)] == [9]


def test_a_register_watchpoint_stops_after_a_write_to_its_lane():
    text = "count: s_mov_b32 exec_lo, 1 \n v_mov_b32 v1, 1 \n s_mov_b32 exec_lo, 2 \n"
    debugger = Debugger(assembled(text + "v_mov_b32 v1, 2 \n s_endpgm"), 1, 32)
    debugger.watch("v1", lane=1)
    debugger.watch("exec", when=lambda state: state.exec == 2)
    assert [(stop.state.step, stop.detail) for stop in stops(debugger)] == [
        (3, "exec was written by count+0x8: s_mov_b32 exec_lo, 2"),
        (4, "lane 1 of v1 was written by count+0xc: v_mov_b32_e32 v1, 2"),
    ]


@pytest.mark.parametrize("arch", SAMPLE)
def test_memory_watchpoints_name_the_wave_and_lane_that_wrote(arch):
    kernel, out = reverse(arch), np.zeros(256, np.uint32)
    debugger, size = Debugger(kernel, 2, 128, [out, 256], wave=(1, 0)), kernel.wave_size
    debugger.watch(lds=range(4 * 70 + 3, 4 * 70 + 4))
    debugger.watch(out[100:101])
    stop = debugger.resume()
    assert (stop.state.workgroup, stop.state.wave) == ((1, 0, 0), 70 // size)
    assert f"by lane {70 % size} of" in stop.detail and not out.any()
    stop = debugger.resume()
    assert (stop.state.workgroup, stop.state.wave) == ((0, 0, 0), 100 // size)
    assert f"by lane {100 % size} of" in stop.detail and out[100] == 27
    assert debugger.resume().reason == "finished"
    assert out.tolist() == [*range(127, -1, -1), *range(1127, 999, -1)]


def test_a_line_breakpoint_stops_at_that_line():
    debugger = Debugger(reverse(), 1, 128, [np.zeros(128, np.uint32), 128])
    debugger.break_at(line=7)
    assert {stop.state.source.line for stop in stops(debugger)} == {7}
    with pytest.raises(UsageError, match="try line 8"):
        debugger.break_at(line=50)


def test_a_fault_in_another_wave_stops_there_and_keeps_it():
    debugger = Debugger(reverse(), 2, 128, [np.zeros(200, np.uint32), 256])
    stop = debugger.resume()
    assert stop.reason == "fault" and isinstance(stop.error, MemoryFault)
    assert (debugger.state.workgroup, debugger.state.wave) == ((1, 0, 0), 2)
    assert debugger.state.source.line == 7
    assert debugger.step() is debugger.resume() is stop


def test_an_interrupt_pauses_the_launch_and_it_can_go_on(monkeypatch):
    debugger = Debugger(assembled(COUNT), 1, 32)
    with monkeypatch.context() as patch:
        record = Cohort.record
        patch.setattr(Cohort, "record", lambda *a: signal.raise_signal(signal.SIGINT) or record(*a))
        with pytest.raises(KeyboardInterrupt):
            debugger.resume()
    assert (debugger.stop.reason, debugger.state.step) == ("interrupted", 1)
    assert debugger.resume().state.v[1].u32[0] == 3
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("method", "args", "options", "message"),
    [
        ("break_at", ["nowhere"], {}, "neither a label nor an instruction"),
        ("break_at", ["again+0x2"], {}, "no instruction starts"),
        ("break_at", [], {}, "either"),
        ("break_at", [], {"line": 1}, "no line table"),
        ("break_at", ["again"], {"when": "s4 == 1"}, "function"),
        ("watch", [np.zeros(1)], {}, "not part of a buffer"),
        ("watch", [5], {}, "cannot watch"),
        ("watch", [], {"lds": range(4), "lane": 1}, "goes with a register"),
        ("watch", [], {"lds": slice(4)}, "must be a range"),
        ("remove", ["again"], {}, "not a breakpoint"),
        ("step", [0], {}, "count must be"),
    ],
)
def test_a_wrong_request_is_refused(method, args, options, message):
    with pytest.raises(UsageError, match=message):
        getattr(Debugger(assembled(COUNT), 1, 32), method)(*args, **options)


def test_a_condition_that_answers_for_each_lane_is_refused_and_the_launch_can_go_on():
    debugger = Debugger(assembled(COUNT), 1, 32)
    debugger.break_at("s_add_u32", when=lambda state: state.v[0].u32 == 3)
    with pytest.raises(UsageError, match=r"\.any\(\)"):
        debugger.resume()
    debugger.remove()
    assert debugger.resume().reason == "finished"


def test_only_lds_that_the_launch_has_can_be_watched():
    debugger = Debugger(assembled(COUNT), 1, 32, shared_memory=100)
    assert repr(debugger.watch(lds=range(96, 100))) == "<watchpoint on LDS at 0x60>"
    for span in (range(97, 101), range(-1, 4)):
        with pytest.raises(UsageError, match="outside the launch's 100 bytes"):
            debugger.watch(lds=span)


def test_a_point_that_is_removed_does_not_stop_where_it_fell_with_another():
    debugger = Debugger(assembled(COUNT), 1, 32)
    debugger.break_at("again")
    second = debugger.break_at("v_add*")
    assert debugger.resume().state.step == 1
    debugger.remove(second)
    assert debugger.resume().state.step == 5


def test_threads_that_share_a_debugger_take_turns():
    debugger = Debugger(assembled(COUNT.replace("s4, 3", "s4, 500")), 1, 32)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: debugger.step(200).state.step, range(8)))
    assert sorted(found) == list(range(200, 1800, 200))
