"""Profiles of the sampler's turns, from a signal's raw addresses to the functions whose time changed."""
