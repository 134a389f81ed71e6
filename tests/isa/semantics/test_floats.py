"""Every float instruction of every target, against `float_models`."""

import re

import numpy as np
import pytest

import wavesim
from tests.isa.semantics import float_small_models  # noqa: F401 (it registers its models)
from tests.isa.semantics.float_models import find_model, join, split, width
from tests.numerics import reference as ref
from tests.targets import ARCHS, CDNA
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.targets import TARGETS

MODES = [ref.DEFAULT_MODE, *ref.ODD_MODES]
FLOAT = re.compile(r"[sv]_(?!.*(dot|wmma|mfma|interp))(.*_b?f(16|32|64)(_.*)?|prng_b32)")
FIRST_SOURCE = (32, 64, 96)

# On CDNA, the 16-bit instructions that spare the high half of their destination.
SPARES_HIGH_HALF = re.compile(r"v_(mad|fma|div_fixup|min3|max3|med3)_f16")


def float_mnemonics(arch):
    target = TARGETS[arch]
    return [m for m in load_tables(target, target.wave_sizes[0]).mnemonics if FLOAT.fullmatch(m)]


def draw(cases, type_name):
    element, _, count = type_name.lstrip("K").partition("x")
    if count:
        return join([draw(cases, element) for _ in range(int(count))], width(element))
    if element == "scale32":
        field = cases.choice([0, 254, 255, *range(120, 135)])
        return cases.getrandbits(32) & 0x807FFFFF | field << 23
    if element == "scales32":
        return 0x01010101 * cases.choice([0, 254, 255, *range(112, 143)])
    if fmt := ref.BY_NAME.get(element):
        kind = cases.randrange(3)
        if kind == 0:
            return cases.near(fmt, fmt.bias + cases.randint(-18, 17))
        return cases.single(fmt) if kind == 1 else cases.choice(ref.edges(fmt))
    size = width(element)
    if element[0] == "b":
        return cases.getrandbits(size)
    return cases.choice((cases.integer(size), cases.randint(-40, 40) % 2**size))


def draw_rows(cases, model, count):
    literal = {t: draw(cases, t) for t in model.sources if t[0] == "K"}
    rows = [
        [literal[t] if t in literal else draw(cases, t) for t in model.sources]
        for _ in range(count)
    ]
    if len(model.sources) > 1 and model.sources[0] == model.sources[1]:
        for row in rows[::4]:  # equal operands, for comparisons, ties and the division macro
            row[0] = row[1]
    return rows


def register(file, first, type_name, arch):
    size = width(type_name)
    if size > 32:
        return f"{file}[{first}:{first + size // 32 - 1}]"
    true16 = size == 16 and file == "v" and arch.startswith(("gfx11", "gfx12"))
    return f"{file}{first}" + ".l" * true16


def line(mnemonic, arch, model, row):
    source_file = "s" if re.match("s_|v_s_", mnemonic) else "v"
    vcc = "vcc" if arch in CDNA else "vcc_lo"
    operands = [
        hex(value) if t[0] == "K" else register(source_file, first, t, arch)
        for t, first, value in zip(model.sources, FIRST_SOURCE, row, strict=False)
    ]
    if model.writes_carry:
        operands.insert(0, vcc)
    if model.result != "mask":
        operands.insert(0, register(source_file, 0, model.result, arch))
    elif source_file == "v" and ("cmpx" not in mnemonic or arch in CDNA):
        operands.insert(0, vcc)
    partner = " :: v_dual_mov_b32 v3, v3" if "dual" in mnemonic else ""
    return f"{mnemonic} {', '.join(operands)} {model.modifiers}{partner}"


def words(type_name):
    return 1 if type_name == "mask" else (width(type_name) + 31) // 32


def mask_bits(masks, lanes):
    return [int(mask) >> lane & 1 for mask in masks for lane in range(lanes)]


def run(mnemonic, arch, model, rows, old, vcc, mode):
    """Each row in a lane of its own, or a wave of its own. Gives the results and VCC."""
    scalar = re.match("s_|v_s_", mnemonic)
    lanes = 1 if scalar else 64 if arch in CDNA else 32
    wave = wavesim.Wave(arch=arch, batch=len(rows) // lanes, lds_size=0)
    file = wave.sgpr[:, None] if scalar else wave.vgpr

    def fill(first, type_name, values):
        junk = 0x7E550000 if type_name != "mask" and width(type_name) == 16 and first else 0
        data = np.array([split(x | junk, 32, words(type_name)) for x in values], np.uint32)
        file[..., first : first + data.shape[1]] = data.reshape(-1, lanes, data.shape[1])

    fill(0, model.result, old)
    for type_name, first, column in zip(
        model.sources, FIRST_SOURCE, zip(*rows, strict=True), strict=False
    ):
        fill(first, type_name, column)
    wave.vcc = np.array([join(vcc[i : i + lanes], 1) for i in range(0, len(vcc), lanes)], np.uint64)
    wave.mode = mode
    wave.run(line(mnemonic, arch, model, rows[0]))
    flags = mask_bits(wave.vcc, lanes)
    if model.result == "mask":
        masks = wave.scc if scalar else wave.exec if "cmpx" in mnemonic else wave.vcc
        return mask_bits(masks, lanes), flags
    results = file[..., : words(model.result)].reshape(len(rows), -1).tolist()
    return [join(result, 32) for result in results], flags


def check(mnemonic, arch, mode, rows=None):
    model, cases = find_model(mnemonic, arch), ref.Cases(f"{mnemonic} {arch} {mode}")
    rows = rows or draw_rows(cases, model, 64)
    narrow = model.result != "mask" and width(model.result) == 16
    old_type = "b32" if model.result == "mask" else "f16x2" if narrow else model.result
    old = [draw(cases, old_type) for _ in rows[:64]] * (len(rows) // 64)
    vcc = [cases.getrandbits(1) for _ in rows]
    got, flags = run(mnemonic, arch, model, rows, old, vcc, mode)

    if arch.startswith("gfx12"):
        mode |= ref.IEEE | ref.DX10_CLAMP
    implicit = {"old": [x % 2**16 if narrow else x for x in old], "vcc": vcc}.get(model.reads)
    columns = list(zip(*rows, strict=True))
    want = list(map(model.lane, *columns, [mode] * len(rows), *filter(None, [implicit])))
    if model.writes_carry:
        want, want_flags = zip(*want, strict=True)
        ref.assert_bits(flags, want_flags, *columns)
    zeroes = re.match("s_|v_s_", mnemonic) or (
        arch in CDNA and not SPARES_HIGH_HALF.match(mnemonic)
    )
    if arch in ("gfx908", "gfx90a") and re.fullmatch("v_(mac|madak|madmk)_f16", mnemonic):
        zeroes = False
    if narrow and not zeroes:
        want = [x | before & 0xFFFF0000 for x, before in zip(want, old, strict=True)]
    ref.assert_bits(got, want, *columns)


EVERY = [(arch, mnemonic) for arch in ARCHS for mnemonic in float_mnemonics(arch)]
UNARY_16 = re.compile(r"(v|s|v_s)_(?!cvt_hi|cvt_pk|pk_|cmp).*_(f16|[iu]16|bf16)")


def is_unary_16(arch, mnemonic):
    return UNARY_16.fullmatch(mnemonic) and list(
        map(width, find_model(mnemonic, arch).sources)
    ) == [16]


def check_every_input(mnemonic, arch, mode):
    step = 1 << 10 if re.match("s_|v_s_", mnemonic) else 1 << 14
    for start in range(0, 1 << 16, step):
        check(mnemonic, arch, mode, [[x] for x in range(start, start + step)])


@pytest.mark.parametrize(("arch", "mnemonic"), EVERY)
def test_instruction_equals_its_model(arch, mnemonic):
    """Each target tries one MODE, so that between them an instruction sees several."""
    check(
        mnemonic,
        arch,
        ref.DEFAULT_MODE if arch == "gfx1151" else ref.Cases(arch + mnemonic).choice(MODES),
    )


@pytest.mark.parametrize("stride", [17, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "mnemonic", [m for m in float_mnemonics("gfx1100") if is_unary_16("gfx1100", m)]
)
def test_16_bit_unary_instruction_is_right_across_its_inputs(mnemonic, stride):
    model, inputs = find_model(mnemonic, "gfx1100"), np.arange(0, 1 << 16, stride, np.uint16)
    got = wavesim.op(mnemonic)(inputs)
    want = [model.lane(x, ref.DEFAULT_MODE) for x in inputs.tolist()]
    ref.assert_bits(got.view(f"u{got.itemsize}"), want, inputs)


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "mnemonic"), EVERY)
def test_instruction_equals_its_model_in_every_kind_of_mode(arch, mnemonic):
    for mode in MODES + ref.ROUNDING_MODES[1:]:
        check(mnemonic, arch, mode)


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "mnemonic"), [pair for pair in EVERY if is_unary_16(*pair)])
def test_16_bit_unary_instruction_is_right_on_every_input_on_every_target(arch, mnemonic):
    check_every_input(mnemonic, arch, MODES[ARCHS.index(arch) * 2 + 1])
