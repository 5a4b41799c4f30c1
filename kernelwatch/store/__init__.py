"""What kernelwatch keeps in the results folder, beside asv's own files. docs/results.md has the formats."""
