"""The ops that kernelwatch measures."""
