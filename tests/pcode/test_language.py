import contextlib
import re
import string
import traceback
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from tests.pcode.support import run_body, semantics_with
from wavesim.errors import PseudocodeError
from wavesim.isa.semantics import VOCABULARY, built_in, read_built_in
from wavesim.isa.targets import TARGETS
from wavesim.pcode.library import Library
from wavesim.pcode.parser import parse

LANES = list(range(32))


@pytest.mark.parametrize(
    ("body", "a", "expected"),
    [
        ("D0 = S0.u8 + 1", 0x1FF, 0),
        ("D0 = 32'U(S0.u8) + 1", 0x1FF, 0x100),
        ("D0 = S0.i8", 0x80, 0xFFFFFF80),
        ("D0.i32 = S0.i24 >> 4U", 0x800000, 0xFFF80000),
        ("D0 = S0[15 : 8]", 0xABCD, 0xAB),
        ("D0 = S0[4 +: 8]", 0xABCD, 0xBC),
        ("D0 = S0[0 : 7]", 0b10000011, 0b11000001),
        ("D0 = { S0[3 : 0], 4'0, 8'0xff }", 5, 0x50FF),
        ("D0 = 0; D0[11 : 4] = S0.u32", 0x1FF, 0xFF0),
        ("{ D0[31 : 16], D0[15 : 0] } = { S0[15 : 0], S0[31 : 16] }", 0x12345678, 0x56781234),
        ("D0 = (65'U(S0.u32) * 0xffffffffULL * 2U)[64 : 33]", 0xFFFFFFFF, 0xFFFFFFFE),
        ("D0 = S0.u32 << 32", 1, 0),
        ("D0 = 1 + 2 * 3 << 1 | 1", 0, 15),
        ("D0 = S0.i32 / -2", -7, 3),
        ("D0 = S0.i32 % 4", -7, 0xFFFFFFFD),
        ("D0 = S0.u32 / 0", 9, 0),
        ("D0 = S0.u8 < 300", 255, 1),
        ("D0 = S0.u32 > -1", 0, 1),
        ("D0.f32 = S0.f32 * 2.0 + 0.5F", 1.0, 0x40200000),
        ("D0.f32 = -S0.f32", 0.0, 0x80000000),
        ("D0.f16 = S0.f32 < 0 ? 1.0 : 2.0", -3.0, 0x3C00),
        ("D0.i32 = i32(S0.f32)", -2.75, 0xFFFFFFFE),
        ("D0 = S0.u8x4[2]", 0x00AB0000, 0xAB),
        ("tmp = 3; tmp += S0.u32; D0 = tmp", 4, 7),
    ],
)
def test_widths_slices_and_operators_mean_what_the_manuals_mean(body, a, expected):
    assert run_body(body, a) == [expected] * 32


def test_each_lane_takes_its_own_branch():
    body = (
        "if S0.u32 < 4 then D0 = 1 elsif S0.u32 < 8 then D0 = 2 elsif S0.u32 < 30 then D0 = 3 endif"
    )
    assert run_body(body, LANES) == [1] * 4 + [2] * 4 + [3] * 22 + [0] * 2


def test_each_lane_breaks_out_of_a_loop_on_its_own():
    body = """
        count = 0
        for i in 0 : 7 do
          if !S0.u32[i] then break endif
          count += 1
        endfor
        D0 = count"""
    assert run_body(body, LANES) == [len(f"{n:b}") - len(f"{n:b}".rstrip("1")) for n in LANES]


def test_a_break_leaves_only_the_inner_loop():
    body = """
        total = 0
        for i in 1 : 3 do
          for j in 1 : 3 do
            if j > S0.u32 then break endif
            total += i * j
          endfor
        endfor
        D0 = total"""
    assert run_body(body, LANES)[:5] == [0, 6, 18, 36, 36]


def test_nested_branches_in_a_loop_choose_among_plain_numbers():
    body = """
        found = 99
        for i in 0 : 31 do
          if S0.u32[i] then
            if S1.u32[i] then found = i endif
          endif
        endfor
        D0 = found"""
    assert run_body(body, LANES, 0b1010) == [3 if n & 8 else 1 if n & 2 else 99 for n in LANES]


def test_a_return_skips_the_rest_of_a_function_in_its_lanes():
    body = """
        classify = lambda(x) (
          if x > 5 then
            if x > 20 then return 2 endif
            x = x * 100
          endif
          return x + 1)
        D0 = classify(S0.u32)"""
    assert run_body(body, LANES) == [
        2 if n > 20 else n * 100 + 1 if n > 5 else n + 1 for n in LANES
    ]


def test_arrays_are_read_and_written_at_each_lanes_own_index():
    body = """
        declare table : 8'U[4]
        for i in 0 : 3 do table[i] = i + 10 endfor
        table[S0.u32 & 3] = 99
        D0 = table[S0.u32 >> 2 & 3]"""
    assert run_body(body, LANES) == [
        99 if n & 3 == n >> 2 & 3 else 10 + (n >> 2 & 3) for n in LANES
    ]


def test_a_lane_mask_is_read_and_written_a_bit_a_lane():
    wave = wavesim.Wave(semantics=semantics_with("D0 = VCC[laneId]; VCC.u64[laneId] = S0.u32 > 3"))
    wave.v[1].u32, wave.vcc, wave.exec = LANES, 0b110, 0xFF
    wave.run("v_add3_u32 v0, v1, v1, v1")
    assert (wave.v[0].u32[:4].tolist(), wave.vcc) == ([0, 1, 1, 0], 0xF0)


def test_an_effect_happens_only_in_lanes_that_reach_it():
    body = "if S0.u32 < 2 then return endif; if S0.u32 < 5 then ds_memory[S0.u32].b8 = 7 endif"
    wave = wavesim.Wave(semantics=semantics_with(body))
    wave.v[1].u32 = LANES
    wave.run("v_add3_u32 v0, v1, v1, v1")
    assert wave.lds[:7].tolist() == [0, 0, 7, 7, 7, 0, 0]


def test_type_variables_are_settled_by_the_arguments():
    extra = "function top(a: T) = a >> (T.width - 1)"
    assert run_body("D0 = { top(S0.i8), top(S0.u8) }", 0x80, extra=extra)[0] == 0xFF01


def test_a_family_has_every_combination_and_a_feature_outranks_it():
    library = Library(vocabulary=VOCABULARY)
    library.read(
        'op a{X}_{T} for X in ("", x), (T, N) in ((p, 1), (q, 2)) evidence: manual\n  nop()\n'
        "op a_p on rdna4 evidence: hardware(rdna4)\n  nop()\n"
        "alias b = a_q unless lds_checks_each_dword\n",
        "test.pcode",
    )
    old, new = TARGETS["gfx1100"], TARGETS["gfx1201"]
    assert sorted(library.definitions) == ["a_p", "a_q", "ax_p", "ax_q", "b"]
    assert [library.find("a_p", target).source.evidence for target in (old, new)] == [
        "manual",
        "hardware",
    ]
    assert library.find("b", old).bindings == {"X": "", "T": "q", "N": "2"}
    assert library.find("b", new) is None


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("op a on rdna9 evidence: manual", "rdna9 is not one of"),
        ("op a unless sram_eec evidence: manual", "sram_eec is not one of"),
        ("op a on dot_sum.rdna9 evidence: manual", "dot_sum.rdna9 is not one of"),
        ("function f on dot_sum ()", "dot_sum is not one of"),
        ("op a evidence: hardware(rdna3, cdna)", "cdna is not one of"),
        ("op a evidence: hardware(sram_ecc)", "sram_ecc is not one of"),
        ("op a evidence: hardware", "names its generations"),
        ("op a evidence: manual(rdna3)", "names its generations"),
    ],
)
def test_a_header_can_name_only_known_features_and_generations(header, message):
    with pytest.raises(PseudocodeError, match=message) as caught:
        Library(built_in().library).read(f"// first\n{header}\n  nop()\n", "test.pcode")
    assert (caught.value.origin, caught.value.line) == ("test.pcode", 2)


@pytest.mark.parametrize(
    ("feature", "on_gfx1100"),
    [
        ("packed_work_item_ids", 1),
        ("sram_ecc", 0),
        ("max_lds", 65536),
        ("dot_sum.rdna3", 1),
        ("dot_sum.rdna4", 0),
    ],
)
def test_a_body_reads_the_fields_of_its_target(feature, on_gfx1100):
    assert run_body(f"D0 = TARGET.{feature}")[0] == on_gfx1100


def test_every_feature_that_our_pseudocode_asks_for_exists_even_in_a_branch_not_taken():
    files = Path(wavesim.__file__).parent.rglob("*.pcode")
    asked = {word for file in files for word in re.findall(r"TARGET\.([\w.]+)", file.read_text())}
    assert "sram_ecc" in asked
    for word in asked:
        run_body(f"D0 = TARGET.{word}")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("D0 = TARGET.sram_eec", "no feature sram_eec"),
        ("D0 = TARGET.generation", "no feature generation"),
        ("D0 = TARGET.dot_sum.rdna9", "no feature dot_sum.rdna9"),
        ("D0 = TARGET.dot_sum", "ask for one of its members"),
        ("D0 = buffer_memory({ bass = 0 }).b32", "takes a record of base"),
        ("D0 = buffer_memory(0).b32", "takes a record of base"),
        ("D0 = buffer_memory({ base = 0, base = 1 }).b32", "a field twice"),
        ("D0 = { base = 0 } + 1", "not a"),
        ("D0 = (1 +", "expected a value"),
        ("if S0 then D0 = 1", "expected 'endif'"),
        ("D0 = missing", "missing is not defined"),
        ("D0 = missing(1)", "no function missing"),
        ("D0 = count_ones(1, 2)", "takes 1 arguments"),
        ("D0.u32 = S0.f32", "without a cast"),
        ("D0 = S0.f32 & 1", "does not apply to a f32"),
        ("for i in 0 : S0.u32 do D0 = i endfor", "known when compiling"),
        ("for i in 0 : 999 do for j in 0 : 999 do x = j endfor endfor", "too many statements"),
        ("SCC = S0.u32 > 1", "differs by lane"),
        ("break", "not in a loop"),
        ("for i in 0 : 1 << 40 do endfor", "too many statements"),
        ("x = 3; for i in 0 : 99 do x = x * x endfor", "too large"),
        ("D0[-1] = 1", "no bit -1"),
        ("D0 = 9 ** 9 ** 9", "too large"),
        ("D0.f32 = (-1.0) ** 0.5", "no value"),
        ("D0.f32 = 1 << 2000", "too large for a f32"),
        ("x = S0.u32; for i in 0 : 99 do x = { x, x } endfor", "at most 16384 bits"),
        ("x = S0.u32; x[1 << 40] = 1", "at most 16384 bits"),
        ("declare a : u32[4096][4096][4096]", "from 1 to 4096 elements"),
        ("declare a : u32[0]; D0 = a[S0.u32]", "from 1 to 4096 elements"),
    ],
)
def test_bad_pseudocode_is_refused_with_its_cause(body, message):
    with pytest.raises(PseudocodeError, match=message):
        run_body(body)


def test_an_error_names_the_line_of_its_statement():
    with pytest.raises(PseudocodeError) as caught:
        run_body("x = 1\ny = 2\nD0 = z")
    assert (caught.value.origin, caught.value.line) == ("test.pcode", 4)


TOKENS = (
    "if then else endif for in do endfor lambda declare x S0 1 8'0x1 32'U ( ) [ ] { } : , . = + ?"
)


@given(st.lists(st.sampled_from(TOKENS.split())).map(" ".join) | st.text())
def test_any_text_parses_or_is_refused(text):
    try:
        assert isinstance(parse(text), tuple)
    except PseudocodeError as error:
        assert error.line >= 1


SEEDS = [
    "x = 0; for i in 0 : 3 do if S0.u32[i] then break else x += S1.u8x4[i] endif endfor; D0 = x",
    "declare a : 8'U[4]; a[S0.u32 & 3] = 9; D0[4 +: 8] = a[1] << 2 ** 1",
    "f = lambda(x) (x < 0 ? -x : x / 2.5); { D0[31 : 16], D0.f16 } = { 16'1, f16(f(S0.f32)) }",
]
PIECE = re.compile(r"[\w.']+|<<|\*\*|\+[:=]|\S")
SYMBOLS = set(string.punctuation)
PIECES = sorted({*PIECE.findall(" ".join(SEEDS)), "-1", "4096", "1e999", "(1 << 40)", '"text"'})


@st.composite
def mutated_bodies(draw):
    pieces = PIECE.findall(draw(st.sampled_from(SEEDS)))
    for _ in range(draw(st.integers(1, 2))):
        at = draw(st.integers(0, len(pieces) - 1))
        alike = [each for each in PIECES if (each in SYMBOLS) == (pieces[at] in SYMBOLS)]
        pieces[at] = draw(st.sampled_from(alike))
    return " ".join(pieces)


@pytest.mark.parametrize("body", SEEDS)
def test_the_pseudocode_that_is_mutated_runs_as_it_stands(body):
    assert len(run_body(" ".join(PIECE.findall(body)), LANES)) == 32


@settings(max_examples=150)
@given(mutated_bodies())
def test_mutated_pseudocode_runs_or_is_refused(body):
    with contextlib.suppress(PseudocodeError):
        assert len(run_body(body, LANES)) == 32


def test_every_built_in_definition_parses_and_none_is_ambiguous():
    library, lazy = read_built_in(Library(vocabulary=VOCABULARY)), built_in().library

    def essence(found):
        return found and (found.name, found.source.origin, found.source.line, found.bindings)

    for name, definitions in library.definitions.items():
        for definition in definitions:
            assert definition.source.kind in ("alias", "refuse") or definition.source.function.body
        for target in TARGETS.values():
            assert essence(lazy.find(name, target)) == essence(library.find(name, target))


def test_a_traceback_shows_the_generated_line():
    extra = "primitive broken(a: u32) -> u32 = integers.divide(a)"
    with pytest.raises(TypeError) as caught:
        run_body("D0 = broken(S0.u32)", np.uint32(1), extra=extra)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert "v_add3_u32" in frame.filename
    assert "integers_divide(v1)" in frame.line
