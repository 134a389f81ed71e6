"""For any instruction: a result that changes with what unwritten registers hold is reported."""

from contextlib import suppress
from random import Random

import numpy as np
import pytest

import wavesim
from tests.observers.checks.kernels import findings
from tests.targets import BEFORE_RDNA3
from wavesim.isa.coverage import coverage, main_targets
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.instruction import Register

ALWAYS = "s_mov_b64 vcc, 5; s_mov_b32 m0, 0; s_cmp_eq_u32 m0, 0;"
GIVEN = {("v", 0), ("v", 1), *(("s", n) for n in range(6))}  # by the launch and the template
MOVES = {"v": "v_mov_b32", "s": "s_mov_b32", "a": "v_accvgpr_write_b32"}


def registers(instruction, roles=None):
    return sorted(
        (operand.value.file, operand.value.index + i)
        for half in filter(None, (instruction, instruction.partner))
        for operand in half.operands
        if isinstance(operand.value, Register) and (roles is None or operand.role in roles)
        for i in range(operand.value.count)
        if operand.value.file != "s" or operand.value.index < 90
    )


def result_on_a_wave(text, arch, file, number, seed):
    wave, rng = wavesim.Wave(arch=arch), np.random.default_rng(seed)
    for state in wave.vgpr, wave.sgpr, wave.agpr:
        state[...] = rng.integers(0, 1 << 32, state.shape, np.uint32)
    wave.run(text.replace(";", "\n"))
    return getattr(wave, file)[number].u32.tolist()


def check_instruction(instruction, target, random):
    named = {*registers(instruction)}
    written = {r for r in sorted(named) if random.random() < 0.6} | GIVEN
    words = ", ".join(map(str, np.frombuffer(instruction.code, np.uint32)))
    file, number = random.choice(registers(instruction, ("vdst", "sdst")) or [("v", 0)])
    cdna = target.agprs
    store = "global_store_dword" if target.name in BEFORE_RDNA3 else "global_store_b32"
    copy = "v_accvgpr_read_b32" if file == "a" else "v_mov_b32"
    options = {"arch": target.name, "block": target.wave_size(), "check": "uninitialised"}
    options["float_denorm_mode_32"] = 3  # as on a Wave

    def program(chosen):
        moves = "".join(f"{MOVES[f]} {f}{n}, {n % 7};" for f, n in sorted(chosen))
        return f"{ALWAYS}{moves}.long {words};"

    def is_reported(chosen):
        before = "s_mov_b64 s[90:91], s[4:5]; v_mov_b32 v200, v1;"
        everyone = "s_mov_b64 exec, -1;" if cdna else "s_mov_b32 exec_lo, -1;"
        after = f"{everyone}{copy} v201, {file}{number}; {store} v200, v201, s[90:91]"
        return bool(findings(before + program(chosen) + after, **options))

    reported = is_reported(written)
    if instruction.encoding.startswith(("VOP", "SOP")) and "rel" not in instruction.mnemonic:
        assert not is_reported(named | GIVEN), "a false alarm"
        if not reported:
            one, other = (
                result_on_a_wave(program(written), target.name, file, number, s) for s in (1, 2)
            )
            assert one == other, f"missed in {file}{number}, given {sorted(written)}"


@pytest.mark.thorough
@pytest.mark.parametrize("stride", [80, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("target", main_targets(), ids=lambda target: target.name)
def test_a_result_that_depends_on_unwritten_registers_is_reported(target, stride):
    random, failures, checked = Random(target.name), [], 0
    sampler = Sampler(load_tables(target, target.wave_size()), random, "vsai", 40)
    for mnemonic in sorted(coverage(target).all_modelled())[random.randrange(stride) :: stride]:
        if any(word in mnemonic for word in ("branch", "pc_", "call", "reg_", "time", "msg")):
            continue
        try:
            # Random operands often fault, or ask for a form that does not exist.
            with suppress(wavesim.ExecutionError, wavesim.UsageError):
                check_instruction(instruction := sampler.instruction(mnemonic), target, random)
                checked += 1
        except Exception as error:
            text = wavesim.disassemble(instruction.code, arch=target.name).strip()
            failures.append(f"{text}: {error!r}")
    assert not failures, "\n".join(failures)
    assert checked > 700 // stride
