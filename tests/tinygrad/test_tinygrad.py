"""tinygrad's own tests on wavesim. `WAVESIM_TINYGRAD` is the path of a checkout."""

import os
import subprocess
import sys

import pytest

import wavesim.tinygrad

INSTRUCTION_TESTS = ["sop", "vop1", "vop3", "ds", "global"]


def run_tests(*arguments, **environment):
    checkout = os.environ.get("WAVESIM_TINYGRAD")
    if not checkout:
        pytest.skip("set WAVESIM_TINYGRAD to a checkout of tinygrad")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "wavesim.tinygrad", *arguments]
    environment = {**os.environ, **environment}
    done = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201", "gfx950"])
def test_tinygrads_smallest_suite_passes(arch):
    run_tests("test/test_tiny.py", DEV=f"MOCKKFD+AMD:LLVM:{arch}")


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["dtype", "dtype_alu", "ops"])
def test_tinygrads_backend_suites_pass(suite):
    run_tests(f"test/backend/test_{suite}.py", DEV="MOCKKFD+AMD:LLVM:gfx1100", SKIP_SLOW_TEST="1")


@pytest.mark.slow
def test_tinygrads_instruction_tests_pass():
    run_tests(
        "--wavesim-mode=0x3c0", *(f"test/amd/hw/test_{name}.py" for name in INSTRUCTION_TESTS)
    )


def test_the_switch_replaces_both_entry_points(tmp_path):
    mock = tmp_path / "test" / "mockgpu"
    (mock / "amd").mkdir(parents=True)
    (tmp_path / "test" / "__init__.py").touch()
    (mock / "amd" / "emu.py").write_text("def run_asm(*arguments): return 1")
    (mock / "helpers.py").write_text(
        "class PythonRemu:\n"
        "    valid_mem_ranges, rsrc2, scratch_size, arch, user_data = set(), 0x19C, 0, 'rdna3', []"
    )
    script = """if True:
        import numpy as np, wavesim.tinygrad
        wavesim.tinygrad.install(mode=0x3C3)
        from test.mockgpu.amd.emu import run_asm
        from test.mockgpu.helpers import PythonRemu
        text = "s_getreg_b32 s2, hwreg(1)\\nv_mov_b32 v1, s2\\n"
        text += "global_store_b32 v0, v1, s[0:1]\\ns_endpgm"
        code = np.frombuffer(bytes(wavesim.assemble(text)), np.uint8)
        for entry in (run_asm, PythonRemu().run_asm):
            out = np.zeros(1, np.uint32)
            status = entry(code.ctypes.data, code.size, 1, 1, 1, 1, 1, 1, out.ctypes.data)
            print(status, hex(out[0]))
    """
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["0", "0x3c3"] * 2, done.stderr


def test_a_kernel_has_the_mode_that_the_mock_gpu_holds(tmp_path):
    mock = tmp_path / "test" / "mockgpu"
    (mock / "amd").mkdir(parents=True)
    (tmp_path / "test" / "__init__.py").touch()
    (mock / "amd" / "emu.py").touch()
    (mock / "helpers.py").write_text(
        "class PythonRemu:\n"
        "    valid_mem_ranges, rsrc2, scratch_size, arch, user_data = set(), 0x19C, 0, 'rdna3', []"
    )
    script = """if True:
        import numpy as np, types, wavesim.tinygrad
        from test.mockgpu.helpers import PythonRemu
        text = "s_getreg_b32 s2, hwreg(1)\\nv_mov_b32 v1, s2\\n"
        text += "global_store_b32 v0, v1, s[0:1]\\ns_endpgm"
        code, out = np.frombuffer(bytes(wavesim.assemble(text)), np.uint8), np.zeros(1, np.uint32)
        regCOMPUTE_PGM_RSRC2 = 8
        class Queue:
            def dispatch(self, rsrc1):
                self.gpu = types.SimpleNamespace(regs={7: rsrc1})
                PythonRemu().run_asm(code.ctypes.data, code.size, *[1] * 6, out.ctypes.data)
                print(hex(out[0]))
        wavesim.tinygrad.install()
        Queue().dispatch(0xAC0000)
        Queue().dispatch(0x0F3000)
        wavesim.tinygrad.install(mode=0x3F0)
        Queue().dispatch(0xAC0000)
    """
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["0x3c0", "0xf3", "0x3f0"], done.stderr


def test_without_a_checkout_the_switch_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(wavesim.tinygrad, "find_spec", lambda name: None)
    with pytest.raises(wavesim.UsageError, match="checkout"):
        wavesim.tinygrad.install()
