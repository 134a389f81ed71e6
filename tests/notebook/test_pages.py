"""The offline pages, opened as files. Screenshots go to build/screenshots."""

import numpy as np
import pytest

import wavesim
from tests.notebook.browsers import (
    BROWSERS,
    Player,
    check_red_square,
    failing_matrix,
    opened,
    until,
)
from tests.notebook.hostile import MARKUP, hostile_kernel
from tests.observers.tracing.kernels import COUNT, DESCRIPTOR, assembled, reverse
from tests.targets import ARCHS
from wavesim.notebook import save_html, show
from wavesim.notebook.player import script
from wavesim.notebook.registers import FORMATS, formatted
from wavesim.toolchain.loader.source_lines import Source

pytestmark = pytest.mark.jupyter


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with opened(request.param, dark=request.param == "firefox") as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    def visit(text):
        (tmp_path / "page.html").write_text(text, "utf-8")
        browser.driver.get((tmp_path / "page.html").as_uri())

    return visit


@pytest.fixture
def play(browser, tmp_path):
    def play(run, **options):
        save_html(run, tmp_path / "trace.html", **options)
        browser.driver.get((tmp_path / "trace.html").as_uri())
        browser.find(Player(browser)(".ws-title"))
        return Player(browser)

    return play


def traced(program, **options):
    wave = wavesim.Wave(**options)
    wave.v[0].u32 = np.arange(wave.wave_size, dtype=np.uint32)
    return wave.run(program.replace(";", "\n"), trace=True)


def test_the_page_takes_keys_at_once_and_needs_no_mouse(browser, play):
    player = play(traced(COUNT))
    for keys, step in [("RIGHT RIGHT n", 3), ("LEFT p", 1), ("END", 14), ("HOME", 0)]:
        browser.press(keys)
        player.expect_step(step)
    for label, keys, step in [
        ("Step forward", "ENTER SPACE", 2),
        ("Go to the end", "ENTER", 14),
        ("Step", "LEFT DOWN", 12),
        ("Step number", "CONTROL+a 7 ENTER UP", 8),
        ("Format", "u 3", 8),
        ("Listing", "UP UP ENTER", 10),
        ("Visit", "CONTROL+a 1 ENTER", 2),
        ("Previous visit", "ENTER", 10),
        ("Next visit", "ENTER ENTER", 6),
        ("Scalar registers", "END ENTER", 2),
        ("Vector registers", "DOWN RIGHT", 2),
    ]:
        browser.tab_to(label)
        browser.press(keys)
        player.expect_step(step)
    browser.expect(player.cell("registers", "v0", 10), "10")
    player.expect_answer(
        "Lane 1 of v1 (0x00000000) was written at step 1 by v_add_nc_u32_e32 v1, s4, v1"
    )
    browser.tab_to("Go to that step")
    browser.press("ENTER")
    player.expect_step(1)
    browser.press("RIGHT")
    player.expect_step(2)


def test_lines_count_their_visits_and_lead_to_each(browser, play):
    player = play(traced(COUNT))
    browser.expect(player(".ws-count"), *(f"{n}\xd7" for n in [1, 3, 3, 3, 3, 1]))
    line = player(".ws-listing > :nth-child(5)")  # s_add_u32
    for holding, step, visit in [(None, 2, 1), (None, 6, 2), ("SHIFT", 2, 1), ("SHIFT", 10, 3)]:
        browser.click(line, holding=holding)
        player.expect_step(step)
        browser.expect(player.control("Visit"), str(visit))
    browser.press("RIGHT UP")
    player.expect_step(11)
    player.enter("Visit", 3)  # which the field already shows
    player.expect_step(10)
    player.enter("Visit", 4)
    player.expect_answer("0x8 has 3 visits.")
    player.enter("Step number", 15)
    player.expect_answer("This player holds steps 0 to 14.")
    player.expect_step(10)


def test_the_commands_page_reaches_every_step_of_the_wave_that_failed(
    browser, wavesim_command, tmp_path
):
    late_trap = """count: v_readfirstlane_b32 s5, v0
        again: s_add_u32 s4, s4, 1 \n s_cmp_lt_u32 s4, 7000 \n s_cbranch_scc1 again
        s_cmp_eq_u32 s5, 0 \n s_cbranch_scc1 end \n s_trap 2 \n end: s_endpgm"""
    (tmp_path / "k.s").write_text(late_trap + DESCRIPTOR.replace("NAME", "count"))
    assert wavesim_command("run", "k.s", "--block", 64, "--trace", "out.html")[0] == 1
    browser.driver.get((tmp_path / "out.html").as_uri())
    player = Player(browser)
    player.expect_step(21_003)
    browser.expect_part(player(".ws-title"), "wave 1 of")
    browser.expect_part(player(".ws-error"), "wave 1")
    browser.expect_part(player(".ws-line.ws-next"), "s_trap 2")
    browser.screenshot("fault")
    for step, count in [(2, 1), (20_999, 7000)]:
        player.enter("Step number", step)
        browser.expect(player('[data-name="s4"]'), f"s4 {count:08x}")


def test_an_access_shows_its_lanes_and_lds_what_it_wrote(browser, play):
    program = """v_cmpx_lt_u32 vcc, 39, v0; v_cvt_f64_u32 v[2:3], v0; v_lshlrev_b32 v1, 3, v0;
        ds_write_b64 v1, v[2:3] offset:1024; ds_read_b32 v4, v1 offset:1028"""
    player = play(traced(program, arch="gfx942"), step=3, format="f64")
    browser.expect(player(".ws-access"), "lds store by 24 lanes, within 0x540 to 0x5ff")
    browser.press("RIGHT")
    browser.expect(player.cell("accesses", "lds address", 1), "0x548")
    browser.expect(player.cell("accesses", "store", 1), "41.0")
    browser.expect(player(".ws-lds .ws-fresh"), *(f"{n}.0" for n in range(40, 64)))
    browser.press("RIGHT")
    browser.expect(player(".ws-lds .ws-fresh"))
    browser.expect(player(".ws-lds .ws-read"), *(f"{n}.0" for n in range(40, 64)))
    browser.tab_to("LDS")
    browser.press("HOME " + "DOWN " * 42 + "RIGHT")
    player.expect_answer(
        "LDS at 0x548 (0x4044800000000000) was written at step 3 "
        "by ds_write_b64 v1, v[2:3] offset:1024"
    )
    browser.press("HOME")
    player.expect_answer(
        "LDS at 0x0 (0x0000000000000000) has not been written since the wave started."
    )


@pytest.mark.parametrize("arch", ARCHS)
def test_every_target_shows_what_other_waves_wrote_to_lds(arch, browser, play):
    out = np.zeros(256, np.uint32)
    trace = reverse(arch).launch(2, 128, [out, 256], trace=(1, 0)).trace
    player = play(trace, step=-1, format="u32")
    browser.expect(player.cell("accesses", "store", 2), "1125")
    browser.tab_to("LDS")
    browser.press("HOME" + " DOWN" * 15 + " RIGHT" * 7)
    browser.expect(player(".ws-lds .ws-cursor"), "1127")
    browser.expect_part(player(".ws-answer"), "0x1fc (0x00000467) was written by another wave")
    browser.press("HOME")
    browser.expect_part(player(".ws-answer"), "by ds_")
    if arch == "gfx1100":
        player.enter("Step number", trace.accesses["step"][trace.accesses["space"] == "lds"][0] + 1)
        browser.screenshot("page")


def test_the_last_vgpr_and_the_end_of_lds_come_into_view_on_gfx1250(browser, play):
    wave = wavesim.Wave(arch="gfx1250", lds_size=320 << 10)
    wave.vgpr[:] = np.arange(1024)
    program = """v_mov_b32 v1, 327676 \n ds_store_b32 v1, v7
        s_set_vgpr_msb 0xc0 \n v_mov_b32 v255, 5"""
    player = play(wave.run(program, trace=True), step=2, format="u32")
    browser.expect(player(".ws-lds .ws-fresh"), "7")
    browser.press("END")
    browser.expect(player.cell("registers", "v1023", 0) + ".ws-fresh", "5")
    browser.click(player('[data-name="mode"]'))
    browser.expect_part(player(".ws-answer"), "at step 2 by s_set_vgpr_msb")


def test_what_changed_and_the_instruction_that_ran_come_into_view(browser, play):
    wave = wavesim.Wave()
    wave.vgpr[:], wave.sgpr[:], wave.exec = 1, 1, 1 << 31
    program = "v_dual_mov_b32 v2, 7 :: v_dual_mov_b32 v201, 9 \n s_mov_b32 s100, 3 \n s_branch far"
    player = play(wave.run(program + "\n s_nop 0" * 200 + "\n far: s_nop 1", trace=True))
    for pane, texts in [(".ws-registers", ["00000007", "00000009"]), (".ws-scalars", ["00000003"])]:
        browser.press("RIGHT")
        browser.expect(player(f"{pane} .ws-fresh"), *texts)
        assert browser.is_in_view(player(f"{pane} .ws-fresh"), player(pane))
    browser.press("RIGHT")
    browser.expect_part(player(".ws-line.ws-done"), "s_branch")
    assert browser.is_in_view(player(".ws-line:is(.ws-done, .ws-next)"), player(".ws-listing"))


def test_a_colour_means_the_same_in_the_player_and_in_a_view(browser, play, visit):
    trace, colour = traced(COUNT).trace, "getComputedStyle(node).backgroundColor"

    def colours(*selectors):
        return [browser.each(selector, colour)[0] for selector in selectors]

    player = play(trace, step=2)
    played = colours(player(".ws-line.ws-next"), player(".ws-registers .ws-fresh"))
    legend = player(".ws-legend .ws-next"), player(".ws-legend .ws-fresh")
    assert colours(*legend) == played and played[0] != played[1]
    meanings = [browser.texts(selector) for selector in legend]
    visit(show(trace.state(2))._repr_html_())
    legend = ".ws-legend .ws-next", ".ws-legend b"
    assert colours("pre strong", "td b") == colours(*legend) == played
    assert [browser.texts(selector) for selector in legend] == meanings


def test_pairs_may_overlap_and_scalars_follow_the_format(browser, play):
    program = """v_cvt_f64_u32 v[0:1], 3; v_cvt_f64_u32 v[1:2], 5;
        s_mov_b64 s[2:3], 2.0; s_add_u32 s4, s9, s9"""
    player = play(traced(program), step=-1, format="f64")
    browser.expect(player.cell("registers", "v[0:1]", 0), "0.0")
    browser.expect(player.cell("registers", "v[1:2]", 0), "5.0")
    browser.expect(player('[data-name="s[2:3]"]'), "s[2:3] 2.0")
    browser.tab_to("Format")
    browser.press("i 3")
    browser.expect(player('[data-name="s9"]'), "s9 0")
    browser.click(player('[data-name="s4"]'))
    player.expect_answer("s4 (0x00000000) was written at step 3 by s_add_u32 s4, s9, s9")


def test_an_instruction_with_no_source_line_is_not_put_under_another(browser, play):
    kernel = assembled("count: s_nop 0 \n s_nop 1 \n s_endpgm")
    gap, table = kernel._descriptor.entry + 4, kernel._module._line_table(kernel._code.base)
    table.find = lambda address: None if address == gap else Source("k.cl", 1, 1, "x")
    player = play(kernel.launch(1, 32, trace=True))
    browser.expect(player(".ws-source"), "k.cl:1: x", "no source line", "k.cl:1: x")


@pytest.mark.parametrize("format", FORMATS)
def test_numbers_are_printed_as_show_prints_them(format, browser, visit):
    """Every 16-bit pattern; of wider ones, each power of two with its neighbours, and a sample."""
    words = np.random.default_rng(0).integers(0, 2**32, (4096, 2), np.uint32)
    words[:1536, 0] = np.add.outer(np.arange(512) << 23, [-1, 0, 1]).ravel().astype(np.uint32)
    words[2048:3072, 0] = (np.arange(1024) / 10).astype(np.float32).view(np.uint32)
    words[3072:] = (10.0 ** np.linspace(-20, 20, 1024).round(1)).view(np.uint32).reshape(-1, 2)
    if format in ("f16", "bf16"):
        words = np.arange(1 << 16, dtype=np.uint32)[:, None]
    visit("<!doctype html>")
    body = script() + "return arguments[1].map((words) => FORMATS[arguments[0]](...words))"
    assert browser.script(body, format, words.tolist()) == formatted(words, format)


def test_names_stay_text_and_the_page_runs_no_other_script(browser, play):
    player = play(hostile_kernel().launch(1, 32, trace=True))
    for place in (".ws-title", ".ws-label", ".ws-source"):
        assert MARKUP in browser.texts(player(place))[0]
    assert browser.driver.title.startswith(MARKUP)
    assert browser.texts("img") == browser.texts(player("img")) == []
    browser.script("""document.onsecuritypolicyviolation = () => (document.title = "refused");
        const script = document.head.appendChild(document.createElement("script"));
        script.append("document.title = 'ran'");""")
    until(lambda: browser.driver.title, "refused")


def test_a_red_square_opens_its_failures(browser, visit):
    report = failing_matrix()
    visit(report.to_html())
    check_red_square(browser, "", report)
