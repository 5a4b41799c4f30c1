"""Times one installed build beside its peers and this machine's limits."""
