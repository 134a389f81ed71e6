"""The transcendental unit's arithmetic on ordinary inputs: a cubic on each of a few segments."""
