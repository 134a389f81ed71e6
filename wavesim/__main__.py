"""`python -m wavesim` is the `wavesim` command."""

import sys

from wavesim.cli import main

sys.exit(main())
