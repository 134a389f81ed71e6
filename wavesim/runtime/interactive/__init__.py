"""Running code by hand: one wave, or one instruction as an array function."""
