"""Which of these peephole rules may a compiler use?

Hypothesis looks for a wave on which a rule changes the result, and shrinks it to one lane.
Run it with `python examples/peephole_rules.py`.
"""

from wavesim.matrix import Compare
from wavesim.strategies import assert_equivalent

RULES = {
    "x * 2 is x + x": ("f32", "v_mul_f32 v2, 2.0, v0", "v_add_f32 v2, v0, v0"),
    "x + 0.0 is x": ("f32", "v_add_f32 v2, 0, v0", "v_mov_b32 v2, v0"),
    "a shift and an add fuse": (
        "u32",
        "v_lshlrev_b32 v3, 2, v0\nv_add_nc_u32 v2, v3, v1",
        "v_lshl_add_u32 v2, v0, 2, v1",
    ),
    "either right shift will do": ("u32", "v_lshrrev_b32 v2, 4, v0", "v_ashrrev_i32 v2, 4, v0"),
}

for name, (dtype, original, replacement) in RULES.items():
    try:
        assert_equivalent(
            original,
            replacement,
            inputs={"v0": dtype},
            outputs={"v2": dtype},
            compare=Compare(nans="any"),
        )
    except AssertionError as counterexample:
        print(f"WRONG  {name}\n{counterexample}\n")
    else:
        print(f"holds  {name}\n")
