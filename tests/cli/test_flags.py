"""Flags keep working for good, so PINNED only ever gains."""

import pytest

from wavesim.cli import COMMANDS, command_parser

TARGET = "--arch= --wave-size="
PROGRAM = f"-k/--kernel= -X= --compiler= --language= --rocm= {TARGET}"
PINNED = {  # a flag that takes a value ends in =
    "matrix": "--arch= --mode= --select= --exhaustive --random= --seed= --list -o/--output= "
    "-j/--workers= --scheduler= --checkpoint= --check= --undefined=",
    "demo": "--size=",
    "run": f"{PROGRAM} --grid= --block= --cluster= -o/--output= --shared-memory= --stack-size= "
    "--max-steps= --trace= --trace-wave= --profile --check=",
    "info": PROGRAM,
    "asm": f"{TARGET} -e/--text= -o/--output= --raw",
    "disasm": f"{PROGRAM} --raw --hex=",
    "explain": TARGET,
    "coverage": "--arch= --markdown",
    "manual": "--select=",
    "prove": f"{TARGET} --assume= --outputs= --inputs= --exec= --mode= --nans= --zeros= --ulps= "
    "--allow-sampled",
}


def test_the_commands_are_the_pinned_ones():
    assert set(COMMANDS) == set(PINNED)


@pytest.mark.parametrize("name", PINNED)
def test_a_command_has_the_pinned_flags_and_help_for_each(name):
    actions = command_parser(name)._actions
    flags = {"/".join(a.option_strings) + "=" * (a.nargs != 0) for a in actions if a.option_strings}
    assert flags == {"-h/--help", *PINNED[name].split()}
    assert [action.dest for action in actions if not action.help] == []
