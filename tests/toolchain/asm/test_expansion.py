"""A text that would expand past a limit is refused quickly, and one that stays inside is not."""

from collections import Counter

import pytest

import wavesim
from tests.limits.capped import capped, needs_caps
from wavesim import limits
from wavesim.toolchain.asm import assembler, macros


def repeats(counts, body="s_nop 0"):
    return "".join(f".rept {n}\n" for n in counts) + body + "\n.endr" * len(counts) + "\n"


def macro(header, *lines):
    return "\n".join([f".macro {header}", *lines, ".endm\n"])


def recursion(name, *calls):
    return macro(f"{name} n", r".if \n > 0", *calls, ".endif")


LAYERS = macro("m0 a", "s_nop 0") + "".join(
    macro(f"m{n + 1} a", *(f"m{n} {k}" for k in range(10))) for n in range(9)
)
# The limit that each passes, and the most lines that may be read to find that out.
BOMBS = {
    repeats([10**9]): ("lines", 40_000),
    "n = 9999\n" + repeats("nn", "v_mov_b32 v[n & 255], n"): ("lines", 40_000),
    "n = 1100\n" + repeats("nn"): ("lines", 40_000),
    repeats([10**9], ".if 0\n.exitm\n.endif"): ("lines", 40_000),
    repeats([2] * 60): ("lines", 40_000),
    "i = 0\n" + repeats([9999], ".if i >= 0\n" + repeats([9999], "i = i + 1") + ".endif"): (
        "lines",
        limits.EXPANDED_LINES,
    ),
    ".irpc x, 0123456789\n" * 9 + "s_nop \\x" + "\n.endr" * 9: ("lines", 40_000),
    repeats([10**6], ".zero 1000"): ("bytes", limits.ASSEMBLED_BYTES // 995),
    macro("m", "m") + "m": ("deep", 300),
    recursion("m", r"m \n-1", r"m \n-1") + "m 40": ("calls", 6 * limits.MACRO_CALLS),
    recursion("m", r"m \n-1", r"m \n-2") + "m 60": ("calls", 6 * limits.MACRO_CALLS),
    recursion("a", r"a \n-1", r"b \n-1") + recursion("b", r"b \n-1", r"a \n-1") + "a 40": (
        "calls",
        6 * limits.MACRO_CALLS,
    ),
    macro("m", ".if n", "n = n - 1", "m", "m", "n = n + 1", ".endif") + "n = 40\nm": (
        "calls",
        6 * limits.MACRO_CALLS,
    ),
    LAYERS + "m9": ("calls", 6 * limits.MACRO_CALLS),
    macro("m a", r"m \a+\a") + "m 1": ("characters", 30),
    "s_nop " + "(" * 100_000: ("deep", 300),
}
# The limit from which each of these bounds follows.
SCALED_BY = {
    limits.EXPANDED_LINES: "EXPANDED_LINES",
    6 * limits.MACRO_CALLS: "MACRO_CALLS",
    limits.ASSEMBLED_BYTES // 995: "ASSEMBLED_BYTES",
}


@pytest.fixture
def work(monkeypatch):
    """Counts the lines that are read, and the instructions that are encoded."""
    work = Counter()

    def counted(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: work.update([name]) or function(*args))

    counted(macros, "_head")
    counted(assembler, "encode_line")
    return work


@pytest.mark.parametrize("shrink", [16, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("text", BOMBS, ids=range(len(BOMBS)))
def test_a_runaway_expansion_is_refused_after_little_work(text, shrink, work, monkeypatch):
    """Where the work grows with a limit, the quick form has a smaller limit and a smaller bound."""
    words, most_lines = BOMBS[text]
    if name := SCALED_BY.get(most_lines):
        monkeypatch.setattr(limits, name, getattr(limits, name) // shrink)
        most_lines //= shrink
    with pytest.raises(wavesim.AssemblyError, match=words):
        wavesim.assemble(text)
    assert 0 < work["_head"] <= most_lines
    assert work["encode_line"] <= limits.EXPANDED_LINES // 64


@needs_caps
@pytest.mark.slow
@pytest.mark.parametrize("text", BOMBS, ids=range(len(BOMBS)))
def test_a_runaway_expansion_is_refused_in_little_memory(text):
    (outcome,) = capped([f"wavesim.assemble({text!r})"])
    assert BOMBS[text][0] in outcome.text and not outcome.out_of_memory


# To encode a million such instructions takes minutes.
SYMBOLIC = "v_add_nc_u32 v[i % 200], i, v1"
UNEVEN = {
    "growing": "i = 0\n" + repeats([1450], repeats("i", SYMBOLIC) + "i = i + 1"),
    "guarded, after a function": "f: s_nop 0\n.size f, . - f\ni = 0\n"
    + repeats([1100], f".if i >= 0\n{repeats([1000], SYMBOLIC)}.endif\ni = i + 1"),
}


@pytest.mark.thorough
@pytest.mark.parametrize("text", UNEVEN.values(), ids=UNEVEN)
def test_an_uneven_expansion_just_past_the_limit_is_refused_after_little_work(text, work):
    with pytest.raises(wavesim.AssemblyError, match="passes the limit of 1048576 lines"):
        wavesim.assemble(text)
    assert 0 < work["_head"] <= limits.EXPANDED_LINES // 8
    assert 0 < work["encode_line"] <= limits.EXPANDED_LINES // 64


@needs_caps
@pytest.mark.slow
@pytest.mark.parametrize("text", UNEVEN.values(), ids=UNEVEN)
def test_an_uneven_expansion_just_past_the_limit_is_refused_in_little_memory(text):
    (outcome,) = capped([f"wavesim.assemble({text!r})"])
    assert "passes the limit of 1048576 lines" in outcome.text


def nops(count):
    return repeats([count], ".long 0xbf800000")


# With limits of 10,000 lines and 1000 calls. The value is the number of words.
WITHIN = {
    "just inside": (repeats([96], nops(100)), 9600),
    "while loop": ("i = 0\n" + repeats([200], f".if i < 4\n{nops(1000)}.endif\ni = i + 1"), 4000),
    "early exit": (
        "i = 0\n" + repeats([200], f".if i == 4\n.exitm\n.endif\n{nops(1000)}i = i + 1"),
        4000,
    ),
    "early exit from a count past the limit": (
        "i = 0\n" + repeats([10**9], f".if i == 4\n.exitm\n.endif\n{nops(10)}i = i + 1"),
        40,
    ),
    "a large call before small ones": (macro("m n", nops(r"\n")) + "m 6000\n" + "m 4\n" * 16, 6064),
    "passes that shrink late": (
        "n = 2000\ni = 0\n" + repeats([500], nops("n") + "i = i + 1\nn = n * (i < 3) * -1"),
        6000,
    ),
    "data in the first passes": (
        "i = 0\n" + repeats([1000], ".if i < 3\n.fill 100000, 4, 0xbf800000\n.endif\ni = i + 1"),
        300_000,
    ),
    "shrinking passes": ("i = 130\n" + repeats([130], nops("i") + "i = i - 1"), 8515),
    "one large pass": (repeats([200], f".if \\+ == 0\n{nops(1000)}.endif"), 1000),
    "one large call": (macro("m n", nops(r"\n")) + "m 1500\n" + "m 1\n" * 200, 1700),
    "padding up to an address": (
        "start:\n" + repeats([200], f".if . - start < 1200\n{repeats([100])}.endif"),
        300,
    ),
    "padding up to a distance that was set before": (
        "left = 1200 - (end - start)\nstart:\n" + repeats([300]) + "end:\n" + nops("left * 100"),
        300,
    ),
    "idle passes up to the limit": (repeats([98], repeats([49], ".if 0\n.endif")) + nops(1), 1),
    "a pass that only sets a symbol": ("i = 0\n" + repeats([70], "i = i + 1") + nops("i"), 70),
    "a pass that only defines a label": (
        repeats([3], f".ifdef here\n{nops(1)}.else\nhere:\n.endif"),
        2,
    ),
    "recursion": (recursion("m", r"m \n-1", r"m \n-1", nops(1)) + "m 8", 255),
    "recursion, then a helper": (
        macro("h", nops(10)) + recursion("m", r"m \n-1", "h", "h") + "m 60",
        1200,
    ),
}


@pytest.mark.parametrize(("text", "words"), WITHIN.values(), ids=WITHIN)
def test_a_text_within_the_limits_is_not_taken_for_a_runaway(text, words, monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_LINES", 10_000)
    monkeypatch.setattr(limits, "MACRO_CALLS", 1000)
    assert bytes(wavesim.assemble(text)) == bytes.fromhex("000080bf") * words


def test_a_count_may_depend_on_the_registers_that_instructions_used(monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_LINES", 10_000)
    text = repeats([200], "v_mov_b32 v99, 0") + nops("(100 - .amdgcn.next_free_vgpr) * 1000")
    assert bytes(wavesim.assemble(text)) == bytes.fromhex("8002c67e") * 200


def test_a_small_lopsided_recursion_is_no_runaway_however_often_it_is_used():
    text = recursion("m", r"m \n-1", "m 0", ".byte 1") + repeats([30], "m 19")
    assert bytes(wavesim.assemble(text)) == b"\1" * 570
