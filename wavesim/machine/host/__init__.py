"""What ROCm's runtime does for a running kernel: it prints, and tells of failed assertions."""
