from tests.cli.conftest import wavesim_command  # noqa: F401
