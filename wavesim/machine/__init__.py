"""What runs beside the registers: batches, memory, and the hooks for observers."""
