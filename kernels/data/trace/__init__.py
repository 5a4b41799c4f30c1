"""Turns the functions of a stage into a program that a backend can run on whole blocks."""
