"""A pytest plugin that runs a seeded sample of each function's cases, and can be resumed.

Each outcome is a line of JSON in the `--sample-log`, and cases that are there do not run again.
"""

import json
import random
import signal
from collections import defaultdict
from pathlib import Path

import pytest

outcomes = {}


def pytest_addoption(parser):
    parser.addoption("--sample-size", type=int, default=8, help="cases that do not skip")
    parser.addoption("--sample-log", type=Path)
    parser.addoption("--sample-seconds", type=int, default=120, help="CPU time for each case")


class TooLong(BaseException):
    """Nothing catches it but pytest."""


def stop(*_):
    raise TooLong


def read_log(path):
    """The last record of each case."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {record["case"]: record for record in map(json.loads, lines)}


def record(config, case, outcome, detail=""):
    outcomes[case] = {"case": case, "outcome": outcome, "detail": detail}
    with config.option.sample_log.open("a") as log:
        print(json.dumps(outcomes[case]), file=log)


def name_of(item):
    return f"{item.path.name}::{item.name}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, item.config.option.sample_seconds)
    try:
        return (yield)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.when == "call" or not report.passed:
        detail = call.excinfo.exconly()[-600:] if call.excinfo else ""
        stopped = call.excinfo and call.excinfo.errisinstance(TooLong)
        record(item.config, name_of(item), "stopped" if stopped else report.outcome, detail)
    return report


def pytest_runtestloop(session):
    """Every function has its turn in each round, so a run that is cut short is still broad."""
    config, functions = session.config, defaultdict(list)
    if session.testsfailed:
        raise session.Interrupted("errors during collection")
    outcomes.update(read_log(config.option.sample_log))
    for item in session.items:
        functions[item.originalname].append(item)
    for name, items in functions.items():
        items.sort(key=name_of)
        random.Random(name).shuffle(items)
    for _ in range(config.option.sample_size):
        for items in functions.values():
            while items:
                item = items.pop()
                if name_of(item) not in outcomes:
                    record(config, name_of(item), "failed", "the process ended")
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                if outcomes[name_of(item)]["outcome"] != "skipped":
                    break
    return True
