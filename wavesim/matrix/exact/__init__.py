"""References in NumPy, written apart from the emulator: they import none of its arithmetic."""
