"""Every public `pc` counts in one way."""

import re
import sys

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build, run_tool
from tests.observers.tracing.kernels import assembled
from wavesim.cli.disasm import print_module
from wavesim.debug import Debugger

TWO = """#include "prelude.h"
kernel void first(global uint *out) { }
kernel void second(global uint *out) { out[100] = 1; }"""
UNWAITED = "s_nop 0 \n ds_load_b32 v1, v0 \n v_mov_b32 v2, v1 \n s_endpgm"


def store_address(listing):
    return int(re.search(r"global_store.*// ([0-9A-F]+):", listing)[1], 16)


@pytest.mark.parametrize("flags", [(), ("-c",)], ids=["linked", "relocatable"])
def test_an_errors_pc_is_what_objdump_shows_and_can_be_a_breakpoint(flags, capsys):
    path, args = build(TWO, flags=flags), [np.zeros(1, np.uint32)]
    expected = store_address(run_tool("llvm-objdump-22", "-d", path).decode())
    module = wavesim.load(path)
    with pytest.raises(wavesim.MemoryFault) as caught:
        module["second"].launch(1, 1, args, trace=True)
    print_module(module, None)
    assert store_address(capsys.readouterr().out) == expected
    assert caught.value.pc == caught.value.state.pc == expected
    debugger = Debugger(module["second"], 1, 1, args)
    debugger.break_at(caught.value.pc)
    assert debugger.resume().state.instruction == caught.value.instruction


def test_a_findings_pc_is_among_the_traced_addresses():
    with pytest.raises(wavesim.CheckFailed) as caught:
        assembled("count: " + UNWAITED).launch(1, 32, check="waits", trace=True)
    (finding,), (trace,) = caught.value.findings, caught.value.traces
    assert [finding.other.pc, finding.pc] == trace.addresses[1:3].tolist()


def test_on_a_wave_pc_is_the_offset_in_the_program():
    wave = wavesim.Wave()
    with pytest.raises(wavesim.CheckFailed) as caught:
        wave.run(UNWAITED, check="waits")
    assert [(f.other.pc, f.pc) for f in caught.value.findings] == [(4, 12)]
    with pytest.raises(wavesim.DecodeError) as caught:
        wave.run("s_nop 0 \n .long 0xffffffff")
    assert caught.value.pc == caught.value.offset == wave.pc == 4


@pytest.mark.parametrize("address", [0, 2**64 - 4])
def test_after_a_wild_jump_the_error_its_state_and_the_wave_agree(address):
    wave = wavesim.Wave()
    wave.s[0:1].u64 = address
    with pytest.raises(wavesim.Trap) as caught:
        wave.run("s_setpc_b64 s[0:1]", trace=True)
    assert caught.value.pc == caught.value.state.pc == wave.pc
    assert caught.value.location == caught.value.state.location == hex(address)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc/self/maps")
def test_for_run_asm_pc_counts_from_lib():
    code = np.array([0xBF800000, 0xBF800000, 0xFFFFFFFF, 0], np.uint32)  # two s_nop, and no code
    with pytest.raises(wavesim.DecodeError) as caught:
        wavesim.run_asm(code.ctypes.data, code.nbytes, 1, 1, 1, 1, 1, 1, 0)
    assert caught.value.pc == caught.value.offset == 8
