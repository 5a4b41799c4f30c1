"""Measures what the hardware can do, with code that the kernels do not share."""
