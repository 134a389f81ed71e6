"""What goes into a build, as its key in the cache."""

from __future__ import annotations

import os
import re
from hashlib import sha256
from pathlib import Path

from wavesim import limits
from wavesim.errors import UsageError
from wavesim.support.files import read_file
from wavesim.toolchain.clang import compilers, headers
from wavesim.toolchain.clang.build import build_for
from wavesim.toolchain.clang.compilers import Command
from wavesim.toolchain.clang.job import Job

_READS = re.compile(r"include|import|embed|incbin")
_BRACKETED = re.compile(r"include\s*<[^>\n]*>")
_PLAIN_OPTION = re.compile(r"-[DUOgfm].*|-W(?!p,).*|-w|-cl-.*|-std=.*|-Xclang")
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_ASSEMBLER_READS = re.compile(rb"\.inc(bin|lude)\b")


def key_of(job: Job, commands: list[Command]) -> bytes:
    """All but the headers that the preprocessor finds."""
    named = [option.removeprefix("@").rpartition("=")[2] for option in job.options]
    files = [_digest(name) for name in (*job.options, *named) if os.path.isfile(name)]
    files += [_digest(str(path)) for path in (job.rocm.libraries if job.rocm else ())]
    build = build_for(job, Path())
    compiler = [*map(compilers.identity, commands), os.environ.get("CCC_OVERRIDE_OPTIONS")]
    key = repr([compiler, build.steps(), build.files(), files]).encode()
    return key + b"".join(path.read_bytes() for path in sorted(headers.INCLUDE.iterdir()))


def may_include(job: Job) -> bool:
    """Whether it might read a file that is not ours. A new one can hide another, or be asked for
    with `__has_include`, so only the preprocessor can tell if anything has changed."""
    if job.rocm or any(map(os.environ.get, _SEARCH_PATHS)):
        return True
    if not all(map(_PLAIN_OPTION.fullmatch, job.options)):
        return True
    text = _BRACKETED.sub(_unless_ours, job.text)
    return any(map(_READS.search, (text, *job.options)))


def assembler_includes(preprocessed: bytes) -> bool:
    """Inline assembly can read files that the preprocessor never sees."""
    return bool(_ASSEMBLER_READS.search(preprocessed))


def _unless_ours(include: re.Match[str]) -> str:
    name = include[0].partition("<")[2][:-1]
    return "" if headers.is_ours(name) else include[0]


def _digest(name: str) -> bytes | None:
    try:
        return sha256(read_file(name, limits.FILE_BYTES)).digest()
    except UsageError:
        return None
