"""Running on this process's own memory, for callers whose GPU addresses are host pointers."""
