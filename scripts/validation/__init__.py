"""Measures how often verdicts are right, on scratch commits with known extra work.

Run `python -m scripts.validation` from the repository root, with the package built.
"""
