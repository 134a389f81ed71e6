"""The instructions that move values between lanes through the LDS crossbar."""

import random

import numpy as np
import pytest

import wavesim
from tests.targets import CDNA, GFX10

RDNA = ["gfx1100", "gfx1151", "gfx1201", *GFX10]
WAVES = [(arch, size) for arch in RDNA for size in (32, 64)] + [(arch, 64) for arch in CDNA]
WAVES += [("gfx1250", 32)]
BY_HALVES = ("gfx1100", "gfx1151", *GFX10)
OLD = 0xDEAD


def run(arch, size, text):
    """For a full, a ragged and an empty wave: EXEC, the addresses, the values and the results."""
    rng = random.Random(text)
    masks = [2**size - 1, rng.getrandbits(size), 0]
    wave = wavesim.Wave(arch=arch, wave_size=size, batch=3, lds_size=0)
    addresses, values = ([[rng.getrandbits(32) for _ in range(size)] for _ in masks] for _ in "av")
    wave.v[0].u32, wave.v[1].u32, wave.v[2].u32 = OLD, addresses, values
    wave.exec = np.array(masks, f"u{size // 8}")
    wave.run(text)
    active = [[mask >> lane & 1 for lane in range(size)] for mask in masks]
    return zip(active, addresses, values, wave.v[0].u32.tolist(), strict=True)


def addressed(arch, size, lane, address):
    span = 32 if arch in BY_HALVES else size
    return lane // span * span + (address + 20) // 4 % span


def gathered(active, values, sources):
    return [values[s] * active[s] if on else OLD for on, s in zip(active, sources, strict=True)]


@pytest.mark.parametrize(("arch", "size"), WAVES)
def test_bpermute_gathers_and_reads_inactive_lanes_as_zero(arch, size):
    for active, addresses, values, got in run(arch, size, "ds_bpermute_b32 v0, v1, v2 offset:20"):
        sources = [addressed(arch, size, *pair) for pair in enumerate(addresses)]
        assert got == gathered(active, values, sources)


@pytest.mark.parametrize(("arch", "size"), [("gfx1201", 32), ("gfx1201", 64), ("gfx1250", 32)])
def test_bpermute_fi_reads_inactive_lanes(arch, size):
    text = "ds_bpermute_fi_b32 v0, v1, v2 offset:20"
    for active, addresses, values, got in run(arch, size, text):
        found = [values[addressed(arch, size, *pair)] for pair in enumerate(addresses)]
        assert got == [value if on else OLD for value, on in zip(found, active, strict=True)]


@pytest.mark.parametrize(("arch", "size"), WAVES)
def test_permute_scatters_and_the_highest_lane_wins(arch, size):
    for active, addresses, values, got in run(arch, size, "ds_permute_b32 v0, v1, v2 offset:20"):
        sent = {addressed(arch, size, i, addresses[i]): values[i] for i in range(size) if active[i]}
        assert got == [sent.get(lane, 0) if active[lane] else OLD for lane in range(size)]


def mirrored(lane, bits):
    return int(f"{lane % 2**bits:0{bits}b}"[::-1], 2) + lane // 2**bits * 2**bits


SWIZZLES = {
    "swizzle(SWAP,4)": lambda lane: lane ^ 4,
    "swizzle(REVERSE,8)": lambda lane: lane // 8 * 8 + 7 - lane % 8,
    "swizzle(BROADCAST,16,5)": lambda lane: lane // 16 * 16 + 5,
    "swizzle(QUAD_PERM,3,3,0,2)": lambda lane: lane // 4 * 4 + (3, 3, 0, 2)[lane % 4],
    hex(0xC000 | 7 << 5): lambda lane: (lane + 7) % 32,
    hex(0xC400 | 3 << 5 | 24): lambda lane: lane // 8 * 8 + (lane - 3) % 8,
    hex(0xE000): lambda lane: mirrored(lane, 5),
    hex(0xE018): lambda lane: mirrored(lane, 3),
}


@pytest.mark.parametrize(("arch", "size"), WAVES)
def test_swizzle_follows_its_pattern_within_each_32_lanes(arch, size):
    for pattern, source in SWIZZLES.items():
        sources = [lane // 32 * 32 + source(lane % 32) for lane in range(size)]
        for active, _, values, got in run(arch, size, f"ds_swizzle_b32 v0, v2 offset:{pattern}"):
            assert got == gathered(active, values, sources), pattern
