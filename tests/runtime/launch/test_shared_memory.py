"""Dynamic LDS that nobody asked for is an error, not zeros."""

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_any_clang
from tests.observers.checks.kernels import kernel
from wavesim.debug import Debugger

FLAT = "s_mov_b64 s[8:9], src_shared_base; v_mov_b32 v2, s9; "
WRITES = [
    "ds_store_b32 v1, v0",
    "ds_store_b8 v1, v0",
    "ds_store_2addr_b32 v1, v0, v0 offset1:1",
    "ds_add_u32 v1, v0",
    FLAT + "flat_store_b32 v[1:2], v0",
    FLAT + "flat_atomic_add_u32 v[1:2], v0",
]


def launch(write, address, **options):
    """The kernel has 256 bytes, which round up to 1,024."""
    return kernel(f"v_mov_b32 v1, {address}; {write}").launch(1, 32, [np.zeros(1)], **options)


@pytest.mark.parametrize("write", WRITES)
def test_a_write_past_the_allocation_names_the_option(write):
    for address in (1024, 65532):
        with pytest.raises(wavesim.MemoryFault, match="shared_memory") as caught:
            launch(write, address)
        assert caught.value.address == address
        assert launch(write, address, shared_memory=0).instructions


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("address", [1016, 65536, 0x7FFFFFF8])
def test_writes_inside_and_far_outside_are_no_fault(write, address):
    assert launch(write, address).instructions


def test_loads_and_inactive_lanes_are_no_fault():
    assert launch(
        "ds_load_b32 v2, v1; s_mov_b32 exec_lo, 0; ds_store_b32 v1, v0", 1024
    ).instructions


def test_checks_see_it_too():
    with pytest.raises(wavesim.CheckFailed, match="shared_memory"):
        launch(WRITES[0], 1024, check="bounds")
    with pytest.raises(wavesim.MemoryFault, match="shared_memory"):
        launch(WRITES[0], 1024, check="uninitialised")


def test_a_hot_loop_faults_with_each_earlier_effect_made_once():
    body = """v_mov_b32 v1, 0; v_mov_b32 v2, 1
        again: global_atomic_add_u32 v0, v2, s[4:5]; ds_store_b8 v1, v2; v_add_nc_u32 v1, 1, v1
        s_branch again"""
    out = np.zeros(1, np.uint32)
    with pytest.raises(wavesim.MemoryFault):
        kernel(body, group_segment_fixed_size=8192).launch(1, 1, [out])
    assert out[0] == 8193


REVERSE = """__global__ void k(int *out) {
    extern __shared__ int s[];
    s[threadIdx.x] = threadIdx.x; __syncthreads(); out[threadIdx.x] = s[3 - threadIdx.x];
}"""


def test_extern_shared_needs_its_size():
    need_any_clang()
    reverse, out = wavesim.compile(REVERSE)["k"], np.zeros(4, np.int32)
    with pytest.raises(wavesim.MemoryFault, match="shared_memory"):
        reverse.launch(1, 4, [out])
    assert "shared_memory" in str(Debugger(reverse, 1, 4, [out]).resume().error)
    reverse.launch(1, 4, [out], shared_memory=16)
    assert out.tolist() == [3, 2, 1, 0]


def test_the_command_line_does_not_give_a_size_either(tmp_path, capsys):
    from wavesim.cli import main

    need_any_clang()
    (tmp_path / "k.hip").write_text(REVERSE)
    command = ["run", str(tmp_path / "k.hip"), "--grid=1", "--block=4", "zeros:i32:4"]
    assert main(command) != 0
    assert "--shared-memory" in capsys.readouterr().err
    assert main([*command, "--shared-memory=16"]) == 0
