"""The player and the views in Chromium: in JupyterLab, and as an offline page.

Screenshots go to build/screenshots. The README's is `player-light.png`.
"""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.llvm_tools import need_any_clang, tool
from tests.notebook.hostile import MARKUP, hostile_kernel
from wavesim.notebook import save_html

pytestmark = pytest.mark.jupyter

ROOT = Path(__file__).parents[2]
SCREENSHOTS = ROOT / "build" / "screenshots"
PATIENCE = 120  # seconds

CELLS = [
    """%load_ext wavesim
import numpy as np, wavesim
from wavesim.notebook import play, show
steps = np.zeros(32, np.uint32)""",
    """%%opencl steps --block 32 --trace trace
kernel void collatz(global uint *steps) {
    uint i = get_global_id(0), count = 0;
    for (uint n = i + 1; n > 1; count++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    steps[i] = count;
}""",
    "player = play(trace)\nplayer",
    """wave = wavesim.Wave(wave_size=64)
wave.v[1].f32, wave.exec = np.arange(64, dtype=np.float32), 0x0FFF_F0F0_FFFF_00FF
wave.run("v_sqrt_f32 v0, v1")
show(wave, format="f32")""",
    """from tests.notebook.hostile import hostile_kernel
hostile = hostile_kernel()
display(hostile, play(hostile.launch(1, 32, trace=True)))""",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=tool("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    page.set_default_timeout(1000 * PATIENCE)
    dialogs = []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert dialogs == []


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in a server that listens on this machine and calls no other."""
    import nbformat

    need_any_clang()
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "test.ipynb")
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(tmp_path / name) for name in folders}
    environment |= {"PYTHONPATH": str(ROOT), "JUPYTER_TOKEN": secrets.token_hex()}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser", "--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.extension_manager=readonly"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (found := list(tmp_path.glob("*/jpserver-*.json"))):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            time.sleep(0.5)
            about = json.loads(found[0].read_text())
            yield f"http://127.0.0.1:{about['port']}/lab/tree/test.ipynb?token={about['token']}"
        finally:
            server.terminate()


def command(page, name, **arguments):
    script = "([name, args]) => { window.jupyterapp.commands.execute(name, args) }"
    page.evaluate(script, [name, arguments])


def value(player, register, lane):
    return player.locator(f'td[data-register="{register}"][data-lane="{lane}"]')


def ask_kernel(page, expression):
    script = """async (code) => {
        const { kernel } = window.jupyterapp.shell.currentWidget.sessionContext.session;
        const reply = await kernel.requestExecute({ code: "", user_expressions: { code } }).done;
        return reply.content.user_expressions.code.data["text/plain"];
    }"""
    return page.evaluate(script, expression)


def test_the_widget_steps_rewinds_and_changes_format_in_jupyterlab(lab, page):
    from playwright.sync_api import expect

    page.goto(lab)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    command(page, "application:toggle-left-area")
    page.set_viewport_size({"width": 1200, "height": 2600})
    command(page, "notebook:run-all-cells")
    player, hostile = (page.locator(".wavesim-player").nth(index) for index in (0, 1))
    position = player.locator(".ws-position")
    expect(position).to_contain_text("step 0 of")
    expect(value(player, "v0", 26)).to_have_text("0000001a")

    first = player.locator(".ws-next").inner_text()
    for _ in range(2):
        player.get_by_label("Step forward").click()
    expect(position).to_contain_text("step 2 of")
    player.get_by_label("Step back").click()
    expect(position).to_contain_text("step 1 of")
    assert (
        player.locator(".ws-done").inner_text() == first != player.locator(".ws-next").inner_text()
    )

    player.get_by_label("Go to the end").click()
    player.get_by_label("Format").select_option("u32")
    expect(player.locator(".ws-details")).to_have_text("The wave has ended.")
    expect(player.locator('td[data-lane="26"]', has_text="111")).to_have_count(1)
    assert ask_kernel(page, "player.step == len(trace), player.format") == "(True, 'u32')"
    player.get_by_label("Rewind").click()
    expect(value(player, "v0", 26)).to_have_text("26")
    player.get_by_label("Step", exact=True).fill("30")
    expect(position).to_contain_text("step 30 of")

    ask_kernel(page, "setattr(player, 'step', trace.last_write('v0', before=90).step)")
    expect(position).to_contain_text(f"step {ask_kernel(page, 'player.step')} of")
    expect(player.locator(".ws-pseudocode")).to_contain_text("D0")
    player.press("ArrowRight")
    player.locator("td.ws-fresh").first.click()
    expect(player.locator(".ws-answer")).to_contain_text("was written at")

    expect(hostile.locator(".ws-label").first).to_have_text(f"{MARKUP}:")
    expect(page.locator("div.wavesim").last).to_contain_text(f"// {MARKUP}")
    assert page.locator(".jp-OutputArea :is(img, mjx-container)").count() == 0

    for theme in ("Light", "Dark"):
        command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        player.screenshot(path=SCREENSHOTS / f"player-{theme.lower()}.png")
        page.screenshot(path=SCREENSHOTS / f"lab-{theme.lower()}.png")


def open_page(page, run, path):
    save_html(run, path)
    page.context.set_offline(True)
    page.goto(path.as_uri())


def test_the_offline_page_shows_what_the_trace_holds(page, tmp_path):
    from playwright.sync_api import expect

    wave = wavesim.Wave(arch="gfx942")
    wave.v[0].u32 = np.arange(64, dtype=np.uint32)
    program = "v_cmpx_lt_u32 vcc, 39, v0 \n v_cvt_f64_u32 v[2:3], v0 \n ds_write_b8 v0, v0"
    open_page(page, wave.run(program, trace=True), tmp_path / "trace.html")
    expect(page.locator(".ws-pseudocode")).to_contain_text("is_{C}(S0.{T}, S1.{T})")
    for _ in range(2):
        page.get_by_label("Step forward").click()
    page.get_by_label("Format").select_option("f64")
    expect(value(page, "v[2:3]", 63)).to_have_text("63.0")
    expect(page.locator("td.ws-fresh")).to_have_count(24)
    expect(page.locator("tr.ws-off")).to_have_count(40)
    expect(page.locator(".ws-access")).to_have_text("lds store by 24 lanes, within 0x28 to 0x3f")
    value(page, "v[2:3]", 39).click()
    expect(page.locator(".ws-answer")).to_contain_text("has not been written")
    page.emulate_media(color_scheme="dark")
    page.screenshot(path=SCREENSHOTS / "page-dark.png")


@pytest.mark.parametrize("format", ["f16", "f32", "f64", "i32", "i64"])
def test_every_number_on_a_page_reads_back_as_its_bits(format, page, tmp_path):
    wave = wavesim.Wave()
    wave.vgpr[:, :16] = np.random.default_rng(0).integers(0, 2**32, (32, 16), np.uint32)
    wave.vgpr[:7, 0] = [0, 0x8000_8000, 1, 0x7F80_7C00, 0x7F7F_7BFF, 0x0080_0400, 0x3F80_3C00]
    open_page(page, wave.run("s_nop 0", trace=True), tmp_path / "trace.html")
    page.get_by_label("Format").select_option(format)
    dtype = np.dtype(f"{format[0]}{int(format[1:]) // 8}")
    expected = wave.vgpr[:, :16].copy().view(dtype).ravel()[:: 2 if format == "f16" else 1]
    shown = np.array(list(map(dtype.type, page.locator("td").all_inner_texts())))
    numbers = expected == expected
    assert shown[numbers].tobytes() == expected[numbers].tobytes()
    assert (shown != shown)[~numbers].all()


def test_html_in_names_stays_text_on_a_page(page, tmp_path):
    open_page(page, hostile_kernel().launch(1, 32, trace=True), tmp_path / "trace.html")
    for place in (".ws-title", ".ws-label", ".ws-source"):
        assert MARKUP in page.locator(place).first.inner_text()
    assert page.title().startswith(MARKUP) and page.locator("img").count() == 0
