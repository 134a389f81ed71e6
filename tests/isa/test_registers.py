"""The names and numbers of registers."""

from dataclasses import replace

import pytest

import wavesim
from wavesim.isa.instruction import Register
from wavesim.isa.registers import name_of, number_of, parse_register, register_at, vector_count
from wavesim.isa.targets import find_target


@pytest.mark.parametrize(
    ("text", "register", "name"),
    [
        ("v3", Register("v", 3), "v3"),
        ("V[3]", Register("v", 3), "v3"),
        ("s[2 : 3]", Register("s", 2, 2), "s[2:3]"),
        ("a[0:3]", Register("a", 0, 4), "a[0:3]"),
        ("v1023", Register("v", 1023), "v1023"),
        ("VCC", Register("s", 106, 2), "vcc"),
        ("exec_hi", Register("s", 127), "exec_hi"),
        ("ttmp4", Register("s", 112), "ttmp4"),
    ],
)
def test_a_name_gives_its_register_and_back(text, register, name):
    assert parse_register(text) == register
    assert name_of(register) == name


@pytest.mark.parametrize("text", ["", "v", "x1", "v[3:2]", "v-1", "v\u0663", "v[1:2", 3, None])
def test_anything_else_is_no_register(text):
    assert parse_register(text) is None


def test_agprs_follow_however_many_vgprs_a_target_has():
    wide = replace(find_target("gfx942"), vgpr_count=1024)
    registers = [Register("v", n) for n in range(1024)] + [Register("a", n) for n in range(256)]
    assert [number_of(register, wide) for register in registers] == list(range(vector_count(wide)))
    assert [register_at(True, number, wide) for number in range(1280)] == registers


@pytest.mark.parametrize(("arch", "agprs"), [("gfx1100", 0), ("gfx942", 256)])
def test_a_wave_holds_only_the_registers_of_its_target(arch, agprs):
    wave = wavesim.Wave(arch=arch)
    assert (wave.vgpr.shape[1], wave.agpr.shape[1]) == (256, agprs)
