from tests.cli.conftest import wavesim_command  # noqa: F401
from tests.notebook.lab import server  # noqa: F401
