"""Random programs and states, for tests that compare two ways of running the same thing."""

from functools import cache

import numpy as np

import wavesim
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import find_target

REGISTERS = 12  # few, so that instructions depend on each other
EDGES = [
    0,
    1,
    4,
    31,
    0xFFFF,
    0x3C003C00,
    0x3F800000,
    0x7F800000,
    0x7FC00001,
    0x80000000,
    0xFFFFFFFF,
]
# Jumps would not end, and clocks, ids and the barrier depend on how waves are run.
_LEFT_OUT = ("branch", "pc_b64", "pc_i64", "call", "s_endpgm", "loop")
_LEFT_OUT += ("barrier", "getreg", "time", "cycles", "sendmsg")


@cache
def modelled(arch, wave_size):
    """The mnemonics that run straight on, touching registers, LDS or scratch."""
    target = find_target(arch)
    tables = load_tables(target, wave_size)
    return [
        mnemonic
        for mnemonic in tables.mnemonics
        if mnemonic.startswith(("s_", "v_", "ds_", "scratch_"))
        and tables.forms(mnemonic)
        and tables.forms(mnemonic)[0].format != "SMEM"
        and not any(part in mnemonic for part in _LEFT_OUT)
        and (definition := built_in().definition(mnemonic, target))
        and definition.source.kind == "op"
    ]


def sampler(random, arch, wave_size, classes="vascefil"):
    return Sampler(load_tables(find_target(arch), wave_size), random, classes, REGISTERS)


def random_wave(seed, arch, wave_size, batch):
    """Some registers agree across waves or lanes and some do not, since the code differs."""
    rng = np.random.default_rng(seed)

    def words(*shape):
        anything = rng.integers(0, 2**32, shape, np.uint32)
        pool = [anything, anything % 64 * 4, rng.choice(np.array(EDGES, np.uint32), shape)]
        return np.choose(rng.integers(0, 3, shape), pool)

    wave = wavesim.Wave(arch=arch, wave_size=wave_size, batch=batch, lds_size=512, scratch_size=256)
    for file in (wave.vgpr, wave.agpr):
        file[..., :48] = words(*file[..., :48].shape)
    wave.sgpr[:, :24] = np.where(rng.random(24) < 0.5, words(batch, 24), words(24))
    wave.lds = words(batch, 128).view(np.uint8)
    masks = words(2, batch, wave_size // 32).view(f"u{wave_size // 8}")[..., 0]
    wave.vcc, wave.scc, wave.m0 = masks[0], rng.integers(0, 2, batch), rng.integers(0, 4, batch)
    wave.exec = [-1, masks[1], masks[1, 0], masks[1]][rng.integers(4)]
    wave.mode = rng.choice([0x3F0, 0x3F0, 0x000, 0x0C5, 0x8003FA])
    return wave


def state(wave):
    """Everything that a program can change, with a leading axis of states."""
    storage = wave._storage
    return {
        "vector registers": storage.vectors.transpose(1, 0, 2),
        **{
            name: getattr(storage, name)
            for name in ("scalars", "modes", "offsets", "lds", "scratch")
        },
    }


def only(wave, index):
    """One state of a batch, on its own."""
    sizes = {"lds_size": wave.lds.shape[1], "scratch_size": 256}
    alone = wavesim.Wave(arch=wave.arch, wave_size=wave.wave_size, batch=1, **sizes)
    for name, array in state(alone).items():
        array[0] = state(wave)[name][index]
    return alone


def outcome(wave, code):
    """The kind of error that stopped the run, if any."""
    try:
        wave.run(code)
    except (wavesim.MemoryFault, wavesim.Trap, wavesim.UnsupportedInstruction) as error:
        return type(error)
    return None


def assert_same_state(got, want, program, index=slice(None), names=None):
    for name in names or state(want):
        assert np.array_equal(state(got)[name][index], state(want)[name]), (
            f"{name} differ after\n"
            + wavesim.disassemble(program, arch=want.arch, wave_size=want.wave_size)
        )
