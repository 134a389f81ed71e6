"""Runs one matrix instruction on matrices of bit patterns, placed by the tests' own formulas."""

import numpy as np

import wavesim
from tests.numerics.placement import bits_of, places

FIRST = {"A": 0, "B": 16, "C": 32, "D": 64}
INDEX, SCALES = 96, 98
USED = 102


def width(case, operand):
    return bits_of({"A": case.a, "B": case.b, "C": case.c, "D": case.d}[operand])


def accumulators(wave, case):
    """The registers of C and D, which on gfx908 are AGPRs."""
    return wave.agpr if case.arch == "gfx908" else wave.vgpr


def register_count(case, operand):
    return -(-(places(case, operand)[1].max() + 1) * width(case, operand) // 32)


def put(file, first, lanes, offsets, bits, values):
    """Set fields of `bits` bits, at `offsets` from the start of register `first`."""
    every = np.unpackbits(file[:, :USED].copy().view(np.uint8), axis=1, bitorder="little")
    positions = np.arange(bits, dtype=np.uint64)
    fields = np.broadcast_to(np.asarray(values, np.uint64), lanes.shape)[..., None] >> positions & 1
    every[lanes[..., None], 32 * first + offsets[..., None] + np.arange(bits)] = fields
    file[:, :USED] = np.packbits(every, axis=1, bitorder="little").view(np.uint32)


def put_matrix(wave, case, operand, values, high=False):
    (lanes, items), bits = places(case, operand), width(case, operand)
    file = accumulators(wave, case) if operand in "CD" else wave.vgpr
    put(
        file,
        FIRST["D" if operand == "C" and case.sparse else operand],
        lanes,
        (items + high) * bits,
        bits,
        values,
    )


def get_result(wave, case, high=False):
    (lanes, items), bits = places(case, "D"), width(case, "D")
    words = np.ascontiguousarray(accumulators(wave, case)[:, FIRST["D"] : FIRST["D"] + 32])
    return words.view(f"u{bits // 8}")[lanes, items + high]


def loaded(case, a, b, c, index=None, key=0):
    """A wave that holds the operands, and noise in all other bits."""
    wave = wavesim.Wave(arch=case.arch, wave_size=case.lanes, lds_size=0)
    noise = np.random.default_rng(1).integers(0, 2**32, (case.lanes, USED))
    wave.vgpr[:, :USED] = accumulators(wave, case)[:, :USED] = noise
    for operand, values in (("A", a), ("B", b), ("C", c)):
        put_matrix(wave, case, operand, values)
    if case.sparse and case.family == "cdna5":
        _, rows, k = np.indices(index.shape)
        half, item = np.divmod(k, case.depth // 4)
        put(wave.vgpr, INDEX, rows + 16 * half, 2 * item ^ key * case.depth // 4, 2, index)
    elif case.sparse:
        lanes, items = places(case, "A")
        put(wave.vgpr, INDEX, lanes, 2 * (items + key * (items.max() + 1)), 2, index)
    wave.vgpr[:, SCALES : SCALES + 4] = 0x7F7F7F7F
    return wave


def line(case, modifiers="", c=None, scales=None):
    def span(first, count, file="v"):
        return f"{file}[{first}:{first + count - 1}]"

    def matrix(operand, sized_as=None):
        file = "a" if operand in "CD" and case.arch == "gfx908" else "v"
        return span(FIRST[operand], register_count(case, sized_as or operand), file)

    operands = [matrix("D", "C" if case.sparse else "D"), matrix("A"), matrix("B")]
    if case.sparse:
        operands.append(span(INDEX, -(-case.size * case.depth // (32 * case.lanes))))
    else:
        operands.append(c or matrix("C"))
    if case.scale_block:
        operands += scales or [span(SCALES + n, 32 // case.scale_block) for n in (0, 2)]
    return f"{case.mnemonic} {', '.join(operands)} {modifiers}"


def multiply(case, a, b, c, index=None, modifiers="", key=0, mode=None):
    wave = loaded(case, a, b, c, index, key)
    if mode is not None:
        wave.mode = mode
    wave.run(line(case, modifiers))
    return get_result(wave, case)
