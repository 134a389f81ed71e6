import importlib
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import wavesim
from tests.targets import ARCHS
from wavesim import UsageError
from wavesim import strategies as ws
from wavesim.matrix import DTYPES, Compare

QUICK = settings(phases=[Phase.generate], max_examples=300, database=None)


def test_the_public_names_are_these():
    names = (
        "Verdict WaveState assert_equivalent assert_same_bits bit_patterns exec_masks "
        "instructions lanes modes operands programs wave_states"
    )
    assert sorted(ws.__all__) == names.split()


def test_without_hypothesis_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.delitem(sys.modules, "wavesim.strategies")
    with pytest.raises(ImportError, match=r"wavesim\[hypothesis\]"):
        importlib.import_module("wavesim.strategies")


@pytest.mark.parametrize(
    "wanted",
    [
        lambda bits: bits == 0x80000000,
        lambda bits: 0 < bits < 0x800000,
        lambda bits: bits & 0x7FFFFFFF == 0x7F7FFFFF,
        lambda bits: bits & 0x7FC00000 == 0x7F800000 and bits & 0x3FFFFF,
        lambda bits: bits & 0xFFFF == 0x8000,
    ],
    ids=["minus zero", "denormal", "largest", "signalling NaN", "tie of bf16"],
)
def test_awkward_floats_turn_up_soon(wanted):
    assert wanted(find(ws.bit_patterns("f32"), wanted, settings=settings(QUICK, max_examples=1000)))
    array = find(ws.lanes("f32"), lambda x: any(map(wanted, x.view("u4").tolist())), settings=QUICK)
    assert array.dtype == np.float32


@settings(max_examples=40)
@given(st.sampled_from([*DTYPES, "f16x2"]), st.data())
def test_lanes_have_the_shape_and_the_width_of_their_type(name, data):
    array = data.draw(ws.lanes(name, size=64))
    assert array.shape == ((64, 2) if name == "f16x2" else (64,))
    assert array.flags.writeable
    assert name != "bool" or array.view(np.uint8).max() <= 1


@settings(max_examples=10)
@given(ws.operands("v_pk_add_u16"))
def test_operands_can_be_passed_to_the_instruction(operands):
    ws.assert_same_bits(wavesim.op("v_pk_add_u16")(*operands), np.add(*operands), inputs=operands)


@pytest.mark.slow
def test_masks_and_modes_shrink_to_the_defaults():
    assert find(ws.exec_masks(wave_size=64), lambda mask: True) == 2**64 - 1
    assert find(ws.exec_masks(), lambda mask: not mask, settings=QUICK) == 0
    assert find(ws.modes(arch="gfx1201"), lambda mode: True) == 0xF0
    flushing = find(ws.modes(), lambda mode: mode.denormals_f32 == "flush")
    assert flushing == wavesim.Mode(denormals_f32="flush")


@settings(max_examples=10)
@given(ws.wave_states({"v[2:3]": "f64", "s1": "i32", "vcc": "bool"}, wave_size=64, mode=ws.modes()))
def test_each_wave_of_a_state_is_new_and_holds_it(state):
    state.wave().run("v_mov_b32 v2, 1")
    wave = state.wave()
    assert wave.v[2:3].f64.tobytes() == state["v[2:3]"].tobytes()
    assert (wave.s[1].i32, wave.exec, wave.mode) == (state["s1"], state.exec, state.mode)
    assert wave.vcc == sum(1 << lane for lane in range(64) if state["vcc"][lane])


def test_hypothesis_prints_only_what_a_failing_state_needs():
    @given(ws.wave_states({"v0": "f32", "v1": "f32"}))
    def check(state):
        assert not np.signbit(state["v0"]).any()

    with pytest.raises(AssertionError) as caught:
        check()
    printed = "".join(caught.value.__notes__)
    assert printed.count("lane") == 1
    assert "v1" not in printed


@settings(max_examples=15)
@given(ws.programs("v_mfma_i32_16x16x32_i8", arch="gfx950", max_size=1))
@pytest.mark.slow
def test_programs_avoid_modifiers_that_are_undefined(program):
    assert wavesim.Wave(arch="gfx950").run(program).instructions == 1


def check_code(arch, examples):
    @settings(max_examples=examples)
    @given(
        ws.instructions(arch=arch), ws.programs(arch=arch, max_size=6), ws.wave_states(arch=arch)
    )
    def check(line, program, state):
        assert len(wavesim.assemble(line, arch=arch).instructions) == 1
        assert state.wave().run(program).instructions == len(program.splitlines())

    check()


@pytest.mark.parametrize("arch", ["gfx1100", "gfx950"])
def test_instructions_assemble_and_programs_run_straight_through(arch):
    check_code(arch, 15)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHS)
def test_many_programs_run_straight_through(arch):
    check_code(arch, 500)


def test_an_assertion_shows_lanes_in_hex_and_as_values():
    x = np.float16([1, 6e-8, 3])
    with pytest.raises(AssertionError) as caught:
        ws.assert_same_bits(np.float16([1, 0, 3]), x, inputs={"x": x})
    assert str(caught.value).splitlines() == [
        "1 of 3 lanes differs",
        "lane 1: a denormal was flushed to zero",
        "  x        0x0001 (6e-08)",
        "  actual   0x0000 (0.0)",
        "  expected 0x0001 (6e-08)",
    ]


def test_a_lone_array_is_one_input():
    x = np.float16([1, 2])
    with pytest.raises(AssertionError, match=r"input 0  0x4000 \(2.0\)\n  actual"):
        ws.assert_same_bits(x, [1, 3], inputs=x)


def test_both_halves_of_a_packed_pattern_are_awkward():
    def wanted(bits):
        return bits >> 16 == 0x8000 and bits & 0xFFFF

    assert wanted(
        find(ws.bit_patterns("f16x2"), wanted, settings=settings(QUICK, max_examples=3000))
    )


def test_a_state_says_which_registers_were_drawn():
    state = find(ws.wave_states(["v0", "s[2:3]"]), bool, settings=QUICK)
    with pytest.raises(UsageError, match=r"(?s)'v1' was not drawn.*v0, s\[2:3\]"):
        state["v1"]


def test_an_assertion_is_strict_until_it_is_loosened():
    nans = np.uint32([0x7FC00000, 0x7FC00001]).view(np.float32)
    ws.assert_same_bits(nans, np.uint32([0x7FC00000, 0x7FC00001]))
    ws.assert_same_bits(nans, nans[::-1], compare=Compare(nans="any"))
    for actual, expected in ((nans, nans[::-1]), (np.float32(0), -0.0), (nans, nans[:1])):
        with pytest.raises(AssertionError):
            ws.assert_same_bits(actual, expected)
    with pytest.raises(TypeError, match="cannot take float64"):
        ws.assert_same_bits(np.float32([1]), np.float64([1]))


@pytest.mark.parametrize(
    ("original", "replacement", "output"),
    [
        ("v_mov_b32 v0, v1", "v_mov_b32 v0, v2", "v0"),
        ("v_mov_b32 v0, v1", "v_cndmask_b32 v0, v1, v2, vcc_lo", "v0"),
        ("v_mov_b32 v0, 1", "s_mov_b32 exec_lo, -1\nv_mov_b32 v0, 1", "v0"),
        ("s_mov_b32 s0, s1", "s_and_b32 s0, s1, s1", "scc"),
    ],
)
@pytest.mark.slow
def test_state_that_nobody_declared_still_tells_snippets_apart(original, replacement, output):
    with pytest.raises(AssertionError, match=f"changes {output}"):
        ws.assert_equivalent(original, replacement, outputs=[output])


def test_the_other_half_of_a_narrow_input_is_not_taken_for_zero():
    rule = "v_and_b32 v1, 0xffff, v0", "v_mov_b32 v1, v0"
    with pytest.raises(AssertionError, match="the rest of v0"):
        ws.assert_equivalent(*rule, inputs={"v0": "u16"}, outputs=["v1"])


def test_a_slip_in_the_name_of_the_output_is_no_proof():
    with pytest.raises(wavesim.UsageError, match="neither snippet writes v2"):
        ws.assert_equivalent("v_mov_b32 v1, 0", "v_mov_b32 v1, 1", outputs=["v2"])


@pytest.mark.parametrize("outputs", [["v0"], ["v1", "v2"], ["vcc"]])
def test_an_output_that_neither_snippet_writes_is_refused(outputs):
    with pytest.raises(wavesim.UsageError, match="neither snippet writes"):
        ws.assert_equivalent("v_mov_b32 v1, v0", "v_or_b32 v1, 0, v0", outputs=outputs)


@pytest.mark.parametrize(
    "read", ["v_mov_b32 v1, ttmp3", "v_mov_b32 v1, vcc_hi", "v_mov_b32 v1, 8\nds_load_b32 v1, v1"]
)
def test_what_is_not_drawn_is_not_taken_for_zero(read):
    with pytest.raises(AssertionError, match="changes v1"):
        ws.assert_equivalent(read, "v_mov_b32 v1, 0", outputs=["v1"], exec=1, max_examples=5)


def test_only_the_chosen_outputs_count():
    ws.assert_equivalent(
        "s_mov_b32 s0, s1", "s_and_b32 s0, s1, s1", outputs=["s0"], max_examples=20
    )


@pytest.mark.slow
def test_a_rule_can_be_tried_in_every_mode():
    rule = "v_mul_f32 v1, 1.0, v0", "v_mov_b32 v1, v0"
    options = {"inputs": {"v0": "f32"}, "outputs": {"v1": "f32"}, "compare": Compare(nans="any")}
    ws.assert_equivalent(*rule, **options, max_examples=20)
    with pytest.raises(AssertionError, match=r"(?s)denormal.*Mode\(denormals_f32="):
        ws.assert_equivalent(*rule, **options, mode=ws.modes())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ws.lanes("f33"), "no dtype"),
        (lambda: ws.lanes("f32", size=0), "at least 1"),
        (lambda: ws.exec_masks(wave_size=16), "32 or 64"),
        (lambda: ws.wave_states(["a0"]), "has no a0"),
        (lambda: ws.instructions("v_nothing*"), "no instruction"),
        (lambda: ws.programs("global_*"), "straight-line"),
        (lambda: ws.programs(min_size=3, max_size=2), "at least 3"),
        (lambda: ws.assert_equivalent("s_nop 0", "s_nop 1", outputs=[]), "nothing to check"),
    ],
)
def test_bad_arguments_are_refused_at_once(make, message):
    with pytest.raises(UsageError, match=message):
        make()


@pytest.mark.slow
def test_the_example_tells_right_rules_from_wrong_ones(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "peephole_rules.py"))
    words = [line.partition(" ")[0] for line in capsys.readouterr().out.splitlines()]
    verdicts = [x for x in words if x in ("proved", "refuted", "sampled")]
    assert verdicts == ["proved"] * 10 + ["refuted"] * 3 + ["sampled"]


@pytest.mark.parametrize("expected", [np.float32([]), 1.0])
def test_empty_arrays_do_not_pass_for_the_same_bits(expected):
    with pytest.raises(AssertionError, match="nothing to compare"):
        ws.assert_same_bits(np.float32([]), expected)
