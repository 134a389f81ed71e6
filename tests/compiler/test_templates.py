"""A template with an instruction's numbers must do what that instruction's own code does."""

from random import Random

import numpy as np
import pytest

import wavesim
from tests.compiler.programs import assert_same_state, random_wave
from wavesim.compiler import steps
from wavesim.isa.encoding.sampling import Sampler
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.semantics import Semantics, built_in
from wavesim.isa.targets import TARGETS, find_target

MACHINES = sorted({(t.tables, size) for t in TARGETS.values() for size in t.wave_sizes})
PLAIN = Semantics(built_in().library)  # the same definitions, but only ours get templates


def step_of(code, arch="gfx1100", wave_size=32, mode=0x3F0, semantics=None):
    compiler = steps.compiler_for(find_target(arch), wave_size, semantics or built_in())
    return compiler.step(bytes(code), 0, mode)


def message(wave, code):
    """A fault's has the address, so offsets are compared even where no memory is."""
    wave.load(code)
    try:
        return wave.step().approximate
    except wavesim.WavesimError as error:
        return str(error)


def check_instruction(code, seed, arch, wave_size):
    """Says whether a template ran."""
    shared, plain = (random_wave(seed, arch, wave_size, 1 + seed % 3) for _ in range(2))
    plain._semantics = PLAIN
    assert message(shared, code) == message(plain, code), code.hex()
    assert_same_state(shared, plain, code)
    ran = [block.steps[0] for block in shared._code.known_blocks(built_in()).values()]
    if not (ran and ran[0].template and ran[0].run == ran[0]._run_template):
        return False
    step, own = ran[0], step_of(code, arch, wave_size, ran[0].mode, PLAIN)
    assert own.template is None and step.flow == own.flow
    assert vars(step.traits) == vars(own.traits), code.hex()
    rough = step.rough_flow
    assert rough.reads.union(own.flow.reads) == rough.reads, code.hex()
    # What it overwrites and the instruction does not, it must read, or a value would be lost.
    assert not rough.scalars_written & ~own.flow.scalars_written & ~rough.reads.scalars
    assert not rough.vectors_written & ~own.flow.vectors_written & ~rough.reads.in_active_lanes
    assert rough.targets == own.flow.targets
    return True


def check_forms(arch, wave_size, stride, draws):
    tables, random, used = load_tables(find_target(arch), wave_size), Random(stride), []
    forms = [
        form
        for form in tables.all_forms()
        if (definition := built_in().definition(form.mnemonic, tables.target))
        and definition.source.kind == "op"
    ]
    for form in forms[::stride]:
        for registers in (4, 24)[:draws]:  # with few, operands overlap
            try:
                code = bytes(Sampler(tables, random, None, registers).of_form(form))
            except wavesim.UsageError:
                code = bytes(Sampler(tables, random, None, 48).of_form(form))
            used.append(check_instruction(code, random.getrandbits(32), arch, wave_size))
    assert np.mean(used) > 0.7


@pytest.mark.parametrize(("arch", "wave_size"), [("gfx1100", 32), ("gfx950", 64), ("gfx1201", 32)])
def test_some_forms_do_the_same_from_a_template(arch, wave_size):
    check_forms(arch, wave_size, stride=199, draws=1)


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "wave_size"), MACHINES)
def test_every_form_does_the_same_from_a_template(arch, wave_size):
    check_forms(arch, wave_size, stride=1, draws=2)


@pytest.mark.parametrize(
    ("arch", "first", "second"),
    [
        ("gfx1100", "v_mul_lo_u32 v1, v2, 1000", "v_mul_lo_u32 v3, v3, 0x80000001"),
        ("gfx1100", "v_lshlrev_b64 v[0:1], 0, v[2:3]", "v_lshlrev_b64 v[3:4], -1, v[4:5]"),
        ("gfx1100", "s_mov_b64 s[0:1], 5", "s_mov_b64 s[4:5], -16"),
        ("gfx1100", "s_addk_i32 s1, 7", "s_addk_i32 s2, 0x8000"),
        ("gfx1100", "ds_load_b32 v1, v0", "ds_load_b32 v2, v2 offset:8"),
        (
            "gfx1100",
            "ds_store_2addr_b32 v0, v1, v2 offset1:1",
            "ds_store_2addr_b32 v3, v4, v5 offset0:2 offset1:2",
        ),
        ("gfx1100", "scratch_load_b32 v1, v0, off", "scratch_load_b32 v2, v1, off offset:-4"),
        (
            "gfx1100",
            "v_dual_mov_b32 v0, v1 :: v_dual_and_b32 v3, 1, v2",
            "v_dual_mov_b32 v5, v4 :: v_dual_and_b32 v4, -2, v5",
        ),
        ("gfx942", "v_accvgpr_write_b32 a0, v1", "v_accvgpr_write_b32 a7, v7"),
    ],
)
def test_instructions_that_differ_only_in_numbers_share_a_template(arch, first, second):
    size = find_target(arch).wave_size()
    codes = [bytes(wavesim.assemble(text, arch=arch)) for text in (first, second)]
    assert step_of(codes[0], arch, size).template is step_of(codes[1], arch, size).template
    assert all(check_instruction(code, seed, arch, size) for code in codes for seed in range(3))


def test_a_wide_constant_of_1_is_not_taken_for_one_of_1_0():
    for constant, bits in (("1", 1), ("1.0", 0x3F800000)):
        wave = wavesim.Wave(arch="gfx942")
        wave.mode = 0x3F0
        wave.run(f"v_mfma_i32_16x16x32_i8 v[4:7], v[0:1], v[2:3], {constant}")
        assert wave.v[7].u32[0] == bits


@pytest.mark.parametrize(
    "text",
    [
        "v_swap_b32 v1, v1",  # its results overlap
        "v_writelane_b32 v1, s0, 3",  # it uses the number of a register
        "v_movreld_b32 v1, v2",
        "s_branch 5",
        "s_trap 2",
        "s_getreg_b32 s0, hwreg(HW_REG_MODE)",
    ],
)
def test_an_instruction_whose_numbers_matter_is_compiled_for_itself(text):
    assert step_of(wavesim.assemble(text)).template is None


def test_an_instruction_that_runs_often_gets_code_of_its_own():
    text = "v_mad_u32_u24 v0, v0, 3, 0x51ab"
    wave, want, step = wavesim.Wave(), 0, step_of(wavesim.assemble(text))
    for _ in range(steps.SPECIALISE_AFTER // 100 + 1):
        wave.run(f"{text}\n" * 100)
        for _ in range(100):
            want = (want % 2**24 * 3 + 0x51AB) % 2**32
    assert step.template and step.run != step._run_template and wave.v[0].u32[0] == want


def test_checks_still_see_only_the_reads_that_matter():
    step = step_of(wavesim.assemble("v_and_b32 v0, 0, v9"))
    assert (step.rough_flow.reads.in_active_lanes, step.flow.reads.in_active_lanes) == (1 << 9, 0)


def test_code_is_compiled_again_only_for_registers_whose_types_matter():
    text = "v_sub_nc_u32 v1, s0, v2 clamp"
    wave, template = wavesim.Wave(batch=2), step_of(wavesim.assemble(text)).template
    results, functions = [], []
    for masks, values in [(1, 5), ([0, 1], 6), ([1, 0], [7, 8])]:
        wave.exec, wave.s[0].u32 = masks, values
        wave.run(text)
        results.append(wave.v[1].u32[:, 0].tolist())
        functions.append(template.run)
    assert results == [[5, 5], [5, 6], [7, 6]]
    assert functions[0] is functions[1] is not functions[2]
