"""Compiles OpenCL C and HIP device code with any clang, and headers of our own."""
