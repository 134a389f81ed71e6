"""The player in a notebook. browser/link.js says how its output and this widget meet."""

from __future__ import annotations

from typing import Any
from uuid import uuid4

import anywidget
import traitlets

from wavesim.debug import Snapshot, Trace
from wavesim.errors import UsageError
from wavesim.notebook.document import Note, View
from wavesim.notebook.player import output, script
from wavesim.notebook.registers import check_format
from wavesim.notebook.tape import part_around, tape
from wavesim.notebook.views import show

_STAND_IN = Note("This is one step. To play the others, trust the notebook or run the cell.")


class Player(anywidget.AnyWidget):
    """The browser holds the steps, so stepping works even while the kernel is busy."""

    _esm = f"{script()}\nexport default widget;"
    _channel = traitlets.Unicode().tag(sync=True)
    _data = traitlets.Dict().tag(sync=True)
    step = traitlets.Any(0).tag(sync=True)
    format = traitlets.Any("hex").tag(sync=True)

    def __init__(self, trace: Trace, step: int, format: str) -> None:
        step, format = trace._index("step", step), check_format(format)
        steps = part_around(trace, step)
        self._trace, self._steps = trace, range(steps.start, steps.stop + 1)
        data = tape(trace, steps) | {"step": step, "format": format}
        super().__init__(_data=data, _channel=f"wavesim-{uuid4()}", step=step, format=format)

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
        """It names no widget, which a notebook would prefer even once the kernel is gone."""
        table = show(self.state, format=self.format)
        data = self._data | {"step": self.step, "format": self.format}
        html = output(View([_STAND_IN, *table._parts])._element(), data, self._channel)
        return {"text/plain": repr(table), "text/html": html}, {}
