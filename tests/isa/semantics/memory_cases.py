"""Makes a random use of a memory instruction, and checks a `Wave` against the model on it.

Lanes collide, but only on whole accesses: the order of stores that partly overlap is open.
"""

import functools
import random

import numpy as np

import wavesim
from tests.isa.semantics import buffer_model
from tests.isa.semantics import memory_model as model
from tests.isa.semantics.memory_model import (
    ADDRESS,
    DATA,
    DATA2,
    RESULT,
    SBASE,
    SDATA,
    SOFFSET,
)
from tests.numerics import reference as ref
from tests.targets import BEFORE_RDNA3, CDNA, EARLY, GFX10

VGPRS, SGPRS, LDS_SIZE, SCRATCH_SIZE = 80, 32, 1024, 64
REGION = 1 << 15  # of global memory, for each wave
# For each number of channels, the selectors on which every generation's stores agree.
STORE_SELECTORS = {
    0: ["XYZW"],
    1: ["X000", "X001", "XYZW", "000X"],
    2: ["XY00", "XY01", "YX01", "X00Y"],
    3: ["XYZ0", "XYZ1", "ZYX1"],
    4: ["XYZW", "ZYXW", "WZYX"],
}


def selector_bits(text):
    return sum("01..XYZW".index(letter) << 3 * i for i, letter in enumerate(text))


def span(file, first, size):
    last = first + (size - 1) // 4
    return f"{file}[{first}:{last}]" if last > first else f"{file}{first}"


def value_pool(op, rng):
    """Words, or pairs of them, that are few enough for comparisons to come out equal."""
    if op.components:
        singles = [*ref.edges(ref.F32), *(rng.getrandbits(32) for _ in range(30))]
        singles += [0x3C000000 + rng.getrandbits(26) + (i % 2 << 31) for i in range(40)]
        return [*singles, 0x3F000000, 0xBF000000, 0x477FF000, 0x7C01FC00, 0xB8003800, 100]
    if not op.is_atomic:
        return None
    fmt, width = ref.BY_NAME.get(op.type), 8 * op.size
    if not fmt:
        return [0, 1, 2, 2 ** (width - 1), 2**width - 1, *(rng.getrandbits(width) for _ in "abc")]
    floats = ref.edges(fmt) + [fmt.one + rng.getrandbits(fmt.fraction_bits + 2) for _ in range(20)]
    floats = rng.sample(floats, 6) if op.verb.startswith("cmp") else floats
    return [x | rng.choice(floats) << 16 for x in floats] if "pk" in op.words else floats


class Maker:
    def __init__(self, arch, mnemonic, seed):
        self.arch, self.op = arch, model.parse(mnemonic)
        self.rng = rng = random.Random(f"{arch} {mnemonic} {seed}")
        self.bulk = np.random.default_rng(rng.getrandbits(32))
        self.case, self.pool = model.Case(self.op), value_pool(self.op, rng)
        self.lanes = 64 if arch in CDNA else 32 if arch == "gfx1250" else rng.choice((32, 32, 64))
        self.count, self.agree = rng.choice((1, 1, 2, 3)), rng.random() < 0.4
        exact = self.op.is_atomic or self.op.components or self.op.words & {"block", "monitor"}
        self.skew = 0 if exact else rng.choice((0, 0, 1, 2, 3, 4))
        self.memory = self.filled(self.count * REGION // 4).view(np.uint8)
        self.wave = wavesim.Wave(
            arch=arch,
            wave_size=self.lanes,
            batch=self.count,
            lds_size=LDS_SIZE,
            scratch_size=SCRATCH_SIZE,
        )
        self.origin = self.wave.map(self.memory)
        self.has_scratch = self.op.space in ("scratch", "flat")

    def filled(self, *shape):
        if not self.pool:
            return self.bulk.integers(2**32, size=shape, dtype=np.uint32)
        pool = np.array(self.pool, f"u{self.op.size}")
        return self.bulk.choice(pool, (*shape[:-1], shape[-1] * 4 // pool.itemsize)).view(np.uint32)

    def flag(self, name, chance=0.5):
        if self.rng.random() < chance:
            self.case.flags.add(name)
        return name in self.case.flags

    # The text

    def text(self):
        op = self.op
        write = self.ds_text if op.space == "ds" else self.flat_text
        write = self.buffer_text if op.space.endswith("buffer") else write
        operands, modifiers = (self.scalar_text if op.is_scalar else write)()
        if op.is_atomic and op.space != "ds" and "returns" in self.case.flags:
            word = "sc0" if self.arch in ("gfx942", "gfx950") and not op.is_scalar else "glc"
            modifiers += " th:TH_ATOMIC_RETURN" if self.arch.startswith("gfx12") else f" {word}"
        modifiers += "".join(f" {flag}" for flag in ("lds", "tfe") if flag in self.case.flags)
        return f"{op.mnemonic} {', '.join(filter(None, operands))} {modifiers}"

    def data_size(self):
        op = self.op
        if op.components:
            return op.components * (2 if "d16" in op.words else 4)
        return 128 if "block" in op.words else op.size * (2 if op.verb == "cmpswap" else 1)

    def wants_return(self):
        only = self.op.verb in ("csub", "sub_clamp", "cond_sub")
        never = self.arch == "gfx908" and "f" in self.op.type
        return self.op.is_atomic and not never and self.flag("returns", 1 if only else 0.7)

    def scaling(self, able):
        scales = self.arch == "gfx1250" and able and self.flag("scale")
        return " scale_offset" * scales

    def goes_to_lds(self):
        op, sizes = self.op, (1, 2, 4, 12, 16) if self.arch == "gfx950" else (1, 2, 4)
        plain = op.verb == "load" and not op.words & {"d16", "addtid"} and op.components < 2
        spaces = ("buffer",) if self.arch in CDNA else ()
        spaces = ("buffer", "global", "scratch") if self.arch in (*EARLY, "gfx1030") else spaces
        able = op.space in spaces and op.size in sizes
        return "lds" in op.words or (plain and able and self.flag("lds", 0.4))

    def ds_text(self):
        op, case, rng = self.op, self.case, self.rng
        if "rtn" in op.words:
            case.flags.add("returns")
        counter, pair = op.verb in ("append", "consume"), "2addr" in op.words
        gives = op.verb == "load" or counter or "rtn" in op.words
        takes = op.verb != "load" and not counter and "src2" not in op.words
        two = takes and (pair or op.verb in ("cmpst", "cmpstore", "mskor", "wrap"))
        operands = [
            gives and span("v", RESULT, op.size * (1 + pair)),
            not counter and "addtid" not in op.words and f"v{ADDRESS}",
            takes and span("v", DATA, op.size),
            two and span("v", DATA2, op.size),
        ]
        if not pair:
            case.offset = 16 * rng.randrange(8)
            if "src2" in op.words:  # in dwords: ahead, behind, or each lane's own
                case.offset = rng.choice((64, 128, 0x8000 - 64, 0x8000))
            return operands, f"offset:{case.offset}"
        case.offset, case.second_offset = (rng.choice((0, 1, 1, 2, 3, 255)) for _ in "ab")
        return operands, f"offset0:{case.offset} offset1:{case.second_offset}"

    def flat_text(self):
        op, case = self.op, self.case
        plain_flat = op.space == "flat" and self.arch != "gfx1250"
        case.offset = 16 * self.rng.randrange(0 if plain_flat else -2, 3)
        scalar = not plain_flat and self.flag("saddr", 1 if "addtid" in op.words else 0.5)
        if op.space == "scratch":
            both, chance = self.arch not in (*EARLY, "gfx1030"), 1 if self.arch in EARLY else 0.7
            vaddr = f"v{ADDRESS}" if (both or not scalar) and self.flag("vaddr", chance) else "off"
            case.offset = case.offset if case.flags else abs(case.offset)
            saddr = f"s{SBASE}" if scalar else "off"
        else:
            vaddr = "addtid" not in op.words and span("v", ADDRESS, 4 if scalar else 8)
            saddr = span("s", SBASE, 8) if scalar else op.space == "global" and "off"
        indexed = "vaddr" in case.flags if op.space == "scratch" else scalar and vaddr
        modifiers = f"offset:{case.offset}" + self.scaling(indexed and "block" not in op.words)
        if "async" in op.words:
            order = 1 if op.verb == "load" else -1
            return [*[f"v{DATA}", vaddr][::order], saddr], modifiers
        gives = self.wants_return() or (op.verb == "load" and not self.goes_to_lds())
        result = gives and span("v", RESULT, op.size if op.is_atomic else self.data_size())
        data = op.verb != "load" and span("v", DATA, self.data_size())
        return [result, vaddr, data, saddr], modifiers

    def buffer_text(self):
        op, case, rng = self.op, self.case, self.rng
        case.offset = 16 * rng.randrange(3)
        modes = [mode for mode in ("idxen", "offen") if self.flag(mode, 0.6)]
        self.wants_return()
        lds = self.goes_to_lds()
        status = op.verb == "load" and op.space == "buffer" and "d16" not in op.words
        status = status and not lds and self.arch not in CDNA and self.flag("tfe", 0.15)
        first = RESULT if op.verb == "load" else DATA
        data = not lds and span("v", first, self.data_size() + 4 * status)
        vaddr = span("v", ADDRESS, 4 * len(modes)) if modes else "off"
        if op.space == "tbuffer":
            case.format = case.format or rng.choice(list(buffer_model.formats(self.arch)))
            modes.insert(0, f"format:{case.format}")
        operands = [data, vaddr, span("s", SBASE, 16), f"s{SOFFSET}"]
        return operands, " ".join([*modes, f"offset:{case.offset}"])

    def scalar_text(self):
        op, case = self.op, self.case
        case.offset = 16 * self.rng.randrange(3) + self.skew
        self.wants_return()
        base = span("s", SBASE, 16 if op.space == "s_buffer" else 8)
        return [span("s", SDATA, self.data_size()), base, f"s{SOFFSET}"], (
            f"offset:{case.offset}" + self.scaling(op.space == "s")
        )

    # The state

    def bounded_address(self, size):
        """Mostly inside; else across the end, past it, or negative."""
        rng, step = self.rng, 128 if "block" in self.op.words else 16
        if rng.random() < self.wildness:
            return rng.choice((size - 16, size, 1 << 16, -16, -32)) // step * step + self.lds_skew
        return step * rng.randrange(min(size // step + 1, 12)) + self.lds_skew

    def lane_address(self, base):
        op, rng = self.op, self.rng
        scale = op.size if "scale" in self.case.flags else 1
        if "src2" in op.words:  # the places that are read lie apart from those that change
            own = rng.choice((64, 100, 0x8000 - 64)) << 17 if self.case.offset >> 15 else 0
            return 256 + 16 * rng.randrange(12) + own
        if op.space in ("ds", "scratch"):
            address = self.bounded_address(LDS_SIZE if op.space == "ds" else SCRATCH_SIZE)
            return address // scale % 2**32
        if op.space.endswith("buffer"):
            offset = rng.choice((16 * rng.randrange(6), 16 * rng.randrange(3)))
            # Swizzled records are a dword apart, and RDNA2 would let wide stores to them overlap.
            overlaps = self.arch in GFX10 and op.verb == "store"
            index = rng.randrange(0, 20, 4 if overlaps else 1)
            return index + (offset << 32) if "idxen" in self.case.flags else offset
        aperture = rng.choice(self.apertures)
        if aperture == model.PRIVATE and (op.is_atomic or "monitor" in op.words) and op.size > 4:
            aperture = model.SHARED
        if aperture:
            size = LDS_SIZE if aperture == model.SHARED else SCRATCH_SIZE
            if self.arch == "gfx1250":
                if aperture == model.PRIVATE:
                    aperture = model.ANY_LANES + (rng.randrange(32) << 52)
                aperture -= self.case.offset
            return aperture + self.bounded_address(size) % 2**32
        own = (128 if "block" in op.words else 16) * rng.randrange(40)
        if "saddr" not in self.case.flags:
            return base + own
        return (own - 64 * (self.arch == "gfx1250")) // scale % 2**32

    def descriptor(self, base):
        op, rng, formats = self.op, self.rng, buffer_model.formats(self.arch)
        number = rng.choice(list(formats)) if rng.random() < 0.95 else 0
        number = self.case.format or number
        swizzle = rng.choice((0, 0, 1, 1 if self.arch in BEFORE_RDNA3 else 3))
        add_tid = rng.random() < 0.2
        if self.arch in CDNA and add_tid and not op.components:
            number = 0  # its bits would be the top of the stride
        selectors = "".join(rng.choice("01XYZWXYZW") for _ in range(4))
        if op.verb == "store":
            selectors = rng.choice(STORE_SELECTORS[len(formats.get(number, [()])[0])])
        check = rng.choice((0, 1, 2, 3, 3, 3))
        if self.arch == "gfx1250":
            swizzle, check = swizzle == 3, check % 2
        # Pairs of dwords stay aligned only where 8 bytes of a record stay together.
        swizzle = swizzle if swizzle != 1 or not (op.is_atomic and op.size == 8) else 0
        return buffer_model.descriptor_words(
            self.arch,
            base=base,
            stride=rng.choice((0, 16, 48, 64, 64)),
            scale=rng.choice((0, 0, 1)),
            records=rng.choice((0, 13, 41, 70, 88, 200, 200, 2**32 - 1, 2**32 - 1)),
            format=number,
            selectors=selector_bits(selectors),
            swizzle=swizzle,
            group=rng.randrange(4),
            add_tid=add_tid,
            check=check,
            type=2 * (rng.random() < 0.04),
        )

    def scalars(self, base):
        op, rng = self.op, self.rng
        s = self.filled(SGPRS).tolist()
        model.put(s, SBASE, 8, base)
        s[SOFFSET] = 16 * rng.choice((0, 0, 1, 2)) + self.skew * op.is_scalar
        if op.space == "s_buffer" and self.arch == "gfx1250":
            fields = {"stride": rng.choice((0, 0, 4)), "records": rng.choice((0, 9, 22, 61, 2**40))}
            s[SBASE : SBASE + 4] = buffer_model.descriptor_words(self.arch, base=base, **fields)
        elif op.space == "s_buffer":
            s[SBASE + 1] |= rng.choice((0, 0, 4)) << 16
            s[SBASE + 2] = rng.choice((0, 9, 22, 40, 61, 1000, 1000))
        elif op.space.endswith("buffer"):
            s[SBASE : SBASE + 4] = self.descriptor(base)
        elif op.space == "scratch":
            s[SBASE] = 16 * rng.randrange(3)
        return s

    def states(self):
        rng, states, memory = self.rng, [], bytearray(self.memory)
        mode = rng.choice((ref.DEFAULT_MODE, *ref.ODD_MODES))
        self.wildness = rng.choice((0, 0.2))
        self.lds_skew = self.skew and rng.choice((self.skew, 8, 13))
        everywhere = (0, model.SHARED, model.PRIVATE)
        anywhere = self.op.space == "flat" and "saddr" not in self.case.flags
        self.apertures = rng.sample(everywhere, rng.randint(1, 3)) if anywhere else [0]
        for number in range(self.count):
            base = self.origin + 128 + self.skew + (0 if self.agree else REGION * number)
            v = self.filled(self.lanes, VGPRS).tolist()
            for registers in v:
                model.put(registers, ADDRESS, 8, self.lane_address(base))
                if "async" in self.op.words:
                    registers[DATA] = self.bounded_address(LDS_SIZE) % 2**32
            if not (self.agree and states):
                s = self.scalars(base)
                lanes = rng.choice([2**self.lanes - 1] * 2 + [rng.getrandbits(self.lanes)] * 3)
                lanes = 0 if number == 2 and rng.random() < 0.5 else lanes
                m0 = 16 * rng.randrange(8) | rng.choice((0, 1 << 16, 1 << 20))
                m0 = rng.getrandbits(32) if "block" in self.op.words else m0
            lds = bytearray(self.filled(LDS_SIZE // 4))
            scratch = [bytearray(row) for row in self.filled(self.lanes, SCRATCH_SIZE // 4)]
            places = (lds, scratch, memory, self.origin)
            states.append(model.State(self.arch, v, s.copy(), lanes, m0, mode, *places))
        return states

    def move_scratch(self, verb):
        """Between scratch and the registers past those that cases use."""
        wave = self.wave
        name = f"scratch_{verb}_" + ("dwordx4" if self.arch in BEFORE_RDNA3 else "b128")
        lines = []
        for at in range(0, SCRATCH_SIZE, 16):
            data = span("v", VGPRS + at // 4, 16)
            operands = f"{data}, off" if verb == "load" else f"off, {data}"
            lines.append(f"{name} {operands}, s{SGPRS} offset:{at}")
        wave.exec = -1
        wave.run(assembled("\n".join(lines), self.arch, self.lanes))
        return wave.vgpr[..., VGPRS : VGPRS + SCRATCH_SIZE // 4]

    def load(self, states):
        wave = self.wave
        if self.has_scratch:
            wave.vgpr[..., VGPRS : VGPRS + SCRATCH_SIZE // 4] = scratch_words(states)
            self.move_scratch("store")
        wave.vgpr[..., :VGPRS] = [state.v for state in states]
        wave.sgpr[:, :SGPRS] = [state.s for state in states]
        wave.lds[:] = [np.frombuffer(state.lds, np.uint8) for state in states]
        wave.exec = np.array([state.exec for state in states], f"u{self.lanes // 8}")
        wave.m0, wave.mode = [state.m0 for state in states], states[0].mode


assembled = functools.cache(
    lambda text, arch, size: wavesim.assemble(text, arch=arch, wave_size=size)
)


def scratch_words(states):
    data = b"".join(row for state in states for row in state.scratch)
    return np.frombuffer(data, np.uint32).reshape(len(states), -1, SCRATCH_SIZE // 4)


def assert_same(what, got, want):
    want = np.array(want, got.dtype)
    wrong = np.argwhere(got != want)[:4].tolist()
    shown = [(at, hex(got[tuple(at)]), hex(want[tuple(at)])) for at in wrong]
    assert not wrong, f"{what}: (where, got, expected) {shown}"


def check(arch, mnemonic, seed=0, format=0):
    maker = Maker(arch, mnemonic, seed)
    maker.case.format = format
    text, wave = maker.text(), maker.wave
    states = maker.states()
    maker.load(states)
    wave.run(text)
    for state in states:
        model.run(state, maker.case)
    text += f" (seed {seed})"
    assert_same(f"VGPRs after {text}", wave.vgpr[..., :VGPRS], [state.v for state in states])
    assert_same(f"SGPRs after {text}", wave.sgpr[:, :SGPRS], [state.s for state in states])
    assert_same(f"LDS after {text}", wave.lds, [state.lds for state in states])
    assert_same(f"memory after {text}", maker.memory, states[0].memory)
    if maker.has_scratch:
        assert_same(f"scratch after {text}", maker.move_scratch("load"), scratch_words(states))
