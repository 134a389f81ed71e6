"""printf and assert, from the kernel's call to the text that comes out."""

import ctypes
import struct
import sys

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_any_clang
from wavesim import limits
from wavesim.debug import Debugger
from wavesim.machine.host.printf import formatted, padded_arguments
from wavesim.toolchain.clang.driver import code_object
from wavesim.toolchain.clang.job import make_job

pytestmark = pytest.mark.thorough

BODY = """(GLOBAL int *p, int rounds) {
    int i = ID;
    if (i == 0) printf("start\\n");
    for (int round = 0; round < rounds; round++) printf("%d %5.2f %s %ld\\n", i, 1.5f, "four", -1L);
    p[i] = i;
}"""
KINDS = {
    "opencl": ("kernel void k", ["-DGLOBAL=global", "-DID=get_global_id(0)"]),
    "hip": ("__global__ void k", ["-DGLOBAL=", "-DID=blockIdx.x * blockDim.x + threadIdx.x"]),
}
KINDS["buffered"] = KINDS["hip"][0], [*KINDS["hip"][1], "-mprintf-kind=buffered"]


@pytest.fixture(params=KINDS)
def kernel(request):
    need_any_clang()
    head, options = KINDS[request.param]
    return wavesim.compile(head + BODY, options=options)["k"]


def lines_of(count):
    return "start\n" + "".join(f"{i}  1.50 four -1\n" for i in range(count))


@pytest.mark.parametrize("options", [{}, {"check": "all", "trace": True}])
def test_lines_come_in_the_order_of_work_items(kernel, options, capsys):
    run = kernel.launch(3, 70, [np.zeros(210, np.int32), 1], **options)
    assert run.output == capsys.readouterr().out == lines_of(210)


def test_output_survives_a_fault(kernel, capsys):
    with pytest.raises(wavesim.MemoryFault) as fault:
        kernel.launch(1, 4, [np.zeros(2, np.int32), 1])
    assert fault.value.output == capsys.readouterr().out == lines_of(4)


def test_a_call_that_was_cut_short_prints_nothing(kernel):
    outputs = set()
    for steps in range(40, 1500, 61):
        with pytest.raises(wavesim.StepLimitExceeded) as error:
            kernel.launch(1, 1, [np.zeros(1, np.int32), 1000], max_steps=steps)
        outputs.update(error.value.output.splitlines(keepends=True))
    assert outputs == {"start\n", "0  1.50 four -1\n"}


def test_output_is_bounded_and_the_kernel_goes_on(kernel, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 100)
    out = np.zeros(64, np.int32)
    text, _, note = kernel.launch(1, 64, [out, 3]).output.rpartition("\n[")
    assert len(text) == 100 and "limit" in note and out[63] == 63


def test_too_many_arguments_at_once_are_dropped_with_a_note(kernel, monkeypatch):
    monkeypatch.setattr(limits, "PRINTF_ARGUMENT_BYTES", 1024)
    text, _, note = kernel.launch(1, 64, [np.zeros(64, np.int32), 1]).output.rpartition("\n[")
    assert "limit" in note and text.count("\n") > 5
    assert set(text.splitlines()) < set(lines_of(64).splitlines())


def test_the_debugger_shows_the_output_so_far(kernel, capsys):
    debugger = Debugger(kernel, 1, 2, [np.zeros(2, np.int32), 1])
    debugger.break_at("s_endpgm")
    assert debugger.output == ""
    debugger.resume()
    assert debugger.output == lines_of(2)
    assert debugger.resume().reason == "finished" and capsys.readouterr().out == lines_of(2)


def test_printing_keeps_the_order_of_barriers_and_hides_no_race():
    need_any_clang()
    source = """__global__ void k(int *p) {
        if (threadIdx.x == 32) printf("before ");
        __syncthreads();
        if (threadIdx.x == 0) *p = 1;
        if (threadIdx.x % 32 == 0) printf("after%d ", threadIdx.x);
        if (threadIdx.x == 32) p[1] = *p;
    }"""
    kernel, out = wavesim.compile(source)["k"], np.zeros(2, np.int32)
    assert kernel.launch(1, 64, [out]).output == "before after0 after32 "
    with pytest.raises(wavesim.CheckFailed) as failed:
        kernel.launch(1, 64, [out], check="races")
    assert failed.value.output == "before after0 after32 "


def test_opencl_prints_vectors_and_odd_text():
    need_any_clang()
    source = """kernel void k(int n) {
        printf("a:%.1v4hlf|%#v3hhx|%v2hd|%c%%\\té\\n", (float4)(1, 2, 3, n), (uchar3)(255), (short2)(-n), 'x');
    }"""  # noqa: E501
    output = wavesim.compile(source)["k"].launch(1, 1, [4]).output
    assert output == "a:1.0,2.0,3.0,4.0|0xff,0xff,0xff|-4,-4|x%\té\n"


def test_opencl_prints_strings_of_any_lengths_side_by_side():
    need_any_clang()
    cases = [("four", "hello", 0), ("seven77", "four", 65), ("four", "eight888", 65)]
    cases += [("hello", "", 0), ("four", "ab", 65)]
    calls = (
        f'printf("%s|%s|%d\\n", "{a}", "{b}", {n}); printf("%s|%d|%s\\n", "{a}", {n}, "{b}");'
        for a, b, n in cases
    )
    output = wavesim.compile(f"kernel void k() {{ {''.join(calls)} }}")["k"].launch(1, 1).output
    assert output == "".join(f"{a}|{b}|{n}\n{a}|{n}|{b}\n" for a, b, n in cases)


def test_a_failed_assertion_is_a_trap_with_its_message_even_past_the_limit(monkeypatch):
    need_any_clang()
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 10)
    source = """__global__ void k(int *count, int n) {
        *count = printf("hi\\n");
        assert(threadIdx.x % n == 0);
        if (n > 5) assert(*count < threadIdx.x);
    }"""
    kernel, count = wavesim.compile(source)["k"], np.zeros(1, np.int32)
    assert kernel.launch(1, 1, [count, 2]).output == "hi\n" and count[0] == 3
    with pytest.raises(wavesim.Trap, match=r":3: .*`threadIdx.x % n == 0' failed") as trap:
        kernel.launch(1, 5, [count, 2])
    assert trap.value.lanes == (1, 3) and trap.value.output.startswith("hi\nhi\nhi\nh\n[")


def test_a_kernel_that_does_not_print_has_no_code_for_it():
    need_any_clang()
    source = "int printf(__constant const char *, ...);\nkernel void k() {}"
    for text in source, "__global__ void k() {}":
        assert b"printf" not in code_object(make_job(text, None, "gfx1100", None, ["-O0"]))


def text_of(template, *values, room=1000):
    words = (struct.pack("<d" if isinstance(v, float) else "<q", v) for v in values)
    return formatted(template, padded_arguments(b"".join(words)), room)


@pytest.mark.skipif(sys.platform != "linux", reason="compares with glibc")
def test_numbers_are_written_as_by_the_c_library():
    snprintf, out = ctypes.CDLL(None).snprintf, ctypes.create_string_buffer(500)
    reals = [0.0, -0.0, 1.5, -2.5, 0.1, 1e-5, 123456789.0, 1.999, 5e-324, np.inf, -np.nan]
    kinds = [(letter, reals, ctypes.c_double) for letter in "fFeEgGaA"]
    for letter in "d", "hhi", "hu", "o", "lx", "llX", "zu":
        kinds.append((letter, [0, 1, -1, 200, -(2**40) - 5], ctypes.c_int64))
    for letter, values, c_type in kinds:
        for start in "", "+", " 9", "-9", "012", "#", "#08.0", ".0", "+020.3", "-#.15":
            for value in values:
                template = f"<%{start}{letter}>".encode()
                snprintf(out, 500, template, c_type(value))
                assert text_of(template, value) == out.value, (template, value)


@pytest.mark.parametrize(
    ("template", "values", "text"),
    [
        (b"%*d|%-*.*f|", (-3, 1, 5, 1, 2.0), b"1  |2.0  |"),
        (b"a%nb%d", (0, 7), b"ab7"),
        (b"%d %s %f\n", (1,), b"1 %s %f\n"),
        (b"%y {0} %(a)s %", (1,), b"%y {0} %(a)s %"),
        (b"%s", (0x4141414141414141,), b"AAAAAAAA"),
        (b"%p %p", (0, 255), b"(nil) 0xff"),
        (b"%.2000000000g", (0.5,), b"0.5"),
    ],
)
def test_odd_formats_are_harmless(template, values, text):
    assert text_of(template, *values) == text


@pytest.mark.parametrize("field", [b"%*d", b"%.*f", b"%" + b"9" * 5000 + b"v16d"])
def test_a_huge_field_stops_at_the_limit(field):
    assert len(text_of(field * 100, *[2**31 - 1] * 200)) < 2 * limits.OUTPUT_BYTES
