import pytest

from tests.toolchain import need_any_clang


@pytest.fixture(autouse=True)
def _a_compiler():
    need_any_clang()
