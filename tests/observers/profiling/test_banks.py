"""Bank conflicts, against published measurements and against counting lane by lane."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim


def runs(count, lanes):
    return [set(range(start, start + count)) for start in range(0, lanes, count)]


def fours(*phases):
    return [{start + lane for start in phase for lane in range(4)} for phase in phases]


CROSSED = fours((0, 20), (4, 16), (8, 28), (12, 24), (32, 52), (36, 48), (40, 60), (44, 56))
WIDE_CROSSED = fours((0, 12, 20, 24), (32, 44, 52, 56), (4, 8, 16, 28), (36, 40, 48, 60))

# Banks and phases as nod-ai/amd-shark-ai gives them in docs/empirical-lds and in its guide to
# optimisation, and HazyResearch/HipKittens in analysis/paper_experiments/phases.
PUBLISHED = [
    ("gfx942", "read", 32, 32, runs(32, 64)),
    ("gfx942", "read", 64, 32, runs(16, 64)),
    ("gfx942", "read", 128, 32, CROSSED),
    ("gfx942", "write", 128, 32, runs(8, 64)),
    ("gfx950", "read", 32, 64, runs(64, 64)),
    ("gfx950", "read", 64, 64, runs(32, 64)),
    ("gfx950", "read", 96, 32, CROSSED),
    ("gfx950", "read", 128, 64, WIDE_CROSSED),
    ("gfx950", "write", 64, 32, runs(16, 64)),
    ("gfx1100", "read", 32, 32, runs(32, 32)),
    ("gfx1100", "read", 64, 32, runs(16, 32)),
    ("gfx1100", "read", 128, 32, CROSSED[:4]),
    ("gfx1201", "read", 32, 32, runs(32, 32)),
    ("gfx1201", "read", 64, 32, runs(16, 32)),
    ("gfx1201", "read", 128, 32, runs(8, 32)),
]


def access(way, bits):
    data = f"v[4:{3 + bits // 32}]" if bits > 32 else "v4"
    return f"ds_read_b{bits} {data}, v0" if way == "read" else f"ds_write_b{bits} v0, {data}"


def conflicts(arch, text, addresses, lanes=None, wave_size=None):
    addresses = np.uint32(addresses)
    batch = len(addresses) if addresses.ndim > 1 else None
    wave = wavesim.Wave(arch=arch, wave_size=wave_size, batch=batch)
    wave.v[0].u32 = addresses
    if lanes is not None:
        wave.exec = lanes
    (row,) = wave.run(text, profile=True).profile.records()
    return row["bank_conflicts"]


@pytest.mark.parametrize(("arch", "way", "bits", "banks", "phases"), PUBLISHED)
def test_lanes_meet_in_the_published_phases_and_banks(arch, way, bits, banks, phases):
    text, size = access(way, bits), sum(map(len, phases))
    one_bank = 4 * banks * np.arange(size)
    for phase in phases:  # all that meet in a phase are in this one, and nothing else is
        mask = sum(1 << lane for lane in phase)
        assert conflicts(arch, text, one_bank, mask) == len(phase) - 1
    assert conflicts(arch, text, one_bank) == size - len(phases)
    assert conflicts(arch, text, one_bank // 2, 0b11) == 0


@pytest.mark.parametrize(
    ("bits", "counted"),
    [
        (32, [0, 128, 384, 896, 1920, 3968, 3968, 3968]),
        (64, [0, 256, 768, 1792, 3840, 3840, 3840]),
        (128, [0, 512, 1536, 3584, 3584, 3584]),
    ],
)
def test_conflicts_are_those_that_an_mi300x_counted_for_64_reads(bits, counted):
    strides = [bits // 8 << n for n in range(len(counted))]
    found = [conflicts("gfx942", access("read", bits), n * np.arange(64)) for n in strides]
    assert [64 * n for n in found] == counted


def test_lanes_share_a_dword_unless_the_access_is_atomic():
    assert conflicts("gfx1100", "ds_load_u8 v1, v0", np.arange(32) % 4) == 0
    assert conflicts("gfx1100", "ds_store_b32 v0, v1", np.zeros(32)) == 0
    assert conflicts("gfx1100", "ds_add_u32 v0, v1", np.zeros(32)) == 31


def test_each_address_of_a_pair_and_each_half_of_a_wave64_is_served_apart():
    assert conflicts("gfx1100", "ds_load_2addr_b32 v[2:3], v0 offset1:32", 4 * np.arange(32)) == 0
    assert conflicts("gfx1100", "ds_load_2addr_b32 v[2:3], v0 offset1:32", 8 * np.arange(32)) == 2
    assert conflicts("gfx1100", "ds_load_b32 v1, v0", 4 * np.arange(64), wave_size=64) == 0


@settings(max_examples=60)
@given(
    st.sampled_from(PUBLISHED), st.integers(0, 2**32), st.sampled_from([1, 4, 16]), st.booleans()
)
def test_any_addresses_give_what_counting_lane_by_lane_does(published, seed, alignment, alike):
    arch, way, bits, banks, phases = published
    rng, size = np.random.default_rng(seed), sum(map(len, phases))
    addresses = alignment * rng.integers(0, 100, (3, size))
    masks = rng.integers(0, 1 << size, 3, dtype=np.uint64)
    if alike:
        addresses, masks = addresses[0] + np.array([[0], [4], [400]]), masks[[0, 0, 0]]
    expected = 0
    for row, mask in zip(addresses.tolist(), masks.tolist(), strict=True):
        for phase in phases:
            starts = [row[lane] for lane in phase if (mask >> lane) & 1]
            dwords = {(start + byte) // 4 for start in starts for byte in range(bits // 8)}
            expected += max(Counter(dword % banks for dword in dwords).values(), default=1) - 1
    lanes = int(masks[0]) if alike else masks
    assert conflicts(arch, access(way, bits), addresses, lanes) == expected
