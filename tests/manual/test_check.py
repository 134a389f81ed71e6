import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.manual.books import make_markdown, real_manual
from wavesim import read_manual
from wavesim.cli import main
from wavesim.isa.semantics import built_in
from wavesim.manual.check.compare import Comparison
from wavesim.manual.check.errata import ERRATA
from wavesim.manual.check.erratum import erratum
from wavesim.pcode.library import Library

NOT = "D0.u32 = S0.u32 ^ 0xffffffffU"


@pytest.fixture
def save(tmp_path):
    def save(**definitions):
        path = tmp_path / "manual.md"
        path.write_text(make_markdown(definitions))
        return str(path)

    return save


def compare(path, errata=(), patterns=("*",)):
    comparison = Comparison(read_manual(path), errata)
    return comparison.run(comparison.mnemonics(patterns))


def with_examples(pseudocode, *examples):
    return f"`{pseudocode}`\n\n#### **Notes**\n\n```\n" + "\n".join(examples) + "\n```"


def test_pseudocode_that_means_the_same_passes(save):
    report = compare(
        save(v_not_b32=NOT, v_sub_f64="D0 = 0", v_mul_f16="D0.f16 = S0.f16 * 1 * S1.f16")
    )
    assert report.passed
    assert report.compared == ["v_not_b32", "v_mul_f16"]
    assert list(report.not_run) == ["v_sub_f64"]


@pytest.mark.parametrize(
    ("mnemonic", "pseudocode", "result"),
    [
        ("v_not_b32", "D0.u32 = S0.u32 == 0x80000000U ? 0U : ~S0.u32", "D0"),
        ("v_not_b32", "D0.u32 = WAVE64 && laneId == 63 ? 0U : ~S0.u32", "D0"),
        ("v_not_b32", f"{NOT}; VGPR[laneId][200U] = 0", "another register"),
        ("v_mul_f64", "D0.f64 = S1.f64 * S0.f64", "D0"),  # only two NaNs tell
        ("v_trunc_f16", "D0.f16 = WAVE_MODE.IEEE ? trunc(S0.f16) : S0.f16", "D0"),
        ("v_cmp_le_u16", "D0.u64[laneId] = S1.u16 > S0.u16", "D0"),
        ("v_cmpx_t_i32", "EXEC.u64[laneId] = laneId != 9", "EXEC"),
        ("s_not_b32", NOT, "SCC"),
        ("s_movk_i32", "D0.u32 = SIMM16.u16", "D0"),
        ("s_branch", "PC += 4", "PC"),
    ],
)
def test_a_difference_is_found_wherever_it_hides(save, mnemonic, pseudocode, result):
    report = compare(save(**{mnemonic: pseudocode}))
    assert not report.passed
    assert all(f": {result} is " in difference.sample for difference in report.unexplained)
    assert report.unexplained[0].mnemonic == mnemonic


def test_a_lane_write_is_tried_within_cdnas_constant_bus(tmp_path):
    title = "CDNA4 Instruction Set Architecture"
    (path := tmp_path / "toy.md").write_text(make_markdown({"v_writelane_b32": "D0 = 1"}, title))
    assert Comparison(read_manual(path), ()).run(["v_writelane_b32"]).unexplained


def test_modifiers_vary_when_the_pseudocode_reads_them(save):
    total = " + ".join(f"S0.u8x4[{i}] * S1.u8x4[{i}]" for i in range(4))
    report = compare(save(v_dot4_i32_iu8=f"D0.u32 = S2.u32 + {total} + 0 * NEG[0]"))
    assert report.unexplained
    assert all("neg_lo" in difference.instruction for difference in report.unexplained)


class TestErrata:
    AT_ZERO = erratum("At zero", "RDNA3", "v_not_*")(lambda c: c["S0"].bits == 0)

    def test_one_explains_its_own_cases(self, save):
        report = compare(save(v_not_b32="D0.u32 = S0.u32 ? ~S0.u32 : 0U"), [self.AT_ZERO])
        assert report.passed
        assert report.explained[self.AT_ZERO]["v_not_b32"] > 0

    def test_one_hides_no_other_case(self, save):
        report = compare(save(v_not_b32="D0.u32 = S0.u32 > 1U ? ~S0.u32 : 0U"), [self.AT_ZERO])
        assert all("S0=0x1 " in difference.sample for difference in report.unexplained)
        assert not report.passed

    @pytest.mark.parametrize("change", [{"results": ("SCC",)}, {"manuals": ("RDNA4",)}])
    def test_one_hides_no_other_result_or_manual(self, save, change):
        path = save(v_not_b32="D0.u32 = S0.u32 ? ~S0.u32 : 0U")
        assert compare(path, [replace(self.AT_ZERO, **change)]).unexplained

    def test_one_that_stops_applying_fails_the_check(self, save):
        report = compare(save(v_not_b32=NOT), [self.AT_ZERO])
        assert report.stale == [(self.AT_ZERO, "v_not_b32")]
        assert not report.passed

    def test_each_has_its_section_in_the_docs(self):
        page = (Path(__file__).parents[2] / "docs/reference/errata.md").read_text(encoding="utf-8")
        sections = re.findall(r"^### (.+)\n\n(.+?)\. `(.+)`\.\n(?s:.+?)^Evidence: ", page, re.M)
        listed = [(e.name, ", ".join(e.manuals), "`, `".join(e.patterns)) for e in ERRATA]
        assert sections == listed


def test_a_worked_example_is_held_against_our_definition(save):
    examples = ("V_NOT_B32(0xffff0000) => 0xffff", "V_NOT_B32(1) => 2")
    report = compare(save(v_not_b32=with_examples(NOT, *examples)))
    (difference,) = report.unexplained
    assert report.examples == 2
    assert "S0=0x1 " in difference.sample
    assert "0xfffffffe in ours, 0x2 in the manual" in difference.sample


def test_an_example_that_cannot_be_run_is_reported(save):
    examples = ("V_NOTHING_B32(1) => 2", "S_BRANCH(1) => 2", "V_NOT_B32(1, 2, 3, 4) => 2")
    report = compare(save(v_not_b32=with_examples(NOT, *examples)))
    assert (report.examples, len(report.not_run)) == (0, 3)


class TestCommand:
    def test_it_passes_with_what_was_left_out(self, save, capsys):
        path = save(v_not_b32=NOT, s_setprio="be(more urgent)", s_sleep="It `sleeps`.")
        assert main(["manual", "check", path]) == 0
        out = capsys.readouterr().out
        assert "Compared 1 instructions" in out
        assert "no pseudocode: s_sleep" in out
        assert "not formal: s_setprio" in out
        assert out.endswith("Passed: no difference is unexplained\n")

    def test_it_prints_a_difference_and_fails(self, save, capsys):
        path = save(
            v_not_b32=NOT, v_bfrev_b32="D0 = 5", s_max_u32="SCC = S0 >= S1; D0 = max(S0, S1)"
        )
        assert main(["manual", "check", path]) == 1
        out = capsys.readouterr().out
        assert re.search(r"v_bfrev_b32_e32 v8, v40 \(line \d+\)", out)
        assert "D0 is 0x0 in ours, 0x5 in the manual" in out
        assert "no longer apply\n  Scalar maximum of equal values: s_max_u32" in out
        assert main(["manual", "check", path, "--select", "V_NOT*"]) == 0

    @pytest.mark.parametrize("extra", [["--select", "v_typo"], ["--select", "v_nop"], []])
    def test_checking_nothing_is_no_success(self, save, extra):
        path = save(v_nop="rest(for a while)")
        assert main(["manual", "check", path, *extra]) == 1

    def test_a_foreign_file_gets_one_short_message(self, capsys):
        assert main(["manual", "check", __file__]) == 1
        out, err = capsys.readouterr()
        assert not out
        assert len(err.splitlines()) == 2


INFORMAL_ON_RDNA3 = {
    *("s_getreg_b32", "s_setreg_b32", "s_setreg_imm32_b32", "s_rfe_b64", "s_trap", "s_setprio"),
    *("s_waitcnt", *(f"s_waitcnt_{counter}cnt" for counter in ("vs", "vm", "exp", "lgkm"))),
    *(f"v_wmma_f32_16x16x16_{source}" for source in ("f16", "bf16")),
    *(f"v_wmma_{type}_16x16x16_{type}" for type in ("f16", "bf16")),
    *(f"v_wmma_i32_16x16x16_{source}" for source in ("iu8", "iu4")),
    "v_trig_preop_f64",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["AMD_rdna3_isa.pdf", "AMD_rdna3_5_isa.pdf"])
def test_amds_pdfs_leave_no_difference_unexplained(name):
    report = compare(real_manual(name), ERRATA)
    assert (report.unexplained, report.stale) == ([], [])
    assert set(report.not_run) == INFORMAL_ON_RDNA3
    assert report.examples == 209
    assert len(report.compared) > 630


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "compared", "examples"),
    [
        ("rdna4.md", 700, 223),
        ("cdna3.md", 617, 214),
        ("cdna4.md", 669, 214),
        ("cdna5.md", 801, 254),
    ],
)
def test_the_conversions_leave_no_difference_unexplained(name, compared, examples):
    report = compare(real_manual(name), ERRATA)
    assert (report.unexplained, report.stale) == ([], [])
    assert (len(report.compared), report.examples) == (compared, examples)


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrong",
    [
        "op v_rndne_f32 evidence: manual\n  D0.f32 = floor(S0.f32 + 0.5)",
        "op v_rcp_f32 evidence: manual\n  D0.f32 = S0.u32 >> 23 == 0 ? 0.0F : 1.0F / S0.f32",
        "op v_dot2_f32_f16 evidence: manual\n  D0.f32 = float_dot(S0.f16x2, S1.f16x2, -S2.f32)",
        "op v_sin_f32 evidence: manual\n  D0.f32 = hardware_cos(S0.f32)",
        "op v_div_fmas_f32 evidence: manual\n  D0.f32 = div_fmas(S0.f32, S1.f32, S2.f32, 0)",
    ],
    ids=lambda text: text.split()[1],
)
def test_the_errata_do_not_hide_a_bug_of_ours(wrong, monkeypatch):
    path, library = real_manual("rdna3.5.md"), Library(built_in().library)
    library.read(wrong, "a mutant")
    monkeypatch.setattr(built_in(), "library", library)
    assert compare(path, ERRATA, [wrong.split()[1]]).unexplained
