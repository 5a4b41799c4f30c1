"""The stages of a pipeline, and the fusions that rewrite them."""
