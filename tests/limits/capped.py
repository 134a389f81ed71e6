"""Evaluates expressions in a process with little memory, and counts the work that each takes."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

import pytest

needs_caps = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

_CHILD = """
import cProfile, json, pathlib, resource, struct, sys, zlib, numpy as np, wavesim
memory = int(sys.argv[1])
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (300, 300))  # only a guard against a hang
for case in sys.argv[2:]:
    with cProfile.Profile() as profile:
        try:
            text, out_of_memory = str(eval(case)), False
        except wavesim.WavesimError as error:
            text = error.message.splitlines()[0]
            out_of_memory = isinstance(error.__cause__, MemoryError)
    print(json.dumps([text, out_of_memory, sum(each.callcount for each in profile.getstats())]))
"""


class Outcome(NamedTuple):
    text: str  # the value, or the first line of the error
    out_of_memory: bool
    calls: int  # of functions, Python's or C's: a measure of work that no load on the host changes


def capped(cases, memory=2 << 30):
    """The outcome of each expression, in one process."""
    command = [sys.executable, "-c", _CHILD, str(memory), *cases]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each reserves address space
    done = subprocess.run(command, capture_output=True, text=True, env=one_thread)
    assert done.returncode == 0, done.stdout + done.stderr
    return [Outcome(*json.loads(line)) for line in done.stdout.splitlines()]
