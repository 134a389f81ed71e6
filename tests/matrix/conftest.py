import pytest

from tests.toolchain import tool


@pytest.fixture
def clang(monkeypatch):
    monkeypatch.setenv("WAVESIM_CLANG", tool("clang-22"))
