"""What `assert_equivalent` proves, refutes, only searches, and refuses."""

from random import Random

import numpy as np
import pytest
import z3
from hypothesis import Phase, settings
from hypothesis import strategies as st

import wavesim
from wavesim import Mode, UsageError, limits
from wavesim import strategies as ws
from wavesim.matrix import Compare
from wavesim.notebook import show
from wavesim.strategies.search import Search
from wavesim.strategies.solver.arithmetic import Integers

V3 = {"outputs": ["v3"]}
F32 = {"outputs": {"v3": "f32"}, "compare": Compare(nans="any")}
SWAP = "quad_perm:[1,0,3,2]"
TENTH = "v_mul_hi_u32 v3, v0, 0xcccccccd | v_lshrrev_b32 v3, 3, v3"
BRANCHING = "s_cbranch_execz end | v_mov_b32 v3, v0 | end:", "v_mov_b32 v3, v0"


def verdict(original, replacement, **options):
    if "assume" in options:
        options["assume"] = options["assume"].replace("|", "\n")
    return ws.assert_equivalent(*(x.replace("|", "\n") for x in (original, replacement)), **options)


@pytest.fixture(autouse=True)
def _short_searches(monkeypatch, request):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(limits, "RULE_CASES", 1)
        monkeypatch.setattr(limits, "CASES_PER_EXAMPLE", 20)


@pytest.fixture
def solver_alone(monkeypatch):
    """No random state is compared, and nothing is shrunk, so only the solver can refute."""
    monkeypatch.setattr(Search, "glance", lambda search: None)
    monkeypatch.setattr(Search, "run", lambda search, cases: None)
    monkeypatch.setattr("wavesim.strategies.counterexample.Counterexample.shrink", lambda _: None)


TRUE = {
    "scalar": ("s_lshl_b32 s1, s0, 1", "s_add_u32 s1, s0, s0", {"outputs": ["s1"]}),
    "an assumption": (
        "v_ashrrev_i32 v3, 4, v0",
        "v_lshrrev_b32 v3, 4, v0",
        {"assume": "v_cmp_le_i32 vcc_lo, 0, v0"},
    ),
    "a remainder": (
        f"{TENTH} | v_mul_lo_u32 v3, v3, 10 | v_sub_nc_u32 v3, v0, v3",
        f"{TENTH} | v_mul_lo_u32 v3, v3, 10 | v_sub_nc_u32 v3, v0, v3 | v_min_u32 v3, 9, v3",
        {},
    ),
    "a polynomial": (
        "v_add_nc_u32 v3, v1, v2 | v_mul_lo_u32 v3, v3, v0",
        "v_mul_lo_u32 v4, v0, v1 | v_mul_lo_u32 v3, v0, v2 | v_add_nc_u32 v3, v3, v4",
        V3,
    ),
    "floats commute": (
        "v_mul_f32 v3, v0, v1 | v_add_f32 v3, v3, v2",
        "v_mul_f32 v3, v1, v0 | v_add_f32 v3, v2, v3",
        F32,
    ),
    "flushing": (
        "v_mul_f16 v3, 1.0, v0",
        "v_max_f16 v3, v0, v0",
        {"mode": Mode(denormals="flush")},
    ),
    "an unknown function": (
        "v_sqrt_f32 v3, -v0",
        "v_xor_b32 v3, 0x80000000, v0 | v_sqrt_f32 v3, v3",
        {},
    ),
    "a mask of wave64": (
        "v_cmp_lt_f32 s[4:5], v0, v1 | s_andn2_b64 s[4:5], exec, s[4:5]",
        "v_cmp_nlt_f32 s[4:5], v0, v1",
        {"arch": "gfx942", "outputs": ["s[4:5]"]},
    ),
    "EXEC changes": (
        "v_cmp_lt_u32 vcc_lo, v0, v1 | s_and_saveexec_b32 s0, vcc_lo | "
        "v_mov_b32 v3, v0 | s_mov_b32 exec_lo, s0",
        "v_cmp_lt_u32 vcc_lo, v0, v1 | v_cndmask_b32 v3, v3, v0, vcc_lo",
        V3,
    ),
    "lanes swap back": (
        f"v_mov_b32_dpp v3, v0 {SWAP} | v_mov_b32_dpp v3, v3 {SWAP}",
        "v_mov_b32 v3, v0",
        {"exec": -1},
    ),
    "a tolerance": (
        "v_or_b32 v3, 1, v0",
        "v_mov_b32 v3, v0",
        {"outputs": {"v3": "i32"}, "compare": Compare(ulps=1)},
    ),
    "scalar code with no lanes": ("s_mov_b32 s0, s1", "s_mul_i32 s0, s1, 1", {"exec": 0}),
}


@pytest.mark.parametrize("name", TRUE)
def test_a_true_rule_is_proved(name):
    *rule, options = TRUE[name]
    found = verdict(*rule, **options, require_proof=True)
    assert (found.proved, found.reason, str(found)) == (True, "", "proved")


HASHED = (
    "v_mul_lo_u32 v4, v0, 0x2545f491 | v_cmp_ne_u32 vcc_lo, 0x777, v4 | "
    "v_cndmask_b32 v3, 0, v0, vcc_lo"
)
FALSE = {
    "one scalar": ("s_cmp_lt_u32 s0, 10", "s_cmp_le_u32 s0, 10", {}, "scc"),
    "one value that no constant names": ("v_mov_b32 v3, v0", HASHED, V3, "v3"),
    "inactive lanes": (
        "v_mov_b32 v3, 1",
        "s_or_saveexec_b32 s0, -1 | v_mov_b32 v3, 1 | s_mov_b32 exec_lo, s0",
        V3,
        "v3",
    ),
    "an inactive source": (
        f"v_mov_b32_dpp v3, v0 {SWAP} | v_mov_b32_dpp v3, v3 {SWAP}",
        "v_mov_b32 v3, v0",
        {},
        "v3",
    ),
    "EXEC": ("v_mov_b32 v3, v0", "v_mov_b32 v3, v0 | s_bitset0_b32 exec_lo, 9", V3, "exec"),
    "the last lane of a mask": (
        "v_cmp_lt_u32 s[2:3], v0, v1",
        "v_cmp_lt_u32 s[2:3], v0, v1 | s_bitset0_b32 s3, 31",
        {"wave_size": 64},
        "s3",
    ),
    "a trap temporary": ("v_mov_b32 v3, ttmp2", "v_mov_b32 v3, 0", {}, "v3"),
    "the high word of VCC": ("s_mov_b32 vcc_hi, 0", "s_mov_b32 vcc_hi, 1", {}, "vcc_hi"),
    "MODE": ("s_round_mode 1", "s_round_mode 2", {}, "MODE"),
    "the payload of a NaN": ("v_add_f16 v3, v0, v1", "v_add_f16 v3, v1, v0", {}, "v3"),
    "the second MODE": (
        "v_mul_f32 v3, 1.0, v0",
        "v_mov_b32 v3, v0",
        {**F32, "mode": [Mode(), Mode(denormals="flush")]},
        "v3",
    ),
    "a wide assumption": (
        "v_and_b32 v3, 0xff, v0",
        "v_mov_b32 v3, v0",
        {"assume": "v_cmp_ge_u32 vcc_lo, 0x100, v0"},
        "v3",
    ),
    "a lane that is not assumed": (
        f"v_mov_b32_dpp v3, v0 {SWAP} | v_and_b32 v3, 1, v3",
        f"v_mov_b32_dpp v3, v0 {SWAP}",
        {"assume": "v_cmp_gt_u32 vcc_lo, 2, v0", "exec": -1},
        "v3",
    ),
    "a narrow tolerance": (
        "v_or_b32 v3, 2, v0",
        "v_mov_b32 v3, v0",
        {"outputs": {"v3": "f32"}, "compare": Compare(ulps=1, nans="any")},
        "v3",
    ),
}


@pytest.mark.parametrize("name", FALSE)
def test_the_solver_refutes_a_false_rule(name, solver_alone):
    *rule, options, changed = FALSE[name]
    with pytest.raises(AssertionError, match=f"the replacement changes {changed}:"):
        verdict(*rule, **options)


def test_a_counterexample_of_the_solver_is_shown_on_one_lane():
    value = 0x777 * pow(0x2545F491, -1, 2**32) % 2**32
    with pytest.raises(
        AssertionError, match=f"(?s)1 of 32 lanes.*v0 = lane 0: {value:#010x} [^,]*>"
    ):
        verdict("v_mov_b32 v3, v0", HASHED, **V3)


def test_an_unknown_function_cannot_refute(solver_alone):
    found = verdict(
        "v_sqrt_f32 v3, abs(v0)", "v_sqrt_f32 v3, abs(v0) | v_and_b32 v3, 0x7fffffff, v3"
    )
    assert not found.proved
    assert "transcendental.sqrt" in found.reason


@pytest.mark.parametrize(
    ("original", "replacement", "changed"),
    [
        ("ds_store_b32 v0, v1", "ds_store_b16 v0, v1", "LDS: at byte"),
        ("ds_load_b32 v1, v0", "v_mov_b32 v1, 0", "v1"),
        ("scratch_store_b32 v0, v1, off", "s_nop 0", "scratch: at byte"),
        (
            "s_cmp_lt_u32 s0, 4321 | s_cbranch_scc1 end | s_mov_b32 s1, 0 | end:",
            "s_cmp_le_u32 s0, 4321 | s_cbranch_scc1 end | s_mov_b32 s1, 0 | end:",
            "s1",
        ),
    ],
)
def test_a_search_refutes_what_no_proof_covers(original, replacement, changed, monkeypatch):
    monkeypatch.setattr("wavesim.strategies.counterexample.Counterexample.shrink", lambda _: None)
    with pytest.raises(AssertionError, match=f"changes {changed}"):
        verdict(original, replacement)


def test_a_store_past_the_end_of_scratch_is_not_just_lost():
    far = "s_movk_i32 s0, 0x2000 | scratch_store_b32 off, v{}, s0"
    with pytest.raises(wavesim.MemoryFault):
        verdict(far.format(0), far.format(1))


def test_what_is_only_searched_says_why_and_can_be_a_failure():
    found = verdict(*BRANCHING)
    assert (found.proved, found.reason) == (False, "s_cbranch_execz branches")
    assert str(found) == f"not proved: {found.reason}; no difference in {found.cases:,} cases"
    assert "Not proved" in show(found)._repr_html_()
    with pytest.raises(AssertionError, match="not proved: s_cbranch_execz branches"):
        verdict(*BRANCHING, require_proof=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"assume": "v_cmp_eq_u32 vcc_lo, 0x1234, v0"}, {"exec": 0xFF}]
)
def test_a_search_runs_a_million_cases(options):
    rule = "s_cbranch_scc0 end | s_nop 0 | end: v_mov_b32 v3, v0", "v_mov_b32 v3, v0"
    assert verdict(*rule, **options).cases >= 10**6


def test_the_profile_sets_the_length_of_a_search_and_can_leave_out_shrinking():
    settings.register_profile("long", max_examples=3000, phases=[Phase.generate])
    settings.load_profile("long")
    try:
        assert verdict(*BRANCHING).cases >= 3000 * limits.CASES_PER_EXAMPLE
        with pytest.raises(AssertionError, match=r"v0 = lane .*and \d+ more"):
            verdict("v_mov_b32 v3, v0", "v_not_b32 v3, v0")
    finally:
        settings.load_profile("repeatable")


def test_an_exhausted_budget_is_no_proof(monkeypatch):
    monkeypatch.setattr(limits, "PROOF_STEPS", 3200)
    found = verdict("v_mul_f16 v3, 2.0, v0", "v_add_f16 v3, v0, v0")
    assert not found.proved
    assert "budget" in found.reason


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        (("v_mov_b32 v3, 0", "v_mov_b32 v3, 1"), {"exec": 0}, "EXEC is 0"),
        (
            ("v_cmp_eq_u32 vcc_lo, 0, v0", "v_cmp_ne_u32 vcc_lo, 0, v0"),
            {"exec": st.just(0)},
            "EXEC is 0",
        ),
        (
            ("v_mov_b32 v3, 0", "v_mov_b32 v3, 1"),
            {"arch": "gfx942", "mode": 1 << 28},
            "skips vector",
        ),
        (
            ("v_mov_b32 v3, 0", "v_mov_b32 v3, 1"),
            {"assume": "v_cmp_gt_u32 vcc_lo, 0, v0"},
            "no state meets",
        ),
        (
            ("v_mov_b32 v3, 0", "v_mov_b32 v3, 1"),
            {"assume": "s_not_b32 vcc_lo, exec_lo"},
            "no state meets",
        ),
        (
            ("s_mov_b32 s0, 0", "s_mov_b32 s0, 1"),
            {"assume": "s_mov_b32 vcc_lo, 1", "exec": 3},
            "no state meets",
        ),
        (
            ("v_mov_b32 v3, 0", "v_mov_b32 v3, 1"),
            {"assume": "ds_load_b32 v0, v0 | s_mov_b32 vcc_lo, 0"},
            "no state was found",
        ),
        (
            ("v_mov_b32 v3, 0", "v_mov_b32 v3, 1"),
            {"assume": "v_cmp_eq_u32 s0, 0, v0"},
            "does not write all of VCC",
        ),
        (("s_nop 0", "s_nop 1"), {}, "neither snippet writes anything"),
        (("v_mov_b16 v3.h, 0", "v_mov_b16 v3.h, 1"), {"outputs": {"v3": "f16"}}, "low 16 bits"),
        (
            ("v_fma_mixhi_f16 v3, v0, v1, v2", "v_fma_mixhi_f16 v3, v0, v1, -v2"),
            {"outputs": {"v3": "f16"}},
            "low 16 bits",
        ),
        (
            ("v_mov_b32_sdwa v3, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", "s_nop 0"),
            {"outputs": {"v3": "u8"}, "arch": "gfx942"},
            "low 8 bits",
        ),
        (("s_denorm_mode 0 | v_mov_b32 v2, 0", "v_mov_b32 v2, 1"), V3, "writes v3"),
        (("v_movrels_b32 v2, v0", "v_mov_b32 v2, 1"), V3, "writes v3"),
        (
            ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), 3 | v_mov_b32 v2, 0", "v_mov_b32 v2, 1"),
            {**V3, "arch": "gfx942"},
            "writes v3",
        ),
        (
            ("v_mov_b32 v3, 0", "v_mov_b32 v3, 1"),
            {"assume": "s_denorm_mode 0 | v_cmp_eq_u32 s0, 0, v0"},
            "does not write all of VCC",
        ),
        (("s_mov_b32 s0, 0", "s_mov_b32 s0, 1"), {"mode": []}, "mode is empty"),
    ],
)
def test_a_vacuous_rule_is_an_error(rule, options, message):
    with pytest.raises(UsageError, match=message):
        verdict(*rule, **options)


def test_a_narrow_output_may_be_written_by_one_snippet_or_with_its_own_value():
    narrow = {"outputs": {"v3": "u16"}}
    assert verdict("v_mov_b32 v3, v3", "v_mov_b16 v3.h, 0", **narrow).proved
    with pytest.raises(AssertionError, match="changes v3"):
        verdict("v_mov_b16 v3.h, 0", "v_mov_b16 v3.l, 0", **narrow)


@pytest.mark.usefixtures("solver_alone")
def test_a_register_that_an_indexing_mode_picks_is_compared():
    code = "s_set_gpr_idx_on 5, gpr_idx(DST) | v_mov_b32 v3, {} | s_set_gpr_idx_off"
    with pytest.raises(AssertionError, match="changes v8"):
        verdict(code.format(0), code.format(1), arch="gfx942")


@pytest.mark.parametrize("load", ["ds_load_b32 v3, v0", "scratch_load_b32 v3, v0, off"])
@pytest.mark.parametrize(
    "slip",
    [
        "v_cmp_ne_u32 vcc_lo, 0x12345678, v3 | v_cndmask_b32 v3, 0, v3",
        "v_cmp_class_f32 vcc_lo, v3, 4 | v_cndmask_b32 v3, v3, 0, vcc_lo",
    ],
    ids=["a constant", "an infinity"],
)
def test_a_rule_that_is_wrong_at_one_value_in_memory_is_refuted(load, slip, monkeypatch):
    monkeypatch.setattr("wavesim.strategies.counterexample.Counterexample.shrink", lambda _: None)
    with pytest.raises(AssertionError, match="changes v3"):
        verdict(load, f"{load} | {slip}", **V3)


def test_an_error_from_the_true_value_is_refused_since_neither_snippet_gives_that():
    with pytest.raises(UsageError, match="max_error needs a reference"):
        verdict(*BRANCHING, outputs={"v3": "f32"}, compare=Compare(max_error=0.5))


def test_a_guess_is_named_in_the_verdict_its_view_and_a_counterexample():
    name = "v_cvt_pk_rtz_f16_f32"
    found = verdict(f"{name} v3, v0, v1 clamp", f"{name} v3, v0, v1")
    assert found.approximate == {name}
    assert str(found) == f"proved; rests on approximate {name}"
    assert name in found._repr_html_()
    with pytest.raises(AssertionError, match=f"rests on approximate {name}"):
        verdict(f"{name} v3, v0, v0 clamp", "v_mov_b32 v3, 1")


@pytest.mark.slow
def test_a_proof_for_a_strategy_covers_values_that_were_not_drawn(solver_alone):
    rule = "v_mov_b32 v3, v0", f"v_mov_b32_dpp v3, v0 {SWAP} | v_mov_b32_dpp v3, v3 {SWAP}"
    found = verdict(*rule, exec=st.sampled_from([3, 15]))
    assert not found.proved
    assert "not drawn" in found.reason
    assert verdict(*rule, exec=[3, 15]).proved


@pytest.mark.slow
def test_a_rule_is_proved_in_every_mode():
    assert verdict("v_mul_f16 v3, 2.0, v0", "v_add_f16 v3, v0, v0", mode=ws.modes()).proved


def test_integers_can_take_the_value_that_bits_do():
    """If they could not, they would prove false rules."""
    random, (x, y) = Random(0), z3.BitVecs("x y", 8)
    terms = [x * 201 + y, ~x - y, x >> 3, z3.LShR(x * 3, 2), z3.If(x < y, x, -y), x & y]
    terms += [z3.Extract(12, 5, z3.SignExt(8, x) * 0xFF85), z3.If(z3.ULT(x, y * 7), x, y + 250)]
    for term in terms:
        for a, b in [
            (0x80, 0xFF),
            *((random.randrange(256), random.randrange(256)) for _ in range(3)),
        ]:
            given = [(x, z3.BitVecVal(a, 8)), (y, z3.BitVecVal(b, 8))]
            value = z3.simplify(z3.substitute(term, *given))
            formula = z3.And(term == value, *(name == number for name, number in given))
            assert z3.Solver().check(Integers(formula).formula) == z3.sat, (term, a, b)


# Random pairs of programs. Each differs from its fellow in one line, so that many agree.

OPERANDS = {
    "v_{} {{d}}, {{x}}, {{v}}": "and_b32 or_b32 xor_b32 add_nc_u32 sub_nc_u32 min_u32 max_i32 "
    "lshlrev_b32 lshrrev_b32 ashrrev_i32 mul_u32_u24 mul_hi_u32 bcnt_u32_b32 add_f32 mul_f16 "
    "min_f32 max_f16 pk_add_u16 ldexp_f32",
    "v_{} {{d}}, {{x}}": "mov_b32 not_b32 clz_i32_u32 cvt_f32_i32 cvt_u32_f32 cvt_f16_f32 "
    "floor_f32 trunc_f32 rcp_f32",
    "v_{} {{d}}, {{v}}, {{x}}, {{w}}": "bfe_u32 bfi_b32 med3_i32 perm_b32 alignbit_b32",
    "v_cmp_{} {{vcc}}, {{x}}, {{v}}": "lt_u32 le_i32 eq_u32 lt_f32 nge_f32",
    "s_{} {{s}}, {{t}}, {{k}}": "and_b32 or_b32 add_u32 lshl_b32 min_i32 cselect_b32",
}
LINES = [
    *(form.format(name) for form, names in OPERANDS.items() for name in names.split()),
    "v_cndmask_b32 {d}, {v}, {w}, {vcc}",
    "v_cmpx_ge_u32 {x}, {v}",
    "v_mov_b32_dpp {d}, {v} row_shl:1",
    "v_or_b32_dpp {d}, {v}, {w} row_xmask:2 bound_ctrl:1",
    "v_readlane_b32 {s}, {v}, 5",
    "v_readfirstlane_b32 {s}, {v}",
    "s_mov_b32 {s}, vcc_lo",
]
NUMBERS = [0, 1, 2, 31, -1, 0x80000000, 0x3F800000, 0xFFFF]


def random_pair(random, size):
    def line(template):
        vectors, scalars = (random.choices([f"{x}0", f"{x}1", f"{x}2"], k=3) for x in "vs")
        number = random.choice(NUMBERS[:5] if "16 " in template else NUMBERS)
        x = random.choice([f"v{random.randrange(3)}", vectors[1], number])
        names = dict(zip("dvwst", vectors + scalars, strict=False))
        return template.format(**names, x=x, k=number, vcc="vcc" if size == 64 else "vcc_lo")

    templates = random.choices(LINES, k=random.randint(2, 4))
    last = random.choice(LINES[:33]).replace("{d}", "v0")
    first = [*map(line, templates), line(last)]
    second, at = list(first), random.randrange(len(templates))
    match random.randrange(3):
        case 0:
            second[at : at + 2] = second[at : at + 2][::-1]
        case 1:
            second[at] = line(templates[at])
        case 2:
            del second[at]
    return "\n".join(first), "\n".join(second)


def differ_in_bulk(pair, size, registers, seed):
    random, waves, results = np.random.default_rng(seed), 32768 // size, []
    edges = np.array([*NUMBERS, 0x7FC00000, 0x7F800001, 0x7FFFFFFF, 0x3C00, 32]).astype(np.uint32)

    def words(*shape):
        noise = random.integers(0, 2**32, shape, np.uint32) >> random.choice(
            np.uint32([0, 0, 9, 27]), shape
        )
        return np.where(random.random(shape) < 0.3, random.choice(edges, shape), noise)

    vectors, scalars, scc = words(waves, size, 3), words(waves, 3), random.random(waves) < 0.5
    masks = random.random((2, waves, size)) < random.choice([0, 0.1, 0.5, 1], (2, waves, 1))
    for program in pair:
        wave = wavesim.Wave(wave_size=size, batch=waves)
        wave.vgpr[..., :3], wave.sgpr[:, :3], wave.scc = vectors, scalars, scc
        wave.exec, wave.vcc = masks
        wave.run(program)
        others = [wave.vgpr[..., :3], wave.sgpr[:, :3], wave.vcc, wave.scc]
        results.append([wave.exec, wave.vgpr[..., 0], *(others if registers is None else [])])
    return not all(map(np.array_equal, *results))


@pytest.mark.slow
def test_no_random_pair_that_is_proved_differs_in_a_bulk_search(solver_alone, monkeypatch):
    monkeypatch.setattr(limits, "PROOF_STEPS", 2_000_000)
    random, outcomes = Random(19), {"proved": 0, "refuted": 0, "neither": 0}
    for seed in range(1000):
        size, outputs = random.choice([32, 32, 64]), random.choice([None, ["v0"], ["v0"]])
        pair = random_pair(random, size)
        try:
            proved = ws.assert_equivalent(*pair, outputs=outputs, wave_size=size).proved
        except AssertionError as error:
            assert "the replacement changes" in str(error)
            outcomes["refuted"] += 1
            continue
        outcomes["proved" if proved else "neither"] += 1
        assert not (proved and differ_in_bulk(pair, size, outputs, seed)), pair
    print(outcomes)
    assert min(outcomes["proved"], outcomes["refuted"]) >= 150


@pytest.mark.parametrize("before", ["s_endpgm", "s_branch end"])
def test_a_write_that_no_path_reaches_proves_nothing(before):
    one, other = (f"{before}\nv_mov_b32 v1, {n}\nend: s_nop 0" for n in (1, 2))
    with pytest.raises(wavesim.UsageError, match="neither snippet writes v1"):
        verdict(one, other, outputs=["v1"])


def test_what_follows_a_jump_into_a_literal_is_compared():
    code = "s_mov_b32 s0, 0 | s_branch 1 | s_mov_b32 s1, 0xbf800001 | s_mov_b32 s2, {}"  # an s_nop
    with pytest.raises(AssertionError, match="changes s2"):
        verdict(code.format(0), code.format(1))
