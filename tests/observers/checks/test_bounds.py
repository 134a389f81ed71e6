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
        ("v_accvgpr_write_b32 a0, v{}", 31, {"arch": "gfx942"}),
        ("v_accvgpr_write_b32 a{}, 0", 15, {"arch": "gfx950"}),
        ("v_accvgpr_write_b32 a{}, 0", 31, {"arch": "gfx908"}),
        ("s_mov_b32 s{}, 0", 31, {"arch": "gfx942"}),
        ("s_mov_b32 s{}, 0", 31, {"arch": "gfx908"}),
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


def test_the_reserved_registers_of_cdna_are_not_among_those_asked_for():
    assert not blamed("s_mov_b64 flat_scratch, 0", "bounds", arch="gfx90a")
