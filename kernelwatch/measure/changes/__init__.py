"""Compares two builds, and says which of their differences no case has met."""
