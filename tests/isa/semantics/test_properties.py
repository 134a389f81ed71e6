"""What holds for every instruction, on random operands, modifiers and states."""

from random import Random

import numpy as np
import pytest

import wavesim
from tests.compiler.programs import assert_same_state, modelled, only, outcome, random_wave, sampler
from tests.every_opcode import unexecuted
from tests.isa.semantics.targets import MACHINES
from wavesim.isa.instruction import Register
from wavesim.isa.syntax.disassembly import format_instruction
from wavesim.isa.targets import TARGETS

IGNORE_EXEC = ("v_writelane", "v_wmma", "v_swmmac", "v_mfma", "v_smfmac")
# Their destination is a base, or their source is written too.
NOT_PLAIN_RESULTS = ("movrel", "swap")


def check_instruction(instruction, seed, arch, size):
    """Returns whether it ran. Random operands may fault."""
    code, wave = bytes(instruction), random_wave(seed, arch, size, 2)
    before, singles = np.concatenate([wave.vgpr, wave.agpr], -1), [only(wave, i) for i in range(2)]
    inactive = wave.exec[:, None] >> np.arange(size, dtype=wave.exec.dtype) & 1 == 0
    if outcome(wave, code):
        return False
    if not instruction.mnemonic.startswith(IGNORE_EXEC) and "_tr" not in instruction.mnemonic:
        after = np.concatenate([wave.vgpr, wave.agpr], -1)
        assert np.array_equal(after[inactive], before[inactive]), "inactive lanes changed"
    for index, alone in enumerate(singles):
        alone.run(code)
        assert_same_state(wave, alone, code, slice(index, index + 1))
    return True


def check_aliasing(instruction, seed, arch, size):
    """Move the destination onto a source. With the same old contents, the result is the same."""
    destination = getattr(instruction.operand("vdst"), "value", None)
    source = getattr(instruction.operand("src0") or instruction.operand("vaddr"), "value", None)
    if not all(isinstance(r, Register) and r.file == "v" for r in (destination, source)):
        return False
    if instruction.partner or any(word in instruction.mnemonic for word in NOT_PLAIN_RESULTS):
        return False
    mnemonic, _, rest = format_instruction(instruction, TARGETS[arch]).partition(" ")
    half, count = rest[: rest.index(",")].partition(".")[2], destination.count
    results = []
    for first in (source.index, 100):
        place = f"v[{first}:{first + count - 1}]" if count > 1 else f"v{first}"
        text = f"{mnemonic} {place}{'.' * bool(half)}{half}{rest[rest.index(',') :]}"
        wave = random_wave(seed, arch, size, 1)
        wave.vgpr[..., 100 : 100 + count] = wave.vgpr[..., source.index : source.index + count]
        try:
            error = outcome(wave, text)
        except wavesim.AssemblyError:  # some results must be aligned, or may not overlap a source
            return False
        results.append(error or wave.vgpr[..., first : first + count].tolist())
    assert results[0] == results[1], f"{text} differs when its destination is v{source.index}"
    return True


def check_properties(arch, size, names):
    ran = aliased = 0
    for mnemonic in names:
        random = Random(f"{arch} {size} {mnemonic}")
        instruction, seed = (
            sampler(random, arch, size).instruction(mnemonic),
            random.getrandbits(32),
        )
        ran += check_instruction(instruction, seed, arch, size)
        aliased += check_aliasing(instruction, seed, arch, size)
    assert ran > len(names) // 2 and aliased > len(names) // 20


@pytest.mark.thorough
@pytest.mark.parametrize(("arch", "size"), MACHINES)
def test_inactive_lanes_aliasing_and_batches_on_a_sample(arch, size):
    check_properties(arch, size, Random(f"{arch} {size}").sample(modelled(arch, size), 60))


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "size"), MACHINES)
def test_inactive_lanes_aliasing_and_batches_on_every_instruction(arch, size):
    check_properties(arch, size, modelled(arch, size))


def test_an_opcode_that_no_test_executes_is_noticed():
    everything = set(unexecuted(set()))
    assert unexecuted(everything - {"gfx942 v_add_f32"}) == ["gfx942 v_add_f32"]
