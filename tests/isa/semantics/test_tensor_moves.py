"""gfx1250's tensor data mover, against `tensor_model`."""

import random
from dataclasses import replace
from math import prod

import numpy as np
import pytest

import wavesim
from tests.isa.semantics.tensor_model import Described

LOAD, STORE = "tensor_load_to_lds", "tensor_store_from_lds"
TWO_GROUPS, FOUR_GROUPS = " s[0:3], s[4:11]", " s[0:3], s[4:11], s[12:15], s[16:19]"
LDS_SIZE, REGION = 4096, 1 << 16


def noise(*shape):
    return np.random.default_rng(shape).integers(1, 256, shape, np.uint8)


def machine(count=1, size=REGION):
    wave = wavesim.Wave(arch="gfx1250", batch=count, lds_size=LDS_SIZE)
    memory = noise(count * size)
    wave.lds[:] = noise(count, LDS_SIZE)
    return wave, memory, wave.map(memory)


def check(mnemonic, describe, count=1, groups=FOUR_GROUPS, **options):
    """`describe` gives each wave's descriptor from the address of its part of memory."""
    wave, memory, origin = machine(count)
    descriptors = [describe(origin + REGION * number) for number in range(count)]
    wave.sgpr[:, :20], wave.exec = [each.words() for each in descriptors], 0
    shared, expected = [bytearray(row) for row in wave.lds], bytearray(memory)
    for each, lds in zip(descriptors, shared, strict=True):
        (each.load if mnemonic == LOAD else each.store)(lds, expected, origin)
    run = wave.run(mnemonic + groups, **options)
    assert [bytes(row) for row in wave.lds] == shared, descriptors
    assert bytes(memory) == expected, descriptors
    return run


def random_descriptor(rng, mode):
    rank = {"gather": 2, "iterate": rng.choice((2, 3))}.get(mode, mode)
    element = rng.choice((1, 2, 4, 8))
    tile = [rng.choice((4, 8, 12, 20, 3)), *(rng.randint(1, 3) for _ in range(rank - 1))]
    tile = tile if prod(tile) * element < 2000 else [4, *tile[1:]]
    whole = [tile[0] + rng.randrange(4), *(length + rng.randrange(2) for length in tile[1:])]
    options = {}
    if mode == "gather":
        bits = rng.choice((16, 32))
        tile[1], whole[1] = rng.randint(1, 256 // bits), 20
        options = {"row_bits": bits, "rows": rng.sample([*range(23), 2**bits - 1], tile[1])}
    if mode == "iterate":
        whole[1] = 12
        options = {"iteration": (rng.randint(1, 3), 3 * whole[0], prod(tile) + rng.randrange(3))}
    if rng.random() < 0.5:
        options["padding"] = rng.choice((2, 4, 8, 256)), rng.choice((1, 3, 4))
    strides = [prod(whole[:axis]) for axis in range(1, rank)]
    return Described(0, tile, whole, strides, element, **options)


def check_random(mnemonic, mode, seed):
    rng = random.Random(f"{mnemonic} {mode} {seed}")
    usual = random_descriptor(rng, mode)

    def describe(address):
        own = rng.choice([usual, usual, random_descriptor(rng, mode)])
        tensor = [rng.choice([length] * 4 + [rng.randrange(length + 1)]) for length in own.tensor]
        tensor = [max(length, 2) for length in tensor] if own.iteration else tensor
        lds = rng.choice((0, 8, 50, 256, 256, LDS_SIZE - 40 if mnemonic == LOAD else 0))
        address, count = address + rng.randrange(9), int(rng.random() < 0.9)
        return replace(own, address=address, tensor=tensor, lds=lds, count=count)

    groups = TWO_GROUPS if mode in (1, 2) and seed % 2 else FOUR_GROUPS
    check(mnemonic, describe, rng.choice((1, 2, 4)), groups, trace=seed % 3 == 2)


MODES = [1, 2, 3, 4, 5, "gather", "iterate"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("mnemonic", [LOAD, STORE])
def test_a_move_matches_the_model(mnemonic, mode):
    for seed in range(3):
        check_random(mnemonic, mode, seed)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("mnemonic", [LOAD, STORE])
def test_a_move_matches_the_model_in_many_states(mnemonic, mode):
    for seed in range(3, 100):
        check_random(mnemonic, mode, seed)


def test_a_padded_load_at_a_corner_fills_with_zeros_and_skips_the_gaps():
    wave, matrix = wavesim.Wave(arch="gfx1250", lds_size=64), np.arange(1, 13, dtype=np.uint32)
    corner = wave.map(matrix) + 4 * 7  # row 1, column 3 of 3 x 4
    wave.sgpr[:20], wave.lds[:] = Described(corner, (2, 3), (1, 2), (4,), padding=(2, 1)).words(), 9
    assert not wave.run(LOAD + TWO_GROUPS).approximate
    gap = 0x09090909
    assert wave.lds.view(np.uint32)[:9].tolist() == [8, 0, gap, 12, 0, gap, 0, 0, gap]


def test_a_third_group_that_is_named_twice_is_not_also_the_fourth():
    """Its stride would be read as a fifth axis, of which the tensor has nothing."""
    check(
        LOAD,
        lambda address: Described(address, (4, 2, 2, 1), (4, 2, 2, 1), (4, 8, 1 << 17)),
        groups=" s[0:3], s[4:11], s[12:15], s[12:15]",
    )


def test_waves_can_move_tiles_of_different_buffers():
    wave, arrays = wavesim.Wave(arch="gfx1250", batch=2, lds_size=64), [noise(8), noise(9)]
    wave.sgpr[:, :20] = [Described(wave.map(each), (2,), (2,)).words() for each in arrays]
    wave.run(LOAD + TWO_GROUPS)
    assert wave.lds[:, :8].tolist() == [each[:8].tolist() for each in arrays]


@pytest.mark.parametrize("mnemonic", [LOAD, STORE])
def test_each_enabled_move_arrives_once_at_its_barrier(mnemonic):
    wave, _, origin = machine(2)
    described = Described(origin, (4,), (4,), barrier=2048)
    wave.sgpr[:, :20], wave.exec = [described.words(), replace(described, count=0).words()], 0
    barriers = wave.lds[:, 2048:2056].view(np.uint32)
    barriers[:] = 5, 7
    wave.run(mnemonic + TWO_GROUPS)
    assert barriers.tolist() == [[4, 7], [5, 7]]


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize(("mnemonic", "verb"), [(LOAD, "loads"), (STORE, "stores")])
def test_a_tensor_that_is_larger_than_its_buffer_faults_and_moves_nothing(mnemonic, verb, trace):
    wave, memory, origin = machine(2, size=64)
    good, bad = (Described(origin, (8, rows), (8, 9), (8,)) for rows in (2, 5))
    wave.sgpr[:, :20] = [good.words(), bad.words()]
    before = wave.lds.copy(), memory.copy()
    with pytest.raises(wavesim.MemoryFault, match=f"tensor instruction {verb} past the end") as e:
        wave.run(mnemonic + TWO_GROUPS, trace=trace)
    assert (e.value.wave, e.value.lanes, e.value.address) == (1, (), origin + 128)
    assert np.array_equal(wave.lds, before[0]) and np.array_equal(memory, before[1])


def test_a_store_into_a_read_only_array_faults():
    wave, data = wavesim.Wave(arch="gfx1250"), np.frombuffer(bytes(16), np.uint8)
    wave.sgpr[:20] = Described(wave.map(data), (4,), (4,)).words()
    wave.run(LOAD + TWO_GROUPS)
    with pytest.raises(wavesim.MemoryFault, match="into the read-only"):
        wave.run(STORE + TWO_GROUPS)


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"tile": (65535,) * 5}, wavesim.MemoryFault, "larger than any LDS"),
        ({"tile": (4, 0, 2)}, wavesim.UnsupportedInstruction, "axis of size 0"),
        ({"tile": (4, 9), "rows": (1,), "row_bits": 32}, wavesim.UnsupportedInstruction, "rows"),
        ({"tile": (4,), "count": 2}, wavesim.UnsupportedInstruction, "restoring"),
        ({"tile": (4,), "receivers": 1}, wavesim.UnsupportedInstruction, "no clusters"),
    ],
)
def test_a_senseless_descriptor_is_refused_unless_it_is_disabled(fields, error, message):
    wave, described = wavesim.Wave(arch="gfx1250"), Described(0, tensor=(1,), **fields)
    wave.sgpr[:20] = replace(described, count=0).words()
    wave.run(LOAD + FOUR_GROUPS)
    wave.sgpr[:20] = described.words()
    with pytest.raises(error, match=message):
        wave.run(LOAD + FOUR_GROUPS)


@pytest.mark.parametrize(
    ("certain", "doubtful"),
    [
        ({"rows": (1, 9)}, {"rows": (9, 1)}),
        ({"rows": (2, 1)}, {"rows": (9, 1)}),
        ({"iteration": (2, 8, 8)}, {"iteration": (3, 8, 8)}),
        ({"iteration": (1, 8, 8), "padding": (2, 1)}, {"iteration": (2, 8, 8), "padding": (2, 1)}),
        ({"padding": (2, 1)}, {"padding": (2, 1), "tile": (3, 2), "element": 1}),
    ],
)
def test_what_the_manual_leaves_open_is_marked(certain, doubtful):
    def marks(fields):
        run = check(LOAD, lambda at: replace(Described(at, (4, 2), (4, 4), (4,)), **fields))
        return list(run.approximate)

    assert (marks(certain), marks(doubtful)) == ([], [LOAD])


@pytest.mark.parametrize("text", ["tensor_save s[0:1]", "tensor_stop"])
def test_suspending_the_mover_is_refused(text):
    with pytest.raises(wavesim.UnsupportedInstruction, match="trap handler"):
        wavesim.Wave(arch="gfx1250").run(text)
