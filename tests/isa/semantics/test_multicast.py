"""Loads that several workgroups of a cluster make together."""

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import kernel

SIZES = {"b8": 1, "b32": 4, "b64": 8, "b128": 16}
LOADS = [("", kind) for kind in ("b32", "b64", "b128")] + [("_async_to_lds", x) for x in SIZES]


def loaded(route, kind, mask, cluster):
    """Four lanes of each of four workgroups load from the first row, and store in their own."""
    size = SIZES[kind]
    data = f"v[4:{3 + size // 4}]" if size > 4 else "v4"
    load = f"cluster_load{route}_{kind} {'v1' if route else data}, v1, s[4:5]"
    back = f"s_wait_asynccnt 0; ds_load_{kind.replace('b8', 'u8')} {data}, v1" if route else ""
    body = f"""
        s_and_b32 s8, ttmp6, 15; s_mul_i32 s9, ttmp9, {cluster or 1}; s_add_co_u32 s8, s8, s9
        v_mul_u32_u24 v1, {size}, v0; s_mov_b32 m0, {mask}; {load}; {back}
        s_wait_loadcnt_dscnt 0; v_lshl_add_u32 v1, s8, 6, v1
        global_store_{kind} v1, {data}, s[4:5] offset:64"""
    rows = np.zeros((5, 64), np.uint8)
    rows[0] = np.arange(1, 65)
    kernel(body, "gfx1250").launch(4, 4, [rows], cluster=cluster)
    return rows[1:].tolist()


@pytest.mark.parametrize(("route", "kind"), LOADS)
@pytest.mark.parametrize(("mask", "cluster"), [(0x10003, 2), (0, 2), (8, None)])
def test_each_workgroup_that_asks_gets_the_data(route, kind, mask, cluster):
    count = 4 * SIZES[kind]
    row = list(range(1, count + 1)) + [0] * (64 - count)
    assert loaded(route, kind, mask, cluster) == [row] * 4


@pytest.mark.parametrize("route", ["", "_async_to_lds"])
def test_a_workgroup_must_be_in_its_own_mask(route):
    with pytest.raises(wavesim.UnsupportedInstruction, match="leaves this workgroup out") as caught:
        loaded(route, "b32", 0b1011, 4)
    assert caught.value.workgroup == (2, 0, 0)
