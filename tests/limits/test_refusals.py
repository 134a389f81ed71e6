"""Past a limit, the refusal comes within a cap on memory and CPU time."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

CAPPED = """
import pathlib, resource, struct, sys, zlib, numpy as np, wavesim
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, ({seconds}, {seconds}))
for case in sys.argv[1:]:
    try:
        eval(case)
    except wavesim.WavesimError as error:
        print(error.message.splitlines()[0])
"""


def capped_refusals(cases, seconds):
    """The first line of each expression's error. All of them share the cap."""
    command = [sys.executable, "-c", CAPPED.format(seconds=seconds), *cases]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each reserves address space
    done = subprocess.run(command, capture_output=True, text=True, env=one_thread)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


QUICK = {
    "wavesim.assemble('.space 1 << 40')": "limit",
    "wavesim.load(b'CCOB' + struct.pack('<HHQQQ', 3, 0, 40, 1 << 50, 0) + zlib.compress(b''))": "",
    "wavesim.load('huge')": "limit",
    "wavesim.compile(pathlib.Path('huge'))": "limit",
    "wavesim.read_manual('huge')": "limit",
    "wavesim.matrix.load('huge')": "limit",
    "wavesim.matrix.load('deep.toml')": "deep",
    "wavesim.Wave(batch=1 << 11, lds_size=0).run('s_nop 0', trace=range(1 << 11))": "at most",
    "wavesim.Wave(batch=1 << 30)": "at most",
    "wavesim.Wave(batch=1 << 20)": "do not fit in memory",
    "wavesim.Wave().run('again: s_barrier\\ns_branch again', max_steps=1000)": "still running",
}


def test_input_past_a_limit_is_refused_within_the_caps(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with open("huge", "wb") as sparse:
        sparse.truncate(3 << 30)
    (tmp_path / "deep.toml").write_text("subjects = " + "[" * 100_000)
    for words, message in zip(QUICK.values(), capped_refusals(QUICK, seconds=10), strict=True):
        assert words in message
