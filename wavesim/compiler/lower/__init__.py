"""Binds an instruction's operands, modifiers and EXEC to its pseudocode, giving one graph."""
