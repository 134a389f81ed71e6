"""The player as a Jupyter widget."""

from __future__ import annotations

from typing import Any

import anywidget
import traitlets

from wavesim.debug import Snapshot, Trace
from wavesim.notebook.document import asset
from wavesim.notebook.player import player_data
from wavesim.notebook.registers import check_format
from wavesim.notebook.views import show
from wavesim.options import whole


class Player(anywidget.AnyWidget):
    """The browser holds the whole trace, so stepping works even while the kernel is busy."""

    _esm, _css = asset("player.js"), asset("player.css")
    _data = traitlets.Dict().tag(sync=True)
    step = traitlets.CInt().tag(sync=True)
    format = traitlets.Unicode("hex").tag(sync=True)

    def __init__(self, trace: Trace, start: int, step: int | None, format: str) -> None:
        data = player_data(trace, start)
        self._trace, self._steps = trace, (data["start"], data["start"] + len(data["path"]) - 1)
        step = whole("step", data["start"] if step is None else step, *self._steps)
        super().__init__(_data=data, step=step, format=check_format(format))

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        return whole("step", proposal["value"], *self._steps)

    @traitlets.validate("format")
    def _check_format(self, proposal: Any) -> str:
        return check_format(proposal["value"])

    @property
    def state(self) -> Snapshot:
        """The wave at the step that is shown."""
        return self._trace.state(self.step)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Where widgets do not run, as on GitHub, the step is shown as a table."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | show(self.state, format=self.format)._repr_mimebundle_(), metadata
