"""The solver's terms give the emulator's bits, for every instruction that a proof covers.

An instruction is lowered and read as for a proof. Its terms are then evaluated by Z3 on the
registers of a wave, and compared with what the emulator leaves in that wave.
"""

from importlib import import_module
from random import Random

import numpy as np
import pytest
import z3

import wavesim
from tests.strategies.smt_arrays import evaluated
from tests.targets import ARCHS
from wavesim import Mode
from wavesim.compiler.lower.registers import Registers
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.registers import SCC
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import find_target
from wavesim.matrix.datatypes import find_dtype
from wavesim.matrix.patterns import weighted
from wavesim.numerics.formats import FORMATS
from wavesim.pcode.nodes import SCALAR, VECTOR, Call, Ops, reachable
from wavesim.pcode.types import find_type
from wavesim.strategies.solver import floats, primitives, reader, reals
from wavesim.strategies.solver.claims import NotCovered, RuleGraph
from wavesim.strategies.solver.terms import Workshop

SHOP = Workshop()
MODES = [
    Mode(),
    Mode(denormals="flush", ieee=False),
    Mode(rounding_f32="toward_negative", rounding_f16_f64="toward_positive", dx10_clamp=False),
    Mode(rounding="toward_zero", denormals_f32="flush_inputs", denormals_f16_f64="flush_outputs"),
    Mode(rounding_f32="toward_positive", denormals_f32="flush_outputs", fp16_overflow=True),
    Mode(rounding_f16_f64="toward_negative", denormals_f16_f64="flush_inputs", ieee=False),
]


def evaluator(terms, variables):
    """A function from the variables' values to the terms'."""
    whole, packed = z3.Concat(*terms[::-1], terms[0]), variables

    def evaluate(values):
        model = z3.Model(whole.ctx)
        for variable, value in zip(packed, values, strict=True):
            model.update_value(variable, z3.BitVecVal(int(value), variable.size(), whole.ctx))
        bits = int(model.eval(whole, True).as_binary_string(), 2) >> terms[0].size()
        found = []
        for term in terms:
            bits, value = divmod(bits, 1 << term.size())
            found.append(value)
        return found

    return evaluate


def filled(arch, size, mode, type, inputs, random):
    """A wave whose registers hold values of a type, in aligned pairs if that is 64 bits wide."""
    wave = wavesim.Wave(arch=arch, wave_size=size)
    storage, dtype = wave._storage, find_dtype(type)

    def pair(count):
        return weighted(dtype, random, count * 64 // dtype.width).view(np.uint32).reshape(-1, 2).T

    for bank, number in inputs:
        if bank is VECTOR:
            storage.vectors[number, 0] = pair(size)[number % 2]
        else:
            storage.scalars[0, number] = pair(1)[number % 2, 0] & (
                1 if number == SCC else 2**32 - 1
            )
    wave.mode, wave.exec = mode, int(random.random_raw() | random.random_raw()) % 2**size
    return wave


def word(wave, register, lane):
    storage = wave._storage
    if register.bank is SCALAR:
        return int(storage.scalars[0, register.number])
    return int(storage.vectors[register.number, 0, lane])


def check(text, arch="gfx1100", size=32, mode=MODES[0], types=("u32",), seed=0):
    """Whether the code is translated. If so, its terms must be right."""
    program, graph = wavesim.assemble(text, arch=arch, wave_size=size), RuleGraph(size)
    exec_mask = Registers(graph, ()).exec()
    try:
        segment = graph.after(program, mode, exec_mask)
    except NotCovered:
        return False
    outputs = dict(segment.registers.outputs())
    nodes = reachable(outputs.values())
    if any(x.op is Ops.PC or (type(x) is Call and not primitives.is_translated(x)) for x in nodes):
        return False
    crosses = any(x.op is Ops.SHUFFLE or (type(x) is Call and x.crosses_lanes) for x in nodes)
    crosses |= len(program.instructions) > 1
    random = np.random.PCG64(seed)
    for evaluate in (whole_wave if crosses else lane_by_lane)(graph, exec_mask, outputs):
        for type_ in types:
            inputs = [x.register for x in nodes if x.op is Ops.INPUT]
            before = filled(arch, size, mode, type_, inputs, random)
            found = list(evaluate(before))
            before.run(program)
            assert before.mode == segment.mode, text
            for register, lane, bits, value in found:
                wanted = word(before, register, lane)
                assert value & bits == wanted & bits, (text, arch, mode, register, lane)
    return True


def whole_wave(graph, exec_mask, outputs):
    read = reader.WaveReader(graph, SHOP, exact=True)
    terms = {}
    for register, node in outputs.items():
        lanes = read.read(node)
        for lane in range(graph.wave_size if register.bank is VECTOR else 1):
            terms[register, lane] = lanes[lane % len(lanes)]
    inputs = {(r, lane): x for r, lanes in read.inputs.items() for lane, x in enumerate(lanes)}
    evaluate = evaluator(list(terms.values()), list(inputs.values()))

    def results(wave):
        values = evaluate([word(wave, *key) for key in inputs])
        return [(*key, -1, value) for key, value in zip(terms, values, strict=True)]

    yield results


def lane_by_lane(graph, exec_mask, outputs):
    """A lane knows only its own bit of a mask, so only that is compared."""
    size = graph.wave_size
    masks = {r for r, node in outputs.items() if r.bank is SCALAR and has_ballot(node)}
    nodes = {r: lanes_of(graph, outputs, r) if r in masks else x for r, x in outputs.items()}
    by_lane = masks or any(r.bank is VECTOR for r in outputs)
    if not nodes:
        return
    readers = {}
    for active in (0, 1):
        read = reader.LaneReader(graph, SHOP, True, exec_mask, bool(active))
        terms = [read.read(node)[0] for node in nodes.values()]
        variables = [read.lane, *(x for (x,) in read.inputs.values())]
        readers[active] = read.inputs, evaluator(terms, variables)

    def results(wave):
        for lane in range(wave.exec % 3, size, size // 32 * 3) if by_lane else [0]:
            inputs, evaluate = readers[wave.exec >> lane & 1]
            values = evaluate([lane, *(word(wave, register, lane) for register in inputs)])
            for register, value in zip(nodes, values, strict=True):
                if register not in masks:
                    yield register, lane, -1, value
                elif size == 32 or lane // 32 == register.number % 2:
                    yield register, lane, 1 << lane % 32, -value

    yield results


def has_ballot(node):
    return any(x.op is Ops.BALLOT for x in reachable([node]))


def lanes_of(graph, outputs, register):
    numbers = [register.number & ~1, register.number | 1]
    pair = [outputs[register._replace(number=n)] for n in numbers if graph.wave_size == 64]
    return graph.lanes(graph.concat(pair or [outputs[register]]))


def alu_mnemonics(tables):
    return [
        name
        for name in tables.mnemonics
        if any(form.encoding.startswith(("SOP", "VOP")) for form in tables.forms(name))
        or "permute" in name
        or "swizzle" in name
    ]


def check_mnemonic(tables, name, random, modes):
    """Each MODE gets another form, with random operands and modifiers. The last may be DPP."""
    covered = False
    for turn, mode in enumerate(modes):
        sampler = Sampler(tables, random, "vsifla" if turn % 2 else "v", 8)
        try:
            plain = [x for x in tables.forms(name) if "DPP" not in x.format + x.encoding]
            is_plain = plain and turn < len(modes) - 1
            instruction = (
                sampler.of_form(random.choice(plain)) if is_plain else sampler.instruction(name)
            )
        except wavesim.UsageError:
            continue
        kinds = {x.type.partition("x")[0] for x in instruction.operands if x.role.startswith("src")}
        types = sorted(
            {
                x if x in ("f16", "bf16", "f32", "f64", "u16", "u64") else "u32"
                for x in (k.replace("i", "u") for k in kinds)
            }
        ) or ["u32"]
        text = format_instruction(instruction, tables.target)
        repeats = 6 if name.startswith("s_") else 1
        options = (
            tables.target.name,
            tables.wave_size,
            mode,
            types * repeats,
            random.getrandbits(32),
        )
        covered |= check(text, *options)
    return covered


@pytest.mark.parametrize("arch", ARCHS)
def test_a_sample_of_instructions_is_translated_exactly(arch):
    tables, random = load_tables(find_target(arch), None), Random(arch)
    names = random.sample(alu_mnemonics(tables), 3)
    assert sum(check_mnemonic(tables, x, random, random.sample(MODES, 1)) for x in names)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHS)
def test_every_instruction_is_translated_exactly(arch):
    target, random = find_target(arch), Random(arch)
    covered = set()
    for turn, name in enumerate(alu_mnemonics(load_tables(target, None))):
        size = max(target.wave_sizes) if turn % 4 == 0 and "dual" not in name else None
        is_float = any(part in name for part in ("f16", "f32", "f64"))
        modes = [MODES[0], *random.sample(MODES[1:], 2 if is_float else 1)]
        if check_mnemonic(load_tables(target, size), name, random, modes):
            covered.add(name)
    print(f"{arch}: {len(covered)} mnemonics")
    assert len(covered) > 550


# Each primitive alone gets far more values, in every direction of rounding and way of flushing.

SIGNATURES = {
    "F a": "encoding.canonicalize encoding.flush_input encoding.quiet modifiers.clamp parts.ceil "
    "parts.floor parts.rndne parts.trunc parts.fract parts.frexp_exponent parts.frexp_mantissa",
    "F a a": "arithmetic.add arithmetic.sub arithmetic.mul compare.less compare.less_equal "
    "compare.equal minmax.min_2008 minmax.max_2008 minmax.min_num minmax.max_num minmax.minimum "
    "minmax.maximum",
    "F a a a": "arithmetic.fma minmax.med3_2008 minmax.med3_num",
    "F a n": "parts.ldexp",
    "F a code": "modifiers.omod",
    "F a width sign": "convert.to_int",
    "F n 32 sign": "convert.from_int",
    "To F a": "convert.convert",
    "Small F a scale": "quantize.quantize",
    "Narrow f32 s n scale": "quantize.quantize_stochastic",
    "F Small bits scale": "quantize.dequantize",
    "Half s s s": "arithmetic.mixed_fma",
    "f32 s": "convert.floor_to_int convert.nearest_to_int convert.to_byte convert.to_snorm "
    "convert.to_unorm",
}
PRIMITIVES = {name: shape for shape, names in SIGNATURES.items() for name in names.split()}


def check_primitive(name, fmt, mode, count, seed=0):
    random, bits = Random(f"{name}{fmt}{mode}{seed}"), np.random.PCG64(seed)
    graph, arrays, nodes = RuleGraph(32), [], []

    def operand(type_):
        values = weighted(find_dtype(type_), bits, count)
        if arrays and type_ != "i32":  # sums that cancel, and near ties
            sign = values.dtype.type(1 << 8 * values.itemsize - 1)
            near = arrays[0].astype(values.dtype)
            if len(arrays) == 2:
                x, y = (a.astype(values.dtype).view(find_dtype(type_).numpy) for a in arrays)
                near = (x * y).view(values.dtype)
            values[::4] = ((near ^ sign) + values % 3 - 1)[::4]
        arrays.append(values.astype(np.uint64 if values.itemsize == 8 else np.uint32))
        nodes.append(graph.input((VECTOR, len(nodes)), 8 * values.itemsize, 3))
        return nodes[-1]

    def raw(values, width):
        arrays.append(values.astype(np.uint32))
        nodes.append(graph.input((VECTOR, len(nodes)), width, 3))
        return nodes[-1]

    def scale():
        scales = weighted(find_dtype("f32"), bits, count)
        return raw(np.where(bits.random_raw(count) % 2, scales, 0x3F800000), 32)

    small = find_type(random.choice([name for name, x in FORMATS.items() if x.width < 16]))
    if name.startswith("quantize") and fmt == "f64":
        fmt = "bf16"
    makers = {
        "Small": lambda: small,
        "Narrow": lambda: random.choice([small, small, find_type("f16"), find_type("bf16")]),
        "bits": lambda: raw(bits.random_raw(count) >> 64 - small.width, small.width),
        "scale": scale,
        "F": lambda: find_type(fmt),
        "To": lambda: find_type(random.choice(["f16", "bf16", "f32", "f64"])),
        "Half": lambda: find_type("bf16" if fmt == "bf16" else "f16"),
        "f32": lambda: find_type("f32"),
        "a": lambda: operand(fmt),
        "s": lambda: operand("f32"),
        "n": lambda: operand("i32"),
        "code": lambda: random.randint(1, 3),
        "width": lambda: random.choice([16, 32]),
        "32": lambda: 32,
        "sign": lambda: random.randint(0, 1),
    }
    module, function = name.split(".")
    with np.errstate(all="ignore"):
        arguments = [*(makers[part]() for part in PRIMITIVES[name].split()), mode]
        given = [
            arrays[nodes.index(x)] if x in nodes else FORMATS.get(str(x), x) for x in arguments
        ]
        wanted = getattr(import_module(f"wavesim.numerics.{module}"), function)(*given)
    read = reader.WaveReader(graph, SHOP, exact=True)
    read.lanes = 1
    terms = read.read(graph.call(name, 64, arguments))
    variables = {
        read.inputs[x.register][0]: values for x, values in zip(nodes, arrays, strict=True)
    }
    wrong = np.flatnonzero(evaluated(terms[0], variables) != wanted.astype(object))
    assert not len(wrong), (name, given[0], hex(mode), [hex(x[wrong[0]]) for x in arrays])


def test_every_translation_with_a_mode_is_tried_alone():
    others = {"compare.in_class", "convert.widen"}
    assert {x for x in primitives.TRANSLATIONS if "integers." not in x} == {*PRIMITIVES, *others}


@pytest.mark.slow
@pytest.mark.parametrize("name", PRIMITIVES)
def test_a_primitive_is_translated_exactly_in_each_format_and_mode(name):
    random, thorough = Random(name), name.startswith(("arithmetic", "quantize"))
    has_bf16 = name.startswith(("arithmetic", "minmax", "modifiers.clamp"))
    for fmt in ("f16", "f32", "f64", *["bf16"] * has_bf16):
        for direction in range(4):
            flushing = random.randint(0, 1), random.randint(2, 3)
            for denormals in flushing if thorough else random.sample(flushing, 1):
                mode = direction * 0x5 | denormals * 0x50 | random.getrandbits(2) << 8
                mode |= random.getrandbits(1) << 23 | random.choice([0, 1 << 32, 1 << 35, 3 << 36])
                check_primitive(name, fmt, mode, 2000 if thorough else 300, mode)


def test_a_float_sum_is_translated_exactly():
    check_primitive("arithmetic.add", "f16", int(MODES[3]), 60)


FAULTS = {
    "a signed minimum": (
        "v_min_u32 v2, v0, v1",
        "u32",
        reader.OPERATIONS,
        Ops.UMIN,
        reader.OPERATIONS[Ops.SMIN],
    ),
    "no flushing": (
        "v_max_f32 v2, v0, v1",
        "f32",
        vars(floats),
        "flushes_inputs",
        lambda *_: False,
    ),
    "truncation": ("v_cvt_f32_u32 v2, v0", "u32", vars(reals), "rounding", lambda *_: 3),
    "the wrong lane": (
        "v_mov_b32_dpp v1, v0 row_shr:1",
        "u32",
        vars(reader),
        "_pick",
        lambda x, _: x[0],
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_noticed(fault, monkeypatch):
    text, type_, *patch = FAULTS[fault]
    assert check(text, mode=MODES[1], types=[type_] * 2)
    monkeypatch.setitem(*patch)
    monkeypatch.setattr(SHOP, "_circuits", {})
    with pytest.raises(AssertionError):
        check(text, mode=MODES[1], types=[type_] * 2)
