import pytest

from tests.llvm_tools import tool


@pytest.fixture
def clang(monkeypatch):
    monkeypatch.setenv("WAVESIM_CLANG", tool("clang-22"))
