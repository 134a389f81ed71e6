"""Debian's Chromium and Firefox, driven with real keys and clicks. Nothing here waits for a time.

A selector reaches into a player's shadow with `>>`, as in `.wavesim-player >> .ws-next`.
"""

from contextlib import contextmanager
from pathlib import Path

from tests.llvm_tools import tool

ROOT = Path(__file__).parents[2]
SCREENSHOTS = ROOT / "build" / "screenshots"
BROWSERS = ["chromium", "firefox"]
PATIENCE = 180  # seconds

_FIND = """const find = (selector) => selector.split(">>").reduce(
    (roots, part) => roots.flatMap((root) => [...(root.shadowRoot ?? root).querySelectorAll(part)]),
    [document]);
"""


def _driver(name, dark):
    from selenium import webdriver

    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = tool("chromium")
        flags = ["--headless", "--no-sandbox", "--disable-dev-shm-usage"]
        flags += ["--disable-background-networking"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        for flag in flags + ["--force-dark-mode"] * dark:
            options.add_argument(flag)
        return webdriver.Chrome(options, webdriver.ChromeService(tool("chromedriver")))
    options = webdriver.FirefoxOptions()
    options.binary_location = tool("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("layout.css.prefers-color-scheme.content-override", int(not dark))
    return webdriver.Firefox(options, webdriver.FirefoxService(tool("geckodriver")))


@contextmanager
def opened(name, *, dark=False, height=1000):
    """A page that opens a dialog fails the next command, as WebDriver does by default."""
    with _driver(name, dark) as driver:
        driver.set_script_timeout(PATIENCE)
        driver.set_window_size(1280, height)
        yield Browser(name, driver)


def until(read, wanted=bool):
    """What `read` gives, once that equals `wanted` or passes it."""
    from selenium.common import TimeoutException
    from selenium.webdriver.support.wait import WebDriverWait

    seen = [None]

    def is_met(_):
        seen[0] = read()
        return wanted(seen[0]) if callable(wanted) else seen[0] == wanted

    try:
        WebDriverWait(None, PATIENCE, 0.1).until(is_met)
    except TimeoutException:
        raise AssertionError(f"{seen[0]!r} never became {wanted!r}") from None
    return seen[0]


class Browser:
    def __init__(self, name, driver):
        self.name, self.driver = name, driver

    def script(self, body, *arguments):
        return self.driver.execute_script(_FIND + body, *arguments)

    def each(self, selector, expression):
        """An expression of `node`, for each that is there now."""
        return self.script(f"return find(arguments[0]).map((node) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "node.matches('input, select') ? node.value : node.textContent")

    def expect(self, selector, *texts):
        until(lambda: self.texts(selector), list(texts))

    def expect_part(self, selector, part):
        until(lambda: "\n".join(self.texts(selector)), lambda text: part in text)

    def find(self, selector):
        return until(lambda: self.each(selector, "node"))[0]

    def click(self, selector, *, holding=None):
        from selenium.webdriver import ActionChains, Keys

        node, actions = self.find(selector), ActionChains(self.driver, duration=0)
        self.script("arguments[0].scrollIntoView({ block: 'nearest' })", node)
        if holding:
            key = getattr(Keys, holding)
            actions.key_down(key).click(node).key_up(key).perform()
        else:
            actions.click(node).perform()

    def press(self, keys):
        """To whatever has the focus, as in "SHIFT+TAB 1 2 ENTER"."""
        from selenium.webdriver import ActionChains, Keys

        actions = ActionChains(self.driver)
        for chord in keys.split():
            held = [getattr(Keys, name, name) for name in chord.split("+")]
            for key in held:
                actions.key_down(key)
            for key in reversed(held):
                actions.key_up(key)
        actions.perform()

    def focused(self):
        """The label of what has the focus within a player."""
        return self.script("return document.activeElement.shadowRoot?.activeElement?.ariaLabel")

    def tab_to(self, label):
        for _ in range(20):
            if self.focused() == label:
                return
            self.press("TAB")
        raise AssertionError(f"Tab does not reach {label}")

    def is_in_view(self, selector, pane):
        inner, outer = (
            self.each(s, "node.getBoundingClientRect().toJSON()") for s in (selector, pane)
        )
        (box,) = outer
        return inner and all(
            box["top"] - 1 <= each["top"] and each["bottom"] <= box["bottom"] + 1 for each in inner
        )

    def copied(self, selector):
        """What a click on something and Ctrl+C put on the clipboard."""
        self.click(selector)
        self.press("CONTROL+c")
        self.script("""const area = document.body.appendChild(document.createElement("textarea"));
            area.id = "pasted";
            area.dataset.lmSuppressShortcuts = "true";
            area.style = "position: fixed; top: 0";
            area.focus();""")
        self.press("CONTROL+v")
        text = until(lambda: self.each("#pasted", "node.value")[0])
        self.each("#pasted", "node.remove()")
        return text

    def screenshot(self, name, selector="main"):
        SCREENSHOTS.mkdir(parents=True, exist_ok=True)
        node = self.find(selector)
        self.script("arguments[0].scrollIntoView({ block: 'nearest' })", node)
        node.screenshot(str(SCREENSHOTS / f"{name}-{self.name}.png"))


class Player:
    """The one within some element."""

    def __init__(self, browser, within=""):
        self.browser, self.host = browser, f"{within} .wavesim-player"

    def __call__(self, selector):
        return f"{self.host} >> {selector}"

    def control(self, label):
        return self(f'[aria-label="{label}"]')

    def cell(self, pane, heading, row):
        return self(f'.ws-{pane} [data-heading="{heading}"][data-row="{row}"]')

    def expect_step(self, step):
        self.browser.expect(self.control("Step number"), str(step))

    def expect_answer(self, text):
        until(lambda: self.browser.texts(self(".ws-answer"))[0].strip(), text)

    def enter(self, label, number):
        self.browser.click(self.control(label))
        self.browser.press(f"CONTROL+a {' '.join(str(number))} ENTER")


def failing_matrix():
    """Its last cell's failures start folded."""
    import numpy as np

    from wavesim.matrix import Arrays, Matrix

    names = ["v_max_f32", "v_min_f32", "v_mul_f32", "v_sub_f32"]
    return Matrix(names, reference=np.add, inputs=Arrays([3.0], [5.0])).run()


def check_red_square(browser, within, report):
    """It opens its failures, whose reproducing line wraps and copies as it is."""
    details = f"{within} .wavesim-matrix details:nth-of-type(4)"
    browser.find(details)
    assert browser.each(details, "node.open") == [False]
    browser.click(f"{within} .wavesim-matrix > table tbody tr:last-child td.fail a")
    until(lambda: browser.each(details, "node.open"), [True])
    line = f"{details} pre.python"
    browser.each(line, "node.style.maxWidth = '30ch'")
    assert browser.each(line, "node.scrollWidth <= node.clientWidth") == [True]
    assert browser.copied(line).rstrip("\n") == report.results[3].failures[0].python
