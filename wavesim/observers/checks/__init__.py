"""Observers that find bugs in the user's kernel. `session` is the way in."""
