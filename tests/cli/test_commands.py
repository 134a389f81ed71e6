"""Each subcommand does its job, and fails with one short message."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import CORPUS, build, need_any_clang
from wavesim.cli import COMMANDS
from wavesim.cli.arguments import parse_argument
from wavesim.cli.demo import EXAMPLE

SAXPY = ["--grid", "1", "--block", "256"]


def test_the_demo_runs_in_a_new_process_without_warnings():
    command = [sys.executable, "-W", "error", "-m", "wavesim", "demo", "--size", "32"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "all 1,024 results match NumPy" in done.stdout


def test_the_prebuilt_example_computes_what_its_source_does():
    need_any_clang()
    a, b = np.random.default_rng(0).standard_normal((2, 32, 32), np.float32)
    results = np.zeros((2, 32, 32), np.float32)
    modules = wavesim.load(EXAMPLE), wavesim.compile(EXAMPLE.with_suffix(".cl"))
    for module, c in zip(modules, results, strict=True):
        module["matmul"].launch((2, 2), (16, 16), [c, a, b, 32])
    np.testing.assert_array_equal(*results)


def test_launching_imports_no_tool_and_no_heavy_library():
    script = f"import sys, wavesim; wavesim.load({str(EXAMPLE)!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = ("yaml", "rich", "ml_dtypes", "zstandard", "wavesim.toolchain.asm")
    assert [name for name in loaded if name.startswith((*heavy, "wavesim.cli"))] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_documentation(wavesim_command, name):
    status, out, _ = wavesim_command(name, "--help")
    assert (status, out.split()[:3]) == (0, ["usage:", "wavesim", name])
    assert f"  {name} " in wavesim_command()[1]
    assert f"wavesim {name}" in (Path(__file__).parents[2] / "docs/reference/cli.md").read_text()


def test_run_reads_and_writes_npy_files_and_leaves_its_inputs_alone(wavesim_command):
    x = np.arange(6, dtype=">f4").reshape(2, 3).T
    np.save("x.npy", x)
    np.save("y.npy", np.ones(6, np.float32))
    kernel = build(CORPUS / "saxpy.cl")
    status, out, _ = wavesim_command(
        "run", kernel, "y.npy", *SAXPY, "x.npy", "f32:-2", "0x5", "-o", "0=result"
    )
    assert (status, out.split()[1]) == (0, "wave-instructions")
    assert np.load("result").tolist() == [1, -5, -1, -7, -3, 1]
    assert np.load("y.npy").tolist() == [1] * 6
    assert sorted(os.listdir()) == ["result", "x.npy", "y.npy"]


def test_run_compiles_source_and_prints_what_changed(wavesim_command):
    need_any_clang()
    Path("k.hip").write_text("""
        __global__ void other() {}
        __global__ void k(int *out, int *unused, int2 pair, int *null) {
            out[threadIdx.x] = N * pair.y + (null == nullptr);
        }""")
    np.save("pair.npy", np.array([3, 4], np.int32))
    args = ["zeros:i32:1x3", "zeros:i32:3", "value:pair.npy", "null"]
    status, out, _ = wavesim_command("run", "k.hip", "-k", "k", "-X-DN=10", "--block=2", *args)
    assert (status, out.splitlines()[:-1]) == (0, ["argument 0:", "[[41 41  0]]"])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["zeros:f32:4", "zeros:f32:4", "1", "5", "-o", "0=old.npy"], "past the end"),
        (["zeros:f32:4", "zeros:f32:4", "1", "4", "-o0=old.npy", "-o1=no/b.npy"], "cannot write"),
        (["zeros:f32:4", "-o", "0=old.npy"], "takes 4 arguments"),
        (["1.5", "-o", "0=old.npy"], "not a buffer"),
        (["absent.npy"], "cannot read absent.npy"),
        (["old.npy"], "cannot read old.npy as a .npy file"),
        (["pickled.npy"], "cannot read pickled.npy as a .npy file"),
        (["zeros:f32:4", "zeros:f32:4", "1", "4", "-o0=a.npy", "-o1=./a.npy"], "output twice"),
        (["zeros:f32:4", "-o0=a.npy", "--trace", "a.npy"], "output twice"),
        (["zeros:f32:4", "-o0=old.npy/"], "cannot write"),
        (["zeros:f32:4", "-o0=old.npy/a.npy"], "cannot write"),
        (["f32:0x3f800000"], "the value or the bits"),
        (["f64:1e400"], "outside the range"),
        (["u32:1.5"], "needs a whole number"),
        (["010"], "could mean octal"),
        (["--max", "5"], "unrecognized arguments"),
        (["zeros:f31:4"], "cannot read argument"),
        (["zeros:f32:4x"], "cannot read argument"),
        (["u8:256"], "outside the range"),
        (["--grid", "2.5"], "not sizes"),
        (["-k", "sexpy"], "did you mean 'saxpy'"),
        (["-X-O3"], "-X is for"),
        (["--wave-size", "64"], "not built for wave64"),
    ],
)
def test_a_failed_run_says_why_and_writes_nothing(wavesim_command, args, cause):
    Path("old.npy").write_text("precious")
    np.save("pickled.npy", np.array([{}]))
    status, _, errors = wavesim_command("run", build(CORPUS / "saxpy.cl"), *SAXPY, *args)
    assert status in (1, 2)
    assert cause in errors
    message = errors.removesuffix("old.npy was not written, and holds what it held before\n")
    assert len(message.splitlines()) <= 5
    assert sorted(os.listdir()) == ["old.npy", "pickled.npy"]
    assert Path("old.npy").read_text() == "precious"


@pytest.mark.parametrize(
    ("text", "data"),
    [("f32:-0", "00000080"), ("f16:-inf", "00fc"), ("i16:-0x2", "feff"), ("bool:true", "01")],
)
def test_a_scalar_has_the_bits_of_its_text(text, data):
    assert parse_argument(text).tobytes().hex() == data


def test_a_bare_check_takes_no_file_and_x_takes_an_option_after_a_space(wavesim_command):
    need_any_clang()
    Path("k.cl").write_text("kernel void k(global int *out) { *out = N + get_group_id(0); }")
    rest = "k.cl", "-X", "-DN=7", "--block", "1", "zeros:i32:1"
    assert "[7]" in wavesim_command("run", "--check", *rest)[1]
    assert "races:" in wavesim_command("run", "--grid", "2", "--check", *rest)[2]
    assert wavesim_command("run", "--grid", "2", "--check", "waits,bounds", *rest)[0] == 0


def test_source_without_code_is_refused(wavesim_command):
    need_any_clang()
    Path("k.cl").touch()
    assert wavesim_command("info", "k.cl") == (1, "", "wavesim: k.cl has no code\n")


def test_a_trace_does_not_replace_an_argument(wavesim_command):
    np.save("x.npy", np.ones(256, np.float32))
    command = "run", EXAMPLE, "--block", "16x16", "zeros:f32:256", "x.npy", "x.npy", "16"
    assert "is an input" in wavesim_command(*command, "--trace", "./x.npy")[2]
    assert np.load("x.npy").tolist() == [1] * 256


def test_asm_does_not_replace_its_source(wavesim_command):
    Path("k.s").write_text("s_endpgm")
    assert "is an input" in wavesim_command("asm", "k.s", "-o", "./k.s")[2]
    assert Path("k.s").read_text() == "s_endpgm"


def test_asm_finds_a_kernel_in_an_included_file_but_not_in_a_comment(wavesim_command):
    Path("inner.s").write_bytes(build(CORPUS / "saxpy.cl", flags=["-S"]).read_bytes())
    Path("outer.s").write_text('.include "inner.s"')
    wavesim_command("asm", "outer.s", "-o", "outer")
    assert list(wavesim.load("outer")) == ["saxpy"]
    wavesim_command("asm", "-e", "s_endpgm // no .amdhsa_kernel", "-o", "bare")
    assert Path("bare").read_bytes() == b"\0\0\xb0\xbf"


def test_asm_lists_encodings_or_writes_raw_code(wavesim_command):
    status, out, _ = wavesim_command("asm", "-e", "top: s_endpgm")
    assert (status, out.split()) == (0, ["top:", "s_endpgm", "//", "00000000:", "BFB00000"])
    wavesim_command("asm", "-e", "s_endpgm", "-o", "end.bin")
    assert Path("end.bin").read_bytes() == b"\0\0\xb0\xbf"
    assert wavesim_command("disasm", "end.bin")[1].split()[0] == "s_endpgm"


def test_asm_makes_a_code_object_of_a_kernel(wavesim_command):
    assert wavesim_command("asm", build(CORPUS / "saxpy.cl", flags=["-S"]), "-o", "k.o")[0] == 0
    y = np.ones(2, np.float32)
    wavesim.load("k.o")["saxpy"].launch(1, 256, [y, y.copy(), 2.0, 2])
    assert y.tolist() == [3, 3]


def test_a_listing_assembles_to_the_bytes_that_it_shows(wavesim_command):
    status, out, _ = wavesim_command("disasm", EXAMPLE, "--kernel", "matmul")
    assert (status, out.splitlines()[0], out.count("s_endpgm")) == (0, "matmul:", 1)
    code = bytes(wavesim.assemble(out))
    assert len(code) > 400
    assert code in EXAMPLE.read_bytes()


def test_disasm_takes_bytes_and_words_in_hex(wavesim_command):
    _, out, _ = wavesim_command("disasm", "--hex", "[0x00,0x00,0xb0,0xbf] BF800001 ffffffff")
    lines = [line.partition("//")[0].strip() for line in out.splitlines()]
    assert lines == ["s_endpgm", "s_nop 1", ".long 0xffffffff"]


def test_info_lists_arguments_globals_and_unsupported_instructions(wavesim_command):
    source = """
        global int counter[3];
        kernel void draw(global float *out, local int *tile, uint n) {
            counter[n] = 1;
            __asm volatile("exp mrt0 v0, v0, v0, v0");
        }"""
    status, out, _ = wavesim_command("info", build(source, flags=["-cl-kernel-arg-info"]))
    assert status == 0
    for fact in ("float* out", "local int* tile", "uint n, at offset 12", "counter: 12 bytes"):
        assert fact in out
    assert "unsupported instructions:\n  exp, first at draw+" in out
    assert wavesim_command("info", EXAMPLE, "-k", "matmul")[1].endswith("instructions: none\n")


@pytest.mark.parametrize(
    ("instruction", "parts"),
    [
        ("V_ADD_F32", ["v_add_f32_e64 v0, v1, v2", "takes", "f32", "Definition", "def "]),
        ("ds_read_b32 v1, v2 offset:4", ["ds_load_b32 v1, v2 offset:4", "Definition", "def "]),
    ],
)
def test_explain_shows_the_definition_and_its_numpy(wavesim_command, instruction, parts):
    status, out, _ = wavesim_command("explain", instruction)
    assert (status, [part for part in parts if part not in out]) == (0, [])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["launch"], "invalid choice"),
        (["demo", "--size", "17"], "multiple of 16"),
        (["explain", "v_add_f33"], "did you mean"),
        (["explain", "v_nop", "--arch", "gfx600"], "no target"),
        (["asm", "-e", "v_mov_b32 v0", "-o", "out"], "line 1"),
        (["asm", "-e", "// nothing", "-o", "out"], "has no instructions"),
        (["asm", "-e", "s_endpgm", "-o", ""], "an argument is empty"),
        (["asm"], "a file or --text"),
        (["disasm"], "a file or --hex"),
        (["disasm", "--hex", "[]"], "is empty"),
        (["disasm", "--hex", "bfb00000", "-k", "saxpy"], "do not apply to bare code"),
        (["disasm", "--hex", "bfb"], "neither a byte nor a word"),
        (["info", sys.executable], "wavesim: "),
    ],
)
def test_an_error_is_one_short_message(wavesim_command, args, cause):
    status, _, errors = wavesim_command(*args)
    assert status in (1, 2)
    assert cause in errors
    assert len(errors.splitlines()) <= 5
    assert os.listdir() == []
