"""Bit-exact array primitives that generated code calls."""
