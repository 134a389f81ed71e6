"""The swizzle(...) macros that stand for ds_swizzle_b32's offset."""

from __future__ import annotations

from wavesim.isa.syntax.immediates import Evaluate, call_arguments, check_range, look_up

_QUAD_PERM, _ROTATE, _FFT = 0x8000, 0xC000, 0xE000
_ARGUMENT_COUNTS = {
    "QUAD_PERM": 4, "BITMASK_PERM": 1, "BROADCAST": 2, "SWAP": 1, "REVERSE": 1,
    "FFT": 1, "ROTATE": 2,
}  # fmt: skip
# What a character of BITMASK_PERM does to a bit of the lane number, as and, or and xor masks.
_BIT_ACTIONS = {"0": 0, "1": 1 << 5, "p": 1, "i": 1 | 1 << 10}


def write_swizzle(value: int) -> str:
    """The macro for an offset, or the number if no macro gives exactly that."""
    text = f"swizzle({_macro(value)})"
    return text if read_swizzle(text, int) == value else str(value)


def _macro(value: int) -> str:
    if value >= _FFT:
        return f"FFT,{value & 31}"
    if value >= _ROTATE:
        return f"ROTATE,{value >> 10 & 1},{value >> 5 & 31}"
    if value >= _QUAD_PERM:
        return "QUAD_PERM," + ",".join(str(value >> shift & 3) for shift in (0, 2, 4, 6))
    keep, force, flip = value & 31, value >> 5 & 31, value >> 10
    if keep == 31 and not force and flip.bit_count() == 1:
        return f"SWAP,{flip}"
    if keep == 31 and not force and flip and (flip + 1).bit_count() == 1:
        return f"REVERSE,{flip + 1}"
    group = 32 - keep
    if group > 1 and group.bit_count() == 1 and force < group and not flip:
        return f"BROADCAST,{group},{force}"
    letters = {bits: letter for letter, bits in _BIT_ACTIONS.items()}
    pattern = "".join(letters.get(value >> bit & 0x421, "0") for bit in reversed(range(5)))
    return f'BITMASK_PERM,"{pattern}"'


def read_swizzle(text: str, evaluate: Evaluate) -> int:
    found = call_arguments("swizzle", text)
    if found is None:
        return evaluate(text)
    mode, *arguments = found
    count = look_up("swizzle mode", mode, _ARGUMENT_COUNTS)
    if len(arguments) != count:
        raise ValueError(f"{mode} takes {count} argument{'s' * (count > 1)}")
    if mode == "BITMASK_PERM":
        return _read_pattern(arguments[0])
    first, *rest = numbers = [evaluate(argument) for argument in arguments]
    if mode == "QUAD_PERM":
        return _QUAD_PERM | sum(
            check_range("a lane", n, 0, 3) << 2 * i for i, n in enumerate(numbers)
        )
    if mode == "FFT":
        return _FFT | check_range("the swizzle", first, 0, 31)
    if mode == "ROTATE":
        direction = check_range("the direction", first, 0, 1)
        return _ROTATE | direction << 10 | check_range("the distance", rest[0], 0, 31) << 5
    group = check_range("the group size", first, *((1, 16) if mode == "SWAP" else (2, 32)))
    if group.bit_count() != 1:
        raise ValueError(f"the group size must be a power of two, not {group}")
    if mode == "BROADCAST":
        return 32 - group | check_range("the lane", rest[0], 0, group - 1) << 5
    return 31 | (group if mode == "SWAP" else group - 1) << 10


def _read_pattern(text: str) -> int:
    pattern = text[1:-1]
    if text != f'"{pattern}"' or len(pattern) != 5 or set(pattern) - set(_BIT_ACTIONS):
        raise ValueError('the pattern must be five of 0, 1, p and i in quotes, such as "01pip"')
    return sum(_BIT_ACTIONS[letter] << bit for bit, letter in enumerate(reversed(pattern)))
