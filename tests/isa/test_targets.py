from dataclasses import fields

import pytest

from wavesim.isa.targets import TARGETS, Target


@pytest.mark.parametrize("left_out", [field.name for field in fields(Target)])
def test_a_target_must_answer_every_field(left_out):
    given = {field.name: getattr(TARGETS["gfx1100"], field.name) for field in fields(Target)}
    assert Target(**given).name == "gfx1100"
    del given[left_out]
    with pytest.raises(TypeError, match=left_out):
        Target(**given)


def test_generic_code_runs_on_the_processors_that_llvm_lists():
    members = {}
    for name, target in TARGETS.items():
        if target.generic not in (name, None):
            members.setdefault(target.generic, set()).add(name.removeprefix("gfx"))
    assert members == {
        "gfx9-4-generic": {"940", "941", "942", "950"},
        "gfx10-1-generic": {"1010", "1011", "1012", "1013"},
        "gfx10-3-generic": {"1030", "1031", "1032", "1033", "1034", "1035", "1036"},
        "gfx11-generic": {"1100", "1101", "1102", "1103", "1150", "1151", "1152", "1153", "1154"},
        "gfx12-generic": {"1200", "1201"},
    }
