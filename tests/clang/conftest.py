import pytest

from tests.toolchain import missing
from wavesim.clang import compilers


@pytest.fixture(scope="session", autouse=True)
def _a_compiler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    if not any(compilers.can_build(c, "gfx1100", folder) for c in compilers.candidates()):
        missing("clang 19 or newer, or ziglang")
