"""The registers that each manual's table of initial state lists, and no others."""

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import kernel
from tests.targets import ARCHS, BEFORE_RDNA3, EARLY

YZ = {"system_sgpr_workgroup_id_y": 1, "system_sgpr_workgroup_id_z": 1}


def seen(register, arch, before="", **settings):
    """The values in the waves of a grid of (2, 3, 2) x 2 waves, or None if nothing set it."""
    old = arch in BEFORE_RDNA3
    add, store = ("add", "dword") if old else ("add_u32", "b32")
    returns = {"gfx94": "sc0", "gfx95": "sc0", "gfx12": "th:TH_ATOMIC_RETURN"}.get(arch[:5], "glc")
    body = f"""{before}
        v_mov_b32 v3, {register}
        s_mov_b64 exec, 1; v_mov_b32 v1, 0; v_mov_b32 v2, 4
        global_atomic_{add} v2, v1, v2, s[4:5] {returns}
        global_store_{store} v2, v3, s[4:5] offset:4"""
    loaded, out = kernel(body, arch, **settings), np.zeros(25, np.uint32)
    try:
        loaded.launch((2, 3, 2), 2 * loaded.wave_size, [out], check="uninitialised")
    except wavesim.CheckFailed:
        return None
    return set(out[1:].tolist())


@pytest.mark.parametrize("arch", ["gfx1151", "gfx942", "gfx950"])
def test_ttmps_describe_the_dispatch(arch):
    values = {n: seen(f"ttmp{n}", arch) for n in (3, 4, 5, 8, 9, 10, 11, 12)}
    assert values == {
        3: None,
        4: {0},
        5: {0},
        8: {0, 1},
        9: {0, 1, 2},
        10: {0, 1},
        11: {0, 1},
        12: None,
    }
    load = "s_load_b32" if arch == "gfx1151" else "s_load_dword"
    assert seen("s8", arch, f"{load} s8, ttmp[6:7], 16") == {3}  # the packet's grid_size_y


@pytest.mark.parametrize("arch", ["gfx1030", "gfx1100", *EARLY])
def test_an_older_target_sets_no_ttmp(arch):
    assert [seen(f"ttmp{n}", arch) for n in (7, 8, 9)] == [None] * 3


def test_rdna4_has_y_and_z_only_if_it_asks_for_either():
    assert seen("ttmp9", "gfx1201") == {0, 1}
    assert (seen("ttmp7", "gfx1201"), seen("ttmp8", "gfx1201")) == (None, {0, 1 << 25})
    assert seen("ttmp7", "gfx1201", system_sgpr_workgroup_id_y=1) == {0, 1, 2}
    both = {0, 1, 2, 0x10000, 0x10001, 0x10002}
    assert seen("ttmp7", "gfx1201", system_sgpr_workgroup_id_z=1) == both
    assert seen("ttmp8", "gfx1201", **YZ) == {0x4000_0000, 0x4200_0000}


@pytest.mark.parametrize("arch", ARCHS)
def test_system_sgprs_follow_the_user_ones(arch):
    settings = {"user_sgpr_count": 8, "system_sgpr_workgroup_info": 1, **YZ}
    values = [seen(f"s{n}", arch, **settings) for n in range(8, 13)]
    if arch.startswith("gfx12"):
        assert values == [{2}, None, None, None, None]
    else:
        second = 0x42 if arch in EARLY else 0x10_0002
        assert values == [{0, 1}, {0, 1, 2}, {0, 1}, {0x8000_0002, second}, None]


def test_cdna5_has_no_place_in_a_cluster_unless_it_is_in_one():
    assert (seen("ttmp9", "gfx1250"), seen("ttmp6", "gfx1250")) == ({0, 1}, None)
    assert seen("ttmp8", "gfx1250", **YZ) == {0x4000_0000, 0x4200_0000}


def test_cdna5_preloads_30_dwords_and_starts_at_the_first_instruction():
    body = "v_mov_b32 v1, s31; v_mov_b32 v2, s32; v_mov_b32 v0, 0; v_swap_b32 v0, v2; "
    settings = {"user_sgpr_kernarg_preload_length": 30, "system_sgpr_workgroup_info": 1}
    text = "\n".join(f".amdhsa_{name} {value}" for name, value in settings.items())
    text = f"""k: {body} global_store_b64 v2, v[0:1], s[2:3]; s_endpgm
        .amdhsa_kernel k; {text}; .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr 4; .amdhsa_next_free_sgpr 40; .end_amdhsa_kernel"""
    out, numbers = np.zeros(2, np.uint32), np.arange(28, dtype=np.uint32)
    loaded = wavesim.load(text.replace(";", "\n").encode(), arch="gfx1250")["k"]
    loaded.launch(1, 96, [out, *numbers], check="uninitialised")
    assert out.tolist() == [3, 27]


@pytest.mark.parametrize("arch", ["gfx1030", *EARLY])
def test_scratch_that_is_not_architected_has_an_offset(arch):
    assert seen("s3", arch, system_sgpr_private_segment_wavefront_offset=1) == {0}


def test_user_sgprs_that_only_pad_are_not_set():
    assert [seen(f"s{n}", "gfx1100", user_sgpr_count=8) for n in (7, 8)] == [None, {0, 1}]
