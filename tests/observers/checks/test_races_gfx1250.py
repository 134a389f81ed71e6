"""Named barriers, barriers in LDS, clusters and asynchronous copies order what they should."""

import numpy as np
import pytest

import wavesim

TEMPLATE = """.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
k: s_load_b64 s[4:5], s[0:1], 0; s_wait_kmcnt 0
    v_lshlrev_b32 v1, 2, v0; v_xor_b32 v3, 128, v1; v_mov_b32 v9, 0
    v_lshrrev_b32 v2, 5, v0; v_readfirstlane_b32 s6, v2; {}; s_endpgm
.rodata; .p2align 6; .amdhsa_kernel k; .amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_kernarg_size 8; .amdhsa_group_segment_fixed_size 1024; .amdhsa_named_barrier_count 1
.amdhsa_next_free_vgpr 32; .amdhsa_next_free_sgpr 32; .end_amdhsa_kernel"""
BARRIER = "s_barrier_signal -1; s_barrier_wait -1;"


def hints(body, grid=1, **options):
    kernel = wavesim.load(TEMPLATE.format(body).replace(";", "\n"))["k"]
    try:
        kernel.launch(grid, 64, [np.zeros(256, np.uint32)], check="races,waits", **options)
    except wavesim.CheckFailed as failure:
        return " ".join(finding.hint for finding in failure.findings)
    return ""


def test_a_named_barrier_orders_what_was_complete_before_its_signal():
    text = f"s_mov_b32 m0, 0x20001; s_barrier_init m0; s_barrier_join 1; {BARRIER}"
    text += "ds_store_b32 v1, v0; {}; ds_load_b32 v2, v3"
    named = "s_mov_b32 m0, 1; s_barrier_signal m0; s_barrier_wait 1"
    assert not hints(text.format(f"s_wait_dscnt 0; {named}"))
    assert "dscnt(0) between the store and the barrier" in hints(text.format(named))
    assert "put a barrier" in hints(text.format("s_wait_dscnt 0"))


def test_an_asynchronous_load_must_land_before_the_barrier():
    text = f"global_load_async_to_lds_b32 v1, v1, s[4:5]; {{}}; {BARRIER} ds_load_b32 v2, v3"
    assert not hints(text.format("s_wait_asynccnt 0"))
    assert "asynccnt(0)" in hints(text.format("s_wait_loadcnt_dscnt 0"))


@pytest.mark.parametrize(
    ("arrival", "hint"),
    [
        ("ds_atomic_async_barrier_arrive_b64 v9 offset:512", ""),
        ("v_mov_b32 v4, 1; ds_add_u32 v9, v4 offset:512", "asynccnt(0)"),
    ],
)
def test_a_barrier_in_lds_announces_the_asynchronous_loads_before_its_arrival(arrival, hint):
    found = hints(f"""v_mov_b64 v[4:5], 0; ds_store_b64 v9, v[4:5] offset:512; s_wait_dscnt 0;
        {BARRIER} s_cmp_eq_u32 s6, 0; s_cbranch_scc0 poll;
        global_load_async_to_lds_b32 v1, v1, s[4:5]; s_mov_b32 exec_lo, 1; {arrival}; s_endpgm;
        poll: ds_load_b32 v4, v9 offset:512; s_wait_dscnt 0; v_cmp_eq_u32 vcc_lo, 0, v4;
        s_cbranch_vccnz poll; ds_load_b32 v2, v3""")
    assert hint in found and bool(hint) == bool(found)


def test_a_clusters_barrier_needs_an_invalidation_but_no_write_back():
    text = f"""s_and_b32 s7, ttmp6, 1; v_lshl_add_u32 v1, s7, 8, v1; v_xor_b32 v3, 256, v1;
        global_store_b32 v1, v0, s[4:5]; s_wait_storecnt 0; {BARRIER}
        s_cmp_eq_u32 s6, 0; s_cbranch_scc0 on; s_barrier_signal -3; on: s_barrier_wait -3;
        {{}}; global_load_b32 v2, v3, s[4:5]"""
    assert not hints(text.format("global_inv scope:SCOPE_SE"), 2, cluster=2)
    assert "global_inv scope:SCOPE_SE between the barrier" in hints(text.format(""), 2, cluster=2)
