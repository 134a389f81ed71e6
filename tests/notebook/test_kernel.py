"""The notebooks, and interrupts, in a real Jupyter kernel."""

import time
from pathlib import Path

import pytest

from tests.llvm_tools import need_any_clang

pytestmark = pytest.mark.jupyter

EXAMPLES = Path(__file__).parents[2] / "examples"
SPIN = "spin: v_add_nc_u32 v0, 1, v0 \n s_branch spin"
SETUP = f"""
%load_ext wavesim
import wavesim
from wavesim.debug import Debugger
kernel = wavesim.load({SPIN!r} + '''
.rodata
.amdhsa_kernel spin
.amdhsa_next_free_vgpr 8
.amdhsa_next_free_sgpr 8
.end_amdhsa_kernel''')["spin"]
debugger = Debugger(kernel, 4, 64, max_steps=None)
"""


@pytest.mark.parametrize("name", ["tour", "divergence", "f16_rounding", "transpose"])
def test_a_notebook_runs_and_every_view_has_a_twin_in_text(name, tmp_path):
    import nbclient
    import nbformat

    need_any_clang()
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    views = [output.data for output in outputs if "text/html" in output.get("data", {})]
    assert len(views) >= 3 and all("object at 0x" not in view["text/plain"] for view in views)
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


@pytest.fixture(scope="module")
def jupyter():
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(startup_timeout=120)
    assert client.execute_interactive(SETUP, timeout=120)["content"]["status"] == "ok"
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize(
    "cell",
    [
        f"%%wave --max-steps 0\n{SPIN}",
        "kernel.launch(4096, 256, max_steps=None)",
        "kernel.launch(64, 256, max_steps=None, trace=range(8))",
        "debugger.resume()",
    ],
    ids=["magic", "launch", "trace", "debugger"],
)
def test_an_interrupt_ends_an_endless_run_and_leaves_wavesim_usable(jupyter, cell):
    manager, client = jupyter
    request = client.execute(cell, stop_on_error=False)
    while True:  # until it echoes the cell, the kernel ignores interrupts
        message = client.get_iopub_msg(timeout=60)
        if (message["msg_type"], message["parent_header"].get("msg_id")) == (
            "execute_input",
            request,
        ):
            break
    time.sleep(1.5)
    manager.interrupt_kernel()
    reply = client.get_shell_msg(timeout=60)["content"]
    assert reply["ename"] == "KeyboardInterrupt"
    check = """
assert wavesim.op("v_add_f32")(1, 2) == 3
count = debugger.state.step
assert debugger.step(2).state.step == count + 2
assert debugger.state.v[0].u32[0] == (count + 3) // 2
"""
    assert client.execute_interactive(check, timeout=60)["content"]["status"] == "ok"


def test_a_traced_fault_shows_its_wave_below_the_error(jupyter):
    seen = []
    jupyter[1].execute_interactive(
        "%%wave --trace t\nv_mov_b32 v5, 77 \n s_trap 2",
        output_hook=seen.append,
        stop_on_error=False,
        timeout=60,
    )
    (view,) = [message["content"] for message in seen if message["msg_type"] == "display_data"]
    assert "0000004d" in view["data"]["text/html"]
