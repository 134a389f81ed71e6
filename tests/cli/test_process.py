"""The command as a process: its streams, its locale and Ctrl-C."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from wavesim.cli.demo import EXAMPLE
from wavesim.runtime.launch.kernel import Kernel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and locales")

LISTING = "asm", "-e", "s_endpgm"


def finish(*args, python_flags=(), **options):
    command = [sys.executable, *python_flags, "-m", "wavesim", *args]
    done = subprocess.run(command, stderr=subprocess.PIPE, timeout=120, **options)
    return done.returncode, done.stderr.decode()


@pytest.mark.parametrize("args", [LISTING, ("matrix", "v_mov_b32", "--random=1")], ids=str)
def test_a_closed_pipe_ends_it_quietly(args):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert finish(*args, stdout=pipe) == (141, "")


def test_a_full_disk_is_one_message():
    with open("/dev/full", "wb") as full:
        assert finish(*LISTING, stdout=full) == (1, "wavesim: [Errno 28] No space left on device\n")


def test_accents_work_in_an_ascii_locale(tmp_path):
    folder = tmp_path / "mes noyaux \u00e9"
    folder.mkdir()
    (folder / "k.s").write_text("s_endpgm // caf\u00e9", "utf-8")
    plain = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    # In that locale, Python's own site module cannot start from a checkout with accents.
    plain["PYTHONPATH"] = os.pathsep.join(sys.path)
    arguments = "asm", folder / "k.s", "-o", folder / "k.bin"
    assert finish(*arguments, python_flags=["-S"], env=plain) == (0, "")
    assert (folder / "k.bin").read_bytes() == b"\0\0\xb0\xbf"


def test_an_interrupt_is_one_message_and_leaves_the_output_as_it_was(wavesim_command, monkeypatch):
    def interrupted(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(Kernel, "launch", interrupted)
    Path("old.npy").write_text("precious")
    outcome = wavesim_command("run", EXAMPLE, "--block=1", "zeros:u8:1", "-o0=old.npy")
    stale = "old.npy was not written, and holds what it held before\n"
    assert outcome == (130, "", "wavesim: interrupted\n" + stale)
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]
