"""What compiled code may ask of the machine."""

import pytest

from tests.pcode.support import run_body
from wavesim.compiler.effects import Service
from wavesim.errors import PseudocodeError
from wavesim.machine.waves import Waves
from wavesim.observers.checks.follower import Follow, Follower


@pytest.mark.parametrize(("services", "provider"), [(Service, Waves), (Follow, Follower)])
def test_each_service_is_provided(services, provider):
    assert [name for name in services if not callable(getattr(provider, name, None))] == []


@pytest.mark.parametrize(
    ("body", "offered"),
    [('event("ned")', "barrier"), ('D0.u32 = ask("clok")', "clock"), ('stop("tarp", "")', "trap")],
)
def test_a_misspelt_name_is_refused_with_the_right_ones(body, offered):
    with pytest.raises(PseudocodeError, match=f"is not one of .*{offered}"):
        run_body(body)
