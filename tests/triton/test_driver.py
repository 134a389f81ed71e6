"""`install` lasts for its process, so these tests start their own.

`WAVESIM_TRITON` is the path of a checkout of Triton.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.llvm_tools import need_module
from tests.triton.sampler import read_log

ROOT = Path(__file__).parents[2]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "wavesim.triton", "-p", "no:cacheprovider"]


def run(command, cwd=ROOT):
    need_module("triton")
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.mark.clients
def test_a_suite_on_torch_tensors_runs_under_the_plugin():
    need_module("torch")
    options = ["--wavesim-arch", "gfx942", "--wavesim-check", "races"]
    done = run([*PYTEST, *options, "tests/triton/driver_cases.py"])
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr


@pytest.mark.clients
def test_the_driver_needs_no_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    program = """if True:
        import numpy as np, wavesim.triton
        from tests.triton.kernels import affine
        wavesim.triton.install("gfx1201")
        x = np.arange(8, dtype=np.float32)
        affine[(1,)](x, x[4:], np.int64(4))
        print(*x[:4])
    """
    done = run([sys.executable, "-c", program], tmp_path)
    assert (done.stdout, done.stderr) == ("8.0 10.0 12.0 14.0\n", "")


@pytest.mark.clients
def test_the_plugin_refuses_a_bad_target_without_a_traceback(tmp_path):
    done = run([*PYTEST, "--wavesim-arch", "gfx1030"], tmp_path)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and "RDNA2" in done.stderr


# Patterns of the cases that fail for reasons of their own.
NOT_OURS = {
    "test_no_rematerialization_op": "makes CUDA tensors",
    "test_pointer_arguments": "makes CUDA tensors, and wants a CPU tensor refused",
    "test_zero_strided_tensors": "enters torch.cuda.device",
    "test_override_arch": "looks for the target triple of an older Triton",
    "test_load_scope_sem_coop_grid_cta_one": "races: two programs load and store one element",
    r"test_atomic_cas\[.*-relaxed": "races: it takes a lock with no acquire",
}
NOT_OURS_ON = {
    "gfx1250": {"test_num_ctas_pre_sm90": "wants clusters refused, whatever the device"},
    "gfx90a": {
        r"test_scaled_dot\[.*-e5m2-fp16": "its reference flushes denormals only on the card"
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx950", "gfx1201", "gfx1250"])
def test_a_sample_of_tritons_own_tests_passes(arch, tmp_path):
    checkout = os.environ.get("WAVESIM_TRITON") or pytest.skip("set WAVESIM_TRITON to a checkout")
    need_module("torch")
    need_module("scipy")
    log = tmp_path / "outcomes.jsonl"
    options = ["--wavesim-arch", arch, "--wavesim-check", "all"]
    options += ["-p", "tests.triton.sampler", f"--sample-log={log}"]
    files = ["--device", "cpu", "test_core.py", "test_standard.py", "test_random.py"]
    done = run([*PYTEST, *options, *files], Path(checkout, "python/test/unit/language"))
    assert done.returncode in (0, 1), done.stdout[-4000:] + done.stderr[-4000:]
    records = read_log(log).values()
    failed = [each for each in records if each["outcome"] == "failed"]
    excused = re.compile(rf"::({'|'.join(NOT_OURS | NOT_OURS_ON.get(arch, {}))})\b")
    assert [each for each in failed if not excused.search(each["case"])] == []
    assert sum(each["outcome"] == "passed" for each in records) > 500
