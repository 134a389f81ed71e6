"""Counts that say why a kernel is slow: `profiler` takes them, and `profile` holds them."""
