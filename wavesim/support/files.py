"""Reading and writing users' files."""

from __future__ import annotations

import codecs
import errno
import os
import re
import stat
from contextlib import suppress

from wavesim.errors import UsageError, WavesimError

FilePath = str | os.PathLike[str]


def read_file(path: FilePath, limit: int, error: type[WavesimError] = UsageError) -> bytes:
    """The bytes of a regular file of at most `limit` bytes."""
    name = os.fspath(path)
    try:
        status = os.stat(name)
        if not stat.S_ISREG(status.st_mode):
            raise error(f"cannot read {name}: it is not a regular file")
        if status.st_size > limit:
            raise error(f"{name} has {status.st_size:,} bytes, and the limit is {limit:,}")
        with open(name, "rb") as file:
            return file.read()
    except OSError as cause:
        raise error(f"cannot read {name[:300]}: {cause.strerror}") from None
    except MemoryError:
        raise error(f"cannot read {name}: it does not fit in memory") from None
    except WavesimError:
        raise
    except ValueError as cause:  # a NUL or a lone surrogate in the name
        raise error(f"cannot read {name[:300]!r}: {cause}") from None


def decode_text(data: bytes) -> str:
    """Source text as an editor saved it: in the encoding of its BOM, else UTF-8.

    Other encodings agree with UTF-8 on everything outside comments, so what is not UTF-8 is
    replaced and left for the parser to judge.
    """
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def split_lines(text: str) -> list[str]:
    """At any system's line ends. `str.splitlines` would also split at form feeds and the like."""
    return re.split(r"\r\n|\r|\n", text)


def write_files(contents: dict[str, bytes]) -> None:
    """Write whole files. None is replaced until all have been written in full."""
    staged: dict[str, str] = {}
    name = ""
    try:
        for name, data in contents.items():
            if os.path.exists(name) and not os.path.isfile(name):
                temporary = name  # a device or a pipe cannot be replaced
            else:
                final = os.path.realpath(name)
                if os.path.exists(final) and not os.access(final, os.W_OK):
                    raise OSError(errno.EACCES, "it is read-only")  # renaming would not ask
                temporary = os.path.join(os.path.dirname(final), f".{os.urandom(8).hex()}.part")
                staged[temporary] = final
            with open(temporary, "wb") as file:
                file.write(data)
        for temporary, name in staged.items():
            with suppress(FileNotFoundError):
                os.chmod(temporary, stat.S_IMODE(os.stat(name).st_mode))
            os.replace(temporary, name)
    except OSError as cause:
        raise UsageError(f"cannot write {name}: {cause.strerror}") from None
    except ValueError as cause:  # a NUL or a lone surrogate in the name
        raise UsageError(f"cannot write {name[:300]!r}: {cause}") from None
    finally:
        for temporary in staged:
            with suppress(OSError):
                os.unlink(temporary)
