"""Plumbing that knows nothing of GPUs."""
