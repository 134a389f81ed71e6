"""Where a kernel finds the host's services: far from any array, and below the flat apertures."""

WINDOW = 1 << 32
HOST_CALLS, PRINTF_BUFFER, HEAP = (0xF000_0000_0000 + index * WINDOW for index in range(3))

BY_HIDDEN_ARGUMENT = {
    "hidden_hostcall_buffer": HOST_CALLS,
    "hidden_printf_buffer": PRINTF_BUFFER,
    "hidden_heap_v1": HEAP,
}
