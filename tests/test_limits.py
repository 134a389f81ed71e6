"""Past a limit, the refusal comes within a cap on memory and CPU time."""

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
QUICK = {
    r"wavesim.assemble('.rept 1000000000\ns_nop 0\n.endr')": "limit",
    r"wavesim.assemble('.rept 9999\n.rept 9999\n.rept 9999\nv_nop\n.endr\n.endr\n.endr')": "limit",
    r"wavesim.assemble('.macro m\nm\n.endm\nm')": "deep",
    "wavesim.assemble('s_nop ' + '(' * 100000)": "deep",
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
SLOW = {
    r"wavesim.assemble('.set n, 9999\n.rept n\n.rept n\ns_nop 0\n.endr\n.endr')": "limit",
    r"wavesim.assemble('.macro m n\n.if \\n\nm \\n-1\nm \\n-1\n.endif\n.endm\nm 40')": "limit",
}


@pytest.mark.parametrize(
    ("cases", "seconds"), [(QUICK, 10), pytest.param(SLOW, 40, marks=pytest.mark.slow)]
)
def test_input_past_a_limit_is_refused_within_the_caps(cases, seconds, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with open("huge", "wb") as sparse:
        sparse.truncate(3 << 30)
    (tmp_path / "deep.toml").write_text("subjects = " + "[" * 100_000)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    command = [sys.executable, "-c", CAPPED.format(seconds=seconds), *cases]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for words, message in zip(cases.values(), done.stdout.splitlines(), strict=True):
        assert words in message
