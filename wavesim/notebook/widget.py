"""The player as a Jupyter widget."""

from __future__ import annotations

from typing import Any

import anywidget
import traitlets

from wavesim.debug import Snapshot, Trace
from wavesim.errors import UsageError
from wavesim.notebook.document import asset
from wavesim.notebook.player import player_data
from wavesim.notebook.registers import check_format
from wavesim.notebook.views import show


class Player(anywidget.AnyWidget):
    """The browser holds the whole trace, so stepping works even while the kernel is busy."""

    _esm, _css = asset("player.js"), asset("player.css")
    _data = traitlets.Dict().tag(sync=True)
    step = traitlets.Any(0).tag(sync=True)
    format = traitlets.Any("hex").tag(sync=True)

    def __init__(self, trace: Trace, step: int, format: str) -> None:
        step, format = trace._index("step", step), check_format(format)
        data = player_data(trace, step)
        self._trace, self._steps = trace, range(data["start"], data["start"] + len(data["path"]))
        super().__init__(_data=data, step=step, format=format)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        step, held = self._trace._index("step", proposal["value"]), self._steps
        if step not in held:
            message = f"this player holds steps {held[0]:,} to {held[-1]:,} of a long trace"
            raise UsageError(message, hint=f"make another, with play(trace, step={step})")
        return step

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
