"""However the work is split, stopped and resumed, the report is the same."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from wavesim import UsageError, WavesimError
from wavesim.cli import main
from wavesim.matrix import Exhaustive, Matrix, Random, work
from wavesim.matrix.executors import dask_client
from wavesim.matrix.inputs import CHUNK
from wavesim.matrix.subjects import Variant

UNITS = 8


@pytest.fixture(autouse=True)
def small_units(monkeypatch):
    monkeypatch.setattr(work, "UNIT", CHUNK)
    monkeypatch.setattr(work, "_JOB_SECONDS", 0)


@pytest.fixture
def calls(monkeypatch):
    """An item for each unit that is run in this process."""
    made, check = [], work.check
    monkeypatch.setattr(work, "check", lambda *unit: made.append(unit) or check(*unit))
    return made


def faulty():
    class Reference:  # local, so that only cloudpickle can send it
        def __call__(self, a, b):
            return a + b + (a % 10007 == 0) * (b % 8)

    return Matrix("v_add_nc_u32", reference=Reference(), inputs=Random(UNITS * CHUNK - 5))


class Stop(BaseException):
    pass


def stop_after(count):
    def progress(done, total):
        if done >= count:
            raise Stop

    return progress


@pytest.fixture
def plain():
    report = faulty().run(workers=1)
    assert report.results[0].mismatches > 10
    return report


@pytest.mark.thorough
def test_processes_and_threads_give_the_same_report(plain):
    assert faulty().run(workers=2).to_json() == plain.to_json()
    with ThreadPoolExecutor(3) as threads:
        assert faulty().run(executor=threads).to_json() == plain.to_json()


@pytest.mark.slow
def test_the_standard_process_pool_gives_the_same_report(plain):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert faulty().run(executor=processes).to_json() == plain.to_json()


def test_the_size_of_units_does_not_show(plain, monkeypatch):
    monkeypatch.setattr(work, "UNIT", 100 * CHUNK)
    assert faulty().run(workers=1) == plain


def test_progress_counts_up_to_the_total():
    steps = []
    faulty().run(workers=1, progress=lambda *step: steps.append(step))
    assert steps == [(done, UNITS) for done in range(UNITS + 1)]


def test_a_resumed_run_does_only_what_is_left(plain, calls, tmp_path):
    path = tmp_path / "run"
    with pytest.raises(Stop):
        faulty().run(workers=1, checkpoint=path, progress=stop_after(3))
    assert faulty().run(workers=1, checkpoint=path).to_json() == plain.to_json()
    assert len(calls) == UNITS
    assert faulty().run(checkpoint=path) == plain
    assert len(calls) == UNITS


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("damage", "redone"),
    [
        (lambda data: data[:-20], 1),
        (lambda data: data.replace(b'"cases": 32768', b'"cases": 32769', 1), 1),
        (lambda data: data + b"\n" + data.splitlines()[-1], 0),
        (lambda data: data.replace(b"\n", b"\r\n") + b"\n\0\xff", 0),
        (lambda data: b"", UNITS),
    ],
)
def test_damage_to_a_checkpoint_costs_only_the_damaged_units(
    plain, calls, tmp_path, damage, redone
):
    path = tmp_path / "run"
    faulty().run(workers=1, checkpoint=path)
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert faulty().run(workers=1, checkpoint=path) == plain
        assert len(calls) == UNITS + redone


def test_a_cell_whose_cases_could_not_be_counted_does_not_pass_on_some_of_them(monkeypatch):
    def fail(*arguments):
        raise UsageError("only the workers have its file")

    monkeypatch.setattr(Variant, "ports", fail)
    (result,) = Matrix("v_not_b16", inputs=Exhaustive()).run().results
    assert (result.status, result.error) == ("error", "only the workers have its file")


def test_a_cell_that_could_not_run_is_tried_again(tmp_path):
    matrix = Matrix("v_mov_b32", reference=lambda a: (tmp_path / "needed").stat() and a)
    assert not matrix.run(checkpoint=tmp_path / "run")
    (tmp_path / "needed").touch()
    assert matrix.run(checkpoint=tmp_path / "run")


def test_a_reference_that_cannot_be_sent_is_refused_with_a_way_out():
    lock = threading.Lock()
    with pytest.raises(UsageError, match="workers=1"):
        Matrix("v_mov_b*", reference=lambda a: lock and a).run(workers=2)


@pytest.mark.slow
def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(WavesimError, match="the workers failed"):
        Matrix("v_mov_b*", reference=lambda a: os._exit(1)).run(workers=2)


def records(path):
    return [line for line in path.read_bytes().splitlines()[1:] if line] if path.exists() else []


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_killed_command_resumes_without_losing_or_repeating_work(tmp_path):
    path, saved = tmp_path / "run", tmp_path / "report.json"
    command = [sys.executable, "-m", "wavesim", "matrix", "v_not_b32", "--random", "30000000"]
    command += ["-j1", "--checkpoint", path, "-o", saved]
    with subprocess.Popen(command) as process:
        wait_for(lambda: len(records(path)) >= 2)
        process.kill()
    before = records(path)
    assert not saved.exists()
    subprocess.run(command, check=True, capture_output=True)
    assert records(path)[: len(before)] == before
    units = [json.loads(record[9:])["unit"] for record in records(path)]
    assert len(before) < len(units)
    assert units == list(range(10))  # the edges, eight of random cases, and the constants
    assert json.loads(saved.read_text())["cells"][0]["cases"] > 30_000_000


@pytest.mark.slow
def test_dask_finishes_although_a_worker_is_killed(tmp_path):
    from distributed import LocalCluster

    mark = tmp_path / "killed"

    def reference(a, b):
        if os.getpid() != here and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return a + b + (a % 10007 == 0).astype(np.uint32)

    here = os.getpid()
    matrix = Matrix("v_add_nc_u32", reference=reference, inputs=Random(UNITS * CHUNK))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", local_directory=str(tmp_path), **options) as cluster,
        dask_client(cluster.scheduler_address) as executor,
    ):
        report = matrix.run(executor=executor)
        assert main(["matrix", "v_not_b32", "--scheduler", cluster.scheduler_address]) == 0
    assert mark.exists()
    assert report.to_json() == matrix.run(workers=1).to_json()


@pytest.mark.slow
def test_a_dask_client_is_an_executor_and_says_when_it_has_no_workers(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr("wavesim.matrix.executors._START_SECONDS", 0)
    matrix = Matrix("v_rcp_f32", inputs=Random(2 * CHUNK))
    options = {"n_workers": 0, "processes": False, "dashboard_address": None, "protocol": "tcp"}
    with (
        LocalCluster(host="127.0.0.1", local_directory=str(tmp_path), **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        with pytest.raises(UsageError, match="has no workers"):
            matrix.run(executor=client)
        cluster.scale(1)
        client.wait_for_workers(1)
        assert matrix.run(executor=client).to_json() == matrix.run(workers=1).to_json()
