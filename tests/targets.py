"""One target of each generation, for the tests that hold on all of them."""

ARCHS = ["gfx1100", "gfx1151", "gfx1201", "gfx942", "gfx950", "gfx1030"]
