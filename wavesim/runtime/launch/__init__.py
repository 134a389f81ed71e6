"""Modules and kernels: checks a launch, and sets it up as the HSA runtime would."""
