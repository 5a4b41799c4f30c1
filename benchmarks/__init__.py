"""The asv suite: one module an op family."""
