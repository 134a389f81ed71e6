"""Runs one matrix instruction on matrices of bit patterns, placed by the tests' own formulas."""

from functools import cache

import numpy as np

import wavesim
from tests.numerics.placement import bits_of, places

FIRST = {"A": 0, "B": 8, "C": 32, "D": 64}
INDEX, SCALES = 16, 18


def width(case, operand):
    return bits_of({"A": case.a, "B": case.b}.get(operand, case.d))


@cache
def located(case, operand):
    """Arrays of the lane and the item of each [block, row, column]."""
    found = places(case, operand.replace("C", "D"))
    shape = [n + 1 for n in max(found)]
    return np.array([found[cell] for cell in np.ndindex(*shape)]).T.reshape(2, *shape)


def register_count(case, operand):
    return -(-(located(case, operand)[1].max() + 1) * width(case, operand) // 32)


def put(wave, first, lanes, offsets, bits, values):
    """Set fields of `bits` bits, at `offsets` from the start of register `first`."""
    every = np.unpackbits(np.ascontiguousarray(wave.vgpr).view(np.uint8), axis=1, bitorder="little")
    positions = np.arange(bits, dtype=np.uint64)
    fields = np.broadcast_to(np.asarray(values, np.uint64), lanes.shape)[..., None] >> positions & 1
    every[lanes[..., None], 32 * first + offsets[..., None] + np.arange(bits)] = fields
    wave.vgpr[:] = np.packbits(every, axis=1, bitorder="little").view(np.uint32)


def put_matrix(wave, case, operand, values, high=False):
    (lanes, items), bits = located(case, operand), width(case, operand)
    put(wave, FIRST[operand], lanes, (items + high) * bits, bits, values)


def get_result(wave, case, high=False):
    (lanes, items), bits = located(case, "D"), width(case, "D")
    words = np.ascontiguousarray(wave.vgpr[:, FIRST["D"] : FIRST["D"] + 32])
    return words.view(f"u{bits // 8}")[lanes, items + high]


def loaded(case, a, b, c, index=None, key=0):
    """A wave that holds the operands, and noise in all other bits."""
    wave = wavesim.Wave(arch=case.arch, wave_size=case.lanes, lds_size=0)
    wave.vgpr[:, :96] = np.random.default_rng(1).integers(0, 2**32, (case.lanes, 96))
    for operand, values in (("A", a), ("B", b), ("D" if case.sparse else "C", c)):
        put_matrix(wave, case, operand, values)
    if case.sparse:
        lanes, items = located(case, "A")
        put(wave, INDEX, lanes, 2 * (items + key * (items.max() + 1)), 2, index)
    wave.vgpr[:, SCALES : SCALES + 2] = 127
    return wave


def line(case, modifiers="", c=None):
    def span(operand):
        first, count = FIRST[operand], register_count(case, operand)
        return f"v[{first}:{first + count - 1}]"

    third = f"v{INDEX}" if case.sparse else c or span("C")
    scales = f", v{SCALES}, v{SCALES + 1}" if "scale" in case.mnemonic else ""
    return f"{case.mnemonic} {span('D')}, {span('A')}, {span('B')}, {third}{scales} {modifiers}"


def multiply(case, a, b, c, index=None, modifiers="", key=0, mode=None):
    wave = loaded(case, a, b, c, index, key)
    if mode is not None:
        wave.mode = mode
    wave.run(line(case, modifiers))
    return get_result(wave, case)
