from pathlib import Path

import pytest

from wavesim.cli import main
from wavesim.isa.coverage import coverage
from wavesim.isa.semantics import UNDEFINED
from wavesim.isa.targets import TARGETS


def test_the_page_is_what_the_command_writes(capsys):
    assert main(["coverage", "--markdown"]) == 0
    page = Path(__file__).parents[2] / "docs/reference/coverage.md"
    assert capsys.readouterr().out == page.read_text(), "regenerate it as its first line says"


def test_a_target_lists_its_instructions_by_evidence_and_reason(capsys):
    assert main(["coverage", "--arch", "gfx1100"]) == 0
    groups = {
        text.partition("\n")[0]: text.split() for text in capsys.readouterr().out.split("\n\n")
    }
    assert "v_sin_f32" in groups["gfx1100  Modelled: hardware, measured on RDNA2, RDNA3, RDNA4"]
    assert "v_sin_f16" in groups["gfx1100  Modelled: approximate"]
    assert "exp" in groups["gfx1100  Refused: it belongs to the graphics pipeline"]


@pytest.mark.parametrize("arch", TARGETS)
def test_every_instruction_is_modelled_or_refused_for_a_reason(arch):
    assert coverage(TARGETS[arch]).refused.get(UNDEFINED, []) == []
