"""A plugin that fails the whole suite's run unless its result tests execute every modelled opcode.

Only tests in folders named `semantics` count, since they compare with independent models. It works
across xdist's workers, and stands aside when only some tests are asked for.

An early target shares most definitions with a later one. Every other test of those is `thorough`
and the rest are `slow`, so the default run need only execute its own.
"""

from functools import cache
from itertools import cycle

import pytest

from tests.targets import EARLY
from wavesim.compiler.blocks import Block
from wavesim.isa.coverage import coverage, main_targets
from wavesim.isa.semantics import built_in
from wavesim.isa.targets import TARGETS
from wavesim.runtime.interactive.function import Op

_KEY = "executed opcodes"
_executed = set()
_problems = []


@cache
def _shared(arch):
    if arch not in EARLY:
        return set()
    ours, theirs, find = TARGETS[arch], TARGETS[EARLY[arch]], built_in().definition
    both = coverage(ours).all_modelled() & coverage(theirs).all_modelled()
    return {name for name in both if find(name, ours).source is find(name, theirs).source}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    marks = cycle([pytest.mark.thorough, pytest.mark.slow])
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        arch = given.get("arch")
        if isinstance(arch, str) and given.get("mnemonic") in _shared(arch):
            item.add_marker(next(marks))


def unexecuted(executed):
    return sorted(
        f"{target.name} {mnemonic}"
        for target in main_targets()
        for mnemonic in coverage(target).all_modelled() - _shared(target.name)
        if f"{target.name} {mnemonic}" not in executed
    )


@pytest.fixture(autouse=True)
def _record_opcodes(request):
    path = request.node.path
    if path.parent.name != "semantics" or path.name == "test_properties.py":
        yield
        return
    steps, run_block, run_op = set(), Block.run, Op._run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Block, "run", lambda b, waves: steps.update(b.steps) or run_block(b, waves))
        patch.setattr(Op, "_run", lambda op, step, *x: steps.add(step) or run_op(op, step, *x))
        yield
    halves = [
        (s.compiler.target, h) for s in steps for h in (s.instruction, s.instruction.partner) if h
    ]
    _executed.update(f"{target.tables} {half.mnemonic}" for target, half in halves)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    _executed.update(getattr(node, "workeroutput", {}).get(_KEY, ()))


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workeroutput"):
        config.workeroutput[_KEY] = sorted(_executed)
        return
    options = config.option
    some = options.keyword or options.collectonly or getattr(options, "lf", False)
    whole = config.args_source != config.ArgsSource.ARGS and options.markexpr.startswith("not ")
    if whole and not some and session.exitstatus == pytest.ExitCode.OK:
        _problems.extend(unexecuted(_executed))
        if _problems:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    if _problems:
        terminalreporter.section("FAILED: modelled opcodes that no test executes", red=True)
        terminalreporter.line(", ".join(_problems))
