"""Decides what is measured next. Nothing here touches a process or a clock, so simulations can drive it.

`loop` owns the cases' states. It has a goal `assess` each, takes the `next_batch` for a free lane, and folds
each round's outcome into its case's state with `advance`.
"""
