"""Every limit on what wavesim accepts, set above what users really bring."""

DEFAULT_MAX_STEPS = 10**7  # instructions for each wave
RESIDENT_WAVES = 8192  # waves that can wait for each other across workgroups
PSEUDOCODE_STATEMENTS = 100_000  # in one instruction, with loops unrolled and calls inlined

MANUAL_BYTES = 64 << 20  # AMD's are under 10 MiB
MANUAL_PAGES = 5000
CACHED_MANUALS = 16
