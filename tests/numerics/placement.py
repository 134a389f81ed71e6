"""The matrix instructions of each target, and where their elements sit, one case at a time.

A place is (lane, item): items of the element's width count up from the operand's first bit.
"""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

BYTES = [f"{a}_{b}" for a in ("fp8", "bf8") for b in ("fp8", "bf8")]
HALVES = ["f32_{}_f16", "f32_{}_bf16"]
FLOATS8 = [f"f32_{{}}_{pair}" for pair in BYTES]
RDNA = [*HALVES, "f16_{}_f16", "bf16_{}_bf16", "i32_{}_iu8", "i32_{}_iu4"]


def names(prefix, forms, shapes):
    return [f"{prefix}_{form.format(shape)}" for form, shape in product(forms, shapes.split())]


RDNA3 = names("v_wmma", RDNA, "16x16x16")
RDNA4 = [
    *names("v_wmma", RDNA + FLOATS8, "16x16x16"),
    *names("v_swmmac", RDNA + FLOATS8, "16x16x32"),
    "v_wmma_i32_16x16x32_iu4",
    "v_swmmac_i32_16x16x64_iu4",
]
CDNA = [
    *names("v_mfma", ["f32_{}_f32"], "32x32x1_2b 16x16x1_4b 4x4x1_16b 32x32x2 16x16x4"),
    *names("v_mfma", ["f64_{}_f64"], "16x16x4 4x4x4_4b"),
    *names("v_mfma", [*HALVES, "i32_{}_i8"], "32x32x4_2b 16x16x4_4b 4x4x4_16b"),
    *names("v_mfma", HALVES, "32x32x8 16x16x16"),
    *names("v_mfma", [*FLOATS8, "i32_{}_i8"], "32x32x16 16x16x32"),
    *names("v_smfmac", HALVES, "32x32x16 16x16x32"),
    *names("v_smfmac", [*FLOATS8, "i32_{}_i8"], "32x32x32 16x16x64"),
]
EARLY = "32x32x4 16x16x4 4x4x4 32x32x8 16x16x16"
CDNA1 = [
    *names("v_mfma", ["f32_{}f32"], "32x32x1 16x16x1 4x4x1 32x32x2 16x16x4"),
    *names("v_mfma", ["f32_{}f16", "i32_{}i8"], EARLY),
    *names("v_mfma", ["f32_{}bf16"], "32x32x2 16x16x2 4x4x2 32x32x4 16x16x8"),
]
CDNA5_HALVES = [*HALVES, "f16_{}_f16", "bf16_{}_bf16", "bf16f32_{}_bf16"]
CDNA5_BYTES = [f"{d}_{{}}_{pair}" for d in ("f32", "f16") for pair in BYTES]
CDNA5 = [
    "v_wmma_f32_16x16x4_f32",
    *names("v_wmma", CDNA5_HALVES, "16x16x32"),
    *names("v_swmmac", CDNA5_HALVES, "16x16x64"),
    *names("v_wmma", [*CDNA5_BYTES, "i32_{}_iu8"], "16x16x64"),
    *names("v_wmma", CDNA5_BYTES, "16x16x128"),
    *names("v_swmmac", [*CDNA5_BYTES, "i32_{}_iu8"], "16x16x128"),
    *names("v_wmma", ["{}", "scale_{}", "scale16_{}"], "f32_16x16x128_f8f6f4 f32_32x16x128_f4"),
]
INSTRUCTIONS = {
    "gfx908": CDNA1,
    "gfx90a": [
        *CDNA1,
        *names("v_mfma", ["f32_{}bf16_1k"], EARLY),
        *names("v_mfma", ["f64_{}f64"], "16x16x4 4x4x4"),
    ],
    "gfx1250": CDNA5,
    "gfx1100": RDNA3,
    "gfx1151": RDNA3,
    "gfx1201": RDNA4,
    "gfx942": [*CDNA, *names("v_mfma", ["f32_{}_xf32"], "32x32x4 16x16x8")],
    "gfx950": [
        *CDNA,
        *names("v_mfma", HALVES, "32x32x16 16x16x32"),
        *names("v_mfma", ["i32_{}_i8"], "32x32x32 16x16x64"),
        *names("v_mfma", ["f32_{}_f8f6f4", "scale_f32_{}_f8f6f4"], "32x32x64 16x16x128"),
        *names("v_smfmac", HALVES, "32x32x32 16x16x64"),
        *names("v_smfmac", [*FLOATS8, "i32_{}_i8"], "32x32x64 16x16x128"),
    ],
}
FAMILIES = {"gfx1100": "rdna3", "gfx1151": "rdna3", "gfx1201": "rdna4", "gfx1250": "cdna5"}
WAVE_SIZES = {"rdna3": (32, 64), "rdna4": (32, 64), "cdna5": (32,), "cdna": (64,)}


class Case(NamedTuple):
    arch: str
    lanes: int
    mnemonic: str
    family: str
    a: str
    b: str
    d: str
    size: int
    depth: int
    blocks: int
    sparse: bool
    rows: int
    c: str

    def __str__(self):
        return f"{self.arch}-wave{self.lanes}-{self.mnemonic}"

    @property
    def stored_depth(self):
        return self.depth // (1 + self.sparse)

    @property
    def scale_block(self):
        return 16 if "scale16" in self.mnemonic else 32 * ("scale" in self.mnemonic)

    @property
    def copies(self):
        """The length of a factor's first axis."""
        return self.lanes // 16 if self.family == "rdna3" else self.blocks


def describe(arch, lanes, mnemonic):
    parts = (
        r"v_(\w+?)_([a-z]+\d\d)(f32)?_(\d+)x(\d+)x(\d+)(?:_(\d+)b)?_?([^_]+)(?:_(\w+8))?(?:_1k)?"
    )
    kind, d, c, rows, size, depth, blocks, a, b = re.fullmatch(parts, mnemonic).groups()
    a = {"f8f6f4": "fp8", "f4": "fp4"}.get(a, a)
    types = [x + "fnuz" * (arch == "gfx942" and x in ("fp8", "bf8")) for x in (a, b or a)]
    if arch in ("gfx908", "gfx90a"):  # their names leave out the blocks, which fill the wave
        held = 1 if a in ("f32", "f64") else 2 if mnemonic.endswith("bf16") else 4
        blocks = 64 * held // (int(size) * int(depth))
    shape = int(size), int(depth), int(blocks or 1), kind.startswith("s"), int(rows)
    return Case(arch, lanes, mnemonic, FAMILIES.get(arch, "cdna"), *types, d, *shape, c or d)


CASES = [
    describe(arch, lanes, mnemonic)
    for arch, mnemonics in INSTRUCTIONS.items()
    for lanes in WAVE_SIZES[FAMILIES.get(arch, "cdna")]
    for mnemonic in mnemonics
]


def bits_of(name):
    return int(re.search(r"\d+", name)[0])


# RDNA4: which bits of k make the lane's bits 4 and 5, by element width, stored depth and wave size.
# The other bits, in their order, make the item.
RDNA4_LANE_BITS = {
    (16, 16): {32: [2], 64: [2, 3]},
    (16, 32): {32: [3], 64: [3, 4]},
    (8, 16): {32: [3], 64: [3, 2]},
    (8, 32): {32: [4], 64: [4, 3]},
    (4, 16): {32: [3], 64: [3]},
    (4, 32): {32: [4], 64: [4, 3]},
    (4, 64): {32: [5], 64: [5, 4]},
}


def cdna5_lane_bit(case, bits, depth):
    """The bit of k that picks the upper 16 lanes."""
    if case.sparse:
        return {32: 3, 64: 4, 128: 5}[depth]
    return {32: 1, 16: 3, 8: 4 if "f8f6f4" in case.mnemonic else 3, 6: 5, 4: 5}[bits]


def gather_bits(value, positions):
    return sum((value >> position & 1) << n for n, position in enumerate(positions))


def split_bits(value, lane_bits):
    rest = [bit for bit in range(7) if bit not in lane_bits]
    return gather_bits(value, lane_bits), gather_bits(value, rest)


def factor_place(case, name, depth, block, line, k):
    """`line` is the row of A, or the column of B."""
    bits = bits_of(name)
    if case.family == "rdna3":
        return 16 * block + line, k
    if case.family == "rdna4":
        group, item = split_bits(k, RDNA4_LANE_BITS[bits, depth][case.lanes])
        return 16 * group + line, item
    if case.family == "cdna5":
        group, item = split_bits(k, [cdna5_lane_bit(case, bits, depth)])
        return 16 * group + line % 16, item + line // 16 * 64
    held = depth * case.size * case.blocks // 64
    if held * bits == 256:  # eight registers are two operands of four, each with half of k
        lane, item = factor_place(case, name, depth // 2, block, line, k % (depth // 2))
        return lane, item + held // 2 * (k >= depth // 2)
    return (k // held * case.blocks + block) * case.size + line, k % held


def result_place(case, block, i, j):
    if case.family == "rdna3":
        register, lane = divmod(16 * i + j, case.lanes)
        return lane, register * (32 // bits_of(case.d))
    if case.family in ("rdna4", "cdna5"):
        group, item = split_bits(i, [3] if case.lanes == 32 else [3, 2])
        return 16 * group + j, item
    if case.d == "f64":
        return (16 * i + 4 * block + j, 0) if case.size == 4 else (i % 4 * 16 + j, i // 4)
    if case.size == 4:
        return 4 * block + j, i
    group, item = split_bits(i, [2] if case.size == 32 else [2, 3])
    return case.size * group + j, item + block * case.size**2 // 64


def places(case, operand):
    """Arrays of the lane and the item of each [block, row, column] of "A", "B" or "D"."""
    if operand == "A":
        n, row, k = np.indices((case.copies, case.rows, case.stored_depth))
        found = factor_place(case, case.a, case.stored_depth, n, row, k)
    elif operand == "B":
        n, k, column = np.indices((case.copies, case.depth, case.size))
        found = factor_place(case, case.b, case.depth, n, column, k)
    else:
        found = result_place(case, *np.indices((case.blocks, case.rows, case.size)))
    return np.array(np.broadcast_arrays(*found))
