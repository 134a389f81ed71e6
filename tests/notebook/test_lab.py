"""A notebook in JupyterLab. Screenshots go to build/screenshots.

The tests of one browser share a notebook that has run. The docs' is `player-light-chromium.png`.
"""

import json
import os
import secrets
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.llvm_tools import need_any_clang
from tests.notebook.browsers import (
    BROWSERS,
    ROOT,
    Player,
    check_red_square,
    failing_matrix,
    opened,
    until,
)
from tests.notebook.hostile import MARKUP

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
ds_load_b32 v1, v0""",
    "hostile": """from tests.notebook.hostile import hostile_kernel
hostile = hostile_kernel()
display(hostile, play(hostile.launch(1, 32, trace=True)))""",
    "matrix": "from tests.notebook.browsers import failing_matrix\nfailing_matrix()",
    "fault": """%%opencl x --block 64 --trace failed
kernel void twice(global uint *data) {
    data[get_global_id(0)] *= 2;
}""",
}
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"


def output(name):
    return f'.jp-Cell[data-windowed-list-index="{list(CELLS).index(name)}"] .jp-OutputArea'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its folder, and a notebook's address. It listens on this machine and calls no other."""
    need_any_clang()
    folder = tmp_path_factory.mktemp("lab")
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(folder / name) for name in names}
    environment |= {"PYTHONPATH": str(ROOT), "JUPYTER_TOKEN": secrets.token_hex()}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser", "--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.extension_manager=readonly"]

    def about():
        assert process.poll() is None
        with suppress(StopIteration, ValueError):  # not yet written, or not in full
            return json.loads(next(folder.glob("*/jpserver-*.json")).read_text())

    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            found = until(about)
            place = f"http://127.0.0.1:{found['port']}/lab/tree"
            yield folder, lambda name: f"{place}/{name}?reset&token={found['token']}"
        finally:
            process.terminate()


class Lab:
    def __init__(self, browser, server):
        self.browser, (self.folder, self.address) = browser, server

    def open(self, name):
        self.browser.driver.get(self.address(name))
        status = f"return {NOTEBOOK}?.sessionContext?.session?.kernel?.status"
        until(lambda: self.browser.script(status), "idle")
        self.browser.expect("#jupyterlab-splash")
        self.browser.script("window.jupyterapp.shell.collapseLeft()")

    def command(self, name, **arguments):
        script = "return window.jupyterapp.commands.execute(...arguments).then(() => null)"
        self.browser.script(script, name, arguments)

    def ask(self, code):
        script = f"""const {{ kernel }} = {NOTEBOOK}.sessionContext.session;
            return kernel.requestExecute({{ code: "", user_expressions: {{ code: arguments[0] }} }})
                .done.then((reply) => reply.content.user_expressions.code.data["text/plain"])"""
        return self.browser.script(script, code)

    def state(self):
        """What a key that reached the notebook would change."""
        return self.browser.script(f"""const notebook = {NOTEBOOK}.content;
            return [notebook.mode, notebook.activeCellIndex, notebook.widgets.map(
                ({{ model }}) => [model.type, model.executionCount, model.sharedModel.source])]""")

    def run(self, name, cells):
        import nbformat

        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        self.open(name)
        self.browser.script("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        until(lambda: self.state()[2][len(cells) - 1][1])
        self.command("docmanager:save")


@pytest.fixture(scope="module", params=BROWSERS)
def lab(request, server):
    with opened(request.param, height=3600) as browser:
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
    browser.expect_part(".jp-OutputArea table", "v1.u32")
    assert browser.texts(player.host) == [] and "STYLE" not in browser.texts(".jp-OutputArea")[0]
    browser.screenshot("untrusted", ".jp-OutputArea")


def test_a_player_works_inside_another_widget(lab):
    cell = """import ipywidgets, wavesim
from wavesim.notebook import play
player = play(wavesim.Wave().run("s_nop 0", trace=True))
ipywidgets.VBox([player])"""
    lab.run(f"box-{lab.browser.name}.ipynb", [cell])
    lab.browser.click(Player(lab.browser).control("Step forward"))
    until(lambda: lab.ask("player.step"), "1")
