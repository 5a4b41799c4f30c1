"""Runs rounds: the only code that touches a process or a clock."""
