"""Every memory instruction of every target, against `memory_model`."""

import re
from functools import cache

import numpy as np
import pytest

import wavesim
from tests.isa.semantics import buffer_model
from tests.isa.semantics.memory_cases import check
from tests.targets import ARCHS
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.targets import TARGETS
from wavesim.toolchain.asm.examples import example_instruction

MEMORY = r"ds_|t?buffer_(?!store_lds)|global_|flat_|scratch_"
MEMORY += r"|s_(load|store|buffer|scratch|atomic|dcache|prefetch)"
IDLE = r"_(nop|inv|invl2|wb|wbl2|wbinv|wbinvl1|discard|prefetch)(_|$)"
REFUSED = r"_(gws|ordered|gs_reg|bvh|param_load|direct_load)"
ELSEWHERE = r"permute|swizzle|_tr\d*_|_barrier_"  # these have files of their own


@cache
def mnemonics(arch):
    target = TARGETS[arch]
    return [m for m in load_tables(target, target.wave_sizes[0]).mnemonics if re.match(MEMORY, m)]


def matching(pattern):
    return [(arch, m) for arch in ARCHS for m in mnemonics(arch) if re.search(pattern, m)]


ACCESSES = matching(rf"^(?!.*({IDLE}|{REFUSED}|{ELSEWHERE}))")


def example(arch, mnemonic):
    return example_instruction(mnemonic, TARGETS[arch])


@pytest.mark.parametrize(("arch", "mnemonic"), ACCESSES)
def test_an_access_matches_the_model(arch, mnemonic):
    check(arch, mnemonic)


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "mnemonic"), ACCESSES)
def test_an_access_matches_the_model_in_many_states(arch, mnemonic):
    for seed in range(1, 25):
        check(arch, mnemonic, seed)


@pytest.mark.thorough
@pytest.mark.parametrize("arch", ["gfx1201", "gfx942", "gfx1030"])
def test_every_format_number_means_its_format(arch):
    """The mnemonics take turns, so that each conversion is seen in both directions and widths."""
    names = [m for m in mnemonics(arch) if re.fullmatch("tbuffer.*xyzw", m)]
    for turn, number in enumerate(buffer_model.formats(arch), ARCHS.index(arch)):
        check(arch, names[turn % 4], number, format=number)


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "mnemonic"), matching("format.*_xyzw"))
def test_every_format_converts_as_the_model_does(arch, mnemonic):
    for number in buffer_model.formats(arch):
        for seed in range(3):
            check(arch, mnemonic, 128 * seed + number, format=number)


@pytest.mark.parametrize(("arch", "mnemonic"), matching(IDLE))
def test_a_cache_control_changes_nothing_and_needs_no_valid_address(arch, mnemonic):
    wave, numbers = wavesim.Wave(arch=arch, lds_size=64), np.arange(64, dtype=np.uint32)
    wave.vgpr[:, :64], wave.sgpr[:64] = numbers, numbers
    before = [array.copy() for array in (wave.vgpr, wave.sgpr, wave.lds)]
    assert wave.run([example(arch, mnemonic)]).instructions == 1
    assert all(map(np.array_equal, before, (wave.vgpr, wave.sgpr, wave.lds)))


@pytest.mark.parametrize(("arch", "mnemonic"), matching(REFUSED))
def test_graphics_and_global_data_share_instructions_are_refused_with_a_reason(arch, mnemonic):
    with pytest.raises(wavesim.UnsupportedInstruction, match=r"data share|graphics|ray tracing"):
        wavesim.Wave(arch=arch).run([example(arch, mnemonic)])


@pytest.mark.parametrize(
    "text",
    ["ds_load_b32 v0, v1", "ds_add_u32 v0, v1", "ds_append v0", "ds_load_2addr_b32 v[0:1], v1"],
)
def test_the_gds_bit_is_refused(text):
    with pytest.raises(wavesim.UnsupportedInstruction, match="global data share"):
        wavesim.Wave().run(f"{text} gds")


def test_accumulation_registers_can_be_loaded_and_stored():
    wave, data = wavesim.Wave(arch="gfx942"), np.arange(256, dtype=np.uint32)
    wave.s[0:1].u64, wave.v[0].u32 = wave.map(data), [8 * lane for lane in range(64)]
    wave.run("""
        global_load_dwordx2 a[2:3], v0, s[0:1]
        ds_write_b64 v0, a[2:3]
        ds_read_b64 a[4:5], v0
        global_store_dwordx2 v0, a[4:5], s[0:1] offset:512
    """)
    assert data.tolist() == list(range(128)) * 2
    assert not wave.vgpr[:, 1:].any()


def test_a_load_may_overwrite_its_own_address():
    wave, data = wavesim.Wave(arch="gfx1201"), np.arange(1, 33, dtype=np.uint32)
    wave.v[0:1].u64, wave.m0 = wave.map(data), -1
    wave.run("global_load_block v[0:31], v[0:1], off")
    assert (wave.vgpr[:, :32] == data).all()


def test_a_two_address_exchange_with_equal_offsets_happens_twice():
    wave = wavesim.Wave(arch="gfx1030")
    wave.exec, wave.lds[8] = 1, 5
    wave.v[1:2].u32 = [6, 7]
    wave.run("ds_wrxchg2_rtn_b32 v[4:5], v0, v1, v2 offset0:2 offset1:2")
    assert (wave.vgpr[0, 4:6].tolist(), wave.lds[8]) == ([5, 6], 7)


def test_rdna2_aligns_the_slots_of_a_load_into_lds():
    wave, words = wavesim.Wave(arch="gfx1030"), np.uint32([0x04030201])
    wave.s[0:1].u64, wave.exec, wave.m0 = wave.map(words), 1, 7
    wave.s[2:3].u32 = [4, 0x31016FAC]  # four bytes of raw dwords
    wave.run("buffer_load_dword off, s[0:3], 0 lds")
    assert wave.lds[:12].tolist() == [0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0]
