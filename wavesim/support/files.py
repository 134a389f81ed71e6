"""Reading and writing users' files."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wavesim.errors import UsageError, WavesimError

FilePath = str | os.PathLike[str]


def read_file(path: FilePath, limit: int, error: type[WavesimError] = UsageError) -> bytes:
    """The bytes of a regular file of at most `limit` bytes."""
    name = os.fspath(path)
    with _failing_to("read", name, error):
        status = os.stat(name)
        if not stat.S_ISREG(status.st_mode):
            raise error(f"cannot read {name}: it is not a regular file")
        if status.st_size > limit:
            raise error(f"{name} has {status.st_size:,} bytes, and the limit is {limit:,}")
        with open(name, "rb") as file:
            return file.read()


def decode_text(data: bytes, errors: str = "replace") -> str:
    """Text as an editor saved it: in the encoding of its BOM, else UTF-8.

    8-bit encodings agree with UTF-8 outside comments and strings, so the parser judges the rest.
    """
    import webencodings

    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text


def refuse_binary(text: str, name: str, error: type[WavesimError] = UsageError) -> str:
    """The text, unless it is none, or was saved in a wide encoding that no BOM announces."""
    if "\0" in text:
        hint = "if it is UTF-16 or UTF-32, save it as UTF-8"
        raise error(f"{name} holds NUL bytes, so it is not text", hint=hint)
    return text


def split_lines(text: str) -> list[str]:
    """At any system's line ends. `str.splitlines` would also split at form feeds and the like."""
    return re.split(r"\r\n|\r|\n", text)


def write_files(contents: dict[str, bytes]) -> None:
    """Write whole files. None is replaced until all have been written in full."""
    parts: dict[str, str] = {}
    try:
        for name, data in contents.items():
            path = name
            if final := replaced_by_writing(name):
                path = os.path.join(os.path.dirname(final), f".{os.urandom(8).hex()}.part")
                parts[path] = final
            with _failing_to("write", name), open(path, "wb") as file:
                if final and os.path.exists(final):
                    os.chmod(path, stat.S_IMODE(os.stat(final).st_mode))
                file.write(data)
        for path, final in parts.items():
            with _failing_to("write", final):
                os.replace(path, final)
    finally:
        for path in parts:
            with suppress(OSError):
                os.unlink(path)


def replaced_by_writing(name: str) -> str | None:
    """The path behind any links, or None for a device or a pipe. Refuses what cannot be written."""
    with _failing_to("write", name):
        final = os.path.realpath(name)
    if os.path.isdir(name) or not os.path.basename(name):
        cause = "it names a folder"
    elif os.path.exists(name) and not os.access(name, os.W_OK):  # renaming would not ask
        cause = "it is read-only"
    elif os.path.exists(name) and not os.path.isfile(name):
        return None
    elif not os.access(os.path.join(os.path.dirname(final), ""), os.W_OK):
        cause = "its folder is missing or read-only"
    else:
        return final
    raise UsageError(f"cannot write {name}: {cause}")


@contextmanager
def _failing_to(verb: str, name: str, error: type[WavesimError] = UsageError) -> Iterator[None]:
    try:
        yield
    except WavesimError:
        raise
    except OSError as cause:
        raise error(f"cannot {verb} {name[:300]}: {cause.strerror}") from None
    except MemoryError:
        raise error(f"cannot {verb} {name}: it does not fit in memory") from None
    except ValueError as cause:  # a NUL or a lone surrogate in the name
        raise error(f"cannot {verb} {name[:300]!r}: {cause}") from None
