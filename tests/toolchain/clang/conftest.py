import pytest

from tests.llvm_tools import need_any_clang


@pytest.fixture(autouse=True)
def _a_compiler():
    need_any_clang()
