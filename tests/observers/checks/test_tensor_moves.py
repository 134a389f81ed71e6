"""Checks and profiles see what gfx1250 copies between memory and LDS."""

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.tensor_model import Described
from tests.observers.checks.kernels import blamed, kernel

LOAD, STORE = "tensor_load_to_lds", "tensor_store_from_lds"
READ_BACK = "ds_load_b32 v2, v1; s_wait_dscnt 0; global_store_b32 v1, v2, s[4:5]"


def move(mnemonic, unset=None, **fields):
    """Of 32 dwords of the kernel's buffer."""
    words = Described(0, **{"tile": (32,), "tensor": (32,)} | fields).words()[:12]
    lines = [f"s_mov_b32 s{8 + n}, {word}" for n, word in enumerate(words) if n != unset]
    lines += ["s_mov_b32 s10, s4", "s_or_b32 s11, s11, s5", f"{mnemonic} s[8:11], s[12:19]"]
    return ";".join([*lines, "s_wait_tensorcnt 0;"])


def copy(mnemonic, operands):
    return f"{mnemonic} {operands}, s[4:5]; s_wait_asynccnt 0;"


FILL = "ds_store_b32 v1, v0; s_wait_dscnt 0;"
COPY_IN, COPY_OUT = "global_load_async_to_lds_b32", "global_store_async_from_lds_b32"


@pytest.mark.parametrize(
    ("harmless", "harmful", "mnemonic"),
    [
        (
            move(LOAD, tensor=(5,)) + READ_BACK,
            move(LOAD, padding=(8, 1)) + READ_BACK,
            "global_store_b32",
        ),
        (FILL + move(STORE), FILL + move(STORE, lds=4), STORE),
        (FILL + move(STORE, lds=4, tensor=(31,)), move(STORE, tensor=(1,)), STORE),
        (move(LOAD, unset=9), move(LOAD, unset=1), LOAD),  # an unused stride; the place in LDS
        (copy(COPY_IN, "v1, v1") + copy(COPY_OUT, "v1, v1"), copy(COPY_OUT, "v1, v1"), COPY_OUT),
        (copy(COPY_IN, "v1, v1") + READ_BACK, copy(COPY_IN, "v9, v1"), COPY_IN),
    ],
)
def test_what_nothing_wrote_is_followed(harmless, harmful, mnemonic):
    options = {"check": "uninitialised", "arch": "gfx1250", "next_free_sgpr": 20}
    assert not blamed(harmless, **options)
    assert [finding[:2] for finding in blamed(harmful, **options)] == [("uninitialised", mnemonic)]


@pytest.mark.parametrize("mnemonic", [LOAD, STORE])
def test_a_tile_past_the_end_of_lds_is_found(mnemonic):
    options = {"check": "bounds", "arch": "gfx1250", "next_free_sgpr": 20}
    assert not blamed(move(mnemonic, lds=128), **options)
    assert blamed(move(mnemonic, lds=132), **options) == [("bounds", mnemonic, None)]


@pytest.mark.parametrize("text", ["ds_store_b32 v2, v0", copy(COPY_IN, "v2, v1")])
def test_only_tritons_address_for_a_masked_lane_is_no_finding(text):
    options = {"check": "bounds", "arch": "gfx1250"}
    assert not blamed(f"v_mov_b32 v2, 0x7fffffff; {text}", **options)
    assert blamed(f"v_mov_b32 v2, -4; {text}", **options)


def launch(body, grid=1, **options):
    buffer = np.zeros(256, np.uint32)
    return kernel(body, "gfx1250", next_free_sgpr=20).launch(grid, 32, [buffer], **options)


def test_a_profile_finds_no_bank_conflicts_in_a_tile():
    body = move(LOAD, tile=(2, 3), tensor=(2, 3), strides=(64,), padding=(2, 62))
    (row,) = (r for r in launch(body, profile=True).profile.records() if LOAD in r["instruction"])
    assert (row["bank_conflicts"], row["cache_lines"]) == (0, 3)


def test_a_workgroup_must_be_among_the_receivers_of_its_tile():
    launch(move(LOAD, receivers=3), 2, cluster=2)
    launch(move(STORE, receivers=1), 2, cluster=2)
    with pytest.raises(wavesim.UnsupportedInstruction, match="out of its own multicast"):
        launch(move(LOAD, receivers=1), 2, cluster=2)


def test_writes_that_are_masked_by_their_address_do_not_overtake_each_other():
    both = f"{COPY_IN} v2, v1, s[4:5]; ds_store_b32 v2, v0"
    assert not blamed(f"v_mov_b32 v2, 0x7fffffff; {both}", arch="gfx1250")
    assert blamed(f"v_mov_b32 v2, v1; {both}", arch="gfx1250") == [
        ("waits", "ds_store_b32", COPY_IN)
    ]
