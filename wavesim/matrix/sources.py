"""The software behind some work: wavesim, and each loaded module.

It is noted after the work, by the process that did it, so that late imports are in it.
"""

from __future__ import annotations

import hashlib
import os
import platform
import site
import sys
import sysconfig
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import machinery, metadata
from pathlib import Path
from typing import Any, NamedTuple

import wavesim

_STARTED = time.time()
_WAVESIM = os.path.dirname(wavesim.__file__)
_STANDARD = tuple(os.path.join(sysconfig.get_path(x), "") for x in ("stdlib", "platstdlib"))
_INSTALLED = tuple(os.path.join(x, "") for x in (*site.getsitepackages(), site.USER_SITE or "?"))


class Source(NamedTuple):
    name: str
    path: str
    version: str
    digest: str
    # Set if the file was written while its process ran, which may hold an earlier text.
    # Only that process, while it has not reloaded the module, can then vouch for the work.
    doubt: str = ""


_PYTHON = Source("Python", "", f"{sys.implementation.name} {platform.python_version()}", "")
_first_seen: dict[str, tuple[object, Source]] = {}  # with the spec, which a reload replaces


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Whether a module, given by its globals, is Python's, wavesim's or an installed one."""
    if not isinstance(path := namespace.get("__file__"), str):
        return namespace.get("__name__") in sys.builtin_module_names
    return path.startswith((*_STANDARD, *_INSTALLED, _WAVESIM + os.sep))


def loaded(*, with_script: bool) -> frozenset[Source]:
    """A worker's own script is only what started it."""
    found = {_PYTHON, _as_loaded("wavesim", _WAVESIM, None)}
    for name, path, spec in _modules():
        if with_script or name != "__main__":
            found.add(_as_loaded(name, path, spec))
    return frozenset(found)


def compiled_packages() -> set[str]:
    """Those that have loaded machine code of their own, other than Python's."""
    suffixes = tuple(machinery.EXTENSION_SUFFIXES)
    return {name.partition(".")[0] for name, path, _ in _modules() if path.endswith(suffixes)}


def _modules() -> Iterator[tuple[str, str, object]]:
    for name, module in sys.modules.copy().items():
        namespace = {}
        with suppress(AttributeError):  # asking a lazy module in the usual way would load it
            namespace = object.__getattribute__(module, "__dict__")
        path = namespace.get("__file__")
        if not isinstance(path, str) or path.startswith(("<", _WAVESIM + os.sep)):
            continue
        is_standard = path.startswith(_STANDARD) and not path.startswith(_INSTALLED)
        if not is_standard and name != "__mp_main__":
            yield name, path, namespace.get("__spec__")


def _as_loaded(name: str, path: str, spec: object) -> Source:
    if name not in _first_seen or _first_seen[name][0] is not spec:
        source = _on_disk(name, path)
        if any(_STARTED < file.stat().st_mtime <= time.time() for file in _files(path)):
            source = source._replace(doubt=uuid.uuid4().hex)
        _first_seen[name] = spec, source
    return _first_seen[name][1]


def _files(path: str) -> list[Path]:
    """A module's file or the archive that holds it, or all that is in a folder."""
    if os.path.isdir(path):
        files = Path(path).rglob("*")
        return sorted(x for x in files if x.is_file() and "__pycache__" not in x.parts)
    return [x for x in (Path(path), *Path(path).parents) if os.path.isfile(x)]


def _on_disk(name: str, path: str) -> Source:
    digest = hashlib.sha256()
    for file in _files(path):
        with suppress(OSError), file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return Source(name, os.path.abspath(path), _version(name), digest.hexdigest()[:16])


def _version(name: str) -> str:
    if name == "wavesim":
        return wavesim.__version__
    with suppress(metadata.PackageNotFoundError):
        return "" if "." in name else metadata.version(name) or ""
    return ""


class Present:
    """The software as it is now, to hold recorded sources against."""

    def __init__(self) -> None:
        self._loaded = {source.name: source for source in loaded(with_script=True)}
        self.change = cache(self._change)

    def _change(self, old: Source) -> str | None:
        """Why work that rests on this source is not current, if it is not."""
        new = _PYTHON if old.name == _PYTHON.name else _on_disk(old.name, self._path(old))
        if old.version != new.version:
            return f"{old.name} was {old.version or 'absent'} and is {new.version or 'absent'}"
        if old.digest != new.digest:
            return f"{new.path} has changed"
        if old.doubt and old != self._loaded.get(old.name):
            return f"{old.path} was written while the earlier run's Python was running"
        return None

    def _path(self, old: Source) -> str:
        """Where its name leads now, which may be another file. Nothing is imported."""
        if old.name == "__main__":
            return old.path
        if old.name in self._loaded:
            return self._loaded[old.name].path
        spec = _find(old.name)
        return spec.origin if spec and spec.has_location else old.path


def _find(name: str) -> Any:
    package, folders = name.rpartition(".")[0], None
    if package and not (folders := getattr(_find(package), "submodule_search_locations", None)):
        return None
    for finder in sys.meta_path:
        with suppress(Exception):  # some need the package to be loaded
            if spec := finder.find_spec(name, folders):
                return spec
    return None
