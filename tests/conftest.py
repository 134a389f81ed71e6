"""Keeps the tests repeatable, and out of the user's caches."""

import os
from pathlib import Path

from hypothesis import settings

pytest_plugins = ["tests.every_opcode"]

os.environ["WAVESIM_CACHE"] = str(Path(__file__).resolve().parent.parent / "build" / "test-cache")

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
