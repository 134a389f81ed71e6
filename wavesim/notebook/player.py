"""A trace to step through: as a widget, or as one page that needs no network."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, tostring

from wavesim.debug import Trace
from wavesim.errors import UsageTypeError
from wavesim.notebook.document import asset
from wavesim.notebook.registers import check_format
from wavesim.notebook.tape import tape
from wavesim.runtime.result import Run
from wavesim.support.escapes import printable
from wavesim.support.extras import need
from wavesim.support.files import FilePath, write_files
from wavesim.support.markup import tag

if TYPE_CHECKING:
    from wavesim.notebook.widget import Player

_START = 'mount(document.querySelector("main"), JSON.parse(document.scripts[0].textContent));\n'
_SCRIPTS = ("numbers", "tape", "grid", "values", "listing", "player", "link")
_PAGE_STYLE = (
    ":root { color-scheme: light dark } body { margin: 10px }"
    " main { --ws-height: max(100vh - 400px, 340px) }"
)


def traces_of(thing: object) -> tuple[Trace, ...]:
    if isinstance(thing, Run):
        return (thing.trace, *thing.traces[1:])
    traces = tuple(thing) if isinstance(thing, list | tuple) else (thing,)
    if not traces or not all(isinstance(trace, Trace) for trace in traces):
        raise UsageTypeError(f"this takes a trace or a traced run, not {type(thing).__name__}")
    return traces


def play(trace: Trace | Run, *, step: int = 0, format: str = "hex") -> Player:
    """A widget that steps through a trace, forward and back. Its `step` and `format` can be set.

    `step` counts as in `Trace.state`. Of a long trace, it holds only the part around that step.
    """
    need("anywidget", "the widget", "notebook")
    from wavesim.notebook.widget import Player

    return Player(traces_of(trace)[0], step, format)


def save_html(trace: Trace | Run, path: FilePath, *, step: int = 0, format: str = "hex") -> None:
    """Write a player of the whole trace as one page, which works offline."""
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"path must be the name of a file, not {path!r}")
    write_files({os.fspath(path): page(traces_of(trace)[0], step, format).encode()})


def page(trace: Trace, step: int = 0, format: str = "hex", error: str = "") -> str:
    """With the text of an error, it opens at the end of the trace."""
    step = trace._index("step", -1 if error else step)
    data = tape(trace, range(len(trace)))
    data.update(step=step, format=check_format(format), error=printable(error))
    code = script() + _START
    policy = f"default-src 'none'; script-src {_digest(code)}; style-src {_digest(_PAGE_STYLE)}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", content=policy, **{"http-equiv": "Content-Security-Policy"}),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", data["title"]),
        tag("style", _PAGE_STYLE),
    )
    embedded = tag("script", _embedded(data), type="application/json")
    body = tag("body", tag("main"), embedded, tag("script", code, type="module"))
    return "<!doctype html>\n" + tostring(
        tag("html", head, body, lang="en"), "unicode", method="html"
    )


def is_page(path: str) -> bool:
    """Whether a file ends as `page` ends one."""
    ending = f"{_START}</script></body></html>".encode()
    with suppress(OSError), open(path, "rb") as file:
        file.seek(-len(ending), os.SEEK_END)
        return file.read() == ending
    return False


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def script() -> str:
    """The files of browser/ as one, since neither a page nor an output can import another."""
    style = json.dumps(asset("colours.css") + asset("browser/player.css"))
    return "\n".join([f"const STYLE = {style};", *(asset(f"browser/{n}.js") for n in _SCRIPTS)])


def _embedded(data: object) -> str:
    """With no "<" in it, nothing in the data can end its element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def output(table: Element, data: dict[str, Any], channel: str) -> str:
    """A notebook's output, which plays with no kernel. Where scripts do not run, it is `table`."""
    start = f"playOutput(document.currentScript, {_embedded(data)}, {_embedded(channel)});"
    element = tag("div", table, tag("script", f"(() => {{\n{script()}\n{start}\n}})();"))
    return tostring(element, "unicode", method="html")
