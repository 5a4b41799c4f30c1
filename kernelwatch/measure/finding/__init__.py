"""Finds the cases of a suite."""
