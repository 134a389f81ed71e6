import sys

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import wavesim
from tests.llvm_tools import need_any_clang
from tests.observers.tracing.kernels import COUNT, DESCRIPTOR
from wavesim.errors import UsageError


@pytest.fixture(scope="module")
def loaded_shell(tmp_path_factory):
    config = Config({"HistoryManager": {"enabled": False}})
    folder = str(tmp_path_factory.mktemp("ipython"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
        shell = InteractiveShell(config=config, ipython_dir=folder)
    shell.run_line_magic("load_ext", "wavesim")
    return shell


@pytest.fixture
def shell(loaded_shell):
    loaded_shell.user_ns.update(x=np.arange(32, dtype=np.float32), w=None)
    return loaded_shell


def test_assembly_exchanges_registers_and_buffers_with_variables(shell):
    names = shell.user_ns
    names["total"] = np.zeros(1, np.float32)
    view = shell.run_cell_magic(
        "wave",
        "v1=x s2=0.5 s[0:1]=&total exec=0xf -o y=v0.f32 --output mask=exec --trace t --wave w",
        "v_mul_f32 v0, s2, v1 \n global_atomic_add_f32 v2, v0, s[0:1]",
    )
    assert names["y"][:5].tolist() == [0, 0.5, 1, 1.5, 0] and names["total"] == 3
    assert names["mask"] == 15 and len(names["t"]) == 2 and "v0.f32" in repr(view)
    shell.run_cell_magic("wave", "--wave w", "v_mov_b32 v0, 0")
    assert names["w"].exec == 15 and not names["w"].v[0].u32.any() and names["y"].any()


@pytest.mark.parametrize(
    ("magic", "source"),
    [
        ("opencl", "kernel void scale(global float *p, float a) { p[get_global_id(0)] *= a; }"),
        pytest.param(
            "hip",
            "__global__ void scale(float *p, float a) { p[16 * blockIdx.x + threadIdx.x] *= a; }",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_kernel_cell_launches_on_variables_and_binds_its_kernel(shell, magic, source):
    need_any_clang()
    names = shell.user_ns
    names.update(a=np.float32(2), groups=2)
    line = "x a --grid groups --block 16x1 --arch gfx942 --trace t --trace-wave 1"
    shell.run_cell_magic(magic, line, source)
    assert names["x"].tolist() == list(range(0, 64, 2)) and names["scale"].wave_size == 64
    assert names["t"].workgroup == (1, 0, 0) and names["t"].state(0).source.line == 2


def test_a_cell_without_a_launch_gives_its_module(shell):
    module = shell.run_cell_magic(
        "amdgcn", "--module m", COUNT + DESCRIPTOR.replace("NAME", "count")
    )
    assert shell.user_ns["m"] is module and shell.user_ns["count"] is module["count"]


def test_a_wave_size_that_the_descriptor_contradicts_is_refused(shell):
    with pytest.raises(UsageError, match="not wave64"):
        shell.run_cell_magic(
            "amdgcn", "--wave-size 64", COUNT + DESCRIPTOR.replace("NAME", "count")
        )


def test_a_fault_keeps_the_trace_and_errors_count_lines_as_the_cell_does(shell):
    with pytest.raises(wavesim.MemoryFault):
        shell.run_cell_magic("wave", "--trace t", "s_nop 0 \n global_load_b32 v0, v[0:1], off")
    assert len(shell.user_ns["t"]) == 1
    with pytest.raises(wavesim.AssemblyError, match="line 3"):
        shell.run_cell_magic("wave", "", "s_nop 0 \n nonsense")


@pytest.mark.parametrize(
    ("magic", "line", "message"),
    [
        ("wave", "v1=missing", "neither a variable nor a literal"),
        ("wave", "v1=print(x)", "neither a variable nor a literal"),
        ("wave", "v1={1/0}", "neither a variable nor a literal"),
        ("wave", "v1.i32=x", "float32"),
        ("wave", "q1=x", "not a register"),
        ("wave", "v1", "left=right"),
        ("wave", "-o v0.f32=v0", "name of a variable"),
        ("wave", "--wave x", "not a Wave"),
        ("wave", "'", "quotation"),
        ("opencl", "x", "needs --block"),
        ("opencl", "--check all", "needs --block"),
        ("opencl", "--grid 4", "needs --block"),
        ("opencl", "--block 1 --trace-wave 1", "needs --trace"),
        ("amdgcn", "-X-O0", "unrecognized"),
        ("wave", "--out y=v0", "unrecognized"),
        ("hip", "--nonsense", "unrecognized"),
    ],
)
def test_a_wrong_line_is_refused_and_never_evaluated(shell, magic, line, message):
    with pytest.raises(UsageError, match=message):
        shell.run_cell_magic(magic, line, "s_nop 0")


def test_a_failed_check_keeps_the_trace_too(shell):
    cell = "ds_load_b32 v0, v1 \n v_mov_b32 v2, v0"
    with pytest.raises(wavesim.CheckFailed):
        shell.run_cell_magic("wave", "--check waits --trace checked", cell)
    assert len(shell.user_ns["checked"]) == 2


def test_check_alone_means_all(shell):
    with pytest.raises(wavesim.CheckFailed):
        shell.run_cell_magic("wave", "--check", "ds_load_b32 v0, v1 \n v_mov_b32 v2, v0")


def test_a_negative_number_is_an_argument_in_any_notation(shell):
    need_any_clang()
    source = "kernel void x(global float *p, float a, int n) { *p = a + n; }"
    shell.run_cell_magic("opencl", "x -5e-1 -0x10 --block 1", source)
    assert shell.user_ns["x"][0] == -16.5


def test_a_kernel_does_not_replace_an_argument_of_its_name(shell):
    need_any_clang()
    shell.run_cell_magic("opencl", "x --block 1", "kernel void x(global float *p) { *p = 5; }")
    assert shell.user_ns["x"][0] == 5


def kernel_cell(body):
    return f"once:\n{body}\ns_endpgm\n" + DESCRIPTOR.replace("NAME", "once")


def test_a_wave_that_never_starts_leaves_no_earlier_trace(shell):
    shell.run_cell_magic("amdgcn", "--block 1 --trace t", kernel_cell("s_nop 0"))
    line = "--grid 1000000 --block 1 --trace t --trace-wave 999999"
    with pytest.raises(wavesim.ExecutionError, match=r"(?s)never started.*t, so its earlier"):
        shell.run_cell_magic("amdgcn", line, kernel_cell("s_trap 2"))
    assert "t" not in shell.user_ns


@pytest.mark.parametrize("cell", ["nonsense", "s_trap 2"])
def test_a_failed_cell_deletes_earlier_results_but_not_inputs_or_the_users_values(shell, cell):
    names, line = shell.user_ns, "v1=x -o x=v1.f32 -o y=v1.f32 -o mask=exec -o mine=v1.f32"
    shell.run_cell_magic("wave", line, "s_nop 0")
    names["mine"] = mine = np.ones(3)
    with pytest.raises(wavesim.WavesimError, match="mine, which keeps its earlier value"):
        shell.run_cell_magic("wave", line, cell)
    assert "y" not in names and "mask" not in names
    assert names["mine"] is mine and names["x"].tolist() == list(range(32))


def test_a_cell_that_does_not_build_leaves_no_earlier_kernel_of_its_own(shell):
    shell.run_cell_magic("amdgcn", "", COUNT + DESCRIPTOR.replace("NAME", "count"))
    shell.run_cell_magic("amdgcn", "--module m", kernel_cell("s_nop 0"))
    with pytest.raises(wavesim.AssemblyError):
        shell.run_cell_magic("amdgcn", "--module m", kernel_cell("nonsense // unlike count"))
    assert shell.user_ns.keys() & {"m", "once", "count"} == {"count"}


def test_overloads_leave_no_earlier_kernel_under_their_name(shell, capsys):
    def cell(*symbols):
        return "".join(kernel_cell("").replace("once", name) + "\n.text\n" for name in symbols)

    shell.run_cell_magic("amdgcn", "", cell("_Z1fi", "g"))
    module = shell.run_cell_magic("amdgcn", "", cell("_Z1fi", "_Z1ff", "g"))
    assert "f" not in shell.user_ns and shell.user_ns["g"] is module["g"]
    assert "did not set f" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["sum", "x"])
def test_a_kernel_replaces_no_variable_or_built_in(shell, name, capsys):
    need_any_clang()
    before, shell.user_ns["out"] = shell.ev(name), np.zeros(1, np.int32)
    shell.run_cell_magic(
        "opencl", "out --block 1", f"kernel void {name}(global int *p) {{ *p = 7; }}"
    )
    assert shell.ev(name) is before and shell.user_ns["out"] == 7
    assert f"{name} keeps its value" in capsys.readouterr().out


@pytest.mark.parametrize("line", ["", "--block 1"])
def test_a_cell_with_no_kernel_says_so(shell, line):
    need_any_clang()
    with pytest.raises(UsageError, match=r"(?s)has no kernel.*kernel void"):
        shell.run_cell_magic("opencl", line, "void helper(global int *p) { *p = 7; }")


def test_a_fault_has_its_line_and_argument_and_none_of_our_frames(shell, capsys):
    need_any_clang()
    shell.run_cell(
        "%%opencl x --block 64\nkernel void k(global float *table) {\ntable[get_local_id(0)] = 1; }"
    )
    shown = capsys.readouterr().out
    assert shown.startswith("MemoryFault: 32 lanes store past the end of buffer 'table'")
    assert "<source>:3: table[get_local_id(0)] = 1" in shown and ".py" not in shown


def test_a_cell_shows_its_profile(shell):
    view = shell.run_cell_magic("wave", "v0=128 --profile", "ds_add_u32 v0, v1")
    assert "bank conflicts=31" in repr(view)


def test_an_escape_in_a_source_line_cannot_hide_the_rest_of_an_error(shell, capsys):
    need_any_clang()
    shell.run_cell("%%opencl x --block 1\nkernel void k(global float *p) { p[99] = 1; } // \x1b[8m")
    assert r"// \x1b[8m" in capsys.readouterr().out
