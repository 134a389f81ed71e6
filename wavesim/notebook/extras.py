"""The packages that only some views need."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from wavesim.errors import UsageError


def need(name: str, purpose: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        message = f"{purpose} needs {name.partition('.')[0]}, which is not installed"
        raise UsageError(message, hint="pip install 'wavesim[notebook]'") from None
