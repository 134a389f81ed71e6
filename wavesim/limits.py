"""Every limit on what wavesim accepts, set above what users really bring."""

DEFAULT_MAX_STEPS = 10**7  # instructions for each wave
RESIDENT_WAVES = 8192  # waves that can wait for each other across workgroups
