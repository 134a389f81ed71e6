"""Runs a manual's pseudocode beside the built-in definitions, and accounts for each difference."""
