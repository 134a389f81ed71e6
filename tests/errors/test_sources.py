"""What an error says of the source, in a launch that nothing observes."""

import pickle

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import build, need_any_clang

OPENCL = "kernel void k(int n, global int *out) {\nout[n] = 1; }"
HIP = "#include <hip/hip_runtime.h>\n__global__ void k(int n, int *out) { out[n] = 1; }"


def fault_of(module):
    with pytest.raises(wavesim.MemoryFault) as fault:
        module["k"].launch(1, 1, [np.int32(4), np.zeros(4, np.int32)])
    return pickle.loads(pickle.dumps(fault.value))


@pytest.mark.parametrize(("language", "source"), [("opencl", OPENCL), ("hip", HIP)])
def test_a_fault_has_its_line_and_the_name_of_its_argument(language, source):
    need_any_clang()
    fault = fault_of(wavesim.compile(source, language=language, options=["-gline-tables-only"]))
    assert (fault.buffer, fault.source.line) == ("out", 2)
    assert "out[n] = 1; }" in str(fault) and "enlarge 'out'" in fault.hint


def test_a_terminals_escapes_in_a_source_line_are_shown_and_not_obeyed():
    need_any_clang()
    fault = fault_of(wavesim.compile(OPENCL + " // \x1b[2J", options=["-gline-tables-only"]))
    assert "// \\x1b[2J" in str(fault) and "\x1b" not in str(fault)


def test_a_loaded_file_has_them_if_it_has_debug_information():
    fault = fault_of(wavesim.load(build(OPENCL, flags=["-g"])))
    assert (fault.buffer, fault.source.line) == ("out", 2)
    fault = fault_of(wavesim.load(build(OPENCL)))
    assert (fault.buffer, fault.source) == ("argument 1", None)
