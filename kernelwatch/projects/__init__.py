"""Finds out what a project declares: its suite, its base, its Python, and what its tests need."""
