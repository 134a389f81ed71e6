import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.manual.books import CHAPTER, code, make_markdown, make_pdf, real_manual
from wavesim import ManualError, UsageError, limits, read_manual
from wavesim.manual import pdf

FIRST_HALF = "found = 99;\nfor bit in 0 : 31 do\nif S0.u32[bit] then\nfound = bit;"
SECOND_HALF = "break\nendif\nendfor;\nD0.u32 = found"
PAGES = [
    [("heading", "V_TOO_EARLY 7"), *code("D0 = 1")],
    [
        CHAPTER,
        ("heading", "9.1. Toys"),
        ("heading", "V_FIND_BIT 1"),
        ("prose", "Looks for a one."),
        *code(FIRST_HALF),
    ],
    [
        *code(SECOND_HALF),
        ("heading", "Notes"),
        ("prose", "Call it so:"),
        *code("v_find_bit(v1, v2)\nV_FIND_BIT(0x00000030) => 4   // two ones"),
        ("heading", "V_IDLE 2"),
        ("prose", "For example:"),
        *code("x = v_idle()"),
        ("heading", "V_PAIR 3"),
        *code("D0 = S0 + S1"),
        ("prose", "Two cases:"),
        *code("V_PAIR(1, 0x10) => 0x11"),
    ],
    [*code("V_PAIR(2, 2) => 4"), ("heading", "9.2. Tables"), *code("left = over")],
]
TOY = make_pdf(PAGES)
PIECES = "\n|\n```\n|\n# |`|**| |V_TOY|1|(|)|=>|0x|,|;|if|//|=|Notes|<span|9.1.|é"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "manuals"


@pytest.fixture(autouse=True)
def toys_are_long_enough(monkeypatch):
    monkeypatch.setattr(limits, "MANUAL_FEWEST_ENTRIES", 1)


@pytest.fixture
def save(tmp_path):
    def save(data, name="Jürgen's manual"):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


def test_a_block_that_crosses_pages_is_whole_and_has_nothing_else(save):
    entry = read_manual(save(TOY))["v_find_bit"]
    assert entry.pseudocode == f"{FIRST_HALF}\n{SECOND_HALF}"
    assert entry.place == "page 2"


def test_only_the_chapter_of_instructions_counts_and_samples_are_not_pseudocode(save):
    manual = read_manual(save(TOY))
    assert (manual.name, manual.arch) == ("RDNA3", "gfx1100")
    assert list(manual) == ["v_find_bit", "v_idle", "v_pair"]
    assert manual["v_idle"].pseudocode == ""
    assert manual["v_pair"].pseudocode == "D0 = S0 + S1"


def test_worked_examples_are_read_with_their_pages(save):
    assert read_manual(save(TOY)).examples == (
        ("v_find_bit", (48,), 4, "page 3"),
        ("v_pair", (1, 16), 17, "page 3"),
        ("v_pair", (2, 2), 4, "page 4"),
    )


def test_the_bar_shows_only_on_request_away_from_a_terminal(save, capsys):
    read_manual(save(TOY))
    assert capsys.readouterr() == ("", "")
    read_manual(save(TOY + b"\n"), progress=True)
    assert "Reading the RDNA3 manual" in capsys.readouterr().err


class TestCache:
    def test_a_second_reading_needs_no_pdfplumber_even_after_a_move(self, save, monkeypatch):
        first = read_manual(save(TOY))
        monkeypatch.setitem(sys.modules, "wavesim.manual.pdf", None)
        assert dict(read_manual(save(TOY, "moved"))) == dict(first)

    def test_a_changed_file_is_read_again(self, save):
        read_manual(save(TOY))
        other = make_pdf([[CHAPTER, ("heading", "V_NEW 1"), *code("D0 = 2")]])
        assert list(read_manual(save(other))) == ["v_new"]

    @pytest.mark.parametrize(
        "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b.replace(b"break", b"     ")]
    )
    def test_a_damaged_cache_is_replaced(self, save, cache, damage):
        expected = dict(read_manual(save(TOY)))
        (file,) = cache.iterdir()
        good = file.read_bytes()
        file.write_bytes(damage(good))
        assert dict(read_manual(save(TOY))) == expected
        assert file.read_bytes() == good

    def test_a_folder_that_cannot_be_written_is_done_without(self, save, monkeypatch):
        monkeypatch.setenv("WAVESIM_CACHE", str(save("", "not a folder")))
        assert len(read_manual(save(TOY))) == 3

    def test_threads_can_fill_it_at_once(self, save, cache):
        with ThreadPoolExecutor(4) as pool:
            manuals = list(pool.map(read_manual, [save(TOY)] * 4))
        assert [len(manual) for manual in manuals] == [3] * 4
        assert len(list(cache.iterdir())) == 1


class TestMarkdown:
    def pseudocode(self, save, body):
        return read_manual(save(make_markdown({"v_toy": body})))["v_toy"].pseudocode

    @pytest.mark.parametrize(
        ("title", "arch"),
        [
            ('"RDNA3.5"', "gfx1151"),
            ('"RDNA4"', "gfx1201"),
            ('"AMD Instinct MI300"', "gfx942"),
            ("CDNA4", "gfx950"),
        ],
    )
    def test_the_title_names_the_target(self, save, title, arch):
        text = make_markdown({"v_toy": "D0 = 1"}, f"{title} Instruction Set Architecture")
        assert read_manual(save(text)).arch == arch

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
    @pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
    def test_any_encoding_and_line_end_will_do(self, save, encoding, end):
        text = make_markdown({"v_toy": "a = 1;\nD0 = a"}).replace("prose", "prosé")
        manual = read_manual(save(text.replace("\n", end).encode(encoding)))
        assert manual["v_toy"].pseudocode == "a = 1;\nD0 = a"

    def test_a_line_in_backticks_is_pseudocode(self, save):
        assert self.pseudocode(save, "`D0 = S0`") == "D0 = S0"

    def test_a_block_cut_at_any_line_is_joined(self, save):
        whole = f"{FIRST_HALF}\n{SECOND_HALF}"
        rows = whole.splitlines()
        for cut in range(1, len(rows)):
            boxes = ["\n".join(["```", *part, "```"]) for part in (rows[:cut], rows[cut:])]
            assert self.pseudocode(save, "\n\n".join(boxes)) == whole

    def test_the_block_after_a_lost_heading_is_not_joined(self, save):
        assert self.pseudocode(save, "```\nD0 = 1\n```\n```\nD0 = 2\n```") == "D0 = 1"

    def test_a_list_that_was_taken_for_code_is_left_out(self, save):
        assert self.pseudocode(save, "```\nbit 0 is odd.\n```\n`D0 = 1`") == "D0 = 1"

    def test_a_heading_that_was_taken_for_code_still_starts_an_entry(self, save):
        text = make_markdown({"v_toy": "`D0 = 1;`\n```\nV_NEXT 5\n```\n`D0 = 2`"})
        manual = read_manual(save(text))
        assert [entry.pseudocode for entry in manual.values()] == ["D0 = 1;", "D0 = 2"]

    @settings(max_examples=50, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(PIECES.split("|")), max_size=25).map("".join))
    def test_any_text_after_an_entry_leaves_it_alone(self, save, text):
        manual = read_manual(save(make_markdown({"v_first": "D0 = 1"}) + "# V_TOY 1\n" + text))
        assert manual["v_first"].pseudocode == "D0 = 1"

    def test_the_second_printing_makes_up_for_a_lost_block(self, save):
        text = make_markdown({"v_toy": "No `code` here.", "V_TOY": "D0 = 1"})
        assert read_manual(save(text))["v_toy"].pseudocode == "D0 = 1"


class TestRefusals:
    @pytest.mark.parametrize(
        ("data", "cause"),
        [
            (b"", "not an instruction set manual"),
            (b"\x7fELF" + bytes(range(256)), "NUL bytes"),
            (make_markdown({"v_toy": "D0 = 1"}).encode("utf-16-le"), "NUL bytes"),
            (make_pdf(PAGES, "A cookery book"), "not an instruction set manual"),
            (TOY[:300], "damaged"),
            (b"%PDF-1.7\n", "damaged"),
            (make_pdf(PAGES[:1]), "no chapter of instructions"),
            (make_markdown({}), "no chapter of instructions"),
            (make_pdf(PAGES, '"RDNA 2" Instruction Set Architecture'), "too informal"),
            (make_markdown({}, '"RDNA 1.0" Instruction Set Architecture'), "RDNA1's pseudocode"),
            (make_markdown({}, 'MI200" Instruction Set Architecture'), "CDNA2's pseudocode"),
            (make_markdown({}, "CDNA9 Instruction Set Architecture"), "the CDNA9 manual"),
        ],
        ids=lambda value: value if len(value) < 40 and isinstance(value, str) else "",
    )
    def test_a_bad_file_is_named_with_the_cause(self, save, cache, capsys, data, cause):
        with pytest.raises(ManualError, match=f"Jürgen.*{cause}"):
            read_manual(save(data))
        assert not cache.exists()
        assert capsys.readouterr() == ("", "")

    def test_a_pdf_with_too_few_entries_is_refused_and_not_cached(self, save, cache, monkeypatch):
        monkeypatch.setattr(limits, "MANUAL_FEWEST_ENTRIES", 3)
        with pytest.raises(ManualError, match="only 2 instructions, not 3 or more"):
            read_manual(save(TOY))
        assert not cache.exists()
        monkeypatch.setattr(limits, "MANUAL_FEWEST_ENTRIES", 2)
        assert len(read_manual(save(TOY))) == 3

    def test_a_damaged_page_is_not_passed_over(self, save):
        middle = TOY.index(b"stream", TOY.index(b"\n9 0 obj")) + 60
        with pytest.raises(ManualError, match=r"damaged|cut short"):
            read_manual(save(TOY[:middle] + bytes(8) + TOY[middle + 8 :]))

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            (b" 8 0 R 10", b" 7 0 R 10"),
            (b"/Contents 9", b"/Contemts 9"),
            (b"/Contents 9", b"/Contents 3"),
            (b"/code <<", b"/coda <<"),
            (b"/BaseFont /Courier", b"/BaseFond /Courier"),
            (b"/Filter /FlateDecode", b"/Filter /LZWDecode  "),
            (b"/Filter /FlateDecode", b"/Gilter /FlateDecode"),
        ],
    )
    def test_a_page_or_a_font_that_is_lost_is_not_passed_over(self, save, old, new):
        before, _, after = TOY.rpartition(old)
        assert before
        with pytest.raises(ManualError, match=r"damaged|lost its text"):
            read_manual(save(before + new + after))

    @pytest.mark.parametrize("name", ["missing.pdf", ".", "nul\0"])
    def test_a_path_that_is_no_file(self, tmp_path, name):
        with pytest.raises(ManualError, match="cannot read"):
            read_manual(tmp_path / name)

    def test_bytes_are_not_a_path(self):
        with pytest.raises(UsageError, match="name of a file"):
            read_manual(TOY)

    @pytest.mark.parametrize(
        ("limit", "value"),
        [("BYTES", 999), ("PAGES", 3), ("PAGE_BYTES", 99), ("PAGE_CHARACTERS", 50)],
    )
    def test_a_file_past_a_limit(self, save, monkeypatch, limit, value):
        monkeypatch.setattr(limits, f"MANUAL_{limit}", value)
        with pytest.raises(ManualError, match=f"the limit (is|of) {value}"):
            read_manual(save(TOY))

    def test_a_missing_extra_says_what_to_install(self, save, monkeypatch):
        monkeypatch.setitem(sys.modules, "pdfplumber", None)
        monkeypatch.delitem(sys.modules, "wavesim.manual.pdf")
        with pytest.raises(ManualError, match=r"wavesim\[manual\]"):
            read_manual(save(TOY))

    @settings(
        max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.integers(0, len(TOY)), st.integers(0, 40), st.binary(max_size=8))
    def test_any_damage_gives_entries_or_a_manual_error(self, save, start, length, junk):
        try:
            manual = read_manual(save(TOY[:start] + junk + TOY[start + length :]))
        except ManualError as error:
            assert "Jürgen" in str(error)
        else:
            assert any(entry.pseudocode for entry in manual.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "conversion"),
    [("AMD_rdna3_isa.pdf", "rdna3.md"), ("AMD_rdna3_5_isa.pdf", "rdna3.5.md")],
)
def test_amds_pdf_agrees_with_its_independent_conversion(name, conversion):
    path = real_manual(name)
    manual, converted = read_manual(path), read_manual(real_manual(conversion))
    assert len(manual.examples) == len(converted.examples) == 209
    assert len(pdf.Document(path.read_bytes()).instruction_pages) < 500
    assert set(converted) <= set(manual)
    shared = [
        mnemonic
        for mnemonic, entry in converted.items()
        if entry.pseudocode and mnemonic.startswith("v_") and "interp" not in mnemonic
    ]
    assert len(shared) > 450
    for mnemonic in shared:
        assert manual[mnemonic].pseudocode.split() == converted[mnemonic].pseudocode.split()
