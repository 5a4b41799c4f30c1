"""The parts of making a build that need nothing of asv: its source, its environment and its inventory."""
