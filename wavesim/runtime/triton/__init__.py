"""What Triton needs of a GPU: a driver, and its tensors in device memory."""
