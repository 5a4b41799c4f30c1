"""What the commands do, as plain functions. `cli` and `plugin` parse, call one of these, print and exit."""
