import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from wavesim.errors import UsageError
from wavesim.matrix import Matrix, Random, Snippet
from wavesim.support import threads


def in_both_threads(work):
    """Neither part can end before the other has begun."""
    meeting = threading.Barrier(2, timeout=30)
    threads.share(lambda _: (meeting.wait(), work()), range(2))


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("WAVESIM_THREADS", "2")


def test_each_part_is_done_once():
    done = []
    threads.share(done.append, range(100))
    assert sorted(done) == list(range(100))


def test_an_overflow_is_no_warning_in_another_thread():
    results = []
    with np.errstate(all="ignore"):
        in_both_threads(lambda: results.append(np.float32(1e38) * np.float32(10)))
    assert results == [np.inf, np.inf]


def test_an_error_in_another_thread_reaches_the_caller():
    caller = threading.current_thread()
    with pytest.raises(ZeroDivisionError):
        in_both_threads(lambda: 1 / (threading.current_thread() is caller))


def test_a_count_of_one_keeps_all_work_in_the_caller(monkeypatch):
    monkeypatch.setenv("WAVESIM_THREADS", "1")
    monkeypatch.setattr(threads, "_pool", None)
    seen = set()
    threads.share(lambda _: seen.add(threading.current_thread()), range(50))
    assert seen == {threading.current_thread()}


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5"])
def test_a_bad_count_is_refused(text, monkeypatch):
    monkeypatch.setenv("WAVESIM_THREADS", text)
    with pytest.raises(UsageError, match="WAVESIM_THREADS"):
        threads.share(print, range(2))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_threads_of_its_own_and_an_exit_handler_does_without():
    program = """if True:
        import atexit, os, threading
        from wavesim.support.threads import share
        def meet():
            meeting = threading.Barrier(2, timeout=30)
            share(lambda _: meeting.wait(), range(2))
        meet()
        if os.fork() == 0:
            meet()
            os._exit(0)
        print(os.wait()[1])
        atexit.register(share, print, "ab")
    """
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"0", b"a", b"b"]


def test_the_workers_of_a_matrix_share_nothing():
    caller = os.getpid(), threading.get_ident()

    def reference(a):
        is_worker = (os.getpid(), threading.get_ident()) != caller
        return a * 0 + (threads.thread_count() if is_worker else 1)

    snippet = Snippet("v_mov_b32 v1, 1", inputs={"v0": "u32"}, outputs={"v1": "u32"})
    matrix = Matrix(snippet, reference=reference, inputs=Random(64), archs=["gfx942", "gfx1100"])
    assert matrix.run(workers=2).ok
    with ThreadPoolExecutor(2) as pool:
        assert matrix.run(executor=pool).ok
