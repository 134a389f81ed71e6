"""Sequences of accesses to each memory space, against plain bytes."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from tests.llvm_tools import build

SIZE, WAVES, LANES = 96, 2, 32
APERTURES = {"ds": 1 << 48, "scratch": 2 << 48}
LOADS = {1: "u8", 2: "u16", 4: "b32", 8: "b64", 12: "b96", 16: "b128"}
MASKS = st.sampled_from([2**32 - 1, 0, 1, 1 << 31]) | st.integers(0, 2**32 - 1)


@cache
def instruction(family, verb, size):
    data = f"v[4:{3 + (size + 3) // 4}]"
    address = "v[0:1]" if family in ("global", "flat") else "v0"
    operands = {"load": [data, address], "store": [address, data]}.get(verb)
    name = f"{verb}_{LOADS[size] if verb == 'load' else f'b{8 * size}'}"
    if verb == "add":
        operands = [data, address, data]
        name = f"add_rtn_u{8 * size}" if family == "ds" else f"atomic_add_u{8 * size}"
    operands += ["off"] * (family in ("global", "scratch"))
    returns = "glc" if verb == "add" and family != "ds" else ""
    return wavesim.assemble(f"{family}_{name} {', '.join(operands)} offset:8 {returns}")


@st.composite
def accesses(draw, family, space):
    """The verb, the size, each wave's EXEC, and each lane's address."""
    verb = draw(st.sampled_from(["load", "store", "add"][: 2 + (family != "scratch")]))
    sizes = LOADS if verb != "add" else [4] if space == "scratch" else [4, 8]
    size = draw(st.sampled_from(list(sizes)))
    # Stores collide only as a whole, since nothing orders those that partly overlap.
    step = size if verb != "load" else draw(st.sampled_from([1, size]))
    skew = 0 if verb == "add" else draw(st.sampled_from([0, 0, 1, 2, 3]))
    beyond = space != "global" and draw(st.booleans())
    slots = (SIZE + 24 * beyond - size - skew) // step + 1
    shape = draw(st.sampled_from([(), (LANES,), (WAVES, 1), (WAVES, LANES)]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    addresses = np.broadcast_to(rng.integers(slots, size=shape) * step + skew, (WAVES, LANES))
    data = rng.integers(2**32, size=(WAVES, LANES, 4), dtype=np.uint32)
    return verb, size, [draw(MASKS) for _ in range(WAVES)], addresses.tolist(), data


def model_access(memory, space, verb, address, size, data):
    """What the lane's registers hold afterwards."""
    inside = memory[address : address + size]
    found = bytes(size if space == "ds" and len(inside) < size else inside).ljust(size, b"\0")
    if verb != "load":
        total = int.from_bytes(data[:size], "little") + int.from_bytes(found, "little")
        new = (total % 256**size).to_bytes(size, "little") if verb == "add" else data
        memory[address : address + len(inside)] = new[: len(inside)]
    return data if verb == "store" else found.ljust(4, b"\0") + data[max(size, 4) :]


@pytest.mark.parametrize(
    ("family", "space"),
    [(name, name) for name in ("global", "ds", "scratch")]
    + [("flat", name) for name in ("global", "ds", "scratch")],
)
@settings(max_examples=25)
@given(data=st.data())
def test_any_sequence_of_accesses_acts_on_plain_bytes(family, space, data):
    wave, array = wavesim.Wave(batch=WAVES, lds_size=SIZE, scratch_size=SIZE), np.zeros(SIZE, "u1")
    origin = wave.map(array) if space == "global" else APERTURES[space] * (family == "flat")
    memories = {}
    steps = data.draw(st.lists(accesses(family, space), min_size=2, max_size=6))
    blank = np.zeros((WAVES, LANES, 4), np.uint32)
    sweep = [("load", 16, [2**32 - 1] * 2, [[at] * LANES] * 2, blank) for at in range(0, SIZE, 16)]
    for verb, size, masks, addresses, values in steps + sweep:
        wrap = 2**64 if space == "global" else 2**32
        wave.v[0:1].u64 = [
            [origin + (at - 8) % wrap & 2**64 - 1 for at in row] for row in addresses
        ]
        wave.v[4:7].u32, wave.exec = values, masks
        wave.run(instruction(family, verb, size))
        expected = values.copy()
        for number, lane in np.ndindex(WAVES, LANES):
            if masks[number] >> lane & 1:
                owner = {"global": None, "ds": number, "scratch": (number, lane)}[space]
                memory = memories.setdefault(owner, bytearray(SIZE))
                own = (addresses[number][lane], size, values[number, lane].tobytes())
                expected[number, lane] = np.frombuffer(
                    model_access(memory, space, verb, *own), "u4"
                )
        assert np.array_equal(wave.v[4:7].u32, expected)


def test_each_lane_may_use_a_different_array():
    wave, arrays = wavesim.Wave(), [np.full(2, lane, np.uint32) for lane in range(LANES)]
    wave.v[0:1].u64 = [wave.map(array) for array in arrays]
    wave.run("""
        global_load_b32 v2, v[0:1], off
        global_atomic_add_u32 v[0:1], v2, off offset:4
        global_store_b8 v[0:1], v2, off offset:1
    """)
    assert [array.tolist() for array in arrays] == [[257 * n, 2 * n] for n in range(LANES)]


def test_overlapping_arrays_alias_and_keep_their_distance():
    wave, whole = wavesim.Wave(), np.zeros(8, np.uint32)
    first, second = wave.map(whole[2:]), wave.map(whole[:5])
    assert first - second == 8
    wave.s[0:1].u64, wave.s[2:3].u64, wave.v[1].u32 = first, second, 77
    wave.run("global_store_b32 v0, v1, s[0:1] offset:4\nglobal_load_b32 v2, v0, s[2:3] offset:12")
    assert whole[3] == 77
    assert (wave.v[2].u32 == 77).all()


def test_a_view_of_bytes_does_not_shift_the_words_mapped_after_it():
    wave, words = wavesim.Wave(), np.arange(1, 9, dtype=np.uint32)
    wave.map(words.view(np.uint8)[1:])
    wave.s[0:1].u64 = wave.map(words)
    wave.run("s_load_b32 s2, s[0:1], 4")  # which ignores the low bits of its address
    assert wave.sgpr[2] == 2


def test_overlapping_arguments_keep_both_their_alignment_and_their_distance():
    source = """kernel void k(global uchar *bytes, global uint *words, global uint *out) {
        out[0] = words[1], out[1] = bytes - (global uchar *)words;
    }"""
    words, out = np.arange(1, 9, dtype=np.uint32), np.zeros(2, np.uint32)
    wavesim.load(build(source))["k"].launch(1, 1, [words.view(np.uint8)[3:], words, out])
    assert out.tolist() == [2, 3]


@pytest.mark.parametrize("neighbour_first", [False, True])
def test_an_array_does_not_grow_over_its_neighbours_where_the_gaps_are_narrow(neighbour_first):
    wave, whole = wavesim.Wave(), np.full(1 << 20, 7, np.uint32)
    for _ in range(1024):
        wave.map(np.zeros(1))
    wave.map(whole[:1])
    if not neighbour_first:
        wave.map(whole[1:2]), wave.map(whole)
    neighbour = wave.map(np.zeros(1 << 20, np.uint32))
    start = wave.map(whole)
    assert abs(neighbour - start) > whole.nbytes


def test_an_array_mapped_twice_has_one_address():
    wave, array = wavesim.Wave(), np.zeros(4)
    assert wave.map(array) == wave.map(array.view(np.uint8))


def test_a_writable_view_of_a_read_only_array_can_be_stored_to():
    wave, whole = wavesim.Wave(), np.zeros(8, np.uint32)
    locked = whole.view()
    locked.flags.writeable = False
    wave.s[0:1].u64, wave.v[1].u32 = wave.map(locked), 9
    wave.map(whole[:2])
    wave.run("global_store_b32 v0, v1, s[0:1] offset:4")
    with pytest.raises(wavesim.MemoryFault, match="read-only"):
        wave.run("global_store_b32 v0, v1, s[0:1] offset:8")
    assert whole.tolist() == [0, 9, 0, 0, 0, 0, 0, 0]


def test_an_array_that_starts_at_an_odd_host_address_can_be_updated():
    wave, whole = wavesim.Wave(), np.zeros(17, np.uint8)
    wave.s[0:1].u64, wave.v[2:3].u64 = wave.map(whole[1:]), 2**32 + 1
    wave.run("global_atomic_add_u64 v0, v[2:3], s[0:1] offset:8")
    assert whole[9:].tolist() == [32, 0, 0, 0, 32, 0, 0, 0]


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        ([1, 2], "must be a NumPy array"),
        (np.array([None]), "Python objects"),
        (np.zeros(4, ">u4"), "big-endian"),
        (np.zeros(4)[::2], "not C-contiguous"),
    ],
)
def test_an_array_that_cannot_be_used_in_place_is_refused(array, reason):
    with pytest.raises(wavesim.WavesimError, match=reason):
        wavesim.Wave().map(array)


def test_a_ragged_store_leaves_other_lanes_and_waves_of_scratch_alone():
    wave = wavesim.Wave(batch=2)
    wave.v[0].u32, wave.v[1].u32 = 1, 2
    wave.run("scratch_store_b32 off, v0, off")
    wave.exec = [2, 0]
    wave.run("scratch_store_b32 off, v1, off\ns_mov_b32 exec_lo, -1\nscratch_load_b32 v2, off, off")
    assert wave.v[2].u32.tolist() == [[1, 2] + [1] * 30, [1] * 32]


@pytest.mark.parametrize(("arch", "expected"), [("gfx1100", [0, 0]), ("gfx1201", [0x07070707, 0])])
def test_only_rdna4_checks_each_dword_of_an_lds_load(arch, expected):
    wave = wavesim.Wave(arch=arch, lds_size=16)
    wave.lds = 7
    wave.run("ds_load_b64 v[2:3], v0 offset:12")
    assert wave.v[2:3].u32[0].tolist() == expected


def test_contended_float_additions_round_in_lane_order():
    wave, total = wavesim.Wave(batch=8), np.zeros(1, np.float32)
    values = np.random.default_rng(1).standard_normal((8, LANES)).astype(np.float32)
    wave.s[0:1].u64, wave.v[1].f32 = wave.map(total), values
    wave.run("global_atomic_add_f32 v2, v0, v1, s[0:1] glc")
    running = [np.float32(0)]
    for value in values.ravel():
        running.append(running[-1] + value)
    assert [*wave.v[2].f32.ravel(), *total] == running


@pytest.mark.parametrize("returns", [False, True])
@pytest.mark.parametrize("addresses", [3, 200])
def test_float_additions_to_several_addresses_each_keep_their_order(addresses, returns):
    wave, rng = wavesim.Wave(arch="gfx942", batch=4), np.random.default_rng(2)
    totals = rng.standard_normal(addresses)
    values, places = rng.standard_normal((4, 64)), rng.integers(addresses, size=(4, 64))
    expected, found = totals.tolist(), []
    for place, value in zip(places.ravel().tolist(), values.ravel().tolist(), strict=True):
        found.append(expected[place] if returns else 0)
        expected[place] += value
    wave.s[0:1].u64, wave.v[0].u32, wave.v[2:3].f64 = (
        wave.map(totals),
        (8 * places).tolist(),
        values,
    )
    operands = "v[4:5], v0, v[2:3], s[0:1] sc0" if returns else "v0, v[2:3], s[0:1]"
    wave.run(f"global_atomic_add_f64 {operands}")
    assert (totals.tolist(), wave.v[4:5].f64.ravel().tolist()) == (expected, found)


@pytest.mark.parametrize(("arch", "size"), [("gfx1100", 1024), ("gfx942", 512), ("gfx950", 1280)])
def test_a_launch_rounds_lds_up_to_the_targets_block(arch, size):
    source = """
    kernel void probe(global uint *out, uint index) {
        volatile local uint *lds = (volatile local uint *)out[2];
        lds[index + 1] = 7;
        lds[index] = 7;
        out[0] = lds[index];
        out[1] = lds[index + 1];
    }"""
    out = np.zeros(3, np.uint32)
    kernel = wavesim.load(build(source, arch))["probe"]
    kernel.launch(1, 1, [out, np.uint32(size // 4 - 1)], shared_memory=4)
    assert out.tolist() == [7, 0, 0]
