"""A notebook in JupyterLab. Screenshots go to build/screenshots.

The tests of one browser share a notebook that has run. The docs' is `player-light-chromium.png`.
"""

import pytest

from tests.notebook.browsers import (
    BROWSERS,
    Player,
    check_red_square,
    failing_matrix,
    opened,
    until,
)
from tests.notebook.hostile import MARKUP
from tests.notebook.lab import NOTEBOOK, Lab

pytestmark = pytest.mark.jupyter

CELLS = {
    "setup": """%load_ext wavesim
import numpy as np, wavesim
from wavesim.notebook import play, show
x, total = np.arange(32, dtype=np.uint32), np.zeros(1, np.uint32)
apart = np.arange(32, dtype=np.uint32) * 128""",
    "sum": """%%opencl x total --block 32 --trace trace
kernel void sum(global uint *x, global uint *total) {
    local uint part[32];
    uint i = get_local_id(0);
    part[i] = x[i];
    for (uint n = get_local_size(0) / 2; n; n /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < n)
            part[i] += part[i + n];
    }
    if (i == 0)
        *total = part[0];
}""",
    "player": "player = play(trace)\nplayer",
    "view": "show(trace.state(trace.accesses['step'][-3] + 1), format='i32')",
    "profile": """%%wave --profile v0=apart
ds_load_b32 v1, v0
.rept 50
s_nop 0
.endr""",
    "hostile": """from tests.notebook.hostile import hostile_kernel
hostile = hostile_kernel()
display(hostile, play(hostile.launch(1, 32, trace=True)))""",
    "matrix": "from tests.notebook.browsers import failing_matrix\nfailing_matrix()",
    "fault": """%%opencl x --block 64 --trace failed
kernel void twice(global uint *data) {
    data[get_global_id(0)] *= 2;
}""",
}


def output(name):
    return f'.jp-Cell[data-windowed-list-index="{list(CELLS).index(name)}"] .jp-OutputArea'


@pytest.fixture(scope="module", params=BROWSERS)
def lab(request, server):
    with opened(request.param, height=4400) as browser:
        yield Lab(browser, server)


@pytest.fixture(scope="class")
def browser(lab):
    lab.run(f"{lab.browser.name}.ipynb", CELLS.values())
    return lab.browser


@pytest.fixture
def player(lab, browser):
    player = Player(browser, output("player"))
    lab.ask("setattr(player, 'step', 0), setattr(player, 'format', 'hex')")
    player.expect_step(0)
    browser.expect(player.control("Format"), "hex")
    return player


class TestANotebookThatHasRun:
    def test_the_player_and_python_follow_one_another(self, lab, browser, player):
        for label in ("Step forward", "Step forward", "Step forward", "Step back"):
            browser.click(player.control(label))
        browser.tab_to("Format")
        browser.press("u 3")
        browser.expect(player.cell("registers", "v0", 12), "12")
        until(lambda: lab.ask("player.step, player.state.step, player.format"), "(2, 2, 'u32')")
        lab.ask("setattr(player, 'step', -1), setattr(player, 'format', 'i32')")
        browser.expect(player(".ws-details"), "The wave has ended.")
        browser.expect(player.cell("accesses", "store", 0), "496")

    def test_no_key_reaches_the_notebook(self, lab, browser, player):
        browser.click(".jp-Cell .cm-content")  # a click must win the focus from an editor
        browser.click(player(".ws-title"))
        before = lab.state()
        assert before[:2] == ["command", list(CELLS).index("player")]
        browser.press("RIGHT RIGHT")
        player.expect_step(2)
        labels = browser.each(player("[aria-label]:not([hidden])"), "node.ariaLabel")
        assert len(labels) == 16
        for label in labels:
            browser.tab_to(label)
            browser.press("h e x a b d d m j k UP DOWN RIGHT LEFT ESCAPE")
            if label != "Format":  # where it opens the menu
                browser.press("SHIFT+ENTER")
            assert (browser.focused(), lab.state()) == (label, before)

    @pytest.mark.parametrize("part", [".ws-line", '[data-name="exec"]', "[role=gridcell]"])
    def test_keys_stay_after_a_click_on_what_a_step_redraws(self, part, lab, browser, player):
        browser.click(".jp-Cell .cm-content")
        browser.click(player(part))
        before = lab.state()
        browser.press("n x DOWN n")
        player.expect_step(2)
        assert lab.state() == before

    def test_a_kernel_named_sum_leaves_the_built_in(self, lab, browser):
        browser.expect_part(output("sum"), "sum keeps its value")
        assert lab.ask("sum([1, 2])") == "3"

    def test_a_magics_error_has_its_source_and_its_wave_but_no_traceback(self, lab, browser):
        browser.expect_part(f"{output('fault')} div.wavesim", "Wave 1 of")
        (error,) = browser.texts(f"{output('fault')} [data-mime-type$=stderr]")
        assert error.startswith("MemoryFault") and "'data'" in error and "*= 2;" in error
        assert "Traceback" not in error and ".py" not in error
        assert lab.ask("failed.wave") == "1"

    def test_a_click_on_an_lds_access_shows_the_lanes_that_meet(self, browser):
        inside = f"{output('profile')} details pre"
        browser.find(inside)
        assert browser.each(inside, "node.checkVisibility()") == [False]
        browser.click(f"{output('profile')} summary")
        until(lambda: browser.each(inside, "node.checkVisibility()"), [True])
        assert browser.texts(inside)[0].split()[2:] == "bank 0 32 turns lanes 0-31".split()  # noqa: SIM905

    def test_a_profile_opens_from_the_keyboard_and_keeps_its_headings_in_view(self, lab, browser):
        folds = f"{output('profile')} .ws-folds"
        browser.click(f"{folds} summary")
        (was_open,), before = browser.each(f"{folds} details", "node.open"), lab.state()
        browser.press("ENTER")
        until(lambda: browser.each(f"{folds} details", "node.open"), [not was_open])
        assert lab.state() == before
        assert browser.each(folds, "(node.scrollTop = node.scrollHeight, node.scrollTop)") > [0]
        assert browser.is_in_view(f"{folds} > :first-child", folds)

    def test_names_stay_text(self, browser):
        hostile = Player(browser, output("hostile"))
        browser.expect_part(hostile(".ws-label"), f"{MARKUP}:")
        browser.expect_part(f"{output('hostile')} div.wavesim", f"// {MARKUP}")
        assert browser.texts(".jp-OutputArea :is(img, mjx-container)") == []
        assert browser.texts(hostile("img, mjx-container")) == []

    def test_a_red_square_opens_its_failures(self, browser):
        check_red_square(browser, output("matrix"), failing_matrix())

    def test_the_player_takes_the_colours_of_each_theme(self, lab, browser, player):
        last_lds = "int(trace.accesses['step'][trace.accesses['space'] == 'lds'][6]) + 1"
        lab.ask(f"setattr(player, 'step', {last_lds}), setattr(player, 'format', 'i32')")
        browser.expect(player.control("Format"), "i32")
        browser.click(player.cell("lds", "+0x4", 0))
        paper = "getComputedStyle(node).backgroundColor"
        for theme, colour in [("Dark", "rgb(17, 17, 17)"), ("Light", "rgb(255, 255, 255)")]:
            lab.command("apputils:change-theme", theme=f"JupyterLab {theme}")
            until(lambda: browser.each(player(".ws-player"), paper), [colour])
            browser.expect("#jupyterlab-splash")
            browser.screenshot(f"player-{theme.lower()}", player.host)
            browser.screenshot(f"lab-{theme.lower()}", ".jp-Notebook")


def test_a_saved_player_outlives_its_kernel(lab):
    import nbformat

    browser, name = lab.browser, f"saved-{lab.browser.name}.ipynb"
    cell = """import wavesim
from wavesim import limits
from wavesim.notebook import play
from tests.observers.tracing.kernels import COUNT
limits.PLAYED_STEPS = 8
player = play(wavesim.Wave().run(COUNT, trace=True), step=10, format="u32")
player"""
    lab.run(name, [cell])
    player = Player(browser)
    player.expect_step(10)

    lab.ask("setattr(player, 'step', 8)")  # reloaded while the kernel lives, it follows again
    lab.open(name)
    player.expect_step(8)
    browser.click(player.control("Step forward"))
    until(lambda: lab.ask("player.step"), "9")

    browser.script(f"return {NOTEBOOK}.sessionContext.restartKernel()")
    lab.open(name)
    player.expect_step(10)
    browser.expect(player.control("Visit"), "3")
    player.enter("Visit", 1)
    player.expect_answer("0x8 has 3 visits, and this player holds visits 2 to 3.")
    browser.click(player.control("Step forward"))
    browser.expect(player('[data-name="s4"]'), "s4 3")
    assert "Error displaying" not in browser.texts(".jp-OutputArea")[0]

    untrusted = nbformat.read(lab.folder / name, as_version=4)
    untrusted.cells[0].source += "  # so that its signature no longer holds"
    nbformat.write(untrusted, lab.folder / f"untrusted-{name}")
    lab.open(f"untrusted-{name}")
    browser.expect_part(".jp-OutputArea", "after 10 steps")
    browser.expect_part(".jp-OutputArea", "trust the notebook")
    browser.expect_part(".jp-OutputArea table", "v1.u32")
    assert browser.texts(player.host) == [] and "STYLE" not in browser.texts(".jp-OutputArea")[0]
    browser.screenshot("untrusted", ".jp-OutputArea")


def test_a_saved_player_starts_far_down_a_long_notebook(lab):
    """JupyterLab keeps the cells that are out of sight out of the document."""
    browser, name = lab.browser, f"long-{lab.browser.name}.ipynb"
    cell = """import wavesim
from wavesim.notebook import play
play(wavesim.Wave().run("v_mov_b32 v1, 7", trace=True), format="u32")"""
    lab.run(name, ["pass" + "\n" * 100] * 8 + [cell])
    browser.script(f"return {NOTEBOOK}.sessionContext.restartKernel()")
    lab.open(name)
    player = Player(browser)
    for keys, value in [("RIGHT", "7"), ("LEFT", "0")]:
        for index in (0, 8):
            browser.script(f"return {NOTEBOOK}.content.scrollToItem(arguments[0])", index)
        browser.click(player(".ws-title"))
        browser.press(keys)
        browser.expect(player.cell("registers", "v1", 0), value)


def test_a_cell_with_no_kernel_says_so(lab):
    lab.run(f"empty-{lab.browser.name}.ipynb", ["%load_ext wavesim", "%%opencl\nvoid f() {}"])
    lab.browser.expect_part("[data-mime-type$=stderr]", "UsageError: the cell has no kernel")


def test_a_player_works_inside_another_widget(lab):
    cell = """import ipywidgets, wavesim
from wavesim.notebook import play
player = play(wavesim.Wave().run("s_nop 0", trace=True))
ipywidgets.VBox([player])"""
    lab.run(f"box-{lab.browser.name}.ipynb", [cell])
    lab.browser.click(Player(lab.browser).control("Step forward"))
    until(lambda: lab.ask("player.step"), "1")


def test_a_part_of_a_trace_claims_nothing_about_earlier_accesses(lab):
    cell = """import wavesim
from wavesim import limits
from wavesim.notebook import play
limits.PLAYED_STEPS = 2
program = "ds_store_b32 v0, v0; s_nop 0; s_nop 0; ds_load_b32 v1, v0; s_nop 0; s_nop 0"
play(wavesim.Wave().run(program.replace(";", "\\n"), trace=True), step=3)"""
    lab.run(f"part-{lab.browser.name}.ipynb", [cell])
    player = Player(lab.browser)
    lab.browser.expect(player(".ws-caption"), "No access since step 2", "LDS, 65536 bytes")
