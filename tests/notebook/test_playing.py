"""What a player does wherever it is: in a file and in JupyterLab, in each browser."""

import pickle
import subprocess
from itertools import count

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import tool
from tests.notebook.browsers import BROWSERS, Player, opened
from tests.notebook.lab import Lab
from tests.observers.tracing.kernels import COUNT, DESCRIPTOR, assembled, reverse
from tests.targets import ARCHS
from wavesim.notebook import save_html, show

pytestmark = pytest.mark.jupyter


class Files:
    name = "file"

    def __init__(self, browser, folder):
        self.browser, self.paths = browser, (folder / f"{n}.html" for n in count())

    def play(self, run, **options):
        save_html(run, path := next(self.paths), **options)
        self.browser.driver.get(path.as_uri())
        self.browser.find(Player(self.browser)(".ws-title"))  # it has the keys with no click

    def show(self, thing):
        (path := next(self.paths)).write_text(show(thing)._repr_html_(), "utf-8")
        self.browser.driver.get(path.as_uri())


class Cell:
    name = "lab"

    def __init__(self, lab):
        self.lab, self.browser = lab, lab.browser
        setup = "import pathlib, pickle\nfrom wavesim.notebook import play, show"
        lab.run(f"playing-{lab.browser.name}.ipynb", [setup, "pass"])

    def call(self, function, thing, options):
        (self.lab.folder / "thing").write_bytes(pickle.dumps(thing))
        loaded = "pickle.loads(pathlib.Path('thing').read_bytes())"
        self.lab.run_again(f"{function}({loaded}, **{options})")

    def play(self, run, **options):
        self.call("play", run, options)
        self.browser.click(Player(self.browser)(".ws-title"))

    def show(self, thing):
        self.call("show", thing, {})
        self.browser.find("div.wavesim")


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with opened(request.param, dark=request.param == "firefox", height=1200) as browser:
        yield browser


@pytest.fixture(scope="module", params=[Files.name, Cell.name])
def place(request, browser, tmp_path_factory):
    if request.param == Files.name:
        return Files(browser, tmp_path_factory.mktemp("pages"))
    return Cell(Lab(browser, request.getfixturevalue("server")))


@pytest.fixture
def play(browser, place):
    def play(run, **options):
        place.play(run, **options)
        return Player(browser)

    return play


def traced(program, **options):
    wave = wavesim.Wave(**options)
    wave.v[0].u32 = np.arange(wave.wave_size, dtype=np.uint32)
    return wave.run(program.replace(";", "\n"), trace=True)


def test_it_needs_no_mouse(browser, play):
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
    browser.click(player(".ws-line"))
    browser.click(line, holding="SHIFT")
    assert browser.script("return String(getSelection())") == ""
    browser.press("RIGHT UP")
    player.expect_step(11)
    player.enter("Visit", 3)  # which the field already shows
    player.expect_step(10)
    player.enter("Visit", 4)
    player.expect_answer("0x8 has 3 visits.")
    player.enter("Step number", 15)
    player.expect_answer("This player holds steps 0 to 14.")
    player.expect_step(10)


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
def test_every_target_shows_what_other_waves_wrote_to_lds(arch, browser, play, place):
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
        browser.screenshot(f"lds-{place.name}", player.host)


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


def test_a_colour_means_the_same_in_the_player_and_in_a_view(browser, play, place):
    trace, colour = traced(COUNT).trace, "getComputedStyle(node).backgroundColor"

    def colours(*selectors):
        return [browser.each(selector, colour)[0] for selector in selectors]

    player = play(trace, step=2)
    played = colours(player(".ws-line.ws-next"), player(".ws-registers .ws-fresh"))
    legend = player(".ws-legend .ws-next"), player(".ws-legend .ws-fresh")
    assert colours(*legend) == played and played[0] != played[1]
    meanings = [browser.texts(selector) for selector in legend]
    place.show(trace.state(2))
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
    text = """.file 1 "k.cl" \n count: .loc 1 1 \n s_nop 0 \n .loc 1 0 \n s_nop 1
        .loc 1 1 \n s_endpgm"""
    command = [tool("llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj"]
    source = (text + DESCRIPTOR.replace("NAME", "count")).encode()
    data = subprocess.run(command, input=source, capture_output=True, check=True).stdout
    player = play(wavesim.load(data)["count"].launch(1, 32, trace=True))
    browser.expect(player(".ws-source"), "k.cl:1", "no source line", "k.cl:1")


def test_another_waves_write_to_lds_is_not_marked_as_this_ones(browser, play):
    program = """count: v_cmpx_gt_u32 34, v0 \n v_cmpx_le_u32 30, v0 \n v_lshlrev_b32 v1, 2, v0
        ds_store_b32 v1, v0 \n s_waitcnt lgkmcnt(0) \n s_barrier \n s_endpgm"""
    trace = assembled(program).launch(1, 64, shared_memory=256, trace=1).trace
    player = play(trace, step=4, format="u32")
    browser.expect(player(".ws-lds .ws-fresh"), "32", "33")
    browser.expect(player(".ws-lds .ws-others"), "30", "31")
    browser.expect(player(".ws-legend .ws-others"), "just written by another wave")


def test_an_instruction_whose_bits_are_a_guess_says_so(browser, play):
    player = play(traced("v_cos_f16 v1, v0; v_cos_f32 v1, v0"))
    browser.expect_part(player(".ws-details"), "Approximate")
    browser.press("RIGHT")
    browser.expect_part(player(".ws-details"), "Next: v_cos_f32")
    assert "Approximate" not in browser.texts(player(".ws-details"))[0]


def test_a_value_narrower_than_the_format_gives_its_size(browser, play):
    player = play(traced("v_mov_b32 v1, 0x12345678; ds_store_b16 v2, v1"), step=2)
    browser.expect(player.cell("accesses", "store, 2 bytes", 0), "00005678")
    browser.tab_to("Format")
    browser.press("u 6")
    browser.expect(player.cell("accesses", "store, 2 bytes", 0), "22136")


def test_a_label_or_a_source_line_leads_to_its_first_instruction(browser, play):
    player = play(traced(COUNT), step=2)
    browser.click(player(".ws-listing > :nth-child(3)"))  # again:
    player.expect_step(5)
    trace = reverse().launch(1, 128, [np.zeros(128, np.uint32), 128], trace=True).trace
    player = play(trace, step=-1)
    browser.click(player(".ws-source"))
    player.expect_step(0)


def test_values_are_printed_as_show_prints_them(browser, play):
    wave = wavesim.Wave()
    wave.v[0].u32 = np.arange(32, dtype=np.uint32) * 0x0481 + 0x3001
    trace = wave.run("s_nop 0", trace=True).trace
    for format in ("f16", "bf16"):
        rows = str(show(trace.state(0), format=format)).splitlines()
        shown = [row.split()[1] for row in rows if row.split()[0].isdigit()]
        player = play(trace, format=format)
        for lane in range(12):
            browser.expect(player.cell("registers", "v0", lane), shown[lane])
