"""Memory instructions, one lane and one byte at a time. It shares no code with wavesim."""

import re
from dataclasses import dataclass, field

from tests.isa.semantics import buffer_model
from tests.numerics import reference as ref
from tests.targets import CDNA, GFX10

SHARED, PRIVATE = 1 << 48, 2 << 48
ANY_LANES = 1 << 58  # gfx1250's private aperture, with a lane's number from bit 52
# The registers that every case uses.
ADDRESS, DATA, DATA2, RESULT = 0, 8, 40, 48
SBASE, SOFFSET, SDATA = 4, 8, 16

OLD_TYPES = {"ubyte": "u8", "sbyte": "i8", "ushort": "u16", "sshort": "i16", "byte": "b8"}
OLD_TYPES |= {"short": "b16", "dword": "b32"}
OLD_TYPES |= {f"dwordx{n}": f"b{32 * n}" for n in (2, 3, 4, 8, 16)}
OLD_ATOMICS = {"smin": "min_i", "smax": "max_i", "umin": "min_u", "umax": "max_u"}
OLD_ATOMICS |= {"fmin": "min_f", "fmax": "max_f", "fcmpswap": "cmpswap_f"}
DS_VERBS = {"read": "load", "write": "store", "wrxchg": "swap", "storexchg": "swap"}


@dataclass
class Op:
    """What a mnemonic's words say."""

    mnemonic: str
    space: str
    verb: str  # load, store, or an atomic's operation
    type: str
    words: set

    def __post_init__(self):
        self.size = int(re.sub(r"\D", "", self.type)) // 8 * (2 if "pk" in self.words else 1)
        self.is_atomic = self.verb not in ("load", "store")
        self.is_scalar = self.space in ("s", "s_buffer", "s_scratch")
        self.components = next((len(w) for w in self.words if "xyzw".startswith(w)), 0)


def parse(mnemonic):
    space, rest = re.fullmatch(r"(s_buffer|s_scratch|[a-z]+)_(.*)", mnemonic).groups()
    rest = re.sub(r"(read|write|wrxchg)2", r"\1_2addr", rest).replace("st64", "_stride64")
    words = [OLD_TYPES.get(word, word) for word in rest.removeprefix("atomic_").split("_")]
    types = [word for word in words if re.fullmatch(r"(b?f|[uib])\d+", word)]
    verb = words[words[0] == "pk"]
    verb = "_".join(words[:2]) if words[:2] in (["cond", "sub"], ["sub", "clamp"]) else verb
    if not types:
        verb, _, kind = OLD_ATOMICS.get(verb, verb).partition("_")
        types = [(kind or "u") + ("64" if "x2" in words else "32")]
    return Op(mnemonic, space, DS_VERBS.get(verb, verb), types[0], set(words))


@dataclass
class State:
    """One wave. `memory` is mapped at `origin`, and each lane has its own `scratch`."""

    arch: str
    v: list
    s: list
    exec: int
    m0: int
    mode: int
    lds: bytearray
    scratch: list
    memory: bytearray
    origin: int

    @property
    def lanes(self):
        return [lane for lane in range(len(self.v)) if self.exec >> lane & 1]


@dataclass
class Case:
    op: Op
    offset: int = 0
    second_offset: int = 0
    format: int = 0
    flags: set = field(default_factory=set)  # vaddr, saddr, idxen, offen, returns, lds, tfe, scale


def get(registers, first, size):
    words = registers[first : first + (size + 3) // 4]
    return sum(word << 32 * i for i, word in enumerate(words)) % 256**size


def put(registers, first, size, value):
    for i in range((size + 3) // 4):
        registers[first + i] = value >> 32 * i & 0xFFFFFFFF


def signed(value, width):
    return value - (value >> width - 1 << width)


# A cell is a byte of some memory, or None if it is out of range.


def read(cells):
    return sum(cell[0][cell[1]] << 8 * i for i, cell in enumerate(cells) if cell)


def write(cells, value):
    for i, cell in enumerate(cells):
        if cell:
            cell[0][cell[1]] = value >> 8 * i & 255


def bounded(memory, address, size):
    return [(memory, a) if a < len(memory) else None for a in range(address, address + size)]


def global_cells(state, address, size):
    assert 0 <= address - state.origin <= len(state.memory) - size, "the case strays"
    return bounded(state.memory, address - state.origin, size)


def lds_cells(state, address, size, loading):
    cells = bounded(state.lds, address % 2**32, size)
    if not loading:
        return cells
    unit = 4 if state.arch.startswith("gfx12") else size
    groups = [cells[i : i + unit] for i in range(0, size, unit)]
    return [cell if all(group) else None for group in groups for cell in group]


def vector_cells(state, case, lane, size, extra=0):
    op, v, offset = case.op, state.v[lane], case.offset + extra
    if op.space.endswith("buffer"):
        whole = op.is_atomic or op.components
        addresses = buffer_model.addresses(state, case, lane, size, whole)
        return [a and global_cells(state, a, 1)[0] for a in addresses]
    own = 4 * lane if "addtid" in op.words else v[ADDRESS]
    if op.space == "ds":
        bits = 20 if state.arch == "gfx1250" else 16
        base = state.m0 % 2**bits if "addtid" in op.words else 0
        return lds_cells(state, base + own + offset, size, op.verb == "load")
    own = signed(own, 32) if state.arch == "gfx1250" else own
    own *= op.size if "scale" in case.flags else 1
    if op.space == "scratch":
        address = own * ("vaddr" in case.flags) + state.s[SBASE] * ("saddr" in case.flags)
        return bounded(state.scratch[lane], (address + offset) % 2**32, size)
    address = get(state.s, SBASE, 8) + own if "saddr" in case.flags else get(v, ADDRESS, 8)
    if state.arch == "gfx1250":
        address, offset = address + offset, 0
    if address >= ANY_LANES:
        return bounded(state.scratch[address >> 52 & 31], address % 2**32, size)
    if address >> 32 == SHARED >> 32:
        return lds_cells(state, address + offset, size, op.verb == "load")
    if address >> 32 == PRIVATE >> 32:
        return bounded(state.scratch[lane], (address + offset) % 2**32, size)
    lost = (state.arch, op.space) == ("gfx1010", "flat")
    return global_cells(state, address + offset * (not lost), size)


def scalar_cells(state, case):
    op, s = case.op, state.s
    unit = min(op.size, 4)
    scale = 64 if op.space == "s_scratch" else op.size if "scale" in case.flags else 1
    position = s[SOFFSET] * scale // unit * unit + case.offset // unit * unit
    if op.space != "s_buffer":
        return global_cells(state, get(s, SBASE, 8) // unit * unit + position, op.size)
    base = get(s, SBASE, 6) // unit * unit
    size = max(s[SBASE + 1] >> 16 & 0x3FFF, 1) * s[SBASE + 2]
    if state.arch == "gfx1250":
        size = max(s[SBASE + 3] >> 12 & 0x3FFF, 1) * (get(s, SBASE, 16) >> 57 & 2**45 - 1)
    if state.arch.startswith("gfx12"):
        size -= size % unit
    step = op.size if op.is_atomic else unit
    return [
        global_cells(state, base + position + i, 1)[0] if position + i - i % step < size else None
        for i in range(op.size)
    ]


# Atomics


def integer_update(op, old, data, data2):
    width = 8 * op.size
    order = (lambda x: signed(x, width)) if op.type[0] == "i" else None
    low = 2**32 - 1
    halves = [(old >> at & low, data >> at & low, at) for at in (0, 32)]
    return {
        "swap": data,
        "add": old + data,
        "sub": old - data,
        "rsub": data - old,
        "csub": max(old - data, 0),
        "sub_clamp": max(old - data, 0),
        "cond_sub": old - data if old >= data else old,
        "min": min(old, data, key=order),
        "max": max(old, data, key=order),
        "and": old & data,
        "or": old | data,
        "xor": old ^ data,
        "inc": old + 1 if old < data else 0,
        "dec": old - 1 if 0 < old <= data else data,
        "cmpswap": data if old == data2 else old,
        "mskor": old & ~data | data2,
        "wrap": old - data if old >= data else old + data2,
        "condxchg32": sum((new - 2**31 if new >> 31 else was) << at for was, new, at in halves),
    }[op.verb] % 2**width


def float_extreme(op, fmt, old, data, mode):
    def rank(bits):
        bits = fmt.flushed(bits, mode)
        return fmt.sign - 1 - bits if bits & fmt.sign else bits

    numbers = [x for x in (old, data) if not fmt.is_nan(x)]
    best = {"min": min, "max": max}[op.verb](numbers, key=rank, default=None)
    if "num" in op.words:
        return data | fmt.quiet if best is None else fmt.flushed(best, mode)
    signalling = [x | fmt.quiet for x in (old, data) if fmt.is_signalling(x)]
    return signalling[0] if signalling else best


def float_update(state, op, old, data, data2):
    fmt, mode = ref.BY_NAME[op.type], state.mode & 0xF0 | ref.IEEE
    if op.verb == "add":
        mode |= 0xF0 * (op.space != "ds" or op.type == "f64")
        mode &= ~0x30 if op.space != "ds" and state.arch in ("gfx908", "gfx90a") else -1
        parts = [(at, [x >> at & 2 * fmt.sign - 1 for x in (old, data)]) for at in (0, 16)]
        parts = parts if "pk" in op.words else parts[:1]
        return sum(ref.arithmetic(fmt, "add", pair, mode) << at for at, pair in parts)
    if op.verb == "cmpswap":
        same = fmt.value(fmt.flushed(old, mode)) == fmt.value(fmt.flushed(data2, mode))
        return fmt.flushed(data, mode) if same else old
    mode |= 0xF0 * (op.space != "ds" and state.arch in (*CDNA, "gfx1201", "gfx1250"))
    best = float_extreme(op, fmt, old, data, mode)
    if best is None:  # two quiet NaNs: as in the ALU, CDNA gives the second
        return data if state.arch in CDNA else old
    return best


def atomic(state, op, cells, data, data2):
    if not all(cells):
        return 0
    if op.verb in ("cmpst", "cmpstore"):
        data, data2 = (data2, data) if op.verb == "cmpst" else (data, data2)
        op = Op(op.mnemonic, op.space, "cmpswap", op.type, op.words)
    old = read(cells)
    is_float = "f" in op.type
    new = (
        float_update(state, op, old, data, data2)
        if is_float
        else integer_update(op, old, data, data2)
    )
    write(cells, new)
    return old


# Instructions


def extended(op, value):
    return signed(value, 8 * op.size) if op.type[0] == "i" else value


def put_half(state, v, position, value):
    register, shift = RESULT + position // 2, 16 * (position % 2)
    kept = v[register] & ~(0xFFFF << shift)
    v[register] = kept | (value & 0xFFFF) << shift


def deliver(state, case, lane, values):
    """`values` are one load's bytes, or a formatted load's components."""
    op, v = case.op, state.v[lane]
    if "lds" in case.flags | op.words:
        base = state.m0 % 2 ** (18 if state.arch == "gfx950" else 16)
        base -= 0 if op.space == "buffer" else base % 4
        slot = base + case.offset + lane * (16 if op.size > 4 else 4)
        slot -= slot % 4 if state.arch in GFX10 else 0
        write(lds_cells(state, slot, max(op.size, 4), False), values[0])
    elif "d16" in op.words:
        if state.arch in (*CDNA, "gfx1250"):
            put(v, RESULT, 2 * len(values), 0)
        for position, value in enumerate(values, "hi" in op.words):
            put_half(state, v, position, value)
    else:
        for i, value in enumerate(values):
            put(v, RESULT + i, op.size, value)


def run_formatted(state, case, lane):
    op, v = case.op, state.v[lane]
    cells = vector_cells(state, case, lane, buffer_model.element_size(state, case))
    if op.verb == "load":
        deliver(state, case, lane, buffer_model.components(state, case, read(cells)))
        return
    width = 16 if "d16" in op.words else 32
    data = get(v, DATA, 16) >> 16 * ("hi" in op.words)
    given = [data >> width * i & 2**width - 1 for i in range(op.components)]
    write(cells, buffer_model.element(state, case, given))


def run_lane(state, case, lane):
    op, v = case.op, state.v[lane]
    if op.components:
        return run_formatted(state, case, lane)
    if "block" in op.words:
        for i in (i for i in range(32) if state.m0 >> i & 1):
            cells = vector_cells(state, case, lane, 4, 4 * i)
            if op.verb == "load":
                v[RESULT + i] = read(cells)
            else:
                write(cells, v[DATA + i])
        return None
    cells = vector_cells(state, case, lane, op.size)
    if "async" in op.words:
        slots = lds_cells(state, v[DATA] + case.offset, op.size, op.verb == "store")
        source, target = (cells, slots) if op.verb == "load" else (slots, cells)
        return write(target, read(source))
    if op.verb == "condxchg32":
        cells = lds_cells(state, v[ADDRESS] + case.offset & 0xFFF8, 8, False)
    data = get(v, DATA, op.size) if "hi" not in op.words else v[DATA] >> 16
    if op.verb == "load":
        deliver(state, case, lane, [extended(op, read(cells))])
    elif op.verb == "store":
        write(cells, data)
    else:
        second = DATA2 if op.space == "ds" else DATA + op.size // 4
        old = atomic(state, op, cells, data, get(v, second, op.size))
        if "returns" in case.flags:
            put(v, DATA if op.space == "buffer" else RESULT, op.size, old)
    return None


def run_pair(state, case):
    op, offsets = case.op, (case.offset, case.second_offset)
    step = op.size * (64 if "stride64" in op.words else 1)
    for number, (offset, source) in enumerate(zip(offsets, (DATA, DATA2), strict=True)):
        for lane in state.lanes:
            v = state.v[lane]
            cells = lds_cells(state, v[ADDRESS] + offset * step, op.size, op.verb != "store")
            repeated = op.verb == "store" and number and offsets[0] == offsets[1]
            if op.verb != "store":
                put(v, RESULT + number * op.size // 4, op.size, read(cells))
            if op.verb != "load" and not repeated:
                write(cells, get(v, source, op.size))


def run_in_lds(state, case):
    op = Op(case.op.mnemonic, "ds", case.op.verb.replace("store", "swap"), case.op.type, set())
    for lane in state.lanes:
        address, distance = state.v[lane][ADDRESS], case.offset
        if distance >> 15:
            distance, address = divmod(address, 2**17)
        data = read(lds_cells(state, address + 4 * signed(distance, 15), op.size, True))
        atomic(state, op, lds_cells(state, address, op.size, False), data, 0)


def run_counter(state, case):
    base = state.m0 % 2 ** {"gfx950": 18, "gfx1250": 20}.get(state.arch, 16)
    cells = lds_cells(state, base + case.offset, 4, True)
    old, count = read(cells), len(state.lanes)
    write(cells, old + count if case.op.verb == "append" else old - count)
    for lane in state.lanes:
        state.v[lane][RESULT] = old


def run_scalar(state, case):
    op, s, cells = case.op, state.s, scalar_cells(state, case)
    data = get(s, SDATA, op.size)
    if op.verb == "load":
        put(s, SDATA, op.size, extended(op, read(cells)))
    elif op.verb == "store":
        write(cells, data)
    else:
        old = atomic(state, op, cells, data, get(s, SDATA + op.size // 4, op.size))
        if "returns" in case.flags:
            put(s, SDATA, op.size, old)


def run(state, case):
    op = case.op
    if op.is_scalar:
        run_scalar(state, case)
    elif "2addr" in op.words:
        run_pair(state, case)
    elif "src2" in op.words:
        run_in_lds(state, case)
    elif op.verb in ("append", "consume"):
        run_counter(state, case)
    elif not (op.space.endswith("buffer") and buffer_model.is_ignored(state)):
        for lane in state.lanes:
            run_lane(state, case, lane)
