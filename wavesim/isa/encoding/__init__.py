"""Instructions as bits."""
