"""llvm-mc 22 as an oracle: batches of words to text, and of text to words."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from wavesim.isa.targets import TARGETS

T = TypeVar("T")
Q = TypeVar("Q")

PROGRAM = "llvm-mc-22"
_FENCE = bytes.fromhex("bc7a80bf")  # the same s_nop in every generation
_FENCE_TEXT = "\ts_nop 0x7abc\n"
_BATCH = 20_000


def available() -> bool:
    return shutil.which(PROGRAM) is not None


@dataclass(frozen=True)
class Llvm:
    arch: str
    wave_size: int

    def disassemble(self, codes: Sequence[bytes]) -> list[str | None]:
        """The first instruction of each string of bytes, or None if LLVM knows none."""
        return _in_batches(self._disassemble, codes)

    def assemble(self, lines: Sequence[str]) -> list[bytes | None]:
        return [code if isinstance(code, bytes) else None for code in self.diagnose(lines)]

    def diagnose(self, lines: Sequence[str]) -> list[bytes | str | None]:
        """The bytes of each line, or LLVM's complaint, or None if the line crashes it."""
        return _in_batches(self._assemble, lines)

    def _run(self, option: str, source: str) -> subprocess.CompletedProcess[str] | None:
        features = [f"+wavefrontsize{self.wave_size}"]
        if self.arch in TARGETS and TARGETS[self.arch].register_halves:
            features.append("+real-true16")
        command = [PROGRAM, "-triple=amdgcn-amd-amdhsa", f"-mcpu={self.arch}", option]
        done = subprocess.run(
            [*command, "-mattr=" + ",".join(features)],
            input=source,
            capture_output=True,
            text=True,
            errors="replace",
            env={"LLVM_DISABLE_SYMBOLIZATION": "1", "PATH": _directory()},
        )
        return done if done.returncode >= 0 else None

    def _disassemble(self, codes: Sequence[bytes]) -> list[str | None] | None:
        fence = _bracketed(_FENCE)
        done = self._run("--disassemble", "".join(_bracketed(code) + fence for code in codes))
        if done is None:
            return None
        blocks = done.stdout.split(_FENCE_TEXT)[:-1]
        if len(blocks) != len(codes):
            return None
        return [block.partition("\n")[0].strip() or None for block in blocks]

    def _assemble(self, lines: Sequence[str]) -> list[bytes | str | None] | None:
        done = self._run("--show-encoding", "".join(f"{line}\n.byte 0\n" for line in lines))
        if done is None:
            return None
        errors = re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", done.stderr, re.MULTILINE)
        complaints = {int(number) // 2: message for number, message in reversed(errors)}
        blocks = done.stdout.split("\t.byte\t0\n")[:-1]
        if len(blocks) != len(lines):
            return None
        return [complaints.get(n) or _parse_encoding(block) for n, block in enumerate(blocks)]


def _directory() -> str:
    return (shutil.which(PROGRAM) or "").rpartition("/")[0]


def _bracketed(code: bytes) -> str:
    return "[0x" + code.hex(",").replace(",", ",0x") + "]\n"


def _parse_encoding(block: str) -> bytes | str:
    text = block.partition("; encoding: [")[2].partition("]")[0]
    if not text or "A" in text:
        return "an operand was taken for a symbol"
    return bytes.fromhex(text.replace("0x", "").replace(",", ""))


def _in_batches(run: Callable[[Sequence[Q]], list[T] | None], items: Sequence[Q]) -> list[T | None]:
    """Some inputs crash llvm-mc. Halving finds them, and they get None."""
    answers = run(items) if 0 < len(items) <= _BATCH else None
    if answers is not None:
        return list(answers)
    if len(items) <= 1:
        return [None] * len(items)
    middle = len(items) // 2
    return _in_batches(run, items[:middle]) + _in_batches(run, items[middle:])


class Questions(NamedTuple):
    """Bytes to disassemble, or lines to assemble."""

    items: Sequence[bytes] | Sequence[str]
    wave_size: int


# A probe yields questions and is sent their answers. Thousands share each run of llvm-mc.
Probe = Generator[Questions, list[Any], T]


def run_probes(arch: str, probes: Iterable[Probe[T]]) -> list[T]:
    running = dict(enumerate(probes))
    replies: dict[int, Any] = dict.fromkeys(running)
    results = {}
    while running:
        asked = {}
        for number, probe in list(running.items()):
            try:
                asked[number] = probe.send(replies[number])
            except StopIteration as stop:
                results[number] = stop.value
                del running[number]
        answers = _answer(arch, asked.values())
        for number, (items, wave_size) in asked.items():
            replies[number] = [answers[item, wave_size] for item in items]
    return [results[number] for number in sorted(results)]


def _answer(arch: str, asked: Iterable[Questions]) -> dict[tuple[bytes | str, int], Any]:
    groups: dict[tuple[type, int], dict[Any, None]] = {}
    for items, wave_size in asked:
        if items:
            groups.setdefault((type(items[0]), wave_size), {}).update(dict.fromkeys(items))
    answers: dict[tuple[bytes | str, int], Any] = {}
    for (kind, wave_size), distinct in groups.items():
        llvm, batch = Llvm(arch, wave_size), list(distinct)
        replies = llvm.disassemble(batch) if kind is bytes else llvm.assemble(batch)
        answers.update(zip(((item, wave_size) for item in batch), replies, strict=True))
    return answers
