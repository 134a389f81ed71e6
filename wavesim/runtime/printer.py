"""The output of one launch, on its way to standard output and `Run.output`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from wavesim import limits
from wavesim.errors import ExecutionError, Trap
from wavesim.machine.batch import Batch
from wavesim.machine.host.buffer import Formats
from wavesim.machine.host.memory import HostedMemory
from wavesim.machine.host.transcript import Allowance, Transcript
from wavesim.machine.memory.space import AddressSpace


class Printer:
    """A batch's text is written once it and those before it have ended."""

    def __init__(self, formats: Sequence[str]) -> None:
        self._formats, self._allowance = Formats(formats), Allowance(limits.OUTPUT_BYTES)
        self._live: dict[Batch, HostedMemory] = {}
        self._ended: set[Batch] = set()
        self._written: list[str] = []

    def memory_for(self, batch: Batch, space: AddressSpace) -> HostedMemory:
        memory = HostedMemory(space, self._formats, Transcript(batch, self._allowance))
        self._live[batch] = memory
        return memory

    def output(self) -> str:
        """All that has been printed so far."""
        return "".join([*self._written, *map(self._text, self._live)])

    def finish(self, batch: Batch) -> None:
        self._ended.add(batch)
        while (first := next(iter(self._live), None)) in self._ended:
            self._write(self._text(first))
            self._ended.remove(first)
            del self._live[first]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Around running waves. If they fail, what they had printed is written all the same."""
        try:
            yield
        except ExecutionError as error:
            if isinstance(error, Trap):
                self._explain(error)
            error.output = self.close()
            raise
        except KeyboardInterrupt:
            self.close()
            raise

    def close(self) -> str:
        """Write what is left, and give the whole."""
        self._write("".join(map(self._text, self._live)))
        self._live.clear()
        if self._allowance.has_dropped:
            self._write("\n[wavesim dropped output that was over its limit]\n")
        return self.output()

    def _text(self, batch: Batch) -> str:
        memory = self._live[batch]
        if memory.buffer:
            memory.buffer.drain(all_ended=batch in self._ended)
        return memory.transcript.text().decode(errors="replace")

    def _write(self, text: str) -> None:
        if text:
            self._written.append(text)
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)

    def _explain(self, trap: Trap) -> None:
        """An assertion writes its message, and then its wave or its whole workgroup traps."""
        transcripts = [memory.transcript for memory in self._live.values()]
        complaints = {
            wave: complaint
            for transcript in transcripts
            for slot, complaint in sorted(transcript.complaints.items())
            for workgroup, wave in [transcript.batch.identify(slot)]
            if workgroup == trap.workgroup
        }
        if not complaints:
            return
        trap.wave = trap.wave if trap.wave in complaints else next(iter(complaints))
        _, text, lanes = complaints[trap.wave]
        trap.message, trap.lanes = text.decode(errors="replace").strip(), tuple(lanes)
        trap.args = (trap.message,)
        for transcript in transcripts:
            transcript.complaints.clear()
