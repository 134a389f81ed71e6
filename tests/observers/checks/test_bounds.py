"""LDS, scratch and registers beyond what a kernel asks for."""

import pytest

import wavesim
from tests.observers.checks.kernels import blamed, findings

SCRATCH = {"private_segment_fixed_size": 16, "enable_private_segment": 1}
FLAT = "s_mov_b64 s[6:7], src_shared_base; v_mov_b32 v2, s7; flat_store_b32 v[1:2], v0 offset:{}"


@pytest.mark.parametrize(
    ("text", "last", "options"),
    [
        ("ds_store_b32 v1, v0 offset:{}", 128, {}),
        ("ds_load_u8 v2, v1 offset:{}", 131, {}),
        (FLAT, 128, {}),
        ("scratch_store_b64 off, v[0:1], off offset:{}", 8, SCRATCH),
        ("v_mov_b32 v{}, 0", 31, {}),
        ("v_accvgpr_write_b32 a0, v{}", 15, {"arch": "gfx942"}),
        ("v_accvgpr_write_b32 a{}, 0", 15, {"arch": "gfx950"}),
        ("s_mov_b32 s{}, 0", 31, {"arch": "gfx942"}),
        ("s_mov_b32 m0, {}; v_movrels_b32 v2, v4", 27, {}),
        ("s_mov_b32 m0, {}; v_movreld_b32 v4, v0", 27, {}),
        ("s_mov_b32 m0, {}; s_movreld_b32 s8, s2", 23, {"arch": "gfx942"}),
        ("s_set_gpr_idx_on {}, gpr_idx(DST); v_mov_b32 v4, v0", 27, {"arch": "gfx942"}),
    ],
)
def test_one_past_the_end_is_reported(text, last, options):
    assert not blamed(text.format(last), "bounds", **options)
    assert len(blamed(text.format(last + 1), "bounds", **options)) == 1


def test_a_finding_has_the_active_lanes_that_are_outside():
    (finding,) = findings("v_cmpx_gt_u32 30, v0; ds_store_b32 v1, v0 offset:144")
    assert (finding.lanes, finding.space, finding.address) == ((28, 29), "lds", 256)


def test_only_waves_with_active_lanes_select_a_vector_register():
    text = "s_mul_i32 m0, s2, 100; v_cmpx_ne_u32 1, s2; v_movrels_b32 v2, v0"
    (finding,) = findings(text, "bounds", grid=3)
    assert finding.workgroup == (2, 0, 0) and finding.message.startswith("v200 is beyond")


def test_an_address_that_wraps_into_range_is_inside():
    assert not blamed("v_add_nc_u32 v2, -16, v1; ds_store_b32 v2, v0 offset:16")


def test_a_wave_is_held_to_its_own_lds_size():
    with pytest.raises(wavesim.CheckFailed, match="outside the 8 bytes of LDS"):
        wavesim.Wave(lds_size=8).run("ds_load_b32 v1, v0 offset:8", check="bounds")


@pytest.mark.parametrize("arch", ["gfx942", "gfx950"])
@pytest.mark.parametrize(
    ("body", "blamed_register"),
    [
        ("v_mov_b32 v31, 0", None),
        ("v_mov_b32 v32, 0", "v32 is beyond the 32"),
        ("v_mov_b32 v16, 0; v_accvgpr_write_b32 a0, 0", "v16 is beyond the 16"),
        ("v_accvgpr_write_b32 a0, 0; v_mov_b32 v16, 0", "v16 is beyond the 16"),
    ],
)
def test_only_a_kernel_without_agprs_may_use_their_share(arch, body, blamed_register):
    found = findings(body, "bounds", arch=arch)
    assert [f.message.partition(" VGPRs")[0] for f in found] == [blamed_register] * bool(
        blamed_register
    )
