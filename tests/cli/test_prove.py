import pytest

from wavesim import limits

BRANCHING = "s_cbranch_scc1 end\ns_nop 0\nend: s_mov_b32 s0, s1", "s_mov_b32 s0, s1"


def test_snippets_are_files_or_text(wavesim_command, tmp_path):
    (tmp_path / "a.s").write_text("// doubled\r\nv_mul_lo_u32 v1, v0, 2\r\n", "utf-16")
    assert wavesim_command("prove", "a.s", "v_add_nc_u32 v1, v0, v0") == (0, "proved\n", "")


def test_a_refuted_rule_fails_until_its_options_excuse_it(wavesim_command):
    rule = (
        "prove",
        "v_add_f32 v1, 0, v0",
        "v_mov_b32 v1, v0",
        "--outputs",
        "v1=f32",
        "--nans",
        "any",
    )
    status, output, _ = wavesim_command(*rule, "--inputs", "v0=f32")
    assert status == 1
    assert output.startswith("refuted: the replacement changes v1")
    assert "v0       0x80000000 (-0.0)" in output
    assert wavesim_command(*rule, "--assume", "v_cmp_lt_f32 vcc_lo, 0, v0")[0] == 0
    assert wavesim_command(*rule, "--zeros", "any")[0] == 0


def test_a_rule_that_is_only_searched_fails_unless_that_is_allowed(wavesim_command, monkeypatch):
    monkeypatch.setattr(limits, "RULE_CASES", 1)
    monkeypatch.setattr(limits, "CASES_PER_EXAMPLE", 0)
    status, output, _ = wavesim_command("prove", *BRANCHING)
    assert (status, output.partition(";")[0]) == (1, "not proved: s_cbranch_scc1 branches")
    assert wavesim_command("prove", *BRANCHING, "--allow-sampled")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.s", "s_nop 0"], "missing.s"),
        (["v_mov_b32 v1, v0", "v_mov_b32 v1, v0; v_not_b32 v1, v1"], "starts a comment"),
        (["v_mov_b32 v1, 0", "v_mov_b32 v1, 1", "--exec", "0"], "EXEC is 0"),
        (["v_mov_b32 v1, 0", "v_mov_b32 v1, 1", "--outputs", "v2"], "neither snippet writes v2"),
    ],
)
def test_a_slip_is_an_error(wavesim_command, arguments, message):
    status, output, errors = wavesim_command("prove", *arguments)
    assert (status, output) == (1, "")
    assert message in errors
