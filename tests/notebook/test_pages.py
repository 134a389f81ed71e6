"""The offline pages, opened as files. Screenshots go to build/screenshots."""

import numpy as np
import pytest

from tests.notebook.browsers import (
    BROWSERS,
    Player,
    check_red_square,
    failing_matrix,
    opened,
    until,
)
from tests.notebook.hostile import MARKUP, hostile_kernel
from tests.observers.tracing.kernels import DESCRIPTOR
from wavesim.notebook import save_html
from wavesim.notebook.player import script
from wavesim.notebook.registers import FORMATS, formatted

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
