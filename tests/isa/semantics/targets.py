"""The targets whose tables differ, and their mnemonics."""

import re

import pytest

from tests.targets import ARCHS
from wavesim.isa.encoding.tables import load_tables
from wavesim.isa.targets import TARGETS

MACHINES = [(arch, size) for arch in ARCHS for size in TARGETS[arch].wave_sizes]


def mnemonics(arch, pattern):
    return [m for m in load_tables(TARGETS[arch]).mnemonics if re.fullmatch(pattern, m)]


def for_each(pattern):
    """Parametrises a test over every `arch` and `mnemonic` that matches."""
    cases = [(arch, mnemonic) for arch in ARCHS for mnemonic in mnemonics(arch, pattern)]
    assert cases, pattern
    return pytest.mark.parametrize(("arch", "mnemonic"), cases)


def archs_with(mnemonic):
    return pytest.mark.parametrize("arch", [arch for arch in ARCHS if mnemonics(arch, mnemonic)])
