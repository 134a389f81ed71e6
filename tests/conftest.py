"""Keeps the tests repeatable, and out of the user's caches."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.every_opcode"]

os.environ["WAVESIM_CACHE"] = str(Path(__file__).resolve().parent.parent / "build" / "test-cache")
os.environ["TRITON_CACHE_DIR"] = os.path.join(os.environ["WAVESIM_CACHE"], "triton")
os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"  # Triton warns if it has to choose

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def _interrupts_arrive():
    """A shell starts background jobs with SIGINT ignored, and some tests send it."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
