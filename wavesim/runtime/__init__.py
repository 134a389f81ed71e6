"""The four ways to run code: a launch, a `Wave`, `op` and `run_asm`."""
