"""Measures any asv project, and judges whether a commit changed its speed."""
