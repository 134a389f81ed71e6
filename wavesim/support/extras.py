"""The packages that only some features need."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from wavesim.errors import UsageError


def need(module: str, purpose: str, extra: str) -> ModuleType:
    """Import a module, or say which of wavesim's extras brings it."""
    try:
        return import_module(module)
    except ImportError:
        message = f"{purpose} needs {module.partition('.')[0]}, which is not installed"
        raise UsageError(message, hint=f"pip install 'wavesim[{extra}]'") from None
