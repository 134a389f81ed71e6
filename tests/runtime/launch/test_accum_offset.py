"""VGPRs from accum_offset up are the AGPRs, where the two share an allocation."""

import pickle

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import findings, kernel

LANES = np.arange(64)
CALLEE = "s_branch 2f; 1: v_mov_b32 v19, v0; s_setpc_b64 s[6:7]; 2:"


def stored(body, arch="gfx942", **options):
    """What v2 ends as. The kernel has 32 registers, and a0 is the 16th."""
    out = np.zeros(64, np.uint32)
    launch = kernel(f"{body}; global_store_dword v1, v2, s[4:5]", arch).launch
    return out, launch(1, 64, [out], **options)


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx950", "gfx90a:sramecc-"])
@pytest.mark.parametrize(
    "body",
    [
        "v_mov_b32 v19, v0; v_accvgpr_read_b32 v2, a3",
        "v_accvgpr_write_b32 a15, v0; v_mov_b32 v2, v31",
        "ds_write_b32 v1, v0; ds_read2_b32 a[0:1], v1; s_waitcnt 0; v_mov_b32 v2, v17",
        "s_set_gpr_idx_on 15, gpr_idx(DST); v_mov_b32 v2, v0; s_set_gpr_idx_off;"
        "v_accvgpr_read_b32 v2, a1",
        f"{CALLEE}; s_call_b64 s[6:7], 1b; v_accvgpr_read_b32 v2, a3",
    ],
)
def test_both_names_reach_one_register(arch, body):
    assert (stored(body, arch)[0] == LANES).all()


def test_a_tuple_may_straddle_the_offset():
    body = """v_accvgpr_write_b32 a0, v0; v_accvgpr_write_b32 a1, 0; v_mov_b32 v14, 0
        v_mov_b32 v15, 0; v_lshlrev_b32 v3, 4, v0; ds_write_b128 v3, v[14:17]
        ds_read_b32 v2, v3 offset:8; s_waitcnt 0"""
    assert (stored(body, shared_memory=0)[0][:16] == LANES[:16]).all()


def test_the_files_of_gfx908_are_apart():
    body = "v_accvgpr_write_b32 a3, v0; v_mov_b32 v19, 7; v_accvgpr_read_b32 v2, a3"
    assert (stored(body, "gfx908")[0] == LANES).all()


def test_a_trace_has_the_value_under_both_names():
    _, run = stored("v_mov_b32 v19, v0; v_accvgpr_read_b32 v2, a3", trace=True)
    end = run.trace.state()
    for last in end, pickle.loads(pickle.dumps(end)):
        assert (last.v[19].u32 == LANES).all() and (last.a[3].u32 == LANES).all()
        assert (last.arch, last.agpr.shape) == ("gfx942", (64, 256))


def test_the_checks_follow_a_value_from_one_name_to_the_other():
    store = "v_accvgpr_read_b32 v2, a3; global_store_dword v1, v2, s[4:5]"
    kinds = ("waits", "uninitialised", "bounds")

    def found(body):
        return [each.kind for each in findings(f"{body}; {store}", kinds, arch="gfx942")]

    assert found("global_load_dword v19, v1, s[4:5]; s_waitcnt 0") == []
    assert found("global_load_dword v19, v1, s[4:5]") == ["waits"]
    assert found("v_mov_b32 v20, 0") == ["uninitialised"]


def test_a_kernel_without_agprs_keeps_the_names_of_its_vgprs():
    with pytest.raises(wavesim.CheckFailed, match="v31"):
        stored("v_mov_b32 v2, v31", check="uninitialised")
