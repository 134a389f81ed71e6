"""Buffer descriptors and formats, one lane at a time. It shares no code with wavesim."""

import math
from fractions import Fraction
from functools import lru_cache
from types import SimpleNamespace

import gmpy2

from tests.numerics import reference as ref
from tests.targets import CDNA, GFX10

KINDS = {"UNORM": 0, "SNORM": 1, "USCALED": 2, "SSCALED": 3, "UINT": 4, "SINT": 5, "FLOAT": 7}
FIXED = "UNORM SNORM USCALED SSCALED UINT SINT"
# A layout, its first number on RDNA2 and on later RDNA, and the kinds that follow in order.
LAYOUTS = [
    ("8", 1, 1, FIXED),
    ("16", 7, 7, FIXED + " FLOAT"),
    ("8_8", 14, 14, FIXED),
    ("32", 20, 20, "UINT SINT FLOAT"),
    ("16_16", 23, 23, FIXED + " FLOAT"),
    ("10_11_11", 30, 30, "FLOAT"),
    ("11_11_10", 37, 31, "FLOAT"),
    ("10_10_10_2", 44, 32, "UNORM SNORM UINT SINT"),
    ("2_10_10_10", 50, 36, FIXED),
    ("8_8_8_8", 56, 42, FIXED),
    ("32_32", 62, 48, "UINT SINT FLOAT"),
    ("16_16_16_16", 65, 51, FIXED + " FLOAT"),
    ("32_32_32", 72, 58, "UINT SINT FLOAT"),
    ("32_32_32_32", 75, 61, "UINT SINT FLOAT"),
]
NEAREST, TRUNCATE = 0x3F0, 0x3FF
SMALL_FLOATS = {width: ref.Format(f"f{width}", 5, width - 5) for width in (10, 11)}


@lru_cache
def formats(arch):
    """Each format's channel widths from the low bits, and its kind, by its number."""
    found = {}
    for code, (layout, old, new, kinds) in enumerate(LAYOUTS, 1):
        if arch in GFX10 and layout in ("10_11_11", "11_11_10", "10_10_10_2"):
            kinds = FIXED + " FLOAT" * (kinds == "FLOAT")
        for i, kind in enumerate(kinds.split()):
            if arch in CDNA:
                number = code + 16 * KINDS[kind]
            else:
                number = (old if arch in GFX10 else new) + i
            found[number] = [int(width) for width in reversed(layout.split("_"))], kind
    return found


def field_layout(arch):
    """The lowest bit and the width of each field of a descriptor."""
    if arch == "gfx1250":
        fields = {"base": (0, 57), "records": (57, 45), "stride": (108, 14), "scale": (122, 2)}
        return fields | {"swizzle": (124, 1), "check": (125, 1), "type": (126, 2)}
    fields = {"base": (0, 48), "stride": (48, 14), "records": (64, 32), "selectors": (96, 12)}
    fields |= {"group": (117, 2), "add_tid": (119, 1), "swizzle": (63, 1)}
    if arch in CDNA:
        return fields | {"kind": (108, 3), "layout": (111, 4)}
    fields |= {"format": (108, 7), "check": (124, 2)}
    if arch not in GFX10:
        fields |= {"swizzle": (62, 2), "format": (108, 6), "type": (126, 2)}
    return fields | ({"scale": (114, 2)} if arch == "gfx1201" else {})


def descriptor_words(arch, **values):
    """Fields that the target lacks are left out."""
    number = values.get("format", 0)
    values |= {"kind": number // 16, "layout": number % 16}
    bits = sum(values.get(name, 0) << low for name, (low, _) in field_layout(arch).items())
    return [bits >> 32 * i & 0xFFFFFFFF for i in range(4)]


@lru_cache
def parse_descriptor(arch, *words):
    bits = sum(word << 32 * i for i, word in enumerate(words))
    fields = {name: bits >> low & 2**size - 1 for name, (low, size) in field_layout(arch).items()}
    if arch in CDNA:
        fields["format"] = fields["layout"] and fields["layout"] + 16 * fields["kind"]
    return SimpleNamespace(**{"type": 0, "scale": 0} | fields)


def descriptor(state):
    return parse_descriptor(state.arch, *state.s[4:8])


def is_ignored(state):
    return descriptor(state).type != 0


def in_range(state, d, indexed, index, stride, swizzled, start, size):
    left = max(d.records - state.s[8], 0)
    if state.arch in CDNA:
        if indexed and stride:
            return index < d.records
        return (d.add_tid and not indexed) or start + size <= left
    if d.check == 0:
        return index < d.records and start + size <= stride
    if d.check == 3 and swizzled and stride:
        return index < left and start + size <= stride
    return {1: index < d.records, 2: d.records > 0, 3: start + size <= left}[d.check]


def gfx1250_addresses(state, case, lane, size, whole):
    d, v, indexed = descriptor(state), state.v[lane], "idxen" in case.flags
    index, stride = v[0] * indexed, d.stride * (1, 4, 8, 32)[d.scale]
    offset = v[indexed] * ("offen" in case.flags) + case.offset + state.s[8]
    if d.swizzle:
        row = index // 32 * stride + offset // 16 * 16
        return [d.base + row * 32 + index % 32 * 16 + offset % 16 + i for i in range(size)]
    room = d.records - index * stride - offset
    room = min(room, stride - offset) if d.check else room
    room -= 4 * (room < size and not indexed and not d.check)
    ends = [size if whole or size < 4 else i // 4 * 4 + 4 for i in range(size)]
    start = d.base + index * stride + offset
    return [start + i if end <= room else None for i, end in enumerate(ends)]


def addresses(state, case, lane, size, whole):
    """Of each byte, or None where it is out of range."""
    if state.arch == "gfx1250":
        return gfx1250_addresses(state, case, lane, size, whole)
    arch, d, v = state.arch, descriptor(state), state.v[lane]
    indexed = "idxen" in case.flags
    offset = (v[indexed] * ("offen" in case.flags) + case.offset) % 2**32
    adds_lane = d.add_tid and (not indexed or (arch in CDNA and d.swizzle))
    index = v[0] * indexed + lane * adds_lane
    swizzled = d.swizzle and (indexed or d.add_tid)
    stride, bound = d.stride * (1, 4, 8, 32)[d.scale], d.format
    if arch in CDNA and d.add_tid and not case.op.components:
        stride, bound = stride + (d.layout << 14) * adds_lane, True
    if arch in GFX10 and swizzled and not indexed and whole and size > 4:
        bound = False
    element, group = 16 if d.swizzle == 3 else 4, 8 << d.group
    result = []
    for start in range(offset, offset + size, 4):
        length = min(size, 4)
        checked = (offset, size) if whole else (start, length)
        position = index * stride + start
        if swizzled:
            first = offset if arch in GFX10 and indexed else start
            row = index // group * stride + first // element * element
            position = row * group + index % group * element + first % element + start - first
        if case.op.is_atomic and result:  # an atomic is never split
            position = result[-1] and result[-1] + 1 - d.base - state.s[8]
        inside = bound and in_range(state, d, indexed, index, stride, swizzled, *checked)
        result += [d.base + state.s[8] + position + i if inside else None for i in range(length)]
    return result


def format_of(state, case):
    number = case.format if case.op.space == "tbuffer" else descriptor(state).format
    return formats(state.arch).get(number, ([], "UINT"))


def element_size(state, case):
    return sum(format_of(state, case)[0]) // 8


def selectors_of(state, case):
    if case.op.space == "tbuffer":
        return None
    return [descriptor(state).selectors >> 3 * i & 7 for i in range(4)]


def limits(width, kind):
    return (-(2 ** (width - 1)), 2 ** (width - 1) - 1) if kind[0] == "S" else (0, 2**width - 1)


def as_number(bits, width, kind):
    return bits - 2**width if kind[0] == "S" and bits >> width - 1 else bits


def clamped(number, width, kind):
    low, high = limits(width, kind)
    return min(max(number, low), high) % 2**width


def widened(fmt, bits):
    return ref.convert(ref.F32, fmt, bits, NEAREST & ~ref.IEEE)


def expand(bits, width, kind, half):
    number = as_number(bits, width, kind)
    if kind.endswith("INT"):
        return clamped(number, 16 if half else 32, kind)
    if kind == "FLOAT":
        single = bits if width == 32 else widened(SMALL_FLOATS.get(width, ref.F16), bits)
    else:
        scale = limits(width, kind)[1] if kind.endswith("NORM") else 1
        number = max(number, -scale) if kind == "SNORM" else number
        single = ref.F32.compute("div", (gmpy2.mpfr(number), gmpy2.mpfr(scale)), NEAREST)
    mode = TRUNCATE if width == 32 else NEAREST
    return ref.convert(ref.F16, ref.F32, single, mode) if half else single


def narrow(bits, width, kind, half):
    if kind.endswith("INT"):
        return clamped(as_number(bits, 16 if half else 32, kind), width, kind)
    single = widened(ref.F16, bits) if half else bits
    value = ref.F32.value(single)
    if kind == "FLOAT" and width == 32:
        return single
    if kind == "FLOAT":
        fmt, fraction_bits = SMALL_FLOATS.get(width, ref.F16), min(width - 5, 10)
        if math.isnan(value):
            sign = single >> 31 << 15 if width == 16 else 0
            return sign | fmt.inf | max(single % 2**23 >> 23 - fraction_bits, 1)
        return ref.convert(fmt, ref.F32, single, TRUNCATE) if width == 16 or value > 0 else 0
    low, high = limits(width, kind)
    exact = 0 if math.isnan(value) else Fraction(min(max(value, -bool(low)), 1)) * high
    return (int(2 * exact) if high == 1 and abs(exact) == 0.5 else round(exact)) % 2**width


def constant(selector, kind, half):
    return selector * (1 if kind.endswith("INT") else 0x3C00 if half else 0x3F800000)


def components(state, case, bits):
    """What a formatted load gives."""
    (widths, kind), half = format_of(state, case), "d16" in case.op.words
    if not descriptor(state).format:
        return [0] * case.op.components
    channels = []
    for width in widths:
        bits, own = divmod(bits, 2**width)
        channels.append(expand(own, width, kind, half))
    selectors = selectors_of(state, case)
    wraps = selectors and state.arch not in CDNA
    channels = channels * 4 if wraps else [*channels, 0, 0, 0]
    chosen = (selectors or [4, 5, 6, 7])[: case.op.components]
    return [channels[s - 4] if s >= 4 else constant(s, kind, half) for s in chosen]


def element(state, case, given):
    """What a formatted store writes. Its selectors must name each channel once."""
    (widths, kind), half = format_of(state, case), "d16" in case.op.words
    given = given + [given[0] if state.arch == "gfx1201" else 0] * 3
    selectors, bits = selectors_of(state, case) or [4, 5, 6, 7], 0
    for channel, width in reversed(list(enumerate(widths))):
        bits = bits << width | narrow(given[selectors.index(4 + channel)], width, kind, half)
    return bits
