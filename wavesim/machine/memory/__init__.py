"""Global memory, LDS and scratch, accessed by all the lanes of many waves at once."""
