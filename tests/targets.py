"""One target of each generation, for the tests that hold on all of them."""

ARCHS = ["gfx1100", "gfx1151", "gfx1201", "gfx942", "gfx950", "gfx1030", "gfx1250"]
# Early generations, each with the later one that has most of its instructions.
EARLY = {"gfx90a": "gfx942", "gfx908": "gfx942", "gfx1010": "gfx1030"}
ARCHS += EARLY

CDNA = ("gfx908", "gfx90a", "gfx942", "gfx950")
GFX10 = ("gfx1010", "gfx1030")
BEFORE_RDNA3 = CDNA + GFX10
